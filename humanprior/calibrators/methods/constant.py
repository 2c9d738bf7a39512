"""The baseline that ignores the model, and so shows whether the model adds anything."""

from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fitting.problem import Problem
from humanprior.calibrators.prediction import Logits, Prediction
from humanprior.core.numerics import MASKED_BELOW
from humanprior.core.types import Array
from humanprior.data.sample import Sample


class Constant(Calibrator):
    """Give every row the target's class shares. A class that a row masks stays impossible.

    Attributes
    ----------
    shares_ : array of shape (K,)
        Each class's share, with half a row added so that a class that nobody chose stays possible.
    """

    stored_as = "constant"
    aims_at_mix = True
    spares_absent_classes = False
    fits_confidence = False

    def __init__(self, *, target: str | None = None) -> None:
        self.target = target

    def _fit(self, sample: Sample) -> None:
        totals = Problem.of(sample, self.target_).target.sum(axis=0) + 0.5
        self.shares_ = totals / totals.sum()

    def _forward(self, centred: Array, features: Any) -> Prediction:
        logs = np.log(self.shares_).astype(centred.dtype)
        return Logits(np.where(centred > MASKED_BELOW, logs, centred))
