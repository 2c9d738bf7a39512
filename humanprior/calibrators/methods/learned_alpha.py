"""The paper's Eq. 11: α(x) = σ(w·f(x) + b)."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from humanprior.calibrators.fitting import covariates
from humanprior.calibrators.fitting.linear import bounded_relative, scaled_logits
from humanprior.calibrators.fitting.objective import Objective, Term, Weights
from humanprior.calibrators.fitting.penalised import Penalised
from humanprior.calibrators.fitting.problem import Problem
from humanprior.calibrators.fitting.rules import RULES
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


@dataclass(repr=False, eq=False)
class LearnedAlphaHPC(Penalised):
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

    prior: Any = None
    _: KW_ONLY
    rule: str = "mixture"
    target: str | None = None
    penalty: float | None = None
    smoothing: float = SMOOTHING
    max_accuracy_drop: float = MAX_ACCURACY_DROP

    @property
    def method_name(self) -> str:
        return "hpc-learned-alpha"

    def check_settings(self) -> None:
        super().check_settings()
        check_rule(self.rule)

    @staticmethod
    def _inputs(scaled: Array, features: Any) -> Array:
        return (
            covariates.logit_statistics(bounded_relative(scaled)) if features is None else features
        )

    def _alphas(self, standard: Array, weights: Weights) -> Array:
        return sigmoid(standard @ weights["w"] + weights["b"] + covariates.log_odds(self.alpha_))

    def fit_base(self, sample: Sample, target: Target) -> Objective:
        self.prior_ = choose_prior(self.prior, self.smoothing, sample)
        problem, rule = Problem.of(sample, target), RULES[self.rule](self.prior_)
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

    def predict_with(self, weights: Weights, centred: Array, features: Any) -> Prediction:
        inputs = self._inputs(scaled_logits(centred, self.beta_), features)
        alphas = self._alphas(covariates.standardise(inputs, self.moments_), weights)
        return apply_rule(RULES[self.rule](self.prior_), centred, alphas, self.beta_)
