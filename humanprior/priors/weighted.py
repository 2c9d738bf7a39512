"""Human priors in which some votes count for more.

The paper names confidence, competence and temporal weighting and defines none. Item agreement,
annotator agreement and decay by age are our readings.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from humanprior.arrays.values import align_values, is_table
from humanprior.core.errors import InputError, unknown
from humanprior.core.types import Array, Sparse
from humanprior.data import checks
from humanprior.data.leakage import remember_rows
from humanprior.data.targets import Answers
from humanprior.priors.prior import Prior
from humanprior.priors.rows import prior_from_totals, sum_by_class

HALF_LIFE_DAYS = 180.0
# An annotator starts with this many answers of average agreement.
_PSEUDO_ANSWERS = 5


def _needed(values: Array | None, what: str) -> Array:
    if values is None:
        raise InputError(f"This weighting needs {what} of each vote. Give votes as a long table.")
    return values


def _by_item(answers: Answers, half_life: float) -> Array:
    """Return the vote share of the item's most voted class."""
    counts = answers.counts()
    return counts.max(axis=1).toarray().ravel()[answers.item] / counts.sum(axis=1)[answers.item]


def _by_annotator(answers: Answers, half_life: float) -> Array:
    """Return how often the other votes on an annotator's items agree with theirs."""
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


def weighted_prior(
    votes: Any,
    labels: Any = None,
    *,
    weighting: str = "item",
    half_life_days: float = HALF_LIFE_DAYS,
    classes: Sequence[Any] | None = None,
    top_k: int | None = None,
) -> Prior:
    """Build a human prior in which some votes count for more than others.

    Parameters
    ----------
    votes : array of shape (N, K), or a long table
        Vote counts, or a data frame or dict with the columns `item` (a row number), `label`, and
        `annotator` or `age_days` as the weighting needs.
    labels : array of shape (N,) or None
        Each row's true class. With None, its most voted class is used.
    weighting : {"item", "annotator", "age"}
        Weight a vote by how much people agree on its item, by how often its annotator agrees with
        others, or by how recent it is.
    half_life_days : float
        For "age", the number of days over which a vote's weight halves.
    classes : sequence of K names, optional
        The class names in column order. By default, a data frame's column names.
    top_k : int, optional
        Keep only this many entries of each row, and store the prior as a sparse matrix.

    Returns
    -------
    Prior
        A prior of shape (K, K).

    Examples
    --------
    >>> import humanprior
    >>> votes, labels = [[9, 1], [7, 3], [0, 10]], [0, 0, 1]
    >>> humanprior.weighted_prior(votes, labels, weighting="item").matrix.round(2)
    array([[0.81, 0.19],
           [0.  , 1.  ]])
    """
    if weighting not in tuple(WEIGHTINGS):
        raise unknown("weighting", weighting, WEIGHTINGS)
    checks.check_number("half_life_days", half_life_days, 0, open_low=True)
    if is_table(votes) and "item" in votes and np.asarray(votes["item"]).dtype.kind in "iu":
        # Numbered items are row numbers here, whatever the labels' index.
        labels = None if labels is None else checks.as_array(labels, "labels")
    given = votes if isinstance(votes, Answers) else None
    found = align_values({"votes": given.counts() if given else votes, "labels": labels}, classes)
    counts: Sparse = found.votes
    rows, names = np.maximum(found.true_classes(), 0), found.classes
    answers = given or found.answers or Answers.of(counts)
    # As in Eq. 1, an item's votes share one unit before they are weighted.
    weights = WEIGHTINGS[weighting](answers, half_life_days) / counts.sum(axis=1)[answers.item]
    totals = sum_by_class(answers.counts(weights), rows, counts.shape[1])
    prior = prior_from_totals(totals, f"human, weighted by {weighting}", names, top_k)
    return prior.built_from(remember_rows(rows, votes=counts))
