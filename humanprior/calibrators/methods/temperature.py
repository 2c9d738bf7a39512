"""Temperature scaling: one factor on all logits."""

from typing import Any

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fitting.beta import fit_beta
from humanprior.calibrators.fitting.problem import Problem
from humanprior.calibrators.prediction import Logits, Prediction
from humanprior.core.sample import Sample
from humanprior.core.types import Array


class Temperature(Calibrator):
    """`softmax(β·z)`, with the inverse temperature β that minimises the target's NLL.

    Parameters
    ----------
    target : "votes" or "labels"; by default votes where there are any

    Attributes
    ----------
    beta_ : float
    """

    stored_as = "temperature"

    def __init__(self, *, target: str | None = None) -> None:
        self.target = target

    def _fit(self, sample: Sample) -> None:
        problem = Problem.of(sample, self.target_)
        self.beta_ = fit_beta(problem)
        problem.warn_if_odd(self.beta_)

    def _forward(self, centred: Array, features: Any) -> Prediction:
        return Logits(self.beta_ * centred)
