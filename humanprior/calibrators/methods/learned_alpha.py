"""The paper's Eq. 11: α(x) = σ(w·f(x) + b)."""

from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fitting import covariates
from humanprior.calibrators.fitting.folds import Scorer, by_predicting
from humanprior.calibrators.fitting.linear import bounded_relative, scaled_logits
from humanprior.calibrators.fitting.objective import Objective, Term, Weights
from humanprior.calibrators.fitting.penalised import check_penalty, fit_penalised
from humanprior.calibrators.fitting.problem import Problem
from humanprior.calibrators.fitting.rules import RULES, Rule
from humanprior.calibrators.fitting.search import search
from humanprior.calibrators.fitting.with_prior import (
    MAX_ACCURACY_DROP,
    SMOOTHING,
    apply_rule,
    check_rule,
    choose_prior,
    warn_of_odd_beta,
)
from humanprior.calibrators.prediction import Prediction
from humanprior.core.numerics import sigmoid
from humanprior.core.types import Array, Target
from humanprior.data.sample import Sample


class LearnedAlphaHPC(Calibrator):
    """Any rule with an α for each row, learnt from features or else from the logits' statistics.

    Parameters
    ----------
    penalty : the strength of the ridge on w, or None to cross-validate it
    others : as for `HPC`

    Attributes
    ----------
    alpha_, beta_, prior_ : those of the plain fit, which w = 0 gives back
    weights_, penalties_ : dict
    """

    stored_as = "learned-alpha-hpc"

    def __init__(
        self,
        prior: Any = None,
        *,
        rule: str = "mixture",
        target: str | None = None,
        penalty: float | None = None,
        smoothing: float = SMOOTHING,
        max_accuracy_drop: float = MAX_ACCURACY_DROP,
    ) -> None:
        self.prior = prior
        self.rule = rule
        self.target = target
        self.penalty = penalty
        self.smoothing = smoothing
        self.max_accuracy_drop = max_accuracy_drop

    @property
    def method_name(self) -> str:
        return "hpc-learned-alpha"

    def check_settings(self) -> None:
        super().check_settings()
        check_rule(self.rule)
        check_penalty("penalty", self.penalty)

    def _spares_absent_classes(self) -> bool:
        return True

    def fitted_rule(self) -> Rule:
        return RULES[self.rule](self.prior_)

    def penalty_settings(self, sample: Sample) -> dict[str, float | None]:
        return {"penalty": self.penalty}

    def _fit(self, sample: Sample) -> None:
        self.weights_, self.penalties_ = fit_penalised(self, sample, self.target_)
        # Earlier releases could scale the weights down, and their users can still read this.
        self.weight_share_ = 1.0

    @staticmethod
    def _inputs(scaled: Array, features: Any) -> Array:
        return (
            covariates.logit_statistics(bounded_relative(scaled)) if features is None else features
        )

    def _alphas(self, standard: Array, weights: Weights) -> Array:
        return sigmoid(standard @ weights["w"] + weights["b"] + covariates.log_odds(self.alpha_))

    def fit_base(self, sample: Sample, target: Target) -> Objective:
        self.prior_ = choose_prior(self.prior, self.smoothing, sample)
        problem, rule = Problem.of(sample, target), self.fitted_rule()
        _, self.alpha_, self.beta_ = search(problem, rule, None, None, 1)
        warn_of_odd_beta(problem, self.rule, self.beta_)
        block = problem.whole()
        scaled = scaled_logits(block.logits, self.beta_)
        inputs = self._inputs(scaled, None if sample.features is None else sample.features[:])
        self.n_embedding_ = 0 if sample.features is None else inputs.shape[1]
        self.moments_ = covariates.moments(inputs)
        standard, by_row = (
            covariates.standardise(inputs, self.moments_),
            rule.row_curve(block, self.beta_),
        )

        def loss_and_gradient(weights: Weights) -> tuple[float, Weights]:
            alphas = self._alphas(standard, weights)[:, 0]
            loss, slope = by_row(alphas)
            slope *= alphas * (1 - alphas)
            return loss, {"w": standard.T @ slope[:, None], "b": np.array([slope.sum()])}

        width, start = inputs.shape[1], covariates.lively_offset(self.alpha_)
        terms = {"w": Term((width, 1), width / 3, 0.02), "b": Term((1,), 0.001, 0.02, None, start)}
        return Objective(terms, len(sample), loss_and_gradient)

    def _forward(self, centred: Array, features: Any) -> Prediction:
        return self.predict_with(self.weights_, centred, features)

    def scorer(self) -> Scorer[Weights]:
        return by_predicting(self.predict_with)

    def predict_with(self, weights: Weights, centred: Array, features: Any) -> Prediction:
        inputs = self._inputs(scaled_logits(centred, self.beta_), features)
        alphas = self._alphas(covariates.standardise(inputs, self.moments_), weights)
        return apply_rule(self.fitted_rule(), centred, alphas, self.beta_)
