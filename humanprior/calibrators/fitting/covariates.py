"""The inputs from which a method learns an α or β for each row, and their scaling."""

import numpy as np

from humanprior.core.numerics import one_hot, row_sum
from humanprior.core.types import Array

# Far-out inputs count as this many standard deviations, so α(x) and β(x) stay sensible.
_LIMIT = 5.0


def logit_statistics(relative: Array) -> Array:
    """N×3: the top value, its margin over the next, and the spread."""
    top = relative.max(axis=1, keepdims=True)
    is_top = one_hot(relative.argmax(axis=1, keepdims=True), relative.shape[1])
    second = np.where(is_top, -1e4, relative).max(axis=1, keepdims=True)
    spread = np.sqrt(row_sum(relative * relative) / relative.shape[1])
    return np.concatenate([top, top - second, spread], axis=1)


def moments(values: Array) -> Array:
    """2×D: each column's mean and standard deviation. A constant column is switched off."""
    mean, spread = values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float)
    return np.stack([mean, np.where(spread > 1e-5 * np.abs(mean) + 1e-12, spread, 1e30)])


def standardise(values: Array, fitted: Array) -> Array:
    return np.clip((values - fitted[0]) / fitted[1], -_LIMIT, _LIMIT)


def log_odds(alpha: float) -> float:
    inside = min(max(alpha, 1e-7), 1 - 1e-7)
    return float(np.log(inside / (1 - inside)))


def lively_offset(alpha: float) -> float:
    """A starting offset that moves α into 0.05..0.95, since its gradient is 0 at 0 and 1."""
    return log_odds(min(max(alpha, 0.05), 0.95)) - log_odds(alpha)
