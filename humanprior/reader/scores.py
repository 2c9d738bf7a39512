"""Read scores, features, weights and vote counts from the columns that a map of roles names."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from humanprior.core.errors import InputError, listing, unknown
from humanprior.core.types import Array
from humanprior.data import checks
from humanprior.data.class_numbers import class_number
from humanprior.data.coded import Coded
from humanprior.data.names import Classes, numbered, told_apart
from humanprior.data.parts import Part
from humanprior.data.questions import ONLY
from humanprior.reader import headings
from humanprior.reader.formats.table import Column, Table, joined
from humanprior.reader.known import MIN_ROWS, ClassesAndIds, Reading
from humanprior.reader.layouts.families import class_names, group_of
from humanprior.reader.layouts.fits import Given
from humanprior.reader.selectors import Roles, Selection, with_selector

ALL_SCORES = "Calibration needs a score for every class: export them all, in a column for each."
# So many scores do not all fall in one range by chance.
_MIN_SCORES = 30
_WHAT = {"probs": "probabilities", "votes": "vote counts"}


def _checked_names(
    names: Sequence[str] | None, source: str, known: ClassesAndIds
) -> Sequence[str] | None:
    if not names:
        return None
    if tuple(names) == numbered(len(names)) and (known.classes.find(names) < 0).any():
        return None
    if told_apart(names) == known.classes.names:
        return known.classes.names
    try:
        return checks.check_classes(names)
    except InputError as error:
        raise InputError(f"{source}: {error} If they are classes, list them (--classes).") from None


def ranks_in(columns: Sequence[Column]) -> Coded:
    texts = [c.coded.spread(np.array(c.coded.texts, object)) for c in columns]
    return Coded.of(np.column_stack(texts).ravel())


def _unranked(source: str, values: Array, ranks: Coded, known: ClassesAndIds) -> Part:
    """Put scores that each row lists in its own order back in the order of the classes."""
    width, codes = values.shape[1], ranks.codes.reshape(len(values), -1)
    numbers = [class_number(text) for text in ranks.texts]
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


def _refuse_one_column(given: Given, score: Column) -> None:
    """One column serves two classes only, and must be for the same class on every row."""
    table = given.table
    others = [c for c in table.others(score) if not c.is_fraction]
    verdicts = headings.called(others, *headings.VERDICTS, headings.LABEL)
    counts = [len(np.unique(c.coded.codes[c.is_filled])) for c in verdicts]
    is_never_low = len(score) >= _MIN_SCORES and ((score.rough >= 0.5) & (score.rough <= 1)).all()
    is_beside_two = is_never_low and any(len(c.coded.texts) == 2 for c in others)
    if is_beside_two or max([*counts, given.known.classes.count or 0]) > 2:
        raise InputError(
            f"{table.source} has one score a row, in {score.title}. {checks.ONLY_TOP_CLASS}"
        )


def _from_columns(given: Given, roles: Roles) -> Part:
    table, role, known, columns = given.table, given.role, given.known, roles["classes"]
    values = table.numbers(columns, 0 if role == "votes" else None)
    headed = tuple(column.name or "" for column in columns)
    if role == "features":
        is_named = len({*headed} - {""}) == len(headed) and not columns[0].is_list_place
        is_named &= headed != numbered(len(headed))
        return Part(table.source, values, classes=Classes.named(headed if is_named else None))
    if (
        role == "logits"
        and headed == ("", "")
        and not (values % 1).any()
        and not given.chosen.taken
    ):
        raise InputError(
            f"{table.source} looks like one column with decimal commas. Save it with semicolons, "
            f"or pick {with_selector(table, '0:2')}"
        )
    if roles.get("names"):
        return _unranked(table.source, values, ranks_in(roles["names"]), known)
    found = class_names(group_of(columns, known), role, known) if len(headed) > 1 else None
    names = _checked_names(found, table.source, known)
    has_gaps = role == "votes" and not all(column.is_filled.all() for column in columns)
    if has_gaps and names and known.classes.names:
        # An object of counts has no key for a class that nobody chose.
        present = set(known.classes.find(names).tolist())
        lacking = [name for i, name in enumerate(known.classes.names) if i not in present]
        names, values = [*names, *lacking], np.pad(values, ((0, 0), (0, len(lacking))))
    return Part(table.source, values, classes=Classes.named(names, aliases=headed))


def _refuse_other_kinds(given: Given, scores: Any) -> None:
    """Refuse hard verdicts, sigmoids and ticks, which would pass for scores or for counts."""
    source, role = given.table.source, given.role
    values = scores if isinstance(scores, np.ndarray) else np.asarray(scores[:1000])
    # A multi-label file was checked whole. One rare label's scores may well all round to 0.
    is_one_label = given.known.multi_label and given.known.question != ONLY
    if (
        role == "features"
        or values.dtype.kind not in "fiub"
        or len(values) < MIN_ROWS
        or is_one_label
    ):
        return
    values = values.reshape(len(values), -1)
    is_whole = all((x == np.round(x)).all() for x in (values[:MIN_ROWS], values))
    is_flags = is_whole and values.min() >= 0 and values.max() <= 1
    if role == "votes":
        if is_flags and values.sum(axis=1).max() > 1 and not given.known.options.votes_layout:
            raise InputError(
                f"{source} ticks several classes in a row, and none twice. {checks.MULTI_LABEL} "
                "If each tick is another person's vote, add --votes-layout counts."
            )
    elif is_flags or (is_whole and values.shape[1] == 1 and np.ptp(values) <= 10):
        raise InputError(f"{source} holds only a few whole numbers. {checks.HARD_VERDICTS}")
    elif (
        role == "logits" and values.size >= _MIN_SCORES and values.min() >= 0 and values.max() <= 1
    ):
        is_each_one = values.shape[1] == 1 or given.known.multi_label
        if is_each_one or np.abs(values.sum(axis=1) - 1).max() <= checks.SUM_TOLERANCE:
            raise InputError(f"{source} was given as logits, but holds probabilities. Use --probs.")
        if np.ptp(values) > 0.8:  # Cosines fill only a part of 0..1.
            raise InputError(f"{source} was given as logits, but lies in 0..1. {checks.SIGMOIDS}")


def _both_classes(values: Any, role: str, known: ClassesAndIds) -> Any:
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
    if whole == 1 and error <= checks.SUM_TOLERANCE:
        return probs
    return probs / (totals if error <= _rounding_error(probs[:1000] / whole) + 1e-6 else whole)


def _reading(given: Given, part: Part, ids: list[Column]) -> Reading:
    role, known, values = given.role, given.known, part.values
    _refuse_other_kinds(given, values)
    if role in ("logits", "probs"):
        values = _both_classes(values, role, known)
    rows, how = given.rows(ids)
    has_sum = role == "probs" and not known.multi_label
    part = replace(part, rows=rows, values=_as_fractions(values) if has_sum else values)
    width = values.shape[-1] if len(values.shape) > 1 else 1
    what = f"{_WHAT.get(role, role)} in " + ("1 column" if width == 1 else f"{width:,} columns")
    what += f" ({listing(part.classes.names, 3)})" if part.classes.names else ""
    aside = sum(np.nansum(c.rough) for c in given.table.columns if known.abstains(c.key))
    told = [what, f"{aside:,g} abstentions set aside" if aside else "", how]
    return Reading(part, told, len(given.table), ids)


def read_numbers(given: Given, roles: Roles) -> Reading:
    """Read a row for each item, from a column for each class or from an array."""
    table = given.table
    if table.matrix is not None:
        names = told_apart(table.classes or ()) if given.role != "features" else None
        classes = Classes.named(_checked_names(names, table.source, given.known))
        return _reading(
            given, Part(table.source, table.matrix, classes=classes), given.ids_beside({})
        )
    if len(roles["classes"]) == 1 and given.role in ("logits", "probs"):
        _refuse_other_kinds(given, roles["classes"][0].rough)
        _refuse_one_column(given, roles["classes"][0])
    return _reading(given, _from_columns(given, roles), given.ids_beside(roles))


def read_long_scores(given: Given, roles: Roles) -> Reading:
    """Read a row for each item and class. The items keep the order of their first rows."""
    table, item = given.table, joined(roles["item"])
    _, first, sizes = np.unique(item.coded.codes, return_index=True, return_counts=True)
    if np.ptp(sizes):
        short = item.coded.texts[item.coded.codes[first[sizes.argmin()]]]
        raise InputError(
            f"In {table.source}, {short!r} lacks the rows of some classes. {ALL_SCORES}"
        )
    order = np.argsort(first[item.coded.codes], kind="stable")
    values = table.numbers(roles["classes"])[order].reshape(len(first), -1)
    part = _unranked(table.source, values, ranks_in([roles["names"][0].take(order)]), given.known)
    ids = [item.take(np.sort(first))]
    by_item = replace(given, table=Table(table.source, ids), chosen=Selection(roles={"item": ids}))
    return _reading(by_item, part, ids)


def read_weights(given: Given, roles: Roles) -> Reading:
    table, ids = given.table, given.ids_beside(roles)
    rows, how = given.rows(ids)
    part = Part(table.source, table.numbers(roles["label"]), rows)
    return Reading(part, ["weights", how], len(table), ids)
