"""Logits and their target, split into float32 blocks for the searches for α and β."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from humanprior.core import targets
from humanprior.core.blocks import evenly_spaced, map_blocks, map_threads, take_rows
from humanprior.core.numerics import MASKED_BELOW, centre
from humanprior.core.sample import Sample
from humanprior.core.types import Array, Rows, Sparse, Target
from humanprior.errors import InputError, warn

T = TypeVar("T")

# Up to this size the blocks are kept. Above it, a thinned copy guides the search.
SMALL_CELLS = 2**20


@dataclass(frozen=True)
class Block:
    """Centred logits, and the non-zero entries of the target as (row, column, weight)."""

    logits: Array
    rows: Array
    columns: Array
    weights: Array
    answers: Array

    @cached_property
    def top(self) -> Array:
        top: Array = self.logits.argmax(axis=1, keepdims=True)
        return top

    def at_target(self, values: Array) -> Array:
        picked: Array = values[self.rows, self.columns]
        return picked

    def row_weights(self) -> Array:
        return np.bincount(self.rows, self.weights, len(self.logits))


class Problem:
    """Weights are scaled so that a weighted sum over all blocks is a mean over rows."""

    def __init__(self, logits: Rows, target: Sparse, answers: Array) -> None:
        self.logits, self.target, self.answers = logits, target, answers
        self.is_small = logits.shape[0] * logits.shape[1] <= SMALL_CELLS
        self._total = max(float(target.data.sum()), 1.0)
        self._met_masked_target = False

    @classmethod
    def of(cls, sample: Sample, target: Target) -> "Problem":
        return cls(sample.logits, sample.distribution(target), sample.answers())

    def _block(self, logits: Array, span: slice) -> Block:
        centred = centre(logits).astype(np.float32, copy=False)
        rows, columns, weights = targets.entries(self.target, span)
        possible = centred[rows, columns] > MASKED_BELOW
        if not possible.all():
            self._met_masked_target = True
            rows, columns, weights = rows[possible], columns[possible], weights[possible]
        return Block(centred, rows, columns, weights / self._total, self.answers[span])

    def whole(self) -> Block:
        """All rows as one block, for the fits that keep them in memory."""
        every = slice(0, self.logits.shape[0])
        return self._block(self.logits[every], every)

    @cached_property
    def _blocks(self) -> list[Block]:
        return list(map_blocks(self._block, self.logits))

    def map(self, work: Callable[[Block], T], scale: int = 1) -> list[T]:
        if self.is_small:
            return map_threads(work, self._blocks)
        return list(map_blocks(lambda z, span: work(self._block(z, span)), self.logits, scale))

    @cached_property
    def thinned(self) -> "Problem":
        if self.is_small:
            return self
        usable = np.flatnonzero(targets.has_votes(self.target))
        rows = usable[evenly_spaced(len(usable), max(1, SMALL_CELLS // self.logits.shape[1]))]
        thin = Problem(take_rows(self.logits, rows), self.target[rows], self.answers[rows])
        thin.is_small = True
        return thin

    @cached_property
    def beta_bounds(self) -> tuple[float, float]:
        """Limits on β that follow the logits' own scale, and always hold 1."""
        if not any(block.weights.size for block in self.thinned._blocks):
            raise InputError("No row has a label or vote on an unmasked class. Check the targets.")
        runner_up = np.concatenate(
            self.thinned.map(lambda block: np.partition(block.logits, -2, axis=1)[:, -2])
        )
        margins = -runner_up[(runner_up < 0) & (runner_up > MASKED_BELOW)]
        scale = float(np.median(margins)) if margins.size else 1.0
        return float(np.clip(1e-4 / scale, 1e-11, 1.0)), float(np.clip(1e2 / scale, 1.0, 1e6))

    def warn_if_odd(self, beta: float) -> None:
        low, high = self.beta_bounds
        if self._met_masked_target:
            warn("Some labels or votes are for a class with a logit of -inf. The fit ignored them.")
        if beta <= low * 1.01:
            warn(
                f"β stopped at its lower bound, {beta:.3g}: these rows never reward confidence, as "
                "when the scores are no better than chance. Check the order of rows and classes."
            )
        elif beta >= high / 1.01:
            warn(
                f"β stopped at its upper bound, {beta:.3g}: these rows never reward doubt, as when "
                "the model makes no error on them. Calibrate on more rows, unseen in training."
            )
