"""Logits and their target, split into float32 blocks for the searches for α and β."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from humanprior.core.blocks import evenly_spaced, map_blocks, map_threads, take_rows
from humanprior.core.errors import InputError
from humanprior.core.findings import warn
from humanprior.core.numerics import MASKED_BELOW, centre, softmax_centred
from humanprior.core.types import Array, Rows, Sparse, Target
from humanprior.data import targets
from humanprior.data.sample import Sample

T = TypeVar("T")

# Up to this size the blocks are kept. Above it, a thinned copy guides the search.
SMALL_CELLS = 2**20
# β is learnt from the votes that disagree with the model, and fewer than this do not pin it down.
FEW_DISAGREEMENTS = 10
# So many more disagreements than were seen are well within chance.
_UNSEEN_DISAGREEMENTS = 2
# A model makes no error on its training rows either, so such rows never prove less doubt than this.
_DOUBT_WITHOUT_ERRORS = 0.1
# A handful of rows is plainly a toy, and needs no warning to say so.
_TOY_ROWS = 20
# A search's steps on a block are short, and with smaller blocks threads would wait on each other.
_SCALE = 2


@dataclass(frozen=True)
class Block:
    """Centred logits, and the non-zero entries of the target as (row, column, weight)."""

    span: slice
    logits: Array
    rows: Array
    columns: Array
    weights: Array
    answers: Array
    # How much each row counts toward accuracy.
    importance: Array
    # For each entry, how much the prior's row for this row's class changes without this row.
    left_out: Array | None

    @cached_property
    def _places(self) -> Array:
        return self.rows * self.logits.shape[1] + self.columns

    def at_target(self, values: Array) -> Array:
        picked: Array = values.take(self._places)
        return picked

    @cached_property
    def row_weights(self) -> Array:
        return np.bincount(self.rows, self.weights, len(self.logits))


@dataclass(eq=False)
class Problem:
    """Weights are scaled so that a weighted sum over all blocks is a mean over rows."""

    logits: Rows
    # Each row sums to its importance, or is empty.
    target: Sparse
    answers: Array
    importance: Array
    # The number of labels or votes behind each row.
    n_votes: Array
    # N×K, where the prior was made from these rows. See `Block.left_out`.
    left_out: Sparse | None = None
    # How many observations a row of weight 1 stands for.
    mean_count: float = 1.0

    def __post_init__(self) -> None:
        self.is_small = self.logits.shape[0] * self.logits.shape[1] <= SMALL_CELLS
        self._total = float(self.target.data.sum()) or 1.0
        self._met_masked_target = False

    @classmethod
    def of(cls, sample: Sample, target: Target, mean_count: float = 1.0) -> "Problem":
        shares, ones = sample.distribution(target), np.ones(len(sample))
        importance = ones if sample.weights is None else sample.weights
        # Votes given as shares count as one a row.
        votes = None if target == "labels" else sample.votes
        n_votes = ones if votes is None else np.maximum(votes.sum(axis=1), 1)
        weighted = targets.scale_rows(shares, importance)
        return cls(
            sample.logits, weighted, sample.true_classes(), importance, n_votes, None, mean_count
        )

    @property
    def n_rows(self) -> int:
        """How many rows have a label or a vote."""
        return int(np.count_nonzero(targets.has_votes(self.target)))

    @cached_property
    def disagreements(self) -> float:
        """The weighted votes against the model's top class, counted until there are enough."""
        found, step = 0.0, max(1, SMALL_CELLS // self.logits.shape[1])
        for start in range(0, len(self.answers), step):
            span = slice(start, min(start + step, len(self.answers)))
            rows, columns, weights = targets.entries(self.target, span)
            votes = self.mean_count * weights * self.n_votes[span][rows]
            found += votes[self.logits[span].argmax(axis=1)[rows] != columns].sum()
            if found >= FEW_DISAGREEMENTS:
                break
        return round(found, 6)

    @property
    def has_few_disagreements(self) -> bool:
        return self.disagreements < FEW_DISAGREEMENTS

    @cached_property
    def least_doubt(self) -> float:
        """The lowest mean probability off the model's top class that the rows are evidence for.

        No fit may go below it, unless the model does so by itself.
        """
        if not self.has_few_disagreements:
            return 0.0
        votes = self.mean_count * self.n_votes @ self.target.sum(axis=1) or 1
        by_chance = (self.disagreements + _UNSEEN_DISAGREEMENTS) / votes
        return float(max(by_chance, _DOUBT_WITHOUT_ERRORS / (1 + self.disagreements)))

    def doubt_at(self, beta: float) -> float:
        """Return the mean probability that temperature scaling leaves to other classes."""

        def doubt(block: Block) -> float:
            top = softmax_centred(beta * block.logits.astype(float)).max(axis=1)
            return float(block.row_weights @ (1 - top))

        return sum(self.thinned.map(doubt))

    def with_pseudo_vote(self) -> "Problem":
        """Where few votes disagree, add one more, spread over all rows and classes."""
        from scipy import sparse

        if not (self.is_small and self.has_few_disagreements):
            return self
        gaps = -centre(self.logits[:])
        # A class far below all others is masked, and a vote for it would swamp the fit.
        real = gaps[(gaps > 0) & (gaps < -MASKED_BELOW)]
        open_classes = gaps <= (10 * np.quantile(real, 0.1) if real.size else 0)
        totals = self.target.sum(axis=1)
        share = totals / self.n_votes[totals > 0].sum() / open_classes.sum(axis=1)
        padded = replace(self, target=self.target + sparse.csr_array(open_classes * share[:, None]))
        padded.least_doubt = self.least_doubt
        return padded

    def _block(self, logits: Array, span: slice) -> Block:
        # Data frames come in column order, in which float32 sums would round differently.
        centred = centre(logits).astype(np.float32, order="C", copy=False)
        rows, columns, weights = targets.entries(self.target, span)
        possible = centred[rows, columns] > MASKED_BELOW
        if not possible.all():
            self._met_masked_target = True
            rows, columns, weights = rows[possible], columns[possible], weights[possible]
        left_out = None
        if self.left_out is not None and rows.size:
            left_out = self.left_out[span.start + rows, columns]
        of_rows = self.answers[span], self.importance[span]
        return Block(span, centred, rows, columns, weights / self._total, *of_rows, left_out)

    def whole(self) -> Block:
        """All rows as one block, for the fits that keep them in memory."""
        every = slice(0, self.logits.shape[0])
        return self._block(self.logits[every], every)

    @cached_property
    def _blocks(self) -> list[Block]:
        return list(map_blocks(self._block, self.logits, _SCALE))

    def each(self, work: Callable[[Block], T], scale: int = _SCALE) -> Iterator[T]:
        if self.is_small:
            return iter(map_threads(work, self._blocks))
        return map_blocks(lambda z, span: work(self._block(z, span)), self.logits, scale)

    def map(self, work: Callable[[Block], T], scale: int = _SCALE) -> list[T]:
        return list(self.each(work, scale))

    @property
    def thinned(self) -> "Problem":
        # To cache `self` would make a cycle, which keeps the rows until the collector runs.
        return self if self.is_small else self._thinned

    @cached_property
    def _thinned(self) -> "Problem":
        usable = np.flatnonzero(targets.has_votes(self.target))
        rows = usable[evenly_spaced(len(usable), max(1, SMALL_CELLS // self.logits.shape[1]))]
        parts = self.target[rows], self.answers[rows], self.importance[rows], self.n_votes[rows]
        left_out = None if self.left_out is None else self.left_out[rows]
        thin = Problem(take_rows(self.logits, rows), *parts, left_out)
        thin.least_doubt = self.least_doubt
        thin.is_small = True
        return thin

    @cached_property
    def beta_bounds(self) -> tuple[float, float]:
        """Limits on β that follow the logits' own scale and `least_doubt`, and always hold 1."""
        if not any(block.weights.size for block in self.thinned._blocks):  # noqa: SLF001
            raise InputError("No row has a label or vote on an unmasked class. Check the targets.")
        if not any(self.thinned.map(lambda block: block.logits.any())):
            return 1.0, 1.0  # Tied logits say nothing of β.
        runner_up = np.concatenate(
            self.thinned.map(lambda block: np.partition(block.logits, -2, axis=1)[:, -2])
        )
        margins = -runner_up[(runner_up < 0) & (runner_up > MASKED_BELOW)]
        scale = float(np.median(margins)) if margins.size else 1.0
        highest = self._sharpest(float(np.clip(1e2 / scale, 1.0, 1e6)))
        return float(np.clip(1e-4 / scale, 1e-11, 1.0)), highest

    def _sharpest(self, high: float) -> float:
        """Return the highest β, from 1 to `high`, that leaves `least_doubt`."""
        if not self.least_doubt or self.doubt_at(high) >= self.least_doubt:
            return high
        if self.doubt_at(1.0) <= self.least_doubt:
            return 1.0
        from scipy.optimize import brentq

        return float(brentq(lambda beta: self.doubt_at(beta) - self.least_doubt, 1.0, high))

    def warn_if_odd(self, beta: float) -> None:
        low, high = self.beta_bounds
        if self._met_masked_target:
            warn(
                "masked-class",
                "Some labels or votes are for a class with a logit of -inf. The fit ignored them.",
            )
        if beta <= low * 1.01:
            warn(
                "no-signal",
                f"β stopped at its lower bound, {beta:.3g}: these rows never reward confidence, as "
                "when the scores are no better than chance.",
            )
        elif beta >= high / 1.01 and not 0 < self.disagreements < FEW_DISAGREEMENTS:
            warn(
                "no-errors",
                f"β is held at its upper bound, {beta:.3g}: these rows never reward doubt, as when "
                "the model makes no error on them. Calibrate on more rows, unseen in training.",
            )
        elif len(self.answers) >= _TOY_ROWS and self.has_few_disagreements:
            warn(
                "few-errors",
                f"Only {self.disagreements:.0f} labels or votes disagree with the model, so the "
                f"fit is rough, and β has an upper bound of {high:.3g}. "
                "Calibrate on more rows, unseen in training.",
            )
