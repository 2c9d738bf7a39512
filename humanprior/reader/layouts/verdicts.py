"""The layout of hard verdicts: a row for each item, and a column for each judge."""

import numpy as np

from humanprior.core.errors import listing
from humanprior.data.names import Classes, told_apart
from humanprior.data.parts import Part
from humanprior.reader import headings, joins
from humanprior.reader.headings import called, not_called
from humanprior.reader.known import Reading
from humanprior.reader.layouts.answer_columns import by_words, could_hold_classes
from humanprior.reader.layouts.fits import Fit, Given, Misfit, Outcomes
from humanprior.reader.selectors import Roles

_JUDGE = "(.* )?(judge|verdict)s?( .*)?"
_NO_JUDGE = (*headings.NO_ANSWERS, headings.QUESTION, headings.TRUTH, "(.* )?human( .*)?")


def read_verdicts(given: Given, roles: Roles) -> Reading:
    table, columns, ids = given.table, roles["label"], given.ids_beside(roles)
    if ids and joins.is_plainly_id(ids[0], given.known.options):
        is_twice = ids[0].coded.spread(np.bincount(ids[0].coded.codes) > 1)
        joins.refuse_repeats(table.source, ids[0], is_twice)
    texts = [
        c.coded.spread(["" if given.known.abstains(x) else x for x in c.coded.texts])
        for c in columns
    ]
    names = told_apart([column.name or str(i) for i, column in enumerate(columns)])
    part = Part(table.source, np.column_stack(texts), classes=Classes.named(names))
    return Reading(part, [f"verdicts of {listing(names, 8)}"], len(table), ids)


def by_judge(given: Given) -> Outcomes:
    """Columns that share their words are judges of one question."""
    known = given.known
    if picked := given.picked("label"):
        yield Fit(given, {"label": picked}, read_verdicts)
        return
    columns = [c for c in not_called(given.free, *_NO_JUDGE) if not c.is_blank]
    fitting = [column for column in columns if could_hold_classes(column, known)]
    if not (fitting := fitting or called(columns, _JUDGE) or ([] if columns[1:] else columns)):
        yield Misfit("no column holds classes. Pick the judges' with FILE::COLUMNS")
        return
    groups = by_words(fitting, known) or [fitting]
    for group in [x for x in groups if called(x, _JUDGE)] or groups:
        # Beside columns that are headed as judges, another may hold people's answers.
        for option in filter(None, (called(group, _JUDGE), group)):
            yield Fit(given, {"label": option}, read_verdicts)
