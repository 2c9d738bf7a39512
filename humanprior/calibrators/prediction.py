"""What a calibrator's formula returns: logits or probabilities, each with its own type.

`probs` uses only operations that the tracer knows, so it also serves torch and ONNX.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from humanprior.core.numerics import MASKED_BELOW, log_softmax, may_be_masked, softmax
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
