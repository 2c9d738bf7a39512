"""Temperature scaling: one factor on all logits."""

from typing import Any

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fitting.beta import fit_beta
from humanprior.calibrators.fitting.problem import Problem
from humanprior.calibrators.prediction import Logits, Prediction
from humanprior.core.types import Array
from humanprior.data.sample import Sample


class Temperature(Calibrator):
    """Temperature scaling: `softmax(β·z)`, with the β that gives the target the lowest NLL.

    Parameters
    ----------
    target : {"votes", "labels"}, optional
        What to fit on. By default, votes where there are any.

    Attributes
    ----------
    beta_ : float
        The inverse temperature. A value below 1 makes the model less confident.

    Examples
    --------
    >>> import humanprior
    >>> logits, labels = [[3.0, 0.0]] * 4, [0, 0, 0, 1]
    >>> calibrator = humanprior.Temperature().fit(logits, labels)
    >>> calibrator.predict_proba([[3.0, 0.0]]).round(2)
    array([[0.75, 0.25]])
    """

    stored_as = "temperature"
    learns_classes = False

    def __init__(self, *, target: str | None = None) -> None:
        self.target = target

    def _fit(self, sample: Sample) -> None:
        problem = Problem.of(sample, self.target_)
        self.beta_ = fit_beta(problem)
        problem.warn_if_odd(self.beta_)

    def _forward(self, centred: Array, features: Any) -> Prediction:
        return Logits(self.beta_ * centred)
