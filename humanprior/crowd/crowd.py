"""Fit the crowd model to answers and any scores, and report on the items and the annotators."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from humanprior.core.blocks import join, map_blocks, take_rows
from humanprior.core.numerics import log_softmax, softmax
from humanprior.core.optimiser import minimise
from humanprior.core.types import Array, Rows
from humanprior.crowd.annotators import Annotators, judge_annotators
from humanprior.crowd.fitting import CrowdModel, fit_crowd, rows_for_scores
from humanprior.crowd.items import Items, items_of
from humanprior.crowd.panel import Panel
from humanprior.crowd.posterior import ItemBlock, LeftOut, settled
from humanprior.crowd.scores import ScoreModel
from humanprior.data.targets import Answers

T = TypeVar("T")

# The standard deviation of the prior on each correction that known labels make.
_CORRECTION_SPREAD = 1


@dataclass(frozen=True)
class Crowd:
    # These are zeros where there are no scores.
    logits: Rows
    panel: Panel
    # Each item's true class, or -1.
    known: Array
    model: CrowdModel
    # From known labels: the log weights of the scores and the answers, then a bias for each class.
    correction: Array
    are_verdicts: bool = False

    def _each_block(self, work: Callable[[ItemBlock, Array, Array], T]) -> Iterator[T]:
        """`work` also gets the prior, and the class probabilities as if no label were known."""

        def on_block(logits: Array, rows: slice) -> T:
            block = ItemBlock(self.model.tables, np.arange(rows.start, rows.stop), self.known)
            prior = self.model.prior(logits)
            sources = self.model.sources(block, prior)
            return work(block, prior, softmax(_corrected(sources, self.correction)))

        return map_blocks(on_block, self.logits)

    def items(self) -> Iterator[Items]:
        return self._each_block(partial(items_of, strength=self.model.strength))

    def annotators(self, classes: Sequence[str]) -> Annotators | None:
        if self.panel.names is None:
            return None

        def work(block: ItemBlock, prior: Array, probs: Array) -> tuple[LeftOut, Array]:
            return block.left_out(prior), settled(probs, block.known)[block.item, block.label]

        parts, right = zip(*self._each_block(work), strict=True)
        left_out = LeftOut(*map(join, zip(*parts, strict=True)))
        return judge_annotators(self.panel, self.model.tables.skill, left_out, join(right), classes)

    def gain_from_scores(self) -> tuple[float, float] | None:
        """Return what the scores add to a held-out answer's log-likelihood, and its standard error.

        Each answer is predicted from its item's other answers, with the scores and without. The
        scores' weight comes from the other half of the items. None without scores, or with fewer
        than two answered items.
        """
        model, items = self.model, np.flatnonzero(self.panel.votes)
        if model.scores is None or len(items) < 2:
            return None
        items = items[rows_for_scores(len(items), len(model.rates))]
        block = ItemBlock(model.tables, items, np.full(len(self.known), -1))
        logits, likelihood = take_rows(self.logits, items), block.states(np.ones(1)).sum(axis=1)
        start, prior = ScoreModel.unfitted(logits, model.rates), np.empty(likelihood.shape)
        half = np.random.default_rng(0).permutation(len(items)) % 2 == 0
        for rows in (half, ~half):
            prior[rows] = start.fitted(logits[~rows], likelihood[~rows]).probs(logits[rows])
        gains = (block.held_out(prior) - block.held_out(model.rates)) / block.votes
        return float(gains.mean()), float(gains.std(ddof=1) / np.sqrt(len(gains)))


def _corrected(sources: Array, correction: Array) -> Array:
    return sources @ np.exp(correction[:2]) + correction[2:]


def _correction(crowd: Crowd) -> Array:
    """Fit the reported probabilities to the known labels, which show the errors that all share."""
    from scipy.optimize import minimize_scalar

    model, items = crowd.model, np.flatnonzero(crowd.known >= 0)
    if not items.size:
        return crowd.correction
    items = items[rows_for_scores(len(items), len(model.rates))]
    prior = model.prior(take_rows(crowd.logits, items))
    sources = model.sources(ItemBlock(model.tables, items, crowd.known), prior)
    truth = crowd.known[items, None] == np.arange(len(model.rates))

    def loss(values: Array) -> tuple[float, Array]:
        logs, pull = log_softmax(_corrected(sources, values)), values / _CORRECTION_SPREAD**2
        error = np.exp(logs) - truth
        slopes = np.tensordot(error, sources) * np.exp(values[:2]), error.sum(axis=0)
        return pull @ values / 2 - logs[truth].sum(), pull + np.concatenate(slopes)

    units = np.full(len(crowd.correction), len(items) ** -0.5)
    found = minimise(loss, crowd.correction, units, gradient_tolerance=1e-3).point
    logits = _corrected(sources, found)
    right = np.count_nonzero(logits.argmax(axis=1) == crowd.known[items])
    variance = 1 + right * (1 - right / len(items))

    # The likeliest weights need not make the mean confidence the share right, so one scale does.
    def mismatch(log: float) -> float:
        excess = softmax(np.exp(log) * logits).max(axis=1).sum() - right
        return excess**2 / variance + (log / _CORRECTION_SPREAD) ** 2

    log = minimize_scalar(mismatch, bounds=(-3, 3)).x
    return np.concatenate([found[:2] + log, found[2:] * np.exp(log)])


def fitted_crowd(
    logits: Rows, panel: Panel, known: Array | None = None, are_verdicts: bool = False
) -> Crowd:
    """Fit the model. Logits without columns stand for no scores."""
    shape = logits.shape[0], len(panel.rates)
    known = np.full(shape[0], -1) if known is None else known
    model = fit_crowd(logits if logits.shape[1] else None, panel, known, are_verdicts)
    logits = logits if logits.shape[1] else np.broadcast_to(np.float32(0), shape)
    crowd = Crowd(logits, panel, known, model, np.zeros(2 + shape[1]), are_verdicts)
    return replace(crowd, correction=_correction(crowd))


def probs_and_priority(logits: Rows, answers: Answers) -> tuple[Array, Array]:
    blocks = list(fitted_crowd(logits, Panel.of(answers)).items())
    return join(x.class_probs for x in blocks), join(x.priority for x in blocks)
