"""These formulas work on each row of an N×K array, with a column for each class."""

from typing import Any

import numpy as np

from humanprior.core.types import Array

# Stands in for a logit of -inf, so that 0 × logit is 0 and not NaN.
MASKED = -1e30
# Anything below this came from MASKED, even after scaling by a small β.
MASKED_BELOW = -1e18
# The probability that an exact zero is scored as.
FLOOR = 1e-12
# Keeps logarithms finite in float32 without touching any real value.
TINY = 1e-37
_SHORT = 32


def row_sum(x: Array) -> Array:
    """Return each row's sum, as an N×1 array."""
    if x.shape[1] > _SHORT:
        return x.sum(axis=1, keepdims=True)
    # NumPy reduces along a short last axis slowly, and a product with ones is several times faster.
    # With AVX-512, OpenBLAS can flag an invalid value in lanes that it then discards.
    with np.errstate(invalid="ignore"):
        return x @ np.ones((x.shape[1], 1), x.dtype)


def row_max(x: Array) -> Array:
    """Return each row's maximum, as an N×1 array."""
    if x.shape[1] <= _SHORT and isinstance(x, np.ndarray):
        return np.maximum.reduce(x.T.copy())[:, None]
    return x.max(axis=1, keepdims=True)


def centre(logits: Array) -> Array:
    """Subtract each row's maximum from its logits, and make those of masked classes finite."""
    centred = logits - row_max(logits)
    # NumPy clips to two numbers faster than it takes the maximum with one.
    finite: Array = np.clip(centred, MASKED, 0, out=centred)
    return finite


def softmax_centred(centred: Array) -> Array:
    """Return the softmax of rows whose maximum is already 0."""
    weights: Array = np.exp(centred)
    weights /= row_sum(weights)
    return weights


def softmax(scores: Array) -> Array:
    return softmax_centred(centre(scores))


def log_softmax(scores: Array) -> Array:
    centred = centre(scores)
    result: Array = centred - np.log(row_sum(np.exp(centred)))
    return result


def safe_log(x: Array) -> Array:
    """Return the logarithm, with zeros raised to `TINY` so that it stays finite."""
    result: Array = np.log(np.maximum(x, TINY))
    return result


def sigmoid(x: Array) -> Array:
    """Return 1 / (1 + exp(-x)), in a form that cannot overflow."""
    result: Array = 0.5 + 0.5 * np.tanh(0.5 * x)
    return result


def one_hot(columns: Array, n_classes: int) -> Array:
    """Turn N×1 class indices into an N×K boolean array."""
    result: Array = columns == np.arange(n_classes)
    return result


def look_up(table: Array, indices: Any) -> Array:
    """Return `table[indices]`, also for a traced index, which NumPy's indexing cannot take."""
    return table[indices] if isinstance(indices, np.ndarray) else indices.look_up(table)


def unit_rows(x: Array) -> Array:
    """Scale each row to a length of 1. A row of zeros stays as it is."""
    result: Array = x / np.sqrt(np.maximum(row_sum(x * x), TINY))
    return result


def may_be_masked(centred: Array) -> bool:
    """Say whether a class may be masked. A traced formula must always be ready for one."""
    return not (isinstance(centred, np.ndarray) and centred.min(initial=0) > MASKED_BELOW)


def relative_logits(centred: Array) -> Array:
    """Subtract each row's mean from centred logits. A masked class counts as the lowest other."""
    if may_be_masked(centred):
        lowest = np.where(centred > MASKED_BELOW, centred, 0.0).min(axis=1, keepdims=True)
        centred = np.maximum(centred, lowest)
    relative: Array = centred - row_sum(centred) / centred.shape[1]
    return relative
