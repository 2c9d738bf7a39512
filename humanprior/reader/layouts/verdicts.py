"""The layout of hard verdicts: a column for each judge, or a row for each item and judge."""

from collections.abc import Iterator, Sequence

import numpy as np

from humanprior.core.errors import InputError, listing
from humanprior.core.types import Array
from humanprior.data.names import Classes, told_apart
from humanprior.data.parts import Part
from humanprior.reader import headings, joins
from humanprior.reader.formats.table import Column, count_distinct
from humanprior.reader.headings import called, is_called, not_called
from humanprior.reader.known import Reading
from humanprior.reader.layouts.answer_columns import by_words, could_hold_classes
from humanprior.reader.layouts.fits import Fit, Given, Misfit, Outcomes
from humanprior.reader.selectors import Roles

_JUDGE = "(.* )?(judge|verdict)s?( .*)?"
_WHICH_JUDGE = "judge( (model|name|id))?|model( name)?"
_NO_JUDGE = (*headings.NO_ANSWERS, headings.QUESTION, headings.TRUTH, "(.* )?(human|system)( .*)?")
_MAYBE_PEOPLE = (headings.ANSWER, headings.LABEL, "(expected|reference)( .*)?")


def _texts(given: Given, column: Column) -> Array:
    return column.coded.spread(["" if given.known.abstains(x) else x for x in column.coded.texts])


def _reading(given: Given, texts: Array, judges: Sequence[str], ids: list[Column]) -> Reading:
    part = Part(given.table.source, texts, classes=Classes.named(told_apart(judges)))
    return Reading(part, [f"verdicts of {listing(judges, 8)}"], len(texts), ids)


def read_by_judge(given: Given, roles: Roles) -> Reading:
    columns, ids = roles["label"], given.ids_beside(roles)
    if ids and joins.is_plainly_id(ids[0], given.known.options) and not ids[0].is_distinct:
        raise InputError(
            f"{given.table.source} has empty or repeated ids in {ids[0].title}. Give each item "
            "one row, or name the column that tells its rows apart: FILE::question=COLUMN, "
            "FILE::where=COLUMN:VALUE or FILE::item=A,B."
        )
    texts = np.column_stack([_texts(given, column) for column in columns])
    return _reading(given, texts, [c.name or str(i) for i, c in enumerate(columns)], ids)


def read_long_verdicts(given: Given, roles: Roles) -> Reading:
    item, judge, said = (
        roles["item"][0],
        roles["annotator"][0].coded,
        _texts(given, roles["label"][0]),
    )
    texts = np.full((len(item.coded.texts), len(judge.texts)), "", said.dtype)
    texts[item.coded.codes, judge.codes] = said
    first = np.unique(item.coded.codes, return_index=True)[1]
    return _reading(given, texts, judge.texts, [item.take(first)])


def _long_roles(given: Given) -> Roles:
    """Find the item and the judge of a table that has a row for each pair of them."""
    items = given.item or called(given.free, *headings.ITEM)[:1]
    judges = given.chosen.roles.get("annotator") or called(given.free, "judge( (model|name|id))?")
    is_long = len(items) == len(judges) == 1 and not items[0].is_distinct
    if not (is_long and count_distinct(*items, *judges) == len(given.table)):
        return {}
    return {"item": items, "annotator": judges}


def _choices(given: Given, columns: list[Column]) -> Iterator[list[Column]]:
    """Columns that share their words are judges of one question."""
    fitting = [column for column in columns if could_hold_classes(column, given.known)]
    fitting = fitting or called(columns, _JUDGE) or ([] if columns[1:] else columns)
    # A column that only names the judge says the same on every row.
    fitting = [c for c in fitting if c.coded.texts[1:] or not is_called(c, _WHICH_JUDGE)] or fitting
    groups = by_words(fitting, given.known) or [fitting]
    for group in [x for x in groups if called(x, _JUDGE)] or groups:
        yield group
        # Another column may hold people's answers, so the user is asked.
        yield called(group, _JUDGE) or not_called(group, *_MAYBE_PEOPLE)


def by_judge(given: Given) -> Outcomes:
    long, picked = _long_roles(given), given.picked("label")
    free = [c for c in given.free if c not in (*long.get("annotator", ()), *long.get("item", ()))]
    columns = [column for column in not_called(free, *_NO_JUDGE) if not column.is_blank]
    if not (choices := [picked] if picked else list(filter(None, _choices(given, columns)))):
        yield Misfit("no column holds classes. Pick the judges' with FILE::COLUMNS")
    for choice in choices:
        if long:
            yield from (Fit(given, long | {"label": [c]}, read_long_verdicts) for c in choice)
        else:
            yield Fit(given, {"label": choice}, read_by_judge)
