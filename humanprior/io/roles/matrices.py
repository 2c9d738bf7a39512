"""Scores, features and vote counts: one number for each class, or each dimension."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from humanprior.core.align import Part
from humanprior.core.checks import SUM_TOLERANCE, check_classes
from humanprior.core.names import Classes, numbered, told_apart
from humanprior.core.types import Array
from humanprior.errors import InputError, listing, unknown
from humanprior.io.formats.table import Column, Table
from humanprior.io.roles import headings, ids
from humanprior.io.roles.blocks import Block, class_names, find_block, head_numbers
from humanprior.io.roles.known import Known, Reading
from humanprior.io.roles.ranked import unranked
from humanprior.io.roles.selectors import Selection, two_readings

_WHAT = {"probs": "probabilities", "votes": "vote counts"}


def _both_classes(table: Table, values: Any, role: str, known: Known) -> Any:
    """One score for each row, as the scores of both classes."""
    positive = known.options.positive_class
    if (
        positive is None
        or tuple(values.shape[1:]) not in ((), (1,))
        or values.dtype.kind not in "fiub"
    ):
        return values
    index = known.classes.index(positive)
    if index < 0 and positive not in ("0", "1"):
        raise unknown("--positive-class", positive, [*(known.classes.names or ()), "0", "1"])
    score = np.asarray(values[:]).reshape(-1, 1)
    score = score.astype(np.result_type(score, np.float32))
    score = (
        score / 100 if role == "probs" and 2 < score.max() <= 100 and score.min() >= 0 else score
    )
    if len(score) >= 30 and 0 <= score.min() <= score.max() <= 1:
        if role == "logits":
            raise InputError(
                f"{table.source} was given as logits, but lies in 0..1. Pass it as --probs."
            )
        if score.min() >= 0.5 and any(len(c.coded.texts) == 2 for c in table.columns):
            raise InputError(
                f"No score in {table.source} is below 0.5, so they seem to be those of each row's top class. "
                "Export one class's probability for every row."
            )
    both = np.hstack([1 - score if role == "probs" else np.zeros_like(score), score])
    return both if (int(positive) if index < 0 else index) else both[:, ::-1]


def as_fractions(probs: Any) -> Any:
    """Percentages as fractions, and rows that rounding alone keeps from 1 renormalised."""
    if (
        not isinstance(probs, np.ndarray)
        or probs.ndim != 2
        or probs.dtype.kind not in "fiu"
        or not probs.min() >= 0
    ):
        return probs
    totals: Array = probs.sum(axis=1, keepdims=True, dtype=float)
    whole = 100 if 50 < np.median(totals) < 150 else 1
    if whole == 1 and np.abs(totals - 1).max() <= SUM_TOLERANCE:
        return probs
    head = probs[:1000] / whole
    decimals = next(
        (n for n in range(1, 7) if np.allclose(head, head.round(n), rtol=0, atol=1e-7)), 99
    )
    rounding = min(0.5, probs.shape[1] * 0.5 * 10.0**-decimals) + 1e-6
    return probs / (totals if np.abs(totals / whole - 1).max() <= rounding else whole)


def _unlike_logits(values: Array) -> list[int]:
    """Columns such as a latency or a size, whose sign, level or spread is not the others'."""
    low, middle, high = np.percentile(
        np.nan_to_num(values[:1000], neginf=-1e9), [0, 50, 100], axis=0
    )
    has_both_signs = np.median((values[:1000] < 0).mean(axis=0)) > 0.15
    apart = (middle > np.median(high)) | (middle < np.median(low)) | ((low > 0) & has_both_signs)
    return np.flatnonzero(apart).tolist() if len(values) >= 15 and values.shape[1] > 2 else []


def _refuse_dropped_column(
    table: Table, block: Block, role: str, known: Known, taken: Sequence[Column]
) -> None:
    """A column beside the block that could as well belong to it."""
    for column in table.others(*block.columns, *taken):
        if (
            column.is_text
            or column.group
            or headings.is_called(column, *headings.BOOKKEEPING, headings.SUMMARY)
        ):
            continue
        if (
            role == "features"
            and len(table.columns) - len(block.columns) < 9
            and block.columns[0].group is None
        ):
            both = [f"{block.selector},{column.key}", block.selector]
            raise two_readings(table, column.title, ["a feature", "a note"], both)
        if (
            role == "logits"
            and column.is_fraction
            and not known.listed
            and "*" not in block.selector
            and not block.columns[0].group
            and column.name
            and "_" not in column.name
        ):
            if len(block.columns) not in _unlike_logits(
                head_numbers(table, [*block.columns, column])
            ):
                raise known.classes.no_such(
                    [column.key],
                    table.source,
                    f" If it is no class, pick the others: {table.source}::{listing(block.selector.split(','), 20).replace(', ', ',')}",
                )


def _checked_names(names: Sequence[str] | None, source: str, known: Known) -> Sequence[str] | None:
    if names is None or (
        tuple(names) == numbered(len(names)) != known.classes.names
        and (known.classes.find(names) < 0).any()
    ):
        return None
    try:
        return (
            known.classes.names
            if told_apart(names) == known.classes.names
            else check_classes(names)
        )
    except InputError as error:
        raise InputError(f"{source}: {error} If they are classes, list them (--classes).") from None


def read_block(table: Table, block: Block, role: str, known: Known, is_stated: bool) -> Part:
    values, in_order = table.numbers(block.columns, 0 if role == "votes" else None), True
    headed = [column.name or "" for column in block.columns]
    if role == "features":
        is_named = (
            all(block.names)
            and len(set(headed)) == len(headed)
            and tuple(headed) != numbered(len(headed))
        )
        return Part(table.source, values, classes=Classes.named(headed if is_named else None))
    names = class_names(block, role, known) if len(headed) > 1 else None
    if role != "votes" and (found := unranked(table, block, values, known, is_stated)):
        (values, names, in_order), headed = found, []
    return Part(
        table.source,
        values,
        None,
        Classes.named(_checked_names(names, table.source, known), headed),
        in_order,
    )


def described(part: Part, role: str) -> str:
    names = f" ({listing(part.classes.names, 3)})" if part.classes.names else ""
    width = part.values.shape[-1] if len(part.values.shape) > 1 else 1
    return f"{_WHAT.get(role, role)} in {width:,} column{'s' * (width > 1)}{names}"


def read_matrix(table: Table, chosen: Selection, role: str, known: Known) -> Reading:
    offered = table.others(*chosen.columns or ())
    candidates = ids.possible_ids(offered, chosen, known.options)
    link = ids.find_link(table, candidates, chosen, known)
    block, strays = None, []
    if table.matrix is not None:
        names = table.classes if role != "features" and table.classes else None
        part = Part(
            table.source,
            table.matrix,
            classes=Classes.named(_checked_names(names and told_apart(names), table.source, known)),
        )
    else:
        taken = [
            c
            for c in candidates
            if (link and c is link.column)
            or ids.is_plainly_id(c, known.options)
            or "item" in chosen.roles
        ]
        taken = [c for c in taken if known.classes.index(c.key) < 0 or c.is_text or c.name is None]
        block = find_block(
            table, chosen.columns or table.others(*taken), role, known, chosen.columns is not None
        )
        if block is None:
            raise InputError(
                f"{table.source} has no columns of numbers. Check the file, and its separator."
            )
        part = read_block(table, block, role, known, "classes" in chosen.roles)
        if chosen.columns is None:
            _refuse_dropped_column(table, block, role, known, taken)
            if (
                role == "logits"
                and len(block.columns) == 2
                and all(
                    t.lstrip("-").isdecimal() for c in block.columns for t in c.head.coded.texts
                )
                and not block.columns[0].name
            ):
                raise InputError(
                    f"{table.source} looks like one column with decimal commas. Save it with semicolons, "
                    f"or pick {table.source}::0:2."
                )
            is_open = (
                role == "logits"
                and not known.classes.count
                and "*" not in block.selector
                and not block.columns[0].group
            )
            strays = _unlike_logits(part.values) if is_open else []
        candidates = [c for c in candidates if c not in set(block.columns)]
    rows, how = ids.rows_of_items(table, link, candidates, known)
    values = part.values if role == "features" else _both_classes(table, part.values, role, known)
    part = replace(part, rows=rows, values=as_fractions(values) if role == "probs" else values)
    used = [
        *(block.columns if block else ()),
        link.column if link else next(iter(candidates), None),
    ]
    return Reading(
        part,
        ", ".join(filter(None, [described(part, role), how])),
        used,
        len(table),
        candidates,
        strays,
    )
