"""Priors from people's votes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from humanprior.arrays.values import align_values
from humanprior.core.types import Array, Sparse
from humanprior.data import targets
from humanprior.data.leakage import remember_rows
from humanprior.data.sample import Sample
from humanprior.priors.prior import Prior
from humanprior.priors.rows import prior_from_totals, sum_by_class


def voted_rows(
    votes: Any, labels: Any, classes: Sequence[Any] | None
) -> tuple[Sparse, Array, tuple[str, ...] | None]:
    """Checked votes, each row's class, and the class names."""
    found = align_values({"votes": votes, "labels": labels}, classes)
    return found.votes, np.maximum(found.true_classes(), 0), found.classes


def human_prior(
    votes: Any,
    labels: Any = None,
    *,
    classes: Sequence[Any] | None = None,
    top_k: int | None = None,
) -> Prior:
    """Build a prior from the mean vote shares of each true class (the paper's Eq. 1).

    Parameters
    ----------
    votes : array of shape (N, K), or a long table
        Vote counts or shares, or a table with the columns `item` and `label`.
    labels : array of shape (N,) or None
        Each row's true class. With None, its most voted class is used.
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
    >>> humanprior.human_prior(votes, labels).matrix.round(2)
    array([[0.8, 0.2],
           [0. , 1. ]])
    """
    counts, rows, names = voted_rows(votes, labels, classes)
    totals = sum_by_class(targets.shares(counts), rows, counts.shape[1])
    return prior_from_totals(totals, "human", names, top_k).built_from(
        remember_rows(rows, votes=counts)
    )


def _weighted_shares(sample: Sample) -> tuple[Sparse, Array]:
    """Return each row's vote shares times its weight, and its class."""
    shares = targets.shares(sample.votes)
    weighted = shares if sample.weights is None else targets.scale_rows(shares, sample.weights)
    return weighted, np.maximum(sample.true_classes(), 0)


def prior_of_votes(
    sample: Sample, top_k: int | None, kind: str = "human", *, regroup: bool = False
) -> Prior:
    """Build `human_prior` from a checked sample, whose rows count by their weights.

    With `regroup`, a row that most people take for another class counts partly under that class.
    The part is the share of all votes against a label that come from such rows.
    """
    shares, classes = _weighted_shares(sample)
    totals = sum_by_class(shares, classes, sample.n_classes)
    if regroup:
        seen_as = np.maximum(targets.plurality(sample.votes), 0)
        rows, columns, values = targets.entries(shares, slice(0, len(sample)))
        against = values * (columns != classes[rows])
        part = min(1, against[(seen_as != classes)[rows]].sum() / (against.sum() or 1))
        totals = (1 - part) * totals + part * sum_by_class(shares, seen_as, sample.n_classes)
    return prior_from_totals(totals, kind, sample.classes, top_k).built_from(
        remember_rows(classes, votes=sample.votes)
    )


def change_without_each_row(sample: Sample) -> Sparse:
    """Return how leaving each row out changes its class's prior row, at that row's votes."""
    shares, classes = _weighted_shares(sample)
    totals = sum_by_class(shares, classes, sample.n_classes)
    rows, columns, own = targets.entries(shares, slice(0, len(sample)))
    cell, whole = totals[classes[rows], columns], totals.sum(axis=1)[classes[rows]]
    rest = whole - shares.sum(axis=1)[rows]
    # A class that loses its only row gets an identity row, as in the prior itself.
    without = np.where(rest > 1e-9, (cell - own) / np.maximum(rest, 1e-9), classes[rows] == columns)
    shares.data = without - cell / whole
    return shares
