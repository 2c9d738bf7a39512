"""HPC without votes: a proxy prior, and an assumed rate at which people disagree."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fitting.beta import fit_beta
from humanprior.calibrators.fitting.problem import Problem
from humanprior.calibrators.fitting.rules import Mixture
from humanprior.calibrators.fitting.search import FINE_ALPHAS, accuracy_change
from humanprior.calibrators.fitting.with_prior import (
    MAX_ACCURACY_DROP,
    SMOOTHING,
    choose_prior,
)
from humanprior.calibrators.prediction import Prediction, Probabilities
from humanprior.core.findings import warn
from humanprior.core.types import Array
from humanprior.data.checks import check_number
from humanprior.data.sample import Sample


@dataclass(repr=False, eq=False)
class NoVotesHPC(Calibrator):
    """β fitted on labels, a proxy prior, and an α that moves a stated share off the diagonal.

    Labels cannot show how often people disagree with them, so that share is your assumption.

    Parameters
    ----------
    prior : a proxy prior; by default the neighbour prior of the features
    confusion_share : the share of probability that leaves the true class. The default is about
        half of the human error rate in CIFAR-10H.
    target : unused. β is fitted on labels, or on the plurality vote where there are none.
    smoothing, max_accuracy_drop : as for `HPC`

    Attributes
    ----------
    alpha_, beta_, prior_
    """

    stored_as = "no-votes-hpc"
    spares_absent_classes = False
    weighs_prior = False

    prior: Any = None
    _: KW_ONLY
    confusion_share: float = 0.025
    target: str | None = None
    smoothing: float = SMOOTHING
    max_accuracy_drop: float = MAX_ACCURACY_DROP

    @property
    def method_name(self) -> str:
        return "hpc-no-votes"

    def check_settings(self) -> None:
        super().check_settings()
        check_number("confusion_share", self.confusion_share, 0, 1)

    def _fit(self, sample: Sample) -> None:
        answers = sample.true_classes()
        sample = replace(sample, labels=answers, votes=None)
        if answers.min() < 0:
            sample = sample.take(np.flatnonzero(answers >= 0))
        self.target_, self.prior_ = "labels", choose_prior(self.prior, self.smoothing, sample)
        problem = Problem.of(sample, "labels")
        self.beta_ = fit_beta(problem)
        problem.warn_if_odd(self.beta_)
        off_diagonal = 1 - np.average(
            self.prior_.diagonal()[problem.answers], weights=sample.weights
        )
        wanted = self.confusion_share / max(off_diagonal, 1e-12)
        alphas = FINE_ALPHAS * min(wanted, 1)
        change = accuracy_change(problem, Mixture(self.prior_), self.beta_, alphas)
        self.alpha_ = float(alphas[change >= -self.max_accuracy_drop - 1e-12][-1])
        if self.alpha_ < wanted:
            cause = (
                "the prior is too close to the identity"
                if self.alpha_ == 1
                else "more would cost accuracy"
            )
            warn(
                "confusion-share",
                f"A share of {self.alpha_ * off_diagonal:.2%} leaves the diagonal, not "
                f"{self.confusion_share:.2%}, because {cause}. Lower confusion_share, or use "
                "another prior.",
            )

    def _forward(self, centred: Array, features: Any) -> Prediction:
        return Probabilities(Mixture(self.prior_).apply(centred, self.alpha_, self.beta_))
