"""Human-Prior Correction with one α and one β."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fitting.beta import fit_beta
from humanprior.calibrators.fitting.problem import Problem
from humanprior.calibrators.fitting.rules import RULES, Rule
from humanprior.calibrators.fitting.search import AllowedPoint, Point, search, search_or_level
from humanprior.calibrators.fitting.with_prior import (
    MAX_ACCURACY_DROP,
    SMOOTHING,
    apply_rule,
    check_rule,
    choose_prior,
    warn_of_odd_beta,
)
from humanprior.calibrators.prediction import Prediction
from humanprior.core.errors import InputError
from humanprior.core.types import Array
from humanprior.data.checks import check_number
from humanprior.data.sample import TARGETS, Sample
from humanprior.priors.human import change_without_each_row


@dataclass(repr=False, eq=False)
class HPC(Calibrator):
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

    prior: Any = None
    _: KW_ONLY
    rule: str = "mixture"
    target: str | None = None
    alpha: float | None = None
    beta: float | str | None = None
    smoothing: float = SMOOTHING
    max_accuracy_drop: float = MAX_ACCURACY_DROP

    @property
    def method_name(self) -> str:
        if self.rule != "mixture":
            return f"hpc-{self.rule}"
        return "hpc+ts" if self.beta == "labels" else "hpc"

    @property
    def spares_absent_classes(self) -> bool:  # type: ignore[override]
        return self.alpha is None

    @property
    def weighs_prior(self) -> bool:  # type: ignore[override]
        return self.alpha is None

    @property
    def fits_confidence(self) -> bool:  # type: ignore[override]
        return self.beta in (None, *TARGETS)

    def can_replace_prior(self, sample: Sample) -> bool:
        # Only the plain mixture judges each row by a prior made without it.
        return self.method_name in ("hpc", "hpc+ts") and sample.votes is not None

    def check_settings(self) -> None:
        super().check_settings()
        check_rule(self.rule)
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
        self.prior_ = choose_prior(self.prior, self.smoothing, sample)
        problem = Problem.of(sample, self.target_)
        best = self._search(
            self._with_leave_one_out_prior(problem, sample), self._given_beta(sample)
        )
        self.alpha_, self.beta_ = float(best.alpha), float(best.beta)
        if self.fits_confidence:
            warn_of_odd_beta(problem, self.rule, self.beta_)
        # A given α overrides the accuracy limit.
        self.enforces_accuracy_limit = self.alpha is not None or isinstance(best, AllowedPoint)

    def _with_leave_one_out_prior(self, problem: Problem, sample: Sample) -> Problem:
        """Judge each row by a prior made without it, and allow for errors that were not seen."""
        if self.prior is None and sample.votes is not None and self.target_ == "votes":
            problem = replace(problem, left_out=change_without_each_row(sample))
        return problem.with_pseudo_vote()

    def fitted_rule(self) -> Rule:
        return RULES[self.rule](self.prior_)

    def _search(self, problem: Problem, beta: float | None) -> Point:
        return self.search_with(self.fitted_rule(), problem, beta)

    def search_with(self, rule: Rule, problem: Problem, beta: float | None) -> Point:
        if self.alpha is None:
            return search_or_level(problem, rule, beta, self.max_accuracy_drop)
        return search(problem, rule, self.alpha, beta, self.max_accuracy_drop)

    def _forward(self, centred: Array, features: Any) -> Prediction:
        return apply_rule(self.fitted_rule(), centred, self.alpha_, self.beta_)
