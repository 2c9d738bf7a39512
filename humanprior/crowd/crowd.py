"""Fit the crowd model to scores and answers, and report on the items and the annotators."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import TypeVar

import numpy as np

from humanprior.core.blocks import join, map_blocks
from humanprior.core.numerics import log_softmax
from humanprior.core.progress import with_progress
from humanprior.core.types import Array, Rows
from humanprior.crowd.annotators import Annotators, judge_annotators, refined_care
from humanprior.crowd.fitting import fit_crowd
from humanprior.crowd.items import Items, items_of
from humanprior.crowd.model import CrowdModel, softening
from humanprior.crowd.panel import Panel
from humanprior.crowd.personal import PersonalTables, can_be_personal, fit_personal
from humanprior.crowd.posterior import ItemBlock, LeftOut
from humanprior.data.targets import Answers

T = TypeVar("T")

_ROUNDS = 3
# The scale of a Student's t prior on the logarithms of `trust`. Its heavy tails let known labels
# correct a large error, while the luck of a small sample moves little.
_TRUST_SPREAD = 0.05
_TRUST_CELLS = 2_000_000
_LARGE_CELLS = 5_000_000


@dataclass(frozen=True)
class Crowd:
    logits: Rows
    panel: Panel
    # Each item's true class, or -1.
    known: Array
    model: CrowdModel
    personal: PersonalTables | None = None
    # The weights of the scores and of the answers in the reported probabilities.
    trust: tuple[float, float] = (1, 1)

    def each_block(self, work: Callable[[ItemBlock], T]) -> Iterator[T]:
        def on_block(logits: Array, rows: slice) -> T:
            return work(ItemBlock(self.model, self.panel, self.personal, logits, rows))

        return map_blocks(on_block, self.logits)

    def items(self) -> Iterator[Items]:
        care = self.panel.mean_care(self.model.care)
        return self.each_block(lambda block: items_of(block, self.known, self.trust, care))

    def gain_from_scores(self) -> tuple[float, float] | None:
        """What the scores add to a held-out answer's log-likelihood, and its standard error."""
        return None

    def annotators(self, classes: Sequence[str]) -> Annotators | None:
        if self.panel.names is None:
            return None

        def work(block: ItemBlock) -> tuple[LeftOut, Array]:
            right = block.posterior(self.known, self.trust)[block.item, block.label]
            return block.left_out(block.posterior(self.known))[0], right

        parts, right = zip(*self.each_block(work), strict=True)
        left_out = LeftOut(*(join(getattr(x, f.name) for x in parts) for f in fields(LeftOut)))
        return judge_annotators(self.panel, self.model.care, left_out, join(right), classes)


def _knowing_annotators(crowd: Crowd) -> Crowd:
    """Learn each annotator's care and own confusions from all their answers."""
    is_personal = can_be_personal(crowd.panel)

    def work(block: ItemBlock) -> tuple[Array, ...]:
        posterior = block.posterior(crowd.known)
        left_out, without = block.left_out(posterior)
        return (left_out.expected, posterior, without) if is_personal else (left_out.expected,)

    expected, *posteriors = map(join, zip(*crowd.each_block(work), strict=True))
    care = refined_care(crowd.panel, crowd.model.care, expected)
    personal = fit_personal(crowd.panel, care, *posteriors) if is_personal else None
    return replace(crowd, model=replace(crowd.model, care=care), personal=personal)


def _trust(crowd: Crowd) -> tuple[float, float]:
    """Start from the usual softening, and let known labels correct it."""
    from scipy.optimize import minimize

    usual = 1 / softening(crowd.model.tilt)
    labelled = np.flatnonzero(crowd.known >= 0)
    if not labelled.size:
        return usual, usual
    rows = labelled[:: 1 + len(labelled) * crowd.logits.shape[1] // _TRUST_CELLS]

    def work(block: ItemBlock) -> Array:
        inside = rows[(rows >= block.rows.start) & (rows < block.rows.stop)] - block.rows.start
        return np.stack([np.log(block.probs[inside]), block.evidence[inside]], axis=2)

    sources, truth = join(crowd.each_block(work)).astype(float), crowd.known[rows]

    def loss(logs: Array) -> float:
        log_probs = log_softmax(sources @ (usual * np.exp(logs)))
        penalty = 2 * np.log1p(logs @ logs / (2 * _TRUST_SPREAD**2))
        return penalty - log_probs[np.arange(len(rows)), truth].sum()

    fits = (minimize(loss, np.full(2, start), bounds=[(-3, 3)] * 2) for start in (0, -0.7, 0.7))
    of_scores, of_answers = usual * np.exp(min(fits, key=lambda fit: fit.fun).x)
    return float(of_scores), float(of_answers)


def fitted_crowd(logits: Rows, panel: Panel, known: Array | None = None) -> Crowd:
    if not logits.shape[1]:
        logits = np.zeros((logits.shape[0], len(panel.rates)), np.float32)
    known = np.full(logits.shape[0], -1) if known is None else known
    is_large = (len(panel.item) + logits.shape[0]) * logits.shape[1] > _LARGE_CELLS
    rounds = range(1 + _ROUNDS if panel.n_annotators > 1 else 1)
    for done in with_progress(rounds, "round", delay_s=0 if is_large else 2):
        if not done:
            crowd = Crowd(logits, panel, known, fit_crowd(logits, panel, known))
        elif done == 1 or crowd.personal:
            crowd = _knowing_annotators(crowd)
    return replace(crowd, trust=_trust(crowd))


def probs_and_priority(logits: Rows, answers: Answers) -> tuple[Array, Array]:
    blocks = list(fitted_crowd(logits, Panel.of(answers)).items())
    return join(x.class_probs for x in blocks), join(x.priority for x in blocks)
