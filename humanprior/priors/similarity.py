"""How alike two priors are: the paper's Table 18."""

from typing import Any

import numpy as np

from humanprior.core.numerics import safe_log
from humanprior.core.types import Array
from humanprior.priors.prior import Prior, as_prior


def _correlation(first: Array, second: Array) -> float:
    if min(np.ptp(first), np.ptp(second)) < 1e-12:
        return np.nan
    return float(np.corrcoef(first.ravel(), second.ravel())[0, 1])


def compare_priors(prior: Any, reference: Any) -> dict[str, float]:
    """Measure how alike two priors are, as in the paper's Table 18.

    The diagonal alone puts `correlation` near 1, so judge by `off_diagonal_correlation`.

    Parameters
    ----------
    prior, reference : Prior or array of shape (K, K)
        The prior to judge, and the one to compare it with.

    Returns
    -------
    dict
        `frobenius` is the distance between the matrices. `kl` is the mean over rows of
        KL(reference ‖ prior), both smoothed by 0.01. `top5_overlap` is the share of each row's
        five largest confusions that both have. It and the two correlations are NaN where a
        prior's entries do not vary.

    Examples
    --------
    >>> import humanprior
    >>> found = humanprior.compare_priors([[0.9, 0.1], [0.2, 0.8]], [[1, 0], [0, 1]])
    >>> round(found["frobenius"], 2)
    0.32
    """
    reference = reference if isinstance(reference, Prior) else Prior(reference)
    prior = as_prior(prior, reference.n_classes, reference.classes)
    ours, theirs, k = prior.matrix, reference.matrix, prior.n_classes
    p, q = reference.smooth(0.01).matrix, prior.smooth(0.01).matrix
    off = [matrix[~np.eye(k, dtype=bool)].reshape(k, k - 1) for matrix in (ours, theirs)]
    first, second = (np.argsort(-rows, axis=1, kind="stable")[:, :5] for rows in off)
    correlation = _correlation(*off)
    overlap = (first[:, :, None] == second[:, None, :]).any(axis=2).mean()
    return {
        "frobenius": float(np.linalg.norm(ours - theirs)),
        "kl": float((p * (safe_log(p) - safe_log(q))).sum() / k),
        "correlation": _correlation(ours, theirs),
        "off_diagonal_correlation": correlation,
        "top5_overlap": np.nan if np.isnan(correlation) else float(overlap),
    }
