"""Human priors in which some votes count for more.

The paper names confidence, competence and temporal weighting and defines none. Item agreement,
annotator agreement and decay by age are our readings.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from humanprior.core import checks
from humanprior.core.answers import Answers
from humanprior.core.sample import read_labels
from humanprior.core.types import Array
from humanprior.errors import InputError, unknown
from humanprior.priors.human import voted_rows
from humanprior.priors.prior import Prior, fingerprint
from humanprior.priors.rows import labels_and_classes, prior_from_totals, sum_by_class

HALF_LIFE_DAYS = 180.0
# An annotator starts with this many answers of average agreement.
_PSEUDO_ANSWERS = 5


def _needed(values: Array | None, what: str) -> Array:
    if values is None:
        raise InputError(f"This weighting needs {what} of each vote. Give votes as a long table.")
    return values


def _by_item(answers: Answers, half_life: float) -> Array:
    """The vote share of the item's most voted class."""
    counts = answers.counts()
    return counts.max(axis=1).toarray().ravel()[answers.item] / counts.sum(axis=1)[answers.item]


def _by_annotator(answers: Answers, half_life: float) -> Array:
    """How often the other votes on an annotator's items agree with theirs."""
    who = np.unique(_needed(answers.annotator, "the annotator"), return_inverse=True)[1]
    counts = answers.counts()
    others = counts.sum(axis=1)[answers.item] - answers.count
    agreement = (counts[answers.item, answers.label] - answers.count) / np.maximum(others, 1)
    compared = others > 0
    if not compared.any():
        raise InputError("Annotator weighting needs items that have two or more votes.")
    start = _PSEUDO_ANSWERS * max(agreement[compared].mean(), 1e-6)
    return ((np.bincount(who, agreement) + start) / (np.bincount(who, compared) + _PSEUDO_ANSWERS))[
        who
    ]


def _by_age(answers: Answers, half_life: float) -> Array:
    ages = _needed(answers.age_days, "the time")
    if not np.isfinite(ages).all():
        raise InputError("Age weighting needs a time for every vote, and some have none.")
    return 0.5 ** np.minimum((ages - ages.min()) / half_life, 500)


WEIGHTINGS = {"item": _by_item, "annotator": _by_annotator, "age": _by_age}


def _from_long_table(table: Any, labels: Any, classes: Sequence[Any] | None) -> tuple[Answers, Any]:
    chosen, n_classes, names = labels_and_classes(table["label"], classes)
    n_items = None if labels is None else len(labels)
    items = checks.check_labels(table["item"], n_items, "The item column")
    if labels is not None and classes is None and names is None:
        n_classes = max(n_classes, int(read_labels(labels, None, None, "labels").max()) + 1)
    extra = {k: np.asarray(table[k]) for k in ("annotator", "age_days") if k in table}
    shape = (n_items or int(items.max()) + 1, n_classes)
    return Answers(shape, items, chosen, np.ones(len(items)), **extra), names


def weighted_prior(
    votes: Any,
    labels: Any = None,
    *,
    weighting: str = "item",
    half_life_days: float = HALF_LIFE_DAYS,
    classes: Sequence[Any] | None = None,
    top_k: int | None = None,
) -> Prior:
    """The human prior, with each vote weighted by "item" or "annotator" agreement, or by "age".

    `votes` is (N, K) counts, or a long table (a data frame or a dict) with the columns `item`
    (a row number), `label`, and `annotator` or `age_days` as the weighting needs.
    """
    if weighting not in tuple(WEIGHTINGS):
        raise unknown("weighting", weighting, WEIGHTINGS)
    checks.check_number("half_life_days", half_life_days, 0, open_low=True)
    if {"item", "label"} <= set(getattr(votes, "keys", tuple)()):
        votes, classes = _from_long_table(votes, labels, classes)
    is_long = isinstance(votes, Answers)
    counts, rows, names = voted_rows(votes.counts() if is_long else votes, labels, classes)
    answers = votes if is_long else Answers.of(counts)
    # As in Eq. 1, an item's votes share one unit before they are weighted.
    weights = WEIGHTINGS[weighting](answers, half_life_days) / counts.sum(axis=1)[answers.item]
    totals = sum_by_class(answers.counts(weights), rows, counts.shape[1])
    prior = prior_from_totals(totals, f"human, weighted by {weighting}", names, top_k)
    return prior._from(fingerprint(rows))
