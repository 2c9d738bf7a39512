"""Bias-corrected temperature, vector, matrix and Dirichlet scaling."""

from typing import Any, ClassVar

import numpy as np

from humanprior.calibrators.fitting.beta import fit_beta
from humanprior.calibrators.fitting.linear import (
    add_linear,
    bounded_relative,
    curvature_along,
    few_rows,
    linear_gradients,
    linear_terms,
    scaled_logits,
)
from humanprior.calibrators.fitting.objective import (
    LossAndGradient,
    Objective,
    Term,
    Weights,
    summed_over_blocks,
)
from humanprior.calibrators.fitting.penalised import Penalised
from humanprior.calibrators.fitting.problem import Block, Problem
from humanprior.calibrators.prediction import Logits, Prediction
from humanprior.core.errors import InputError, unknown
from humanprior.core.numerics import (
    centre,
    log_softmax,
    row_sum,
)
from humanprior.core.types import Array, Target
from humanprior.data.sample import Sample

_MAX_MATRIX_CLASSES = 2048
_MAX_BLOCKWISE_MATRIX = 128


class LinearScaling(Penalised):
    """`softmax(β·z + x·W + b)`, with W and b pulled toward zero, which is temperature scaling.

    Parameters
    ----------
    form : "bcts" (b alone), "vector" (diagonal W), "matrix" (full W, on logits less their mean)
        or "dirichlet" (full W, on log-probabilities)
    target : "votes" or "labels"; by default votes where there are any
    penalty : the ridge's strength, or None to cross-validate it

    Attributes
    ----------
    beta_ : float, temperature scaling's
    weights_, penalties_ : dict
    """

    stored_as = "linear-scaling"
    _FORMS: ClassVar[dict[str, tuple[str, ...]]] = {
        "bcts": ("bias",),
        "vector": ("bias", "diagonal"),
        "matrix": ("bias", "diagonal", "matrix"),
        "dirichlet": ("bias", "diagonal", "matrix"),
    }

    def __init__(
        self, form: str = "dirichlet", *, target: str | None = None, penalty: float | None = None
    ) -> None:
        self.form = form
        self.target = target
        self.penalty = penalty

    @property
    def method_name(self) -> str:
        return self.form

    def check_settings(self) -> None:
        super().check_settings()
        if self.form not in tuple(self._FORMS):
            raise unknown("form", self.form, self._FORMS)

    def _inputs(self, scaled: Array) -> Array:
        inputs = bounded_relative(scaled)
        return log_softmax(inputs) if self.form == "dirichlet" else inputs

    @staticmethod
    def _scores(scaled: Array, inputs: Array, weights: Weights) -> Array:
        return add_linear(scaled * np.exp(np.clip(weights["log_beta"], -8, 8)), inputs, weights)

    def fit_base(self, sample: Sample, target: Target) -> Objective:
        parts = self._FORMS[self.form]
        if "matrix" in parts and sample.n_classes > _MAX_MATRIX_CLASSES:
            raise InputError(
                f"{self.form} scaling has K² weights, and is limited to {_MAX_MATRIX_CLASSES:,} "
                f"classes, not {sample.n_classes:,}. Use vector or auto."
            )
        problem = Problem.of(sample, target)
        self.beta_ = fit_beta(problem)
        problem.warn_if_odd(self.beta_)
        few = scaled_logits(centre(few_rows(sample).logits[:]), self.beta_)
        terms = linear_terms(parts, few, self._inputs(few))
        terms["log_beta"] = Term((1,), 0.1, curvature_along(few, bounded_relative(few)), None)
        # A K×K gradient for each block would cost more than blocks save.
        is_whole = "matrix" in parts and sample.n_classes > _MAX_BLOCKWISE_MATRIX
        loss = self._loss(problem.whole()) if is_whole else summed_over_blocks(problem, self._loss)
        return Objective(terms, len(sample), loss)

    def _loss(self, block: Block) -> LossAndGradient:
        scaled = scaled_logits(block.logits, self.beta_)
        inputs, row_weights = self._inputs(scaled), block.row_weights

        def loss_and_gradient(weights: Weights) -> tuple[float, Weights]:
            scores = centre(self._scores(scaled, inputs, weights))
            slope = np.exp(scores)
            totals = row_sum(slope)[:, 0]
            loss = row_weights @ np.log(totals) - block.weights @ block.at_target(scores)
            slope *= (row_weights / totals).astype(np.float32)[:, None]
            slope[block.rows, block.columns] -= block.weights
            of_beta = np.exp(weights["log_beta"]) * np.vecdot(slope, scaled).sum()
            return loss, linear_gradients(slope, inputs, weights) | {"log_beta": of_beta}

        return loss_and_gradient

    def predict_with(self, weights: Weights, centred: Array, features: Any) -> Prediction:
        scaled = scaled_logits(centred, self.beta_)
        return Logits(self._scores(scaled, self._inputs(scaled), weights))
