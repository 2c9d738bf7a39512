"""Read scores, features, weights and vote counts from the columns that a map of roles names."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from humanprior.core.errors import InputError, listing, unknown
from humanprior.core.types import Array
from humanprior.data.checks import SIGMOIDS, SUM_TOLERANCE, check_classes
from humanprior.data.class_numbers import class_number
from humanprior.data.names import Classes, numbered, told_apart
from humanprior.data.parts import Part
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.roles import joins
from humanprior.reader.roles.blocks import block_of, class_names
from humanprior.reader.roles.known import Known, Reading
from humanprior.reader.roles.scores import ALL_SCORES, MIN_SCORES, ranks_in
from humanprior.reader.roles.selectors import Roles

_WHAT = {"probs": "probabilities", "votes": "vote counts", "sample_weight": "weights"}


def _checked_names(names: Sequence[str] | None, source: str, known: Known) -> Sequence[str] | None:
    if not names:
        return None
    if tuple(names) == numbered(len(names)) and (known.classes.find(names) < 0).any():
        return None
    if told_apart(names) == known.classes.names:
        return known.classes.names
    try:
        return check_classes(names)
    except InputError as error:
        raise InputError(f"{source}: {error} If they are classes, list them (--classes).") from None


def _unranked(table: Table, values: Array, names: Sequence[Column], known: Known) -> Part:
    """Put ranked scores, whose first is each row's best class, back in the order of the classes."""
    width, source, ranks = values.shape[1], table.source, ranks_in(names)
    codes, numbers = ranks.codes.reshape(len(table), -1), [class_number(x) for x in ranks.texts]
    if codes.shape != values.shape or not np.diff(np.sort(codes)).all():
        raise InputError(f"In {source}, names= must give each of a row's {width} scores a class.")
    if len(ranks.texts) > width or width < (known.classes.count or 0):
        raise InputError(
            f"{source} is ranked output, with only each row's top {width} classes. {ALL_SCORES}"
        )
    by_class = np.take_along_axis(values, np.argsort(codes), axis=1)
    if set(numbers) == set(range(width)):
        return Part(source, by_class[:, np.argsort(np.array(numbers))])
    in_order = bool((codes == codes[0]).all())
    order = np.arange(width) if in_order else np.argsort(ranks.texts)
    classes = Classes.named(_checked_names([ranks.texts[i] for i in order], source, known))
    return Part(source, by_class[:, order], classes=classes, in_order=in_order)


def _from_columns(table: Table, roles: Roles, role: str, known: Known) -> Part:
    block = block_of(roles["classes"], role, known)
    values = table.numbers(block.columns, 0 if role == "votes" else None)
    headed = tuple(column.name or "" for column in block.columns)
    if role == "features":
        are_distinct = len(set(headed)) == len(headed)
        is_named = all(block.names) and are_distinct and headed != numbered(len(headed))
        return Part(table.source, values, classes=Classes.named(headed if is_named else None))
    if roles.get("names"):
        return _unranked(table, values, roles["names"], known)
    found = class_names(block, role, known) if len(headed) > 1 else None
    names = _checked_names(found, table.source, known)
    if role == "votes" and block.is_nested and names and known.classes.names:
        # An object of counts has no key for a class that nobody chose.
        present = set(known.classes.find(names).tolist())
        lacking = [name for i, name in enumerate(known.classes.names) if i not in present]
        names, values = [*names, *lacking], np.pad(values, ((0, 0), (0, len(lacking))))
    return Part(table.source, values, classes=Classes.named(names, aliases=headed))


def _refuse_sigmoids(source: str, logits: Any) -> None:
    """Logits do not fill 0..1 from end to end, and stay within it. Cosines fill only a part."""
    values = logits if isinstance(logits, np.ndarray) else np.asarray(logits[:1000])
    if values.dtype.kind != "f" or values.size < MIN_SCORES or values.min() < 0 or values.max() > 1:
        return
    totals = values.reshape(len(values), -1).sum(axis=1)
    if values.size == len(values) or np.abs(totals - 1).max() <= SUM_TOLERANCE:
        raise InputError(f"{source} was given as logits, but holds probabilities. Use --probs.")
    if np.ptp(values) > 0.8:
        raise InputError(f"{source} was given as logits, but lies in 0..1. {SIGMOIDS}")


def _both_classes(values: Any, role: str, known: Known) -> Any:
    """One score for each row, as the scores of both classes."""
    positive = known.options.positive_class
    is_one_column = tuple(values.shape[1:]) in ((), (1,)) and values.dtype.kind in "fiub"
    if positive is None or not is_one_column:
        return values
    index = known.classes.index(positive)
    if index < 0 and positive not in ("0", "1"):
        raise unknown("--positive-class", positive, [*(known.classes.names or ()), "0", "1"])
    score = np.asarray(values[:]).reshape(-1, 1)
    score = score.astype(np.result_type(score, np.float32))
    if role == "probs" and score.min() >= 0 and 2 < score.max() <= 100:
        score = score / 100
    other = 1 - score if role == "probs" else np.zeros_like(score)
    is_first = index == 0 if index >= 0 else positive == "0"
    return np.hstack([score, other] if is_first else [other, score])


def _rounding_error(probs: Array) -> float:
    """The most that rounding, to the decimals that these have, can move a row's sum."""
    for decimals in range(1, 7):
        if np.allclose(probs, probs.round(decimals), rtol=0, atol=1e-7):
            return min(0.5, probs.shape[1] * 0.5 * 10.0**-decimals)
    return 0.0


def _as_fractions(probs: Any) -> Any:
    """Percentages as fractions, and rows that rounding alone keeps from 1 renormalised."""
    is_matrix = isinstance(probs, np.ndarray) and probs.ndim == 2 and probs.dtype.kind in "fiu"
    if not (is_matrix and probs.min() >= 0):
        return probs
    totals = probs.sum(axis=1, keepdims=True, dtype=float)
    whole = 100 if 50 < np.median(totals) < 150 else 1
    error = np.abs(totals / whole - 1).max()
    if whole == 1 and error <= SUM_TOLERANCE:
        return probs
    return probs / (totals if error <= _rounding_error(probs[:1000] / whole) + 1e-6 else whole)


def read_numbers(table: Table, roles: Roles, role: str, known: Known) -> Reading:
    if role == "sample_weight":
        part = Part(table.source, table.numbers(roles["label"], None))
    elif table.matrix is None:
        part = _from_columns(table, roles, role, known)
    else:
        names = told_apart(table.classes or ()) if role != "features" else None
        classes = Classes.named(_checked_names(names, table.source, known))
        part = Part(table.source, table.matrix, classes=classes)
    values, link = part.values, joins.link_of(table, roles["item"], known)
    if role == "logits":
        _refuse_sigmoids(table.source, values)
    if role in ("logits", "probs"):
        values = _both_classes(values, role, known)
    is_longer = role == "votes" and known.has_fewer_items(table)
    rows, how = joins.rows_of_items(table, link, known, joins.LONG_HINT if is_longer else "")
    part = replace(part, rows=rows, values=_as_fractions(values) if role == "probs" else values)
    width = values.shape[-1] if len(values.shape) > 1 else 1
    what = f"{_WHAT.get(role, role)} in " + ("1 column" if width == 1 else f"{width:,} columns")
    what += f" ({listing(part.classes.names, 3)})" if part.classes.names else ""
    aside = sum(np.nansum(c.rough) for c in table.columns if known.abstains(c.key))
    told = [what, f"{aside:,g} abstentions set aside" if aside else "", how]
    return Reading(part, told, len(table), roles["item"])
