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
from humanprior.data.sample import Outputs, Sample

NO_VOTES = "hpc-no-votes"


def assumption(confusion_share: float) -> str:
    """Say what the method takes for granted, in the words of `fit`, the report and the card."""
    return (
        f"It assumes that {100 * confusion_share:g}% of people's answers would differ from the "
        "label (confusion_share)."
    )


@dataclass(repr=False, eq=False)
class NoVotesHPC(Calibrator):
    """Aim to match people, with only labels to fit on. This is `fit --target people` without votes.

    β is fitted on the labels, and α moves a stated share of probability to the classes that look
    alike. Labels cannot show how often people disagree with them, so that share is your assumption.

    Parameters
    ----------
    prior : Prior or array of shape (K, K), optional
        By default, `fit` builds the neighbour prior of the features, or else of the scores.
        Features are never needed to predict.
    confusion_share : float
        The share of probability that leaves the true class. The default is about half of the human
        error rate in CIFAR-10H.
    target : {"votes", "labels"}, optional
        Unused. β is fitted on labels, or on the plurality vote where there are none.
    smoothing : float
        The share ε of each row of the prior that is spread evenly over the classes.
    max_accuracy_drop : float
        How far accuracy on the calibration rows may fall, as a fraction.

    Attributes
    ----------
    alpha_, beta_ : float
        The prior's weight, and the inverse temperature.
    prior_ : Prior
        The prior that is applied, after smoothing.

    Examples
    --------
    >>> import humanprior
    >>> logits, labels = [[3.0, 0.0]] * 4 + [[0.0, 3.0]] * 4, [0, 0, 0, 1, 1, 1, 1, 0]
    >>> calibrator = humanprior.NoVotesHPC(confusion_share=0.05).fit(logits, labels)
    >>> calibrator.predict_proba([[30.0, 0.0]]).round(2)
    array([[0.95, 0.05]])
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
        return NO_VOTES

    def check_settings(self) -> None:
        super().check_settings()
        check_number("confusion_share", self.confusion_share, 0, 1)

    def _fit(self, sample: Sample) -> None:
        answers = sample.true_classes()
        sample = replace(sample, labels=answers, votes=None)
        if answers.min() < 0:
            sample = sample.take(np.flatnonzero(answers >= 0))
        if self.prior is None and sample.features is None:
            sample = replace(sample, features=Outputs.of_scores(sample.logits[:]).features)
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
