"""Human-Prior Correction with one α and one β."""

from typing import Any

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fitting.problem import Problem
from humanprior.calibrators.fitting.rules import RULES, Rule
from humanprior.calibrators.fitting.search import Point, search
from humanprior.calibrators.methods.temperature import fit_beta
from humanprior.core.checks import check_number
from humanprior.core.sample import TARGETS, Sample
from humanprior.core.types import Array
from humanprior.errors import InputError, unknown
from humanprior.priors.embedding import neighbour_prior
from humanprior.priors.human import human_prior
from humanprior.priors.prior import MAX_DENSE_CLASSES, Prior, as_prior

SMOOTHING = 0.01
MAX_ACCURACY_DROP = 0.0025


def default_prior(sample: Sample) -> Prior | None:
    """From the calibration rows: their votes, or else their features' neighbours."""
    top_k = 15 if sample.n_classes > MAX_DENSE_CLASSES else None
    if sample.votes is not None:
        return human_prior(sample.votes, sample.labels, classes=sample.classes, top_k=top_k)
    if sample.features is None or len(sample) < 2:
        return None
    k, classes = min(10, len(sample) - 1), sample.classes or sample.n_classes
    return neighbour_prior(sample.features, sample.labels, k=k, classes=classes, top_k=top_k)


class PriorCalibrator(Calibrator):
    """A calibrator that corrects with a prior."""

    prior: Any
    smoothing: float
    max_accuracy_drop: float
    prior_: Prior

    def _check_settings(self) -> None:
        super()._check_settings()
        check_number("smoothing", self.smoothing, 0, 1)
        check_number("max_accuracy_drop", self.max_accuracy_drop, 0, 1)

    def _choose_prior(self, sample: Sample) -> Prior:
        prior = default_prior(sample) if self.prior is None else self.prior
        if prior is None:
            raise InputError(
                "This method needs a prior. Give one (--prior), or votes or features to build it "
                "from (--votes, --features). With labels alone, use --method auto or temperature."
            )
        return as_prior(prior, sample.n_classes, sample.classes).smooth(self.smoothing)


class RuleCalibrator(PriorCalibrator):
    """A calibrator that can use any of the three rules."""

    rule: str

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.rule not in tuple(RULES):
            raise unknown("rule", self.rule, RULES)

    def _rule(self) -> Rule:
        return RULES[self.rule](self.prior_)

    @property
    def _gives_logits(self) -> bool:
        return RULES[self.rule].gives_logits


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

    def _check_settings(self) -> None:
        super()._check_settings()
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
        self.prior_ = self._choose_prior(sample)
        problem = Problem.of(sample, self.target_)
        best = self._search(problem, self._given_beta(sample))
        self.alpha_, self.beta_ = float(best.alpha), float(best.beta)
        if self.beta in (None, *TARGETS):
            problem.warn_if_odd(self.beta_)

    def _search(self, problem: Problem, beta: float | None) -> Point:
        return search(problem, self._rule(), self.alpha, beta, self.max_accuracy_drop)

    def _forward(self, centred: Array, features: Any) -> Array:
        return self._rule().apply(centred, self.alpha_, self.beta_)
