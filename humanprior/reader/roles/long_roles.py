"""Find the item, the answer, the annotator and the count among a long table's columns."""

from collections.abc import Sequence
from typing import NamedTuple

from humanprior.errors import InputError
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.roles import headings, ids
from humanprior.reader.roles.class_columns import (
    choose_classes,
    count_pairs,
    one_hot,
    with_likely_classes,
)
from humanprior.reader.roles.headings import is_called, not_called, rank
from humanprior.reader.roles.known import Known
from humanprior.reader.roles.selectors import two_readings, which_column

_ANSWERS = (headings.ANSWER, headings.LABEL)
# The shares of distinct pairs that still count as "all", since real tables double a few rows.
_ONCE_FOR_EACH_PERSON = 0.95
_ONCE_FOR_EACH_LABEL = 0.9


def _no_column(table: Table, what: str) -> InputError:
    return InputError(
        f"{table.source} has no column of {what}. State the roles: "
        f"{table.source}::item=A,annotator=B,label=C."
    )


def _varies_within(item: Column, column: Column) -> bool:
    return count_pairs(item.coded, column.coded) > len(item.coded.texts)


class _ItemLikeness(NamedTuple):
    """Compared in this order."""

    numbers_the_rows: bool
    repeats_under_a_usual_heading: bool
    repeats_file_names: bool
    repeats: bool
    usualness: int

    @classmethod
    def of(cls, column: Column, known: Known) -> "_ItemLikeness":
        repeats = not column.is_distinct
        return cls(
            column.is_whole and len(column.coded.texts) == known.rows,
            repeats and is_called(column, *headings.ITEM),
            repeats and ids.looks_like_files(column),
            repeats,
            -rank(column, *headings.ITEM),
        )


def find_item(table: Table, candidates: Sequence[Column], known: Known) -> Column:
    """Where no other file's ids can show it."""
    if not candidates:
        raise _no_column(table, "items")
    strong = [c for c in candidates if not ids.is_weak(c, known.options)]
    other_roles = (headings.ANNOTATOR, headings.COUNT, headings.TIME)
    likely = [c for c in strong if not is_called(c, *other_roles)] or candidates
    likeness = {c: _ItemLikeness.of(c, known) for c in likely}
    best, *tied = [c for c in likely if likeness[c] == max(likeness.values())]
    if rivals := [c for c in tied if _varies_within(best, c) or _varies_within(c, best)]:
        raise which_column(table, "the items", [best, *rivals], "item=")
    return best


def find_answer(table: Table, columns: Sequence[Column], item: Column, known: Known) -> Column:
    if not columns:
        raise _no_column(table, "answers")
    guessed, columns = with_likely_classes(columns, known), not_called(columns, headings.ANNOTATOR)
    fitting = [c for c in columns if guessed.holds_classes(c)]
    if not any(c.is_text for c in fitting):
        fitting += [c for c in columns if c not in fitting and is_called(c, *_ANSWERS)]
    if not fitting and (hot := one_hot(columns, known)):
        return hot[0]
    fitting = fitting or [c for c in columns if c.is_text and not c.is_distinct] or list(columns)
    # A column that is the same on all of an item's rows holds its true label, or a prediction.
    varying = [c for c in fitting if _varies_within(item, c)]
    if any(is_called(c, *_ANSWERS) for c in varying):
        fitting = varying
    elif any(c.is_text for c in varying):
        fitting = [c for c in fitting if c in varying or is_called(c, "label|answer")]
    likely = not_called(fitting, *headings.VERDICTS, headings.COUNT)
    return choose_classes(
        table, likely, guessed, _ANSWERS, "the answers", f"item={item.key},label="
    )


def find_annotator(columns: Sequence[Column], item: Column) -> Column | None:
    """A value that comes back again and again, but seldom twice on one item."""
    if usual := [c for c in columns if is_called(c, headings.ANNOTATOR) and not c.is_fraction]:
        return usual[0]
    texts = [c for c in columns if c.is_text and not is_called(c, headings.TIME)]
    recurring = [c for c in texts if 2 * len(c.coded.texts) <= len(c)]
    enough = _ONCE_FOR_EACH_PERSON * len(item)
    people = [c for c in recurring if count_pairs(item.coded, c.coded) >= enough]
    return people[0] if len(people) == 1 and len(item.coded.texts) < enough else None


def find_count(table: Table, rest: Sequence[Column], item: Column, label: Column) -> Column | None:
    """A number beside distinct pairs of item and label: single answers would repeat a pair."""
    numbers = [c for c in rest if not c.is_text and not is_called(c, *headings.BOOKKEEPING)]
    usual = [c for c in numbers if is_called(c, headings.COUNT) and not is_called(c, ".*total.*")]
    if len(item.coded.texts) == len(table):
        return next(iter(usual), None)
    n_pairs = count_pairs(item.coded, label.coded)
    if n_pairs < _ONCE_FOR_EACH_LABEL * len(table):
        return next((c for c in usual if _varies_within(item, c)), None)
    # A row's own number is on no other, and an item's total is the same on all of its rows.
    numbers = usual or [c for c in numbers if not (c.is_whole and c.is_distinct and len(c) > 20)]
    numbers = [c for c in numbers if _varies_within(item, c)] or usual
    numbers = [c for c in numbers if c.is_whole] or numbers
    if not numbers:
        return None
    is_sure = bool(usual) or (n_pairs == len(table) and numbers[0].is_whole)
    if is_sure and len(numbers) == 1:
        return numbers[0]
    keys, titles = [*(c.key for c in numbers), "none"], [*(c.title for c in numbers), "no column"]
    options = [f"item={item.key},label={label.key},count={key}" for key in keys]
    raise two_readings(table, "the count of votes", titles, options)
