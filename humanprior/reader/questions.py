"""Find the questions in a table, and cut it down to one, which the layouts then read as usual.

A question has its own rows, or its own column.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from humanprior.core.errors import EmptyError, InputError, listing
from humanprior.data.names import Classes, numbered, without_shared_words
from humanprior.reader import headings, joins
from humanprior.reader.formats.table import Column, Table, count_distinct
from humanprior.reader.headings import called, not_called
from humanprior.reader.known import ClassesAndIds
from humanprior.reader.selectors import select, some_rows
from humanprior.reader.ticks import as_no_yes, from_sets, is_ticks, words_in_sets

Picked = tuple[Table, str | None]

_HEADING = "(question|aspect|criterion|dimension|attribute)( name)?"
_STATED = re.compile(r"(?:^|,)question=(.+?)(?=,\w+=|$)")
_NO_LABEL = (*headings.NO_ANSWERS, headings.ANNOTATOR, headings.INDEX, _HEADING)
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


def questions_in(table: Table, selector: str | None, fitted: Sequence[str]) -> list[str]:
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
    if known.questions is not None and (names := questions_in(table, selector, known.questions)):
        raise SeveralQuestions(*names)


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
    if (column := _question_column(table, selector)[0]) and not column.is_varied:
        return column.coded.texts
    columns = _candidates(table.as_columns(), selector, known)
    if len(ticks := [column for column in columns if is_ticks(column, known)]) > 1:
        return [c.key for c in ticks] if ticks[0].name else numbered(len(ticks))
    if not (words := {word for column in columns for word in words_in_sets(column)}):
        raise InputError(
            f"{table.source} shows no labels. Give a column of 0 and 1 for each label, or cells "
            "such as 'sport,money', or list the labels (--classes)."
        )
    return sorted(words)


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
        ticks = [c for c in columns if is_ticks(c, known) and not c.name]
        every = dict(enumerate(ticks)) if len(ticks) == names.count else {}
    if own := every.get(names.index(known.question)):
        own = replace(own, name=_CALLED[role])
        kept = as_no_yes(own, [*every.values()], known, table.source) if is_multi else [own]
        # No other column may pass for an answer.
        others = table.others(*every.values(), *columns)
        return replace(table, columns=[*others, *kept]), None if chosen.columns else selector
    if is_multi and (found := from_sets(table, columns, known)):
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
