"""Votes with a row for each answer, or for each item and label with a count."""

from collections.abc import Sequence

import numpy as np

from humanprior.core.align import Part
from humanprior.core.class_numbers import is_gap
from humanprior.core.coded import Coded
from humanprior.core.types import Array
from humanprior.errors import InputError, warn
from humanprior.io.formats.table import Column, Table
from humanprior.io.roles import headings, ids
from humanprior.io.roles.exports import Export, rejected
from humanprior.io.roles.headings import is_called, rank
from humanprior.io.roles.known import Known, Reading
from humanprior.io.roles.labels import choose_classes, one_hot, with_likely_classes
from humanprior.io.roles.selectors import Selection, two_readings

STATE_ROLES = "::item=A,annotator=B,label=C"


def _pairs(first: Coded, second: Coded) -> int:
    """How many distinct pairs of values the two columns have."""
    pairs = np.sort(first.codes * len(second.texts) + second.codes)
    return 1 + int(np.count_nonzero(np.diff(pairs)))


def _item_by_itself(table: Table, candidates: Sequence[Column], known: Known) -> Column:
    """Where no other file's ids can show it."""
    left = [
        c
        for c in candidates
        if not is_called(c, headings.ANNOTATOR, headings.COUNT, headings.TIME)
        and not ids.is_weak(c, known.options)
    ] or list(candidates)

    def likeness(c: Column) -> tuple[bool, bool, bool, bool, int]:
        numbers_rows = c.is_whole and len(c.coded.texts) == known.rows
        return (
            numbers_rows,
            is_called(c, *headings.ITEM) and not c.is_distinct,
            not c.is_distinct and ids.looks_like_files(c),
            not c.is_distinct,
            -rank(c, *headings.ITEM),
        )

    best = [c for c in left if likeness(c) == max(map(likeness, left))]
    if not best:
        raise InputError(
            f"{table.source} needs columns for the item and the label. State them: {table.source}{STATE_ROLES}."
        )
    if rivals := [
        c
        for c in best[1:]
        if _pairs(c.coded, best[0].coded) > min(len(x.coded.texts) for x in (c, best[0]))
    ]:
        both = [best[0], *rivals]
        raise two_readings(
            table, "the items", [c.title for c in both], [f"item={c.key}" for c in both]
        )
    return best[0]


def _answer(table: Table, columns: Sequence[Column], item: Column, known: Known) -> Column:
    """A column that is the same on all of an item's rows holds its true label, or a prediction."""
    guessed, usual = with_likely_classes(columns, known), (headings.ANSWER, headings.LABEL)
    columns = [c for c in columns if not is_called(c, headings.ANNOTATOR)] or columns
    fitting = [c for c in columns if guessed.holds_classes(c)]
    fitting += [
        c
        for c in columns
        if c not in fitting and is_called(c, *usual) and not any(x.is_text for x in fitting)
    ]
    if not fitting and (found := one_hot(table, columns, known)):
        return found[0]
    if not (
        fitting := fitting
        or [c for c in columns if c.is_text and not c.is_distinct]
        or list(columns)
    ):
        raise InputError(
            f"{table.source} has no column of answers. State the roles: {table.source}{STATE_ROLES}."
        )
    varying = [c for c in fitting if _pairs(item.coded, c.coded) > len(item.coded.texts)]
    if any(is_called(c, *usual) or c.is_text for c in varying):
        is_doubtful = not any(is_called(c, *usual) for c in varying)
        fitting = [
            c for c in fitting if c in varying or (is_doubtful and is_called(c, "label|answer"))
        ]
    other = (headings.TRUTH, headings.PREDICTION, headings.CONSENSUS, headings.COUNT)
    return choose_classes(
        table,
        fitting,
        guessed,
        usual,
        other,
        "the answers",
        lambda c: f"item={item.key},label={c.key}",
    )


def _annotator(columns: Sequence[Column], item: Column) -> Column | None:
    """A value that comes back again and again, but seldom twice on one item."""
    if usual := [c for c in columns if is_called(c, headings.ANNOTATOR) and not c.is_fraction]:
        return usual[0]
    people = [
        c
        for c in columns
        if c.is_text and not is_called(c, headings.TIME) and 2 * len(c.coded.texts) <= len(c)
    ]
    people = [
        c for c in people if _pairs(item.coded, c.coded) >= 0.95 * len(c) > len(item.coded.texts)
    ]
    return people[0] if len(people) == 1 else None


def _count(table: Table, columns: Sequence[Column], item: Column, label: Column) -> Column | None:
    """A number beside distinct pairs of item and label: single answers would repeat a pair."""
    numbers = [
        c
        for c in columns
        if not c.is_text and not c.is_blank and not is_called(c, *headings.BOOKKEEPING)
    ]
    usual = [c for c in numbers if is_called(c, headings.COUNT) and not is_called(c, ".*total.*")]
    distinct, items = _pairs(item.coded, label.coded), len(item.coded.texts)
    if distinct < 0.9 * len(table) or items == len(table):
        return next(
            (c for c in usual if _pairs(item.coded, c.coded) > items or items == len(table)), None
        )
    # An item's total is the same on all of its rows, and a row's own number is on no other.
    numbers = usual or [c for c in numbers if not (c.is_whole and c.is_distinct and len(c) > 20)]
    numbers = [c for c in numbers if _pairs(item.coded, c.coded) > items] or usual
    numbers = [c for c in numbers if c.is_whole] or numbers
    if len(numbers) > 1 or (
        numbers and not usual and (distinct < len(table) or numbers[0].is_fraction)
    ):
        keys = [*(c.key for c in numbers), "none"]
        selectors = [f"item={item.key},label={label.key},count={key}" for key in keys]
        raise two_readings(
            table, "the count of votes", [*(c.title for c in numbers), "no column"], selectors
        )
    return numbers[0] if numbers else None


def _ages(column: Column) -> Array | None:
    """Days before the latest answer, from ISO dates or Unix seconds. None for other forms."""
    import pandas as pd

    if column.is_text:
        times = pd.to_datetime(column.coded.texts, format="ISO8601", utc=True, errors="coerce")
    else:
        times = pd.to_datetime(
            pd.to_numeric(column.coded.texts, errors="coerce"), unit="s", errors="coerce"
        )
    return (
        None
        if times.isna().all()
        else column.coded.spread((times.max() - times) / pd.Timedelta(days=1))
    )


def answer_cells(cells: Coded, known: Known) -> tuple[Coded, str]:
    """With abstentions as gaps, and their count in words."""
    aside = np.count_nonzero(cells.spread([known.abstains(text) for text in cells.texts]))
    kept = Coded.merged(("" if known.abstains(text) else text for text in cells.texts), cells.codes)
    return kept, f"{aside:,} abstentions set aside" if aside else ""


def read_long(
    table: Table,
    chosen: Selection,
    export: Export | None,
    link: ids.Link | None,
    candidates: Sequence[Column],
    known: Known,
) -> Reading:
    def role(name: str) -> Column | None:
        return next(iter(chosen.roles.get(name, ())), None)

    item = link.column if link else _item_by_itself(table, candidates, known)
    if link is None and known.rows is not None:
        link = ids.link_to_row_numbers(table, item, known)
    rest = [c for c in table.others(item, *map(role, chosen.roles)) if not ids.is_index(c)]
    offered = [c for c in export.columns(table, export.answers) if c in rest] if export else rest
    label = role("label") or _answer(table, chosen.columns or offered, item, known)
    rest = [c for c in rest if c is not label and not c.is_blank]
    who = role("annotator")
    if "annotator" not in chosen.roles:
        who = (
            next(iter(export.columns(table, export.annotator)), None)
            if export
            else _annotator([c for c in rest if not (c.is_text and known.holds_classes(c))], item)
        )
    # A row that names its annotator is one answer, whatever else it counts.
    count = (
        role("count")
        if "count" in chosen.roles or who or export
        else _count(table, rest, item, label)
    )
    time = role("time") or next((c for c in rest if is_called(c, headings.TIME)), None)
    dropped = rejected(
        table, [c for c in rest if c is not who and not (c.is_text and known.holds_classes(c))]
    )
    cells, aside = answer_cells(label.coded, known)
    cells = Coded.merged([*cells.texts, ""], np.where(dropped, len(cells.texts), cells.codes))
    given = ~cells.spread([is_gap(text, known.classes) for text in cells.texts])
    if (unplaced := given & item.coded.spread([not text for text in item.coded.texts])).any():
        raise InputError(
            f"{table.source}, {table.place(int(unplaced.argmax()))}: the item is empty. Fill it in on every row."
        )
    if (
        who
        and given.any()
        and (again := given.sum() - _pairs(item.coded.take(given), who.coded.take(given)))
    ):
        warn(
            f"In {table.source}, {again} answers repeat an annotator's item. Each counts as a vote."
        )
    # Items that only this file knows go in the order of their names.
    names = sorted(item.coded.texts) if link is None else []
    rows = (
        ids.linked_rows(table, link, known, repeats=True)
        if link
        else item.coded.spread(ids.match(names, item.coded.texts, False))
    )
    part = Part(
        table.source, cells, rows,
        count=count and table.numbers([count], 0)[:, 0].astype(float),
        annotator=who and who.coded.array(),
        age_days=time and _ages(time),
    )  # fmt: skip
    roles = {"item": item, "annotator": who, "label": label, "count": count, "time": time}
    told = [
        f"{export.name if export else 'a long table'} with "
        + ",".join(f"{k}={c.key}" for k, c in roles.items() if c is not None),
        f"{dropped.sum():,} rejected or skipped answers left out" if dropped.any() else "",
        aside,
    ]
    return Reading(
        part,
        ", ".join(filter(None, told)),
        [*roles.values()],
        len(names),
        [Column(np.array(names, object), item.name)],
    )
