"""Bias-corrected temperature, vector, matrix and Dirichlet scaling."""

from typing import Any, ClassVar

import numpy as np

from humanprior.calibrators.fitting.penalised import Objective, PenalisedCalibrator, Term, Weights
from humanprior.calibrators.fitting.problem import Problem
from humanprior.calibrators.methods.temperature import fit_beta
from humanprior.core.numerics import (
    MASKED,
    MASKED_BELOW,
    centre,
    log_softmax,
    relative_logits,
    row_sum,
)
from humanprior.core.sample import Sample
from humanprior.core.types import Array
from humanprior.errors import InputError, unknown

# Scaled logits this far below the top all mean "impossible", and must not sway a weight.
LOWEST = -30.0
_MAX_MATRIX_CLASSES = 2048


def scaled_logits(centred: Array, beta: float) -> Array:
    return np.maximum(beta * centred, MASKED)


def bounded_relative(scaled: Array) -> Array:
    return relative_logits(np.where(scaled > MASKED_BELOW, np.maximum(scaled, LOWEST), scaled))


def linear_terms(parts: tuple[str, ...], n_classes: int, spread: float) -> dict[str, Term]:
    """Weights that add to the logits. `spread` is the mean square of their input."""
    share = 0.3 / n_classes
    terms = {
        "bias": Term((n_classes,), 10, share),
        "diagonal": Term((n_classes,), 30, 3 * share * spread),
        "matrix": Term((n_classes, n_classes), 100, share * spread),
    }
    return {name: terms[name] for name in parts}


def add_linear(scores: Array, inputs: Array, weights: Weights) -> Array:
    scores = scores + weights["bias"]
    if "diagonal" in weights:
        scores = scores + inputs * weights["diagonal"]
    return scores + inputs @ weights["matrix"] if "matrix" in weights else scores


def linear_gradients(slope: Array, inputs: Array, weights: Weights) -> Weights:
    gradients = {"bias": np.ones(len(slope), slope.dtype) @ slope}
    if "diagonal" in weights:
        gradients["diagonal"] = np.einsum("nk,nk->k", slope, inputs)
    if "matrix" in weights:
        gradients["matrix"] = inputs.T @ slope
    return gradients


class LinearScaling(PenalisedCalibrator):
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

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.form not in tuple(self._FORMS):
            raise unknown("form", self.form, self._FORMS)

    def _inputs(self, scaled: Array) -> Array:
        inputs = bounded_relative(scaled)
        return log_softmax(inputs) if self.form == "dirichlet" else inputs

    @staticmethod
    def _scores(scaled: Array, inputs: Array, weights: Weights) -> Array:
        return add_linear(scaled * np.exp(np.clip(weights["log_beta"], -8, 8)), inputs, weights)

    def _prepare(self, sample: Sample) -> Objective:
        parts = self._FORMS[self.form]
        if "matrix" in parts and sample.n_classes > _MAX_MATRIX_CLASSES:
            raise InputError(
                f"{self.form} scaling has K² weights, and is limited to {_MAX_MATRIX_CLASSES:,} "
                f"classes, not {sample.n_classes:,}. Use vector or auto."
            )
        problem = Problem.of(sample, self.target_)
        self.beta_ = fit_beta(problem)
        problem.warn_if_odd(self.beta_)
        block = problem.whole()
        scaled = scaled_logits(block.logits, self.beta_)
        inputs, row_weights = self._inputs(scaled), block.row_weights()

        def loss_and_gradient(weights: Weights) -> tuple[float, Weights]:
            scores = centre(self._scores(scaled, inputs, weights))
            slope = np.exp(scores)
            totals = row_sum(slope)[:, 0]
            loss = row_weights @ np.log(totals) - block.weights @ block.at_target(scores)
            slope *= (row_weights / totals).astype(np.float32)[:, None]
            slope[block.rows, block.columns] -= block.weights
            of_beta = np.exp(weights["log_beta"]) * np.vecdot(slope, scaled).sum()
            return loss, linear_gradients(slope, inputs, weights) | {"log_beta": of_beta}

        terms = linear_terms(parts, sample.n_classes, float(np.mean(inputs**2)))
        return Objective(
            terms | {"log_beta": Term((1,), 0.1, 1, None)}, len(sample), loss_and_gradient
        )

    def _forward(self, centred: Array, features: Any) -> Array:
        scaled = scaled_logits(centred, self.beta_)
        return self._scores(scaled, self._inputs(scaled), self.weights_)
