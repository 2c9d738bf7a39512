"""Read labels, groups and single answers from the columns that a map of roles names."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from humanprior.core.errors import InputError, listing
from humanprior.core.findings import warn
from humanprior.core.types import Array
from humanprior.data.class_numbers import Numbering, class_number, indices_of, is_gap
from humanprior.data.coded import Coded, match
from humanprior.data.names import Classes, numbered, without_shared_words
from humanprior.data.parts import Part
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.roles import headings, joins
from humanprior.reader.roles.headings import is_called, is_list_place
from humanprior.reader.roles.known import NO_CLASS, Known, Reading
from humanprior.reader.roles.labels import count_pairs, is_set, void_rows
from humanprior.reader.roles.selectors import Roles, selector_of, with_selector
from humanprior.reader.roles.votes import ids_in_headings


def _refuse_empty(table: Table, column: Column, what: str, matters: Array | bool) -> None:
    is_empty = column.coded.spread([not text for text in column.coded.texts]) & matters
    if is_empty.any():
        raise InputError(
            f"{table.source}, {table.place(int(is_empty.argmax()))}: the {what} is empty. Fill it "
            "in, or drop that row."
        )


def _from_one_hot(table: Table, flags: Sequence[Column], known: Known) -> Column:
    marks, names = is_set(flags), tuple(column.name or "" for column in flags)
    if (is_odd := marks.sum(axis=0) != 1).any():
        raise InputError(
            f"{table.source}, {table.place(int(is_odd.argmax()))}: exactly one of the classes must "
            "be 1. Multi-label targets are not supported."
        )
    cells, short = marks.argmax(axis=0), tuple(without_shared_words(names))
    names = (
        short if known.classes.find(short).min() >= 0 > known.classes.find(names).min() else names
    )
    are_other_numbers = names != numbered(len(names)) and None not in map(class_number, names)
    if all(names) and not is_list_place(flags[0]) and not are_other_numbers:
        cells = np.array(names, object)[cells]
    return Column(cells, f"one-hot {listing((c.key for c in flags), 2)}")


def _refuse_minus_one(source: str, cells: Coded, known: Known) -> None:
    """-1 is a gap only where the classes cannot be numbered from it."""
    count, given = known.classes.count or 0, [text for text in cells.texts if text]
    numbers = {class_number(x) for x in given if x.startswith("-1") or not is_gap(x, known.classes)}
    is_signed = -1 in numbers and numbers <= {-1, 0, 1} and 1 < len(numbers) <= count
    if known.classes.index("-1") < 0 and (is_signed or numbers == {*range(-1, count - 1)}):
        raise InputError(
            f"-1 in {source} could be a class or a gap. If it is a class, list the classes as this "
            "file numbers them (--classes). If it is a gap, add --abstain=-1."
        )


def _counted(marks: Array, what: str) -> str:
    return f"{np.count_nonzero(marks):,} {what}" if marks.any() else ""


def _kept_answers(
    table: Table, columns: Sequence[Column], roles: Roles, known: Known, kept: Sequence[str] = ()
) -> tuple[Coded, list[str]]:
    """Return the cells row by row, with all that is no answer empty, and a count of each kind."""
    offsets = np.cumsum([0, *(len(c.coded.texts) for c in columns[:-1])])
    codes = np.column_stack([c.coded.codes for c in columns]) + offsets
    cells = Coded.merged((text for c in columns for text in c.coded.texts), codes.ravel())
    is_aside = [known.abstains(text) for text in cells.texts]
    texts = ["" if aside else text for text, aside in zip(cells.texts, is_aside, strict=True)]
    _refuse_minus_one(table.source, replace(cells, texts=texts), known)
    # Until the classes are known, "None" may be one.
    gaps = [x for x in texts if x and known.classes.count and is_gap(x, known.classes)]
    gaps = [x for x in gaps if x not in kept]
    told = [_counted(cells.spread(is_aside), "abstentions set aside")]
    told += [
        _counted(cells.spread([x in gaps for x in texts]), f"cells of {listing(gaps)} are gaps")
    ]
    cells = Coded.merged(["", *("" if text in gaps else text for text in texts)], cells.codes + 1)
    if not (status := roles.get("status")):
        return cells, told
    is_void = np.repeat(np.any([void_rows(c) for c in status], axis=0), len(columns))
    if len(cells.texts) == 2 and (is_void & (cells.codes > 0)).any():
        raise InputError(
            f"Every label in {table.source} is {cells.texts[1]!r}, so its {is_void.sum():,} "
            "rejected rows seem to be the other answer. Put the class that each row chose in the "
            "label column, and drop the column that accepts or rejects."
        )
    told += [_counted(is_void, "rejected or skipped answers left out")]
    return replace(cells, codes=np.where(is_void, 0, cells.codes)), told


def _in_one_spelling(table: Table, roles: Roles, known: Known) -> list[Column]:
    """Name the column of an answer that is no class. Beside names, turn numbers into names."""
    columns, classes, found = roles["label"], known.classes, []
    names = [column for column in columns if known.spells_out(column)]
    for column in columns:
        answers = known.classes_in(column)
        if classes.count and (answers >= 0).any() and (answers == NO_CLASS).any():
            odd = column.coded.take(answers == NO_CLASS).texts[0]
            others = roles | {"label": [c for c in columns if c is not column]}
            raise InputError(
                f"In {table.source}, {column.title} has {odd!r}, which is no class. If it means no "
                f"answer, set it aside: --abstain {shlex.quote(odd)!s}. If the column is no "
                f"annotator, pick the others: {with_selector(table, selector_of(table, others))}"
            )
        if names and column not in names and (given := answers >= 0).any():
            numbering = Numbering(known.options.first_label, known.options.class_numbers)
            source, cells = f"{table.source}, {column.title},", column.coded.array().astype(object)
            chosen = indices_of(column.coded.take(given), source, classes, numbering)
            cells[given] = np.array(classes.names)[chosen]
            column = replace(column, cells=cells)
        found.append(column)
    return found


def _ages(column: Column) -> Array | None:
    """Days before the latest answer, from ISO dates or Unix seconds. None for other forms."""
    import pandas as pd

    if column.is_text:
        times = pd.to_datetime(column.coded.texts, format="ISO8601", utc=True, errors="coerce")
    else:
        seconds = pd.to_numeric(column.coded.texts, errors="coerce")
        times = pd.to_datetime(seconds, unit="s", errors="coerce")
    if times.isna().all():
        return None
    return column.coded.spread((times.max() - times) / pd.Timedelta(days=1))


def _read_long(table: Table, roles: Roles, label: Column, known: Known) -> Reading:
    item, who, count, time = (
        next(iter(roles.get(role, ())), None) for role in ("item", "annotator", "count", "time")
    )
    if item is None:
        raise InputError(f"{table.source} has several rows for an item, so it needs item=COLUMN.")
    cells, told = _kept_answers(table, [label], roles, known)
    given = cells.codes > 0
    _refuse_empty(table, item, "item", given)
    pairs = count_pairs(item.coded.take(given), who.coded.take(given)) if who else given.sum()
    if (again := given.sum() - pairs) > 0:
        warn(
            "repeated-answers",
            f"In {table.source}, {again} answers repeat an annotator's item. Each is a vote.",
        )
    link, names = None, []
    if known.rows is not None:
        link = joins.link_of(table, [item], known) or joins.link_to_row_numbers(table, item, known)
        rows = np.asarray(joins.linked_rows(table, link, known, repeats=True))
        told += [_counted(given & (rows < 0), "answers for other items left out")]
    else:  # Items that only this file knows go in the order of their names.
        names = sorted(item.coded.texts)
        if known.partial and item.is_whole:
            names.sort(key=len)  # So 2 comes before 10.
        rows = item.coded.spread(match(names, item.coded.texts, loosely=False))
    counts = table.numbers([count], 0)[:, 0].astype(float) if count else None
    if count and counts is not None and (is_odd := ~(np.isfinite(counts) & (counts >= 0))).any():
        raise InputError(
            f"{table.source}, {table.place(int(is_odd.argmax()))}, {count.title}: "
            f"{counts[is_odd][0]:g} is no count. Give a finite number that is not negative."
        )
    people, ages = who.coded.array() if who else None, _ages(time) if time else None
    part = Part(table.source, cells, rows, count=counts, annotator=people, age_days=ages)
    keys = [Column(np.array(names, object), item.name)]
    return Reading(part, ["a long table", *told], len(names), keys)


def _read_grid(table: Table, roles: Roles, known: Known) -> Reading:
    """Read a row for each item and a column for each annotator, or the reverse."""
    is_turned = "items" in roles
    if is_turned:
        columns, who = roles["items"], roles["annotator"]
        people = who[0].coded.array() if who else np.array(numbered(len(table) + 1)[1:])
        items = Table(table.source, [ids_in_headings(columns)])
        ids = items.columns if columns[0].name and known.options.id_column != "none" else []
    else:
        columns = _in_one_spelling(table, roles, known) if roles["label"][1:] else roles["label"]
        people, items, ids = np.array([column.key for column in columns]), table, roles["item"]
    link = joins.link_of(items, ids, known)
    hint = joins.LONG_HINT if known.has_fewer_items(items) else ""
    rows, how = joins.rows_of_items(items, link, known, hint)
    rows = np.arange(len(items)) if rows is None else rows
    cells, told = _kept_answers(table, columns, roles, known)
    down, across = np.indices((len(table), len(columns))).reshape(2, -1)
    rows, who_gave = (rows[across], people[down]) if is_turned else (rows[down], people[across])
    told += [_counted((cells.codes > 0) & (rows < 0), "answers for other items left out")]
    # The places of a list are not people, and neither is a lone column of answers.
    is_lone = len(columns) == 1 and is_called(columns[0], headings.ANSWER, headings.LABEL)
    are_people = is_turned or not (is_lone or is_list_place(columns[0]))
    part = Part(table.source, cells, rows, annotator=who_gave if are_people else None)
    what = f"{len(people):,} annotators ({listing(people, 8)})" if people[1:].size else "answers"
    return Reading(part, [what, *told, how], len(items), ids)


def read_answers(table: Table, roles: Roles, role: str, known: Known) -> Reading:
    if "classes" in roles:
        return _read_long(table, roles, _from_one_hot(table, roles["classes"], known), known)
    if "items" in roles or len(roles["label"]) > 1 or not roles["item"]:
        return _read_grid(table, roles, known)
    has_details = any(roles.get(detail) for detail in ("annotator", "count", "time"))
    if has_details or not roles["item"][0].is_distinct or known.has_other_rows(table):
        return _read_long(table, roles, roles["label"][0], known)
    return _read_grid(table, roles, known)


def read_labels(table: Table, roles: Roles, role: str, known: Known) -> Reading:
    """Read labels or groups. A label may stand on several rows of its item, if they agree."""
    flags, link = roles.get("classes", []), joins.link_of(table, roles["item"], known)
    column = _from_one_hot(table, flags, known) if flags else roles["label"][0]
    rows, how = joins.rows_of_items(table, link, known, repeats=known.has_other_rows(table))
    names = [] if column.is_typed or known.classes.names else [flag.key for flag in flags]
    told = [how]
    if role == "groups":
        _refuse_empty(table, column, "group", True if rows is None else rows >= 0)
        cells = column.coded
    elif table.classes and column.is_whole:
        names, numbering = list(table.classes), Numbering(known.options.first_label or 0)
        indices = indices_of(column.coded, table.source, Classes(count=len(names)), numbering)
        cells = Coded.merged(names, indices)
    else:
        # Where every item should have a label, -1 is more likely a slip than a gap.
        kept = [] if known.partial else ["-1"]
        cells, dropped = _kept_answers(table, [column], roles, known, kept)
        told += dropped
        if (cells.codes == 0).any():
            rows = np.where(cells.codes > 0, np.arange(len(table)) if rows is None else rows, -1)
    if link and rows is not None and not link.column.is_distinct:
        joins.refuse_other_values(table, link, rows, cells)
    what = role if len(table.columns) == 1 else f"{role} in {column.title}"
    part = Part(table.source, cells.take(slice(None)), rows, Classes.named(names))
    return Reading(part, [what, *told], len(table), roles["item"])
