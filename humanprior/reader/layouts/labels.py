"""The layouts of labels, groups and weights, which have one value for each item."""

from humanprior.reader import headings
from humanprior.reader.answers import read_labels
from humanprior.reader.headings import called, not_called
from humanprior.reader.joins import is_plainly_id
from humanprior.reader.layouts.answer_columns import class_flags, rival_answers, with_status
from humanprior.reader.layouts.fits import Fit, Given, Misfit, Outcomes, Rank, stated_if
from humanprior.reader.scores import read_weights

_USUAL = {
    "labels": (headings.TRUTH, headings.LABEL),
    "groups": ("groups?",),
    "sample_weight": ("((sample|row) )?weights?|w",),
}
_NO_LABEL = (headings.PREDICTION, headings.ANNOTATOR, headings.ONE_ANNOTATOR, *headings.NO_ANSWERS)


def in_one_column(given: Given) -> Outcomes:
    usual, known = _USUAL[given.role], given.known
    if (picked := given.picked("label")) is None:
        return
    columns = [c for c in picked or given.free if not c.is_blank]
    columns = [c for c in columns if not is_plainly_id(c, known.options)] or columns[-1:]
    columns = [c for c in columns if not c.is_list_place] or columns
    if len(columns) > 1 and given.role == "labels":
        plain = [*dict.fromkeys([*called(columns, *usual), *not_called(columns, *_NO_LABEL)])]
        columns = rival_answers(plain, known, *usual) or plain or columns
    elif len(columns) > 1:
        columns = called(columns, *usual) or columns
    if not columns:
        yield Misfit(f"it has no column of {given.role} beside its ids. Pick one with FILE::COLUMN")
    for column in columns:
        if given.role == "sample_weight":
            yield Fit(given, {"label": [column]}, read_weights)
            continue
        roles = {"label": [column]}
        roles = with_status(given, roles) if given.role == "labels" else roles
        yield Fit(given, roles, read_labels, stated_if(known.spells_out(column)))


def one_hot(given: Given) -> Outcomes:
    """A column of 0 and 1 for each class."""
    if (picked := given.picked("classes")) is None:
        return
    if flags := given.chosen.roles.get("classes") or class_flags(picked or given.free, given.known):
        yield Fit(given, {"classes": flags}, read_labels, Rank.STATED)
