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
    """Temperature scaling followed by a class-confusion prior.

    Parameters
    ----------
    prior : Prior or (K, K) array; by default built in `fit` from the votes, else the features
    rule : "mixture" (`p·Cα`), "geometric" (`C[ŷ]^α·p^(1−α)`) or "product" (`p ⊙ Cα[ŷ]`)
    target : "votes" or "labels"; by default votes where there are any
    alpha : the prior's weight in 0..1, or None to fit it
    beta : the inverse temperature; None to fit it with α; or "labels" or "votes" to fit it first,
        by temperature scaling on those
    smoothing : ε in `(1 − ε)·C + ε/K`
    max_accuracy_drop : how far accuracy on the calibration rows may fall, as a fraction

    Attributes
    ----------
    alpha_, beta_ : float
    prior_ : Prior, smoothed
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
