"""Our reading of the paper's "HSC" baseline, which it does not define."""

from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fitting.problem import Problem
from humanprior.calibrators.fitting.rules import Mixture
from humanprior.calibrators.fitting.search import search
from humanprior.calibrators.prediction import Prediction, Probabilities
from humanprior.core.numerics import softmax_centred
from humanprior.core.types import Array
from humanprior.data.sample import Sample
from humanprior.priors.prior import Prior, check_dense_size


class HumanSmoothing(Calibrator):
    """Temperature scaling, blended with the target's overall class distribution.

    Attributes
    ----------
    alpha_, beta_ : float
    overall_ : (K,) the distribution
    """

    stored_as = "human-smoothing"

    def __init__(self, *, target: str | None = None) -> None:
        self.target = target

    def _fit(self, sample: Sample) -> None:
        check_dense_size(sample.n_classes)
        problem = Problem.of(sample, self.target_)
        # One more item for each class, so that a class that nobody chose stays possible.
        totals = problem.target.sum(axis=0) + 1
        self.overall_ = totals / totals.sum()
        rule = Mixture(Prior(np.tile(self.overall_, (sample.n_classes, 1))))
        _, self.alpha_, self.beta_ = search(problem, rule, None, None, 1)
        problem.warn_if_odd(self.beta_)

    def _forward(self, centred: Array, features: Any) -> Prediction:
        probs = softmax_centred(self.beta_ * centred)
        return Probabilities((1 - self.alpha_) * probs + self.alpha_ * self.overall_)
