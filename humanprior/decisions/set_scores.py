"""Non-conformity scores. Each maps N×K probabilities to N×K scores; lower enters a set sooner."""

import numpy as np

from humanprior.core.numerics import row_sum
from humanprior.core.types import Array
from humanprior.metrics.ranking import descending, places_in, ranks
from humanprior.priors.prior import Prior


def lac(probs: Array) -> Array:
    """Least ambiguous sets (Sadinle et al. 2019): the smallest on average."""
    return 1 - probs


def aps(probs: Array, draws: Array) -> Array:
    """Adaptive sets (Romano et al. 2020): the mass ranked above a class, plus a share of its own.

    Tied classes rank in column order, so each has a score of its own.
    """
    order, ranked = descending(probs)
    by_rank = ranked.cumsum(axis=1) - (1 - draws) * ranked
    scores = np.take_along_axis(by_rank, places_in(order), axis=1)
    # Every class of probability 0 scores exactly 1, however the sum rounds.
    return np.where(probs > 0, np.minimum(scores, 1), 1)


def raps(probs: Array, draws: Array, penalty: float, free_ranks: int) -> Array:
    """APS with a cost for each rank after the first few (Angelopoulos et al. 2021)."""
    return aps(probs, draws) + penalty * np.maximum(ranks(probs) + 1 - free_ranks, 0)


def linked(probs: Array, prior: Prior, alpha: float) -> Array:
    """LAC after tilting toward the classes that the prior links to the prediction."""
    tilted = probs * (prior.row_of(probs.argmax(axis=1, keepdims=True)) + 1e-12) ** alpha
    return lac(tilted / row_sum(tilted))


def without_holes(scores: Array) -> Array:
    """Let a grade enter as soon as one on each side of it has, so that every set is a range."""
    below, above = [scores[:, :1]], [scores[:, -1:]]
    for grade in range(1, scores.shape[1]):
        below.append(np.minimum(below[-1], scores[:, grade : grade + 1]))
        above.append(np.minimum(above[-1], scores[:, -grade - 1 : -grade]))
    return np.maximum(np.concatenate(below, axis=1), np.concatenate(above[::-1], axis=1))
