"""Temperature scaling with as much of a bias for each class as the rows give evidence for."""

from typing import Any

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fitting.beta import fit_beta
from humanprior.calibrators.fitting.class_bias import fit_bias
from humanprior.calibrators.fitting.problem import Problem
from humanprior.calibrators.prediction import Logits, Prediction
from humanprior.core.types import Array
from humanprior.data.checks import check_number
from humanprior.data.sample import Sample


class TemperatureBias(Calibrator):
    """`softmax(β·z + b)`, as in `bcts`, but the ridge on b is estimated and not cross-validated.

    Parameters
    ----------
    target : {"votes", "labels"}, optional
        What to fit on. By default, votes where there are any.
    mean_count : float
        How many observations an average row stands for, where the weights are counts.

    Attributes
    ----------
    beta_ : float
    bias_ : array of shape (K,)
    """

    stored_as = "temperature-bias"
    aims_at_mix = True

    def __init__(self, *, target: str | None = None, mean_count: float = 1.0) -> None:
        self.target = target
        self.mean_count = mean_count

    def check_settings(self) -> None:
        check_number("mean_count", self.mean_count, 0, open_low=True)

    def _fit(self, sample: Sample) -> None:
        problem = Problem.of(sample, self.target_, self.mean_count)
        # The start is rounded, so that the order of float32 sums leaves no trace in the result.
        start = float(f"{fit_beta(problem):.3g}")
        self.beta_, self.bias_ = fit_bias(problem, start, self.mean_count * problem.n_rows)
        problem.warn_if_odd(self.beta_)

    def _forward(self, centred: Array, features: Any) -> Prediction:
        return Logits(self.beta_ * centred + self.bias_.astype(centred.dtype))
