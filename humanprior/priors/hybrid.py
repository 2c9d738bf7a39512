"""A few votes, backed by a proxy prior."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from humanprior.core.findings import quietly
from humanprior.data import checks
from humanprior.priors.human import human_prior, voted_rows
from humanprior.priors.prior import Prior, as_prior

KAPPA = 100.0


def hybrid_prior(
    votes: Any,
    labels: Any,
    proxy: Any,
    *,
    kappa: float = KAPPA,
    classes: Sequence[Any] | None = None,
) -> Prior:
    """Blend a prior from a few votes with a proxy prior (the paper's Eq. 9).

    For a class with n votes, the votes' row gets the weight `n / (n + kappa)`. A row of shares
    counts as one vote.

    Parameters
    ----------
    votes : array of shape (N, K), or a long table
        Vote counts or shares, or a table with the columns `item` and `label`.
    labels : array of shape (N,) or None
        Each row's true class. With None, its most voted class is used.
    proxy : Prior or array of shape (K, K)
        A prior that needs no votes, such as a neighbour prior.
    kappa : float
        The number of votes at which both priors count equally. It is large because people rarely
        err, so it takes many votes to see a confusion.
    classes : sequence of K names, optional
        The class names in column order. By default, a data frame's column names.

    Returns
    -------
    Prior
        A prior of shape (K, K).

    Examples
    --------
    >>> import humanprior
    >>> votes, labels = [[9, 1], [7, 3], [0, 10]], [0, 0, 1]
    >>> proxy = [[0.5, 0.5], [0.5, 0.5]]
    >>> humanprior.hybrid_prior(votes, labels, proxy, kappa=20).matrix.round(2)
    array([[0.65, 0.35],
           [0.33, 0.67]])
    """
    checks.check_number("kappa", kappa, 0, open_low=True)
    counts, rows, names = voted_rows(votes, labels, classes)
    proxy = as_prior(proxy, counts.shape[1], names)
    with quietly():
        human = human_prior(counts, rows)
    seen = np.bincount(rows, counts.sum(axis=1), counts.shape[1])[:, None]
    weight = seen / (seen + kappa)
    blend = weight * human.matrix + (1 - weight) * proxy.matrix
    return Prior(blend, names or proxy.classes, "hybrid").built_from(human.seen_rows)
