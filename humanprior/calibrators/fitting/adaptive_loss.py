"""The loss of the adaptive forms on one block of rows, and its gradient.

A fit evaluates these hundreds of times. So, unlike the formula that predicts, they work in place,
and apply the prior only at the target's entries.
"""

from dataclasses import dataclass, replace

import numpy as np

from humanprior.calibrators.fitting import covariates
from humanprior.calibrators.fitting.linear import linear_gradients
from humanprior.calibrators.fitting.objective import Weights
from humanprior.calibrators.prediction import Probabilities
from humanprior.core.numerics import TINY, row_max, sigmoid
from humanprior.core.types import Array
from humanprior.priors.prior import Prior


@dataclass(frozen=True)
class FormulaInputs:
    """The inputs of the formula that do not depend on the weights, computed once."""

    scaled: Array
    relative: Array
    # g(z, C) is a weighted sum of these N×K measures of each class's tie to the likely ones.
    ties: list[Array]
    # By name: N×D inputs of log β(x) and logit α(x).
    covariates: dict[str, Array]
    stacked: Array | None
    base_alpha: float

    def dials(self, weights: Weights) -> tuple[Array, Array]:
        """Each row's factor on β, and its α."""
        dials = weights["dials"]
        for name, inputs in self.covariates.items():
            dials = inputs @ weights[f"dials_{name}"] + dials
        factor = np.exp(np.clip(dials[:, :1], -8, 8))
        return factor, sigmoid(dials[:, 1:] + covariates.log_odds(self.base_alpha))


class AtEntries:
    """The formula at some (row, column) entries, which are sorted by row."""

    def __init__(self, design: FormulaInputs, prior: Prior, rows: Array, columns: Array) -> None:
        from scipy import sparse

        self.prior, self.rows, self.columns = prior, rows, columns
        shape, dtype = design.scaled.shape, design.scaled.dtype
        # As the rows of one matrix, so that one product weights them all.
        self.ties = np.stack(design.ties).reshape(len(design.ties), -1)
        self.design, self.ones = replace(design, ties=[]), np.ones(shape[1], dtype)
        ends = np.searchsorted(rows, np.arange(shape[0] + 1))
        self.entries = sparse.csr_array((np.zeros(len(rows), dtype), columns, ends), shape)

    def _model_probs(self, weights: Weights, factor: Array) -> Array:
        design = self.design
        scores: Array = (weights["ties"] @ self.ties).reshape(design.scaled.shape)
        term = factor * design.scaled
        scores += term
        scores += weights["bias"]
        if "diagonal" in weights:
            scores += np.multiply(design.relative, weights["diagonal"], out=term)
        if "matrix" in weights:
            scores += np.matmul(design.relative, weights["matrix"], out=term)
        if design.stacked is not None:
            scores += np.matmul(design.stacked, weights["stacked"], out=term)
        scores -= row_max(scores)
        np.exp(scores, out=scores)
        scores /= (scores @ self.ones)[:, None]
        return scores

    def _ends(self, probs: Array) -> tuple[Array, Array]:
        """The entries at α = 0 and at α = 1."""
        return probs[self.rows, self.columns], self.prior.mix_at(probs, self.rows, self.columns)

    def log_probs(self, weights: Weights) -> Array:
        weights = {name: values.astype(self.ones.dtype) for name, values in weights.items()}
        factor, alpha = self.design.dials(weights)
        (own, mixed), share = self._ends(self._model_probs(weights, factor)), alpha[self.rows, 0]
        return Probabilities((1 - share) * own + share * mixed).log_probs()

    def loss_and_gradient(self, importance: Array, weights: Weights) -> tuple[float, Weights]:
        """`importance` is how much each entry counts."""
        design, rows = self.design, self.rows
        factor, alpha = design.dials(weights)
        probs = self._model_probs(weights, factor)
        (own, mixed), share = self._ends(probs), alpha[rows, 0]
        final = np.maximum(own + share * (mixed - own), 1e6 * TINY)
        of_final = -importance / final

        self.entries.data[:] = of_final * share
        slope = self.prior.mix_back(self.entries)
        slope[rows, self.columns] += of_final * (1 - share)
        slope -= np.vecdot(probs, slope)[:, None]
        slope = np.multiply(probs, slope, out=probs)

        of_alpha = np.bincount(rows, of_final * (mixed - own), len(probs))[:, None]
        of_dials = np.hstack(
            [factor * np.vecdot(slope, design.scaled)[:, None], alpha * (1 - alpha) * of_alpha],
            dtype=np.float32,
        )
        gradients = {"dials": of_dials.sum(axis=0), "ties": self.ties @ slope.ravel()}
        gradients |= {f"dials_{k}": inputs.T @ of_dials for k, inputs in design.covariates.items()}
        if design.stacked is not None:
            gradients["stacked"] = design.stacked.T @ slope
        loss = -float(importance @ np.log(final))
        return loss, gradients | linear_gradients(slope, design.relative, weights)
