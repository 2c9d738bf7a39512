"""The three correction rules.

For a fixed β, a rule's scores are `(1 − α)·start + α·end`, and are then normalised. Because
they are linear in α, one pass over the logits gives both ends, and these serve every α. The
searches, the accuracy limit and the gates all use this.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from humanprior.calibrators.fitting.linear_curve import LinearCurve
from humanprior.calibrators.fitting.problem import Block, Problem
from humanprior.core.numerics import (
    TINY,
    log_softmax,
    one_hot,
    row_max,
    row_sum,
    safe_log,
    softmax_centred,
)
from humanprior.core.types import Array
from humanprior.priors.prior import Prior

# The mean loss as a function of α, at one β.
Curve = Callable[[float], float]
# From an α for each row to the mean loss, and its slope in each α.
RowCurve = Callable[[Array], tuple[float, Array]]
# From probabilities and the predicted classes to an N×1 factor on α.
Gate = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class Rule:
    prior: Prior
    gate: Gate | None = None

    gives_logits: ClassVar[bool] = False

    def _ends(self, scaled: Array) -> tuple[Array, Array]:
        raise NotImplementedError

    def ends(self, scaled: Array) -> tuple[Array, Array]:
        """The scores at α = 0 and α = 1, from β times the centred logits."""
        start, end = self._ends(scaled)
        if self.gate is None:
            return start, end
        share = self.gate(softmax_centred(scaled), _top(scaled))
        return start, (1 - share) * start + share * end

    def may_change_top(self, scaled: Array, alpha: float) -> Array:
        """The rows whose top class could change at some α up to this one."""
        return np.arange(len(scaled))

    def blend(self, start: Array, end: Array, alpha: Any) -> Array:
        scores: Array = (1 - alpha) * start + alpha * end
        return scores

    def apply(self, centred: Array, alpha: Any, beta: float) -> Array:
        return self.blend(*self.ends(beta * centred), alpha)

    def _at_target(self, block: Block, beta: float) -> list[Array]:
        """Both ends at the target's entries, then their rows' totals where these are not 1."""
        return [block.at_target(end) for end in self.ends(np.float32(beta) * block.logits)]

    def curve(self, problem: Problem, beta: float) -> Curve:
        """One pass over the data serves every α."""
        parts = problem.map(lambda block: [block.weights, *self._at_target(block, beta)])
        weights, *values = (
            np.concatenate(column, dtype=float) for column in zip(*parts, strict=True)
        )
        if len(values) == 2:
            return LinearCurve(weights, *values)

        starts, ends = np.array(values[::2]), np.array(values[1::2])

        def loss(alpha: float) -> float:
            mass, total = (1 - alpha) * starts + alpha * ends
            return -float(weights @ safe_log(mass / (total + TINY)))

        return loss

    def row_curve(self, block: Block, beta: float) -> RowCurve:
        values = np.array(self._at_target(block, beta), dtype=float)
        starts, changes = values[::2], values[1::2] - values[::2]
        # The target's mass counts for the likelihood, and its row's total against it.
        signs = np.array([-1.0, 1.0])[: len(starts)]

        def loss_and_slopes(alphas: Array) -> tuple[float, Array]:
            blended = np.maximum(starts + alphas[block.rows] * changes, TINY)
            slopes = block.weights * (signs @ (changes / blended))
            return float(signs @ np.log(blended) @ block.weights), np.bincount(
                block.rows, slopes, len(alphas)
            )

        return loss_and_slopes


def _top(scores: Array) -> Array:
    top: Array = scores.argmax(axis=1, keepdims=True)
    return top


class Mixture(Rule):
    """`p·Cα`: the true class is uncertain, and a person reports it through C."""

    def _ends(self, scaled: Array) -> tuple[Array, Array]:
        probs = softmax_centred(scaled)
        return probs, self.prior.mix(probs)

    @cached_property
    def _limits(self) -> tuple[Array, float]:
        """C's diagonal, and its largest other entry."""
        matrix = self.prior.matrix
        return matrix.diagonal(), float((matrix - np.diag(matrix.diagonal())).max())

    def may_change_top(self, scaled: Array, alpha: float) -> Array:
        """A bound from the top two classes spares most rows the product with C."""
        if self.gate is not None or self.prior.is_sparse:
            return super().may_change_top(scaled, alpha)
        (diagonal, largest_other), weights = self._limits, np.exp(scaled)
        top, total = weights.argmax(axis=1), row_sum(weights)[:, 0]
        weights[np.arange(len(top)), top] = 0
        first, second = 1 / total, row_max(weights)[:, 0] / total
        at_end = first * diagonal[top] - second * diagonal.max() - largest_other
        # The lead is linear in α, so it is smallest at one of the ends.
        lead = np.minimum(first - second, (1 - alpha) * (first - second) + alpha * at_end)
        return np.flatnonzero(lead < 1e-5)

    def _at_target(self, block: Block, beta: float) -> list[Array]:
        if self.gate is not None:
            return super()._at_target(block, beta)
        probs = softmax_centred(np.float32(beta) * block.logits)
        mixed = self.prior.mix_at(probs, block.rows, block.columns)
        if block.left_out is not None:
            of_class = probs[block.rows, block.answers[block.rows]]
            mixed = np.maximum(mixed + (1 - self.prior.smoothing) * of_class * block.left_out, 0)
        return [block.at_target(probs), mixed]


class Product(Rule):
    """`p ⊙ Cα[ŷ]`, normalised. It only ever sharpens, and α = 0 gives a one-hot row."""

    def _ends(self, scaled: Array) -> tuple[Array, Array]:
        probs, top = softmax_centred(scaled), _top(scaled)
        own = probs * one_hot(top, self.prior.n_classes)
        # The trace of `own` keeps a row defined where the prior rules out all that p allows.
        return own, probs * self.prior.row_of(top, scaled.dtype) + 1e-30 * own

    def blend(self, start: Array, end: Array, alpha: Any) -> Array:
        scores = super().blend(start, end, alpha)
        normalised: Array = scores / row_sum(scores)
        return normalised

    def _at_target(self, block: Block, beta: float) -> list[Array]:
        ends = self.ends(np.float32(beta) * block.logits)
        return [*map(block.at_target, ends), *(row_sum(end).take(block.rows) for end in ends)]


class Geometric(Rule):
    """`C[ŷ]^α · p^(1 − α)`, normalised: a straight line between logarithms."""

    gives_logits = True

    def _ends(self, scaled: Array) -> tuple[Array, Array]:
        return scaled, safe_log(self.prior.row_of(_top(scaled), scaled.dtype))

    def curve(self, problem: Problem, beta: float) -> Curve:
        """The normalisation changes with α, so each α takes its own softmax."""

        def ends_of(block: Block) -> tuple[Block, Array, Array]:
            return block, *self.ends(np.float32(beta) * block.logits)

        def loss(alpha: float, block: Block, start: Array, end: Array) -> float:
            log_probs = log_softmax(self.blend(start, end, np.float32(alpha)))
            return -float(block.weights @ block.at_target(log_probs))

        if not problem.is_small:
            return lambda alpha: sum(problem.map(lambda block: loss(alpha, *ends_of(block))))
        kept = problem.map(ends_of)
        return lambda alpha: sum(loss(alpha, *part) for part in kept)

    def row_curve(self, block: Block, beta: float) -> RowCurve:
        start, end = self.ends(beta * block.logits.astype(float))
        change, row_weights = end - start, block.row_weights
        observed = np.bincount(block.rows, block.weights * block.at_target(change), len(start))

        def loss_and_slopes(alphas: Array) -> tuple[float, Array]:
            log_probs = log_softmax(self.blend(start, end, alphas[:, None]))
            slopes = row_weights * np.vecdot(np.exp(log_probs), change) - observed
            return -float(block.weights @ block.at_target(log_probs)), slopes

        return loss_and_slopes


RULES: dict[str, type[Rule]] = {"mixture": Mixture, "geometric": Geometric, "product": Product}
