"""Fit the annotators' tables and the scores' weight in turns, by expectation–maximisation."""

from dataclasses import dataclass, replace

import numpy as np

from humanprior.core.blocks import BLOCK_CELLS, evenly_spaced, join, map_threads, take_rows
from humanprior.core.numerics import safe_log, sigmoid, softmax
from humanprior.core.progress import with_progress
from humanprior.core.types import Array, Rows
from humanprior.crowd.lone import Blame, blame
from humanprior.crowd.model import CORRELATION, TABLE_ANSWERS, Tables
from humanprior.crowd.panel import Panel
from humanprior.crowd.posterior import ItemBlock, settled
from humanprior.crowd.scores import ScoreModel

# With fewer items that have a second answer or a known label, the fit rests on its start.
ENOUGH_CHECKED_ITEMS = 100
# The rounds stop short of the optimum, where a class would drift toward whatever people agree on.
_ROUNDS, _ROUNDS_A_SCORE_FIT = 25, 6
# The fit starts from the shares of the votes, among which the scores have this many.
_VOTES_OF_SCORES = 0.5
# The prior odds that an item is unclear: that no class's table explains its answers.
_UNCLEAR = 0.01
# The items' classes are inferred with the scores' help, which hides most of people's lean toward
# them. So the lean that shows is multiplied, up to a limit.
_LEAN_FACTOR, _MAX_LEAN = 6, 0.5
# They also hide most of the correlation of an item's answers, of which 1 / (1 + strength) shows.
_ECHO_FACTOR, _MAX_ECHO = 4, 0.5
# The tables see at most this many answers × classes, and the scores' fit as many items × classes.
_TABLE_CELLS, _SCORE_CELLS, _SCORE_ITEMS = 5_000_000, 100_000, 1000


def _echo(strength: float) -> float:
    """Estimate the correlation of two answers on one item, beyond what its class explains."""
    return min(_ECHO_FACTOR / (1 + strength), _MAX_ECHO)


@dataclass(frozen=True)
class CrowdModel:
    tables: Tables
    # How common each class is, which is all that is known of an item without scores or answers.
    rates: Array
    scores: ScoreModel | None
    # In predicting an item's next vote, its class counts for this many of its own votes.
    strength: float = 1
    # How far people's mistakes follow the scores.
    lean: float = 0
    # Disagreement that nobody was blamed for. It lowers the confidence, and changes no label.
    unexplained: float = 0

    def prior(self, logits: Array) -> Array:
        return self.rates[None] if self.scores is None else self.scores.probs(logits)

    def sources(self, block: ItemBlock, prior: Array) -> Array:
        """Return what the scores say of each class, and what the answers say, as two log-odds.

        Both are discounted for the errors that people share with each other and with the model.
        The scores fade once the votes outnumber the strength.
        An item whose answers fit no class gets their shares.
        """
        votes, counts = block.votes[:, None], block.counts()
        logs, others = block.evidence() + np.log(self.rates), np.maximum(votes - 1, 0)
        usual = logs.max(axis=1) - np.log(softmax(logs).max(axis=1))
        unclear = sigmoid(block.evidence_if_unclear(counts) - usual + np.log(_UNCLEAR))[:, None]
        correlation = max(CORRELATION, _echo(self.strength))
        probs = softmax(logs / np.where(votes, 1 + correlation * others + self.lean, 1))
        probs += unclear * ((counts + self.rates) / (votes + 1) - probs)
        weight = (1 - unclear) / (1 + (others / self.strength) ** 2)
        both = weight * np.log(prior / self.rates), safe_log(probs)
        return np.stack(both, axis=2) / (1 + (self.lean + self.unexplained) / 2)


def rows_for_scores(n_items: int, n_classes: int) -> Array:
    most = min(max(_SCORE_CELLS // n_classes, _SCORE_ITEMS), 1 + _TABLE_CELLS // n_classes)
    return evenly_spaced(n_items, most)


def _strength(block: ItemBlock, prior: Array) -> float:
    """Find the strength with which each item's other votes best predict a held-out one."""
    from scipy.optimize import minimize_scalar

    expected = block.left_out(prior).expected
    same, others = block.counts()[block.item, block.label] - 1, block.votes[block.item] - 1

    def loss(log: float) -> float:
        chances = (np.exp(log) * expected + same) / (np.exp(log) + others)
        return (log - 2) ** 2 / 2 - block.count @ safe_log(chances)

    return float(np.exp(minimize_scalar(loss, bounds=(-2, 5)).x))


def _lean(block: ItemBlock, prior: Array) -> float:
    """Measure how much likelier the scores find people's mistakes than the class's usual ones."""
    top = block.states(prior).sum(axis=1).argmax(axis=1)[block.item]
    is_wrong = top != block.label
    probs, count = prior[block.item[is_wrong]], block.count[is_wrong]
    given = np.take_along_axis(probs, block.label[is_wrong, None], axis=1)
    usual = block.tables.mistakes(top[is_wrong, None], np.arange(block.k))
    order = (given - probs) / (given + probs) * usual
    shown = count @ order.sum(axis=1) / (count.sum() + TABLE_ANSWERS)
    return float(np.clip(_LEAN_FACTOR * shown, 0, _MAX_LEAN))


def share_unchecked(panel: Panel, known: Array) -> float:
    """Return 1 if no item has a second answer or a known label, and 0 if enough have."""
    return max(1 - panel.checked_items(known) / min(ENOUGH_CHECKED_ITEMS, len(known) / 2), 0)


def fit_crowd(
    logits: Rows | None, panel: Panel, known: Array, are_verdicts: bool = False
) -> CrowdModel:
    """`known` has each item's true class, or -1. A large crowd is fitted on a sample of items.

    Verdicts are weighed once, by people's most voted class. Fitted in turns, they could become the
    class itself, with every person a noisy copy of the judge.
    """
    k, items = len(panel.rates), np.flatnonzero((panel.votes > 0) | (known >= 0))
    cells = max(len(panel.item), len(items), 1) * k
    items = items[evenly_spaced(len(items), -(-len(items) * _TABLE_CELLS // cells))]
    tables = Tables.of(panel, items[:0], np.zeros((0, 2, k)))
    parts = np.array_split(np.arange(len(items)), 1 + min(cells, _TABLE_CELLS) // BLOCK_CELLS)
    counts = join(ItemBlock(tables, items[part], known).counts() for part in parts)
    votes = counts.sum(axis=1, keepdims=True)
    rates = (settled(counts / np.maximum(votes, 1), known[items]).sum(0) + 1) / (len(items) + k)
    scores, few = None, rows_for_scores(len(items), k)
    if logits is not None:
        scores = ScoreModel.unfitted(take_rows(logits, evenly_spaced(len(known), 2000)), rates)
    if not len(items):
        return CrowdModel(tables, rates, scores)
    chosen = None if logits is None else take_rows(logits, items)

    unchecked, blamed = share_unchecked(panel, known), Blame()
    if unchecked and scores and chosen is not None and (rows := few[votes[few, 0] > 0]).size:
        blamed = blame(scores.inputs(chosen[rows])[0], counts[rows], rates)

    def guarded(tables: Tables) -> Tables:
        return replace(tables, unchecked=unchecked * blamed.assumed, slips=blamed.slips)

    def refitted(tables: Tables, strength: float) -> tuple[ScoreModel | None, Array]:
        if scores is None or chosen is None:
            return None, np.broadcast_to(rates, counts.shape)
        if are_verdicts:
            is_top = counts[few] == counts[few].max(axis=1, keepdims=True)
            likelihood = settled(is_top.astype(float), known[items[few]])
        else:
            likelihood = ItemBlock(tables, items[few], known).likelihood(_echo(strength))
        fitted = scores.fitted(chosen[few], likelihood)
        return fitted, fitted.probs(chosen)

    def states_of(part: Array) -> Array:
        return ItemBlock(tables, items[part], known).states(prior[part]).astype(np.float32)

    scores, prior = refitted(guarded(tables), np.inf)
    shares = (counts + _VOTES_OF_SCORES * prior) / (votes + _VOTES_OF_SCORES)
    # An item starts as easy to the degree that its votes go to its class.
    states = settled(shares, known[items])[:, None] * np.stack([shares, 1 - shares], axis=1)
    tables = guarded(Tables.of(panel, items, states))
    for done in with_progress(range(1, _ROUNDS), "round", delay_s=2):
        tables = guarded(Tables.of(panel, items, join(map_threads(states_of, parts))))
        if scores and not are_verdicts and done % _ROUNDS_A_SCORE_FIT == 0:
            strength = _strength(ItemBlock(tables, items[few], known), prior[few])
            scores, prior = refitted(tables, strength)
    block = ItemBlock(tables, items[few], known)
    lean = 0.0
    if scores is not None:
        # Unchecked answers show no mistakes, so the lean is judged by where people disagree.
        lean = max(_lean(block, prior[few]), unchecked * blamed.on_doubts * _MAX_LEAN)
    strength = _strength(block, prior[few])
    return CrowdModel(tables, rates, scores, strength, lean, unchecked * blamed.unexplained)
