"""Read labels, groups and single answers from the columns that a layout gave each role."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from humanprior.core.errors import InputError, listing
from humanprior.core.types import Array
from humanprior.data.checks import MULTI_LABEL
from humanprior.data.class_numbers import Numbering, class_number, indices_of, is_gap
from humanprior.data.coded import Coded
from humanprior.data.names import Classes, numbered, without_shared_words
from humanprior.data.parts import Part
from humanprior.reader import headings, joins
from humanprior.reader.formats.nested import spread_columns
from humanprior.reader.formats.table import Column, Table, joined
from humanprior.reader.headings import is_called
from humanprior.reader.known import NO_CLASS, ClassesAndIds, Reading
from humanprior.reader.layouts.answer_columns import could_hold_classes, is_set, void_rows
from humanprior.reader.layouts.fits import Given
from humanprior.reader.repeats import check_repeats, refuse_questions, refuse_sets
from humanprior.reader.selectors import Roles, Selection, selector_of, with_selector

_MARK = re.compile(r"\s*[,;|]\s*")


def split_answers(table: Table, known: ClassesAndIds) -> Table:
    """Read cells such as `cat, cat, dog` as lists, unless a class has such a name."""

    def split(column: Column) -> list[Column]:
        if not column.is_text or column.group:
            return [column]
        coded = column.coded
        if not re.search("[,;|]", "".join(coded.texts)):
            return [column]
        several = list(filter(_MARK.search, coded.texts))
        if 2 * len(several) < len(coded.texts) or known.classes.find(several).max() >= 0:
            return [column]
        lists = list(map(_MARK.split, coded.texts))
        parts = Column.of([part for parts in lists for part in parts])
        repeats = any(len(set(x)) < len(x) for x in lists) and not parts.is_varied
        if not (could_hold_classes(parts, known) if known.classes.names else repeats):
            return [column]
        cells = Column.of([lists[code] for code in coded.codes], column.name, column.position)
        return spread_columns(Table(table.source, [cells])).columns

    return replace(table, columns=[part for column in table.columns for part in split(column)])


def _refuse_empty(table: Table, column: Column, what: str, matters: Array | bool) -> None:
    is_empty = column.coded.spread([not text for text in column.coded.texts]) & matters
    if is_empty.any():
        raise InputError(
            f"{table.source}, {table.place(int(is_empty.argmax()))}: the {what} is empty. Fill it "
            "in, or drop that row."
        )


def _one_column(given: Given, roles: Roles) -> Column:
    """Return the column of labels, or make one from a flag for each class."""
    if not (flags := roles.get("classes")):
        return roles["label"][0]
    table, find = given.table, given.known.classes.find
    marks, names = is_set(flags), tuple(column.name or "" for column in flags)
    if (is_odd := marks.sum(axis=0) != 1).any():
        raise InputError(
            f"{table.source}, {table.place(int(is_odd.argmax()))}: exactly one of the classes must "
            f"be 1. {MULTI_LABEL}"
        )
    cells, short = marks.argmax(axis=0), tuple(without_shared_words(names))
    names = short if find(short).min() >= 0 > find(names).min() else names
    are_other_numbers = names != numbered(len(names)) and None not in map(class_number, names)
    if all(names) and not flags[0].is_list_place and not are_other_numbers:
        cells = np.array(names, object)[cells]
    return Column(cells, f"one-hot {listing((c.key for c in flags), 2)}")


def _refuse_odd_answers(given: Given, texts: Sequence[str]) -> None:
    """Refuse sets of classes, and ask about -1 wherever the classes could be numbered from it."""
    source, classes = given.table.source, given.known.classes
    words = classes if classes.names else Classes.named(texts)
    for text in filter(_MARK.search, texts) if given.role != "groups" else ():
        if classes.index(text) < 0 and (words.find(_MARK.split(text)) >= 0).all():
            raise InputError(f"{source} has the answer {text!r}. {MULTI_LABEL}")
    count = classes.count or 0
    numbers = {class_number(x) for x in texts if x.startswith("-1") or not is_gap(x, classes)}
    is_signed = numbers <= {-1, 0, 1} and 1 < len(numbers) <= count
    is_open = not count and given.role == "votes" and None not in numbers
    could_be_class = is_open or is_signed or numbers == {*range(-1, count - 1)}
    if -1 in numbers and classes.index("-1") < 0 and could_be_class:
        raise InputError(
            f"-1 in {source} could be a class or a gap. If it is a class, list the classes as this "
            "file numbers them (--classes). If it is a gap, add --abstain=-1."
        )


def _counted(marks: Array, what: str) -> str:
    return f"{np.count_nonzero(marks):,} {what}" if marks.any() else ""


def _kept_answers(
    given: Given, columns: Sequence[Column], roles: Roles, kept: Sequence[str] = ()
) -> tuple[Coded, list[str]]:
    """Return the cells row by row, with all that is no answer empty, and a count of each kind."""
    source, known = given.table.source, given.known
    offsets = np.cumsum([0, *(len(c.coded.texts) for c in columns[:-1])])
    codes = np.column_stack([c.coded.codes for c in columns]) + offsets
    cells = Coded.merged((text for c in columns for text in c.coded.texts), codes.ravel())
    is_aside = [known.abstains(text) for text in cells.texts]
    texts = ["" if aside else text for text, aside in zip(cells.texts, is_aside, strict=True)]
    _refuse_odd_answers(given, list(filter(None, texts)))
    # Until the classes are known, "None" may be one.
    gaps = [x for x in texts if x and known.classes.count and is_gap(x, known.classes)]
    gaps = [x for x in gaps if x not in kept]
    told = [
        _counted(cells.spread(is_aside), "abstentions set aside"),
        _counted(cells.spread([x in gaps for x in texts]), f"cells of {listing(gaps)} are gaps"),
    ]
    cells = Coded.merged(["", *("" if text in gaps else text for text in texts)], cells.codes + 1)
    if not (status := roles.get("status")):
        return cells, told
    is_void = np.repeat(np.any([void_rows(c) for c in status], axis=0), len(columns))
    if len(cells.texts) == 2 and (is_void & (cells.codes > 0)).any():
        raise InputError(
            f"Every label in {source} is {cells.texts[1]!r}, so its {is_void.sum():,} "
            "rejected rows seem to be the other answer. Put the class that each row chose in the "
            "label column, and drop the column that accepts or rejects."
        )
    told += [_counted(is_void, "rejected or skipped answers left out")]
    return replace(cells, codes=np.where(is_void, 0, cells.codes)), told


def _in_one_spelling(given: Given, roles: Roles) -> list[Column]:
    """Name the column of an answer that is no class. Beside names, turn numbers into names."""
    table, known, columns, found = given.table, given.known, roles["label"], []
    names = [column for column in columns if known.spells_out(column)]
    for column in columns:
        answers = known.classes_in(column)
        if known.classes.count and (answers >= 0).any() and (answers == NO_CLASS).any():
            odd = column.coded.take(answers == NO_CLASS).texts
            _refuse_odd_answers(given, odd)
            others = roles | {"label": [c for c in columns if c is not column]}
            raise InputError(
                f"In {table.source}, {column.title} has {odd[0]!r}, which is no class. If it means "
                f"no answer, set it aside: --abstain {shlex.quote(odd[0])!s}. If the column is no "
                f"annotator, pick the others: {with_selector(table, selector_of(table, others))}"
            )
        if names and column not in names and (is_given := answers >= 0).any():
            source, cells = f"{table.source}, {column.title},", column.coded.array().astype(object)
            own = column.coded.take(is_given)
            chosen = indices_of(own, source, known.classes, known.options.numbering)
            cells[is_given] = np.array(known.classes.names)[chosen]
            column = replace(column, cells=cells)
        found.append(column)
    return found


def _ages(column: Column) -> Array | None:
    """Days before the latest answer, from ISO dates or Unix seconds. None for other forms."""
    import pandas as pd

    if is_called(column, headings.AGE):
        return column.rough
    if column.is_text:
        times = pd.to_datetime(column.coded.texts, format="ISO8601", utc=True, errors="coerce")
    else:
        seconds = pd.to_numeric(column.coded.texts, errors="coerce")
        times = pd.to_datetime(seconds, unit="s", errors="coerce")
    if times.isna().all():
        return None
    return column.coded.spread((times.max() - times) / pd.Timedelta(days=1))


def _items_of(given: Given, columns: list[Column]) -> tuple[Array, list[Column]]:
    """Return each row's item, where an item may have several rows, and the ids of any new items."""
    table, known, item = given.table, given.known, joined(columns)
    if known.rows is not None:
        link = given.link if given.item == columns else given.link_on(columns)
        link = link or joins.link_to_row_numbers(table, item, known)
        return np.asarray(joins.linked_rows(table, link, known, repeats=True)), []
    # Items that only this file knows go in the order of their names, with 2 before 10.
    texts, first = item.coded.texts, np.unique(item.coded.codes, return_index=True)[1]
    by_size = known.partial and item.is_whole
    order = np.array(sorted(range(len(texts)), key=lambda i: (by_size and len(texts[i]), texts[i])))
    return item.coded.spread(np.argsort(order)), [item.take(first[order])]


def read_long(given: Given, roles: Roles) -> Reading:
    table, item, label = given.table, joined(roles["item"]), _one_column(given, roles)
    who, count, time = (next(iter(roles.get(x, ())), None) for x in ("annotator", "count", "time"))
    cells, told = _kept_answers(given, [label], roles)
    is_given = cells.codes > 0
    _refuse_empty(table, item, "item", is_given)
    if is_given.any():
        check_repeats(given, roles, cells)
    rows, ids = _items_of(given, roles["item"])
    told += [_counted(is_given & (rows < 0), "answers for other items left out")]
    counts = table.numbers([count], 0)[:, 0].astype(float) if count else None
    if count and counts is not None and (is_odd := ~(np.isfinite(counts) & (counts >= 0))).any():
        raise InputError(
            f"{table.source}, {table.place(int(is_odd.argmax()))}, {count.title}: "
            f"{counts[is_odd][0]:g} is no count. Give a finite number that is not negative."
        )
    people, ages = who.coded.array() if who else None, _ages(time) if time else None
    part = Part(table.source, cells, rows, count=counts, annotator=people, age_days=ages)
    return Reading(part, ["a long table", *told], len(ids[0]) if ids else 0, ids)


def _grid_reading(
    items: Given, ids: list[Column], cells: Coded, told: list[str], at: Array, who: Array | None
) -> Reading:
    """`at` has each cell's row among the `items`."""
    rows, how = items.rows(ids)
    rows = at if rows is None else rows[at]
    told += [_counted((cells.codes > 0) & (rows < 0), "answers for other items left out"), how]
    people = [] if who is None else list(dict.fromkeys(who[: 2**16].tolist()))
    what = f"{len(people):,} annotators ({listing(people, 8)})" if people[1:] else "answers"
    part = Part(items.table.source, cells, rows, annotator=who)
    return Reading(part, [what, *told], len(items.table), ids)


def read_by_annotator(given: Given, roles: Roles) -> Reading:
    table, columns, ids = given.table, roles["label"], given.ids_beside(roles)
    if columns[1:] and roles.get("status") and "status" not in given.chosen.roles:
        raise InputError(
            f"In {table.source}, {roles['status'][0].title} marks answers as void, but a row has "
            "several. Empty those cells, or give each answer a row. If the column means something "
            f"else, say so: {with_selector(table, 'status=none')}"
        )
    spelled = _in_one_spelling(given, roles) if columns[1:] else columns
    cells, told = _kept_answers(given, spelled, roles)
    down, across = np.indices((len(table), len(columns))).reshape(2, -1)
    if columns[0].is_list_place:
        refuse_sets(table.source, cells, [Column(down)])
    is_named = ids and (given.item or joins.is_plainly_id(ids[0], given.known.options))
    if is_named and not ids[0].is_distinct:
        refuse_questions(given, roles | {"item": ids[:1]}, np.ones(len(table), bool))
        if given.known.rows is None:
            is_twice = ids[0].coded.spread(np.bincount(ids[0].coded.codes) > 1)
            joins.refuse_repeats(table.source, ids[0], is_twice & ids[0].is_filled)
    # The places of a list are not people, and neither is a lone column of answers.
    is_lone = len(columns) == 1 and is_called(columns[0], headings.ANSWER, headings.LABEL)
    people = np.array([column.key for column in columns])[across]
    who = None if is_lone or columns[0].is_list_place else people
    return _grid_reading(given, ids, cells, told, down, who)


def ids_in_headings(columns: Sequence[Column]) -> Column:
    """A form heads a column with the item's id, perhaps in brackets after the question."""
    names = (c.key.removeprefix(f"{c.group}.") for c in columns)
    return Column.of([re.sub(r"(?s).*\[(.+)\]$", r"\1", name) for name in names], "heading")


def read_by_item(given: Given, roles: Roles) -> Reading:
    table, columns, who = given.table, roles["items"], roles["annotator"]
    people = who[0].coded.array() if who else np.array(numbered(len(table) + 1)[1:])
    heads = ids_in_headings(columns)
    is_named = columns[0].name and not columns[0].is_list_place
    ids = [heads] if is_named and given.known.options.id_column != "none" else []
    chosen = Selection(roles={"item": ids})
    items = replace(given, table=Table(table.source, [heads]), chosen=chosen)
    down, across = np.indices((len(table), len(columns))).reshape(2, -1)
    return _grid_reading(items, ids, *_kept_answers(given, columns, roles), across, people[down])


def read_labels(given: Given, roles: Roles) -> Reading:
    """Read labels or groups. A label may stand on several rows of its item, if they agree."""
    table, known, link = given.table, given.known, given.link
    column, ids = _one_column(given, roles), given.ids_beside(roles)
    rows, how = given.rows(ids, repeats=known.rows != len(table))
    flags = [] if column.is_typed or known.classes.names else roles.get("classes", [])
    names = [flag.key for flag in flags]
    told = [how]
    if given.role == "groups":
        _refuse_empty(table, column, "group", True if rows is None else rows >= 0)
        cells = column.coded
    elif table.classes and column.is_whole:
        names, numbering = list(table.classes), Numbering(known.options.first_label or 0)
        indices = indices_of(column.coded, table.source, Classes(count=len(names)), numbering)
        cells = Coded.merged(names, indices)
    elif column.is_list_place:
        raise InputError(f"In {table.source}, {column.group!r} holds lists. {MULTI_LABEL}")
    else:
        # Where every item should have a label, -1 is more likely a slip than a gap.
        cells, dropped = _kept_answers(given, [column], roles, [] if known.partial else ["-1"])
        told += dropped
        if (cells.codes == 0).any():
            rows = np.where(cells.codes > 0, np.arange(len(table)) if rows is None else rows, -1)
    if link and rows is not None and not link.column.is_distinct:
        last = np.zeros(rows.max() + 2, int)
        last[rows] = cells.codes
        joins.refuse_repeats(table.source, link.column, (rows >= 0) & (last[rows] != cells.codes))
    what = given.role if len(table.columns) == 1 else f"{given.role} in {column.title}"
    part = Part(table.source, cells.take(slice(None)), rows, Classes.named(names))
    return Reading(part, [what, *told], len(table), ids)
