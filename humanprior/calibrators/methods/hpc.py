"""Human-Prior Correction with one α and one β."""

from typing import Any

from humanprior.calibrators.fitting.beta import fit_beta
from humanprior.calibrators.fitting.problem import Problem
from humanprior.calibrators.fitting.search import Point, search
from humanprior.calibrators.fitting.with_prior import MAX_ACCURACY_DROP, SMOOTHING, RuleCalibrator
from humanprior.calibrators.prediction import Prediction
from humanprior.core.checks import check_number
from humanprior.core.sample import TARGETS, Sample
from humanprior.core.types import Array
from humanprior.errors import InputError


class HPC(RuleCalibrator):
    """Human-Prior Correction: temperature scaling, followed by a class-confusion prior.

    Below, p is `softmax(β·z)`, ŷ is its top class, C is the prior, and Cα is `(1 − α)·I + α·C`.

    Parameters
    ----------
    prior : Prior or array of shape (K, K), optional
        By default, `fit` builds one from the votes, or else from the features.
    rule : {"mixture", "geometric", "product"}
        The result is `p·Cα`, `C[ŷ]^α·p^(1−α)` or `p ⊙ Cα[ŷ]`, normalised.
    target : {"votes", "labels"}, optional
        What to fit on. By default, votes where there are any.
    alpha : float, optional
        The prior's weight, from 0 to 1. By default it is fitted.
    beta : float, "labels" or "votes", optional
        The inverse temperature. By default it is fitted together with α. With "labels" or
        "votes", temperature scaling on those fits it first.
    smoothing : float
        The share ε of each row of the prior that is spread evenly over the classes.
    max_accuracy_drop : float
        How far accuracy on the calibration rows may fall, as a fraction.

    Attributes
    ----------
    alpha_, beta_ : float
        The prior's weight and the inverse temperature.
    prior_ : Prior
        The smoothed prior, of shape (K, K).

    Examples
    --------
    >>> import humanprior
    >>> logits, votes = [[4.0, 0.0], [0.0, 4.0]] * 5, [[9, 1], [2, 8]] * 5
    >>> calibrator = humanprior.HPC().fit(logits, votes=votes)
    >>> calibrator.predict_proba([[4.0, 0.0], [0.0, 4.0]]).round(2)
    array([[0.9, 0.1],
           [0.2, 0.8]])
    """

    stored_as = "hpc"

    def __init__(
        self,
        prior: Any = None,
        *,
        rule: str = "mixture",
        target: str | None = None,
        alpha: float | None = None,
        beta: float | str | None = None,
        smoothing: float = SMOOTHING,
        max_accuracy_drop: float = MAX_ACCURACY_DROP,
    ) -> None:
        self.prior = prior
        self.rule = rule
        self.target = target
        self.alpha = alpha
        self.beta = beta
        self.smoothing = smoothing
        self.max_accuracy_drop = max_accuracy_drop

    def check_settings(self) -> None:
        super().check_settings()
        if self.alpha is not None:
            check_number("alpha", self.alpha, 0, 1)
        if self.beta not in (None, *TARGETS):
            check_number("beta", self.beta, 0, 1e6, open_low=True)

    def _given_beta(self, sample: Sample) -> float | None:
        if not isinstance(self.beta, str):
            return self.beta
        if self.beta not in sample.targets:
            raise InputError(f"This method fits β on {self.beta}. Give them (--{self.beta}).")
        return fit_beta(Problem.of(sample, sample.choose_target(self.beta)))

    def _fit(self, sample: Sample) -> None:
        self.prior_ = self.choose_prior(sample)
        problem = Problem.of(sample, self.target_)
        best = self._search(problem, self._given_beta(sample))
        self.alpha_, self.beta_ = float(best.alpha), float(best.beta)
        if self.beta in (None, *TARGETS):
            problem.warn_if_odd(self.beta_)

    def _search(self, problem: Problem, beta: float | None) -> Point:
        return search(problem, self.fitted_rule(), self.alpha, beta, self.max_accuracy_drop)

    def _forward(self, centred: Array, features: Any) -> Prediction:
        return self.apply_rule(centred, self.alpha_, self.beta_)
