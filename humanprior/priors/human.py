"""Priors from people's votes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from humanprior.core import targets
from humanprior.core.align import Aligned
from humanprior.core.from_python import align_values
from humanprior.core.types import Array, Sparse
from humanprior.priors.origin import fingerprint
from humanprior.priors.prior import Prior
from humanprior.priors.rows import prior_from_totals, sum_by_class


def classes_of_rows(found: Aligned) -> Array:
    """Each row's label, else its plurality vote, else 0."""
    return np.maximum(targets.plurality(found.votes), 0) if found.labels is None else found.labels


def voted_rows(
    votes: Any, labels: Any, classes: Sequence[Any] | None
) -> tuple[Sparse, Array, tuple[str, ...] | None]:
    """Checked votes, each row's class, and the class names."""
    found = align_values({"votes": votes, "labels": labels}, classes)
    return found.votes, classes_of_rows(found), found.classes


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
        fingerprint(rows, votes=counts)
    )
