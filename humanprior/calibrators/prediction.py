"""What a calibrator's formula returns: logits or probabilities, each with its own type.

`probs` uses only operations that the tracer knows, so it also serves torch and ONNX.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from humanprior.core.numerics import (
    MASKED_BELOW,
    log_softmax,
    may_be_masked,
    one_hot,
    row_sum,
    softmax,
)
from humanprior.core.types import Array


@dataclass(frozen=True)
class Logits:
    """(N, K) scores whose softmax gives the probabilities."""

    values: Array

    def probs(self) -> Array:
        return softmax(self.values)

    def log_probs(self) -> Array:
        return exact_log_softmax(self.values)


@dataclass(frozen=True)
class Probabilities:
    """(N, K) probabilities, with rows that sum to 1."""

    values: Array

    def probs(self) -> Array:
        return self.values

    def log_probs(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.values)


Prediction = Logits | Probabilities
# Takes logits whose rows have a maximum of 0, and features or None.
Predictor = Callable[[Array, Any], Prediction]


def exact_log_softmax(logits: Array) -> Array:
    """Float64 log-softmax, with masked classes back at -inf."""
    log_probs = log_softmax(logits.astype(np.float64, copy=False))
    if may_be_masked(log_probs):
        log_probs[log_probs < MASKED_BELOW] = -np.inf
    return log_probs


# Newton's steps toward the common level. They come from below, so the top class always wins.
_STEPS = 4
# The top class leads by this share, which is enough for float32 to see.
_LEAD = 1e-4


def levelled(prediction: Prediction, centred: Array) -> Probabilities:
    """The classes that overtake the model's top class share their probability evenly with it.

    Of all rows that keep that class on top, this is the nearest in KL divergence.
    """
    probs = prediction.probs()
    is_top = one_hot(centred.argmax(axis=1, keepdims=True), centred.shape[1])
    others = np.where(is_top, 0.0, probs)
    level = top = row_sum(np.where(is_top, probs, 0.0))
    for _ in range(_STEPS):
        above = (others > level).astype(probs.dtype)
        level = (top + row_sum(above * others)) / (1 + row_sum(above))
    capped = np.minimum(others, (1 - _LEAD) * level)
    return Probabilities(np.where(is_top, top + row_sum(others - capped), capped))
