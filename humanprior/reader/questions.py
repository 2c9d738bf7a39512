"""Find the questions in a table, and cut it down to one, which the layouts then read as usual.

A question has its own rows, or its own column. A label may also stand in sets, as in `sport,money`.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from humanprior.core.errors import EmptyError, InputError, listing
from humanprior.core.types import Array
from humanprior.data.coded import text_of
from humanprior.data.names import Classes, fold, numbered, without_shared_words
from humanprior.data.questions import NO_YES
from humanprior.reader import headings, joins
from humanprior.reader.formats.table import Column, Table, count_distinct
from humanprior.reader.headings import called, not_called
from humanprior.reader.known import ClassesAndIds
from humanprior.reader.selectors import select, some_rows

Picked = tuple[Table, str | None]

_HEADING = "(question|aspect|criterion|dimension|attribute)( name)?"
_STATED = re.compile(r"(?:^|,)question=(.+?)(?=,\w+=|$)")
_NO_LABEL = (*headings.NO_ANSWERS, headings.ANNOTATOR, headings.INDEX, _HEADING)
_TICKS = dict.fromkeys(("0", "0.0", "false", "no", "n"), NO_YES[0])
_TICKS |= dict.fromkeys(("1", "1.0", "true", "yes", "y", "x", "✓"), NO_YES[1])
_BY_CHANCE = 1e-6
_EMPTY_SET = ("none", "[]", "{}")
# What a question's own column is called, once the other questions' columns are gone.
_CALLED = {"votes": "answer", "labels": "label", "verdicts": "verdict"}


class SeveralQuestions(Exception):
    """A file shows that the input has these questions, so all files are read again for each."""


class LacksQuestion(InputError):
    """A file of scores or answers does not say which question they are for."""


def _question_column(table: Table, selector: str | None) -> tuple[Column | None, str | None]:
    """Return the column that names each row's question, and the rest of the selector."""
    if stated := _STATED.search(selector or ""):
        rest = stated.string.replace(stated[0], "", 1).lstrip(",")
        return select(table, stated[1]).columns[0], rest or None
    # A column that the selector names has the role that it gives.
    named = re.split("[=,:]", selector or "")
    found = [column for column in called(table.columns, _HEADING) if column.key not in named]
    return next(iter(found), None), selector


def _questions_in(table: Table, selector: str | None, fitted: Sequence[str]) -> list[str]:
    """List a table's questions, if it has several for one item, or those of a calibrator."""
    if stated := re.fullmatch("questions=(.+)", selector or ""):
        return [column.key for column in select(table, stated[1]).columns]
    column, rest = _question_column(table, selector)
    if column is None:
        return [name for name in fitted if any(c.key == name for c in table.columns)]
    names, items = column.coded.texts, called(table.columns, *headings.ITEM)
    # With more questions than items, the column more likely holds the items' prompts.
    is_asked = (len(names) < len(c.coded.texts) < count_distinct(c, column) for c in items)
    if not (fitted or rest != selector or (items and all(is_asked))):
        return []
    if "" in names:
        row = table.place(int((column.coded.array() == "").argmax()))
        raise InputError(f"{table.source}, {row}: the question is empty. Fill it in.")
    return names


def check_one_question(table: Table, selector: str | None, known: ClassesAndIds) -> None:
    """Raise `SeveralQuestions` for a table that is to be parted."""
    if known.questions is not None and (names := _questions_in(table, selector, known.questions)):
        raise SeveralQuestions(*names)


def _words(cell: Any) -> list[str]:
    """List the labels in a cell such as `sport|money` or `["sport", "money"]`."""
    is_list = isinstance(cell, list | tuple | np.ndarray)
    parts = map(text_of, cell) if is_list else re.split("[,;|]", text_of(cell))
    return [word for part in parts if (word := part.strip("[]{}'\" "))]


def _sets_in(column: Column) -> list[list[str] | None]:
    """Return each row's labels, or None where the cell is blank or a gap."""
    cells = column.cells if isinstance(column.cells, np.ndarray) else column.coded.array()
    return [
        []
        if (text := fold(text_of(cell))) in _EMPTY_SET
        else None
        if text in column.gaps
        else _words(cell)
        for cell in cells
    ]


def _is_ticks(column: Column, known: ClassesAndIds) -> bool:
    texts = [x for x in column.coded.texts if fold(x) not in column.gaps and not known.abstains(x)]
    are_shares = column.is_fraction and not ((column.rough < 0) | (column.rough > 1)).any()
    return are_shares or all(fold(text) in _TICKS for text in texts)


def _candidates(table: Table, selector: str | None, known: ClassesAndIds) -> list[Column]:
    """Return the columns that the selector picks, or else all that could hold labels."""
    chosen = select(table, selector)
    free = [c for c in table.others(*chosen.taken) if not joins.is_index(c)]
    free = [
        c for c in free if not (joins.is_asked(c, known.options) or (c.is_text and c.is_distinct))
    ]
    picked = chosen.columns or chosen.roles.get("label") or chosen.roles.get("classes")
    return picked or not_called(free, *_NO_LABEL)


def labels_in(table: Table, selector: str | None, known: ClassesAndIds) -> Sequence[str]:
    """Name the labels of a multi-label table: its questions, its ticks' headings, or its words."""
    if column := _question_column(table, selector)[0]:
        return column.coded.texts
    columns = _candidates(table.as_columns(), selector, known)
    if len(ticks := [column for column in columns if _is_ticks(column, known)]) > 1:
        return [c.key for c in ticks] if ticks[0].name else numbered(len(ticks))
    sets = [[x for x in _sets_in(column) if x] for column in columns]
    words = {word for own in sets if any(x[1:] for x in own) for labels in own for word in labels}
    if not words:
        raise InputError(
            f"{table.source} shows no labels. Give a column of 0 and 1 for each label, or cells "
            "such as 'sport,money', or list the labels (--classes)."
        )
    return sorted(words)


def _refuse_unrated(is_blank: Array, known: ClassesAndIds, source: str) -> None:
    """A blank row has no label, unless the file may be a sheet that is only partly filled in."""
    filled = len(is_blank) - int(np.argmin(is_blank[::-1]))
    chance = (is_blank[:filled].sum() + 1) / (filled + 2)
    stops_early = chance ** (len(is_blank) - filled) < _BY_CHANCE
    if is_blank.any() and (stops_early or (known.partial and len(is_blank) == known.rows)):
        raise InputError(
            f"{source} has {is_blank.sum():,} blank rows, which could have no label or be unrated. "
            "Write 'none', or 0 under each label, where no label applies, or drop the unrated rows."
        )


def _as_no_yes(
    own: Column, every: Sequence[Column], known: ClassesAndIds, source: str
) -> list[Column]:
    """Spell one label's ticks as its classes, or its shares as a column for each class."""
    if not _is_ticks(own, known):
        raise InputError(
            f"In {source}, {own.title} has {listing(own.coded.texts)}. With --multi-label, give 0 "
            "or 1, yes or no, or the share of people who said yes."
        )
    if any(column.is_fraction for column in every):
        shares = zip((1 - own.rough, own.rough), NO_YES, strict=True)
        return [Column(values, name, own.position) for values, name in shares]
    # Where only the ticks are written, a blank is a no.
    has_no = any(_TICKS.get(fold(text)) == NO_YES[0] for c in every for text in c.coded.texts)
    if not has_no:
        _refuse_unrated(~np.any([column.is_filled for column in every], axis=0), known, source)
    words = _TICKS if has_no else _TICKS | {"": NO_YES[0]}
    return [replace(own, cells=own.coded.spread([words.get(fold(x), x) for x in own.coded.texts]))]


def _by_name(column: Column, labels: Classes) -> list[list[str] | None]:
    """Read sets that list the labels' names, their positions from 0, or a flag for each."""
    sets, names = _sets_in(column), np.array(labels.names)
    words = {word for own in sets for word in own or ()}
    if not any(own and own[1:] for own in sets) or not words <= set(numbered(len(names))):
        return sets
    are_flags = words <= {"0", "1"} and {len(own) for own in sets if own is not None} == {
        len(names)
    }
    if (labels.find([*words]) >= 0).all() and not are_flags:
        return sets
    return [
        own and names[np.array(own).astype(int).astype(bool if are_flags else int)].tolist()
        for own in sets
    ]


def _from_sets(table: Table, columns: list[Column], known: ClassesAndIds) -> dict[Column, Column]:
    """Turn each column of sets into a yes or a no for the question's label."""
    labels = Classes.named(known.questions)
    sets = {column: _by_name(column, labels) for column in columns}
    words = {column: [*{x for own in sets[column] for x in own or ()}] for column in columns}
    sets = {c: own for c, own in sets.items() if (labels.find(words[c]) >= 0).any()}
    cells = [own for each in sets.values() for own in each]
    if odd := [words[column] for column in sets if (labels.find(words[column]) < 0).any()]:
        raise labels.no_such(odd[0], table.source)
    owners = called(table.columns, *headings.ITEM, headings.ANNOTATOR)
    is_long = (
        owners and count_distinct(*owners) < len(table) and not any(x and x[1:] for x in cells)
    )
    # Where no cell says "none", a blank may mean that.
    has_blanks = [] not in cells and any("" in column.coded.texts for column in sets)
    if sets and (is_long or (has_blanks and len(sets) > 1)):
        raise InputError(
            f"{table.source} does not show whether a label was denied, or nobody was asked. Give "
            "all of a person's labels for an item in one cell, and 'none' where none applies."
        )
    for column in sets if has_blanks else ():
        _refuse_unrated(~column.is_filled, known, table.source)
    wanted, gap = labels.index(known.question), NO_YES[0] if has_blanks else ""
    return {
        column: replace(
            column,
            cells=np.array([gap if x is None else NO_YES[wanted in labels.find(x)] for x in own]),
        )
        for column, own in sets.items()
    }


def _own_column(table: Table, selector: str | None, role: str, known: ClassesAndIds) -> Picked:
    """Keep the question's own column of answers, or its part of each column of sets."""
    names, is_multi = Classes.named(known.questions), known.multi_label
    selector = selector and selector.removeprefix("questions=")
    table, chosen = table.as_columns(), select(table.as_columns(), selector)
    every = {names.index(c.key): c for c in chosen.columns or table.columns if c.name}
    every.pop(-1, None)
    columns = _candidates(table, selector, known)
    if not every:  # As in `label_sport` and `label_money`.
        short = without_shared_words([column.key for column in columns])
        every = {i: c for i, c in zip(names.find(short), columns, strict=True) if i >= 0 and c.name}
    if is_multi and not every:
        ticks = [c for c in columns if _is_ticks(c, known) and not c.name]
        every = dict(enumerate(ticks)) if len(ticks) == names.count else {}
    if own := every.get(names.index(known.question)):
        own = replace(own, name=_CALLED[role])
        kept = _as_no_yes(own, [*every.values()], known, table.source) if is_multi else [own]
        # No other column may pass for an answer.
        others = table.others(*every.values(), *columns)
        return replace(table, columns=[*others, *kept]), None if chosen.columns else selector
    if is_multi and (found := _from_sets(table, columns, known)):
        return replace(table, columns=[found.get(c, c) for c in table.columns]), selector
    raise LacksQuestion(
        f"{table.source} has nothing under that name. Give it a column 'question', or a column "
        f"for each of {listing(names.names or (), 12)}. A `where=` goes on every file."
    )


def of_question(table: Table, selector: str | None, role: str, known: ClassesAndIds) -> Picked:
    """Cut a table down to the question that is being read. Groups and the like may be shared."""
    column, selector = _question_column(table, selector)
    names = Classes.named(known.questions)
    if column is None and not (known.multi_label or "where=" in (selector or "")):
        # Once one file has named the questions, another's column shows by its values.
        few = (
            c
            for c in table.columns
            if c.is_text and len(c.coded.texts) <= len(known.questions or ())
        )
        column = next((c for c in few if (names.find(c.coded.texts) >= 0).all()), None)
    if column is not None and ((asked := names.find(column.coded.texts)) >= 0).any():
        rows = np.flatnonzero(column.coded.spread(asked) == names.index(known.question))
        if not len(rows):
            raise EmptyError(f"{table.source} has no row for this question. Add some.")
        prefix = f"{table.prefix}where={column.key}:{column.coded.array()[rows[0]]},"
        return replace(table, columns=table.others(column), prefix=prefix).take(rows), selector
    table, selector = some_rows(table, selector)
    if role in _CALLED:
        return _own_column(table, selector, role, known)
    if role in ("logits", "probs") and not known.multi_label:
        raise LacksQuestion(f"{table.source} has no column 'question' that names it. Add one.")
    return table, selector
