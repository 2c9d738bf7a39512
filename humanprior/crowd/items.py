"""What a consensus says of each item: its class, the next votes, and what one more is worth."""

from dataclasses import dataclass

import numpy as np

from humanprior.core.numerics import TINY, row_sum
from humanprior.core.types import Array
from humanprior.crowd.posterior import Block

# A vote's value looks only at an item's likeliest classes, so its cost does not grow with K².
_CANDIDATES = 6
# For priority and disagreement, an item's own votes outweigh its class after this many, even where
# the fit finds people independent. Otherwise an even split would always seem one vote from settled.
_MAX_STRENGTH = 2.5


@dataclass(frozen=True)
class Items:
    """One entry for each item of a block. `given` is its known label, most voted class, or -1."""

    class_probs: Array
    next_votes: Array
    votes: Array
    priority: Array
    given: Array
    given_wrong: Array
    disagreement: Array


def _next_votes(block: Block, posterior: Array, care: float) -> Array:
    fresh = block.lean * block.model.to_answers(posterior / block.totals)
    shares = block.strength * fresh + block.careful_votes
    return care * shares / row_sum(shares) + (1 - care) * block.panel.rates.astype(np.float32)


def _value_of_a_vote(block: Block, posterior: Array, strength: float) -> Array:
    """The expected fall in the Brier score of the item's class, after one more careful vote.

    Each vote on an item says less than the one before, since people echo each other. So an item
    that people keep disagreeing on drops down the list, although its class stays in doubt.
    """
    n_top = min(_CANDIDATES, posterior.shape[1])
    top = np.argpartition(-posterior, n_top - 1, axis=1)[:, :n_top]
    belief, lean, totals, votes = (
        np.take_along_axis(x, top, axis=1)
        for x in (posterior, block.lean, block.totals, block.careful_votes)
    )
    # Indexed by item, class and answer. All other answers count as one.
    fresh = block.model.table_among(top) * lean[:, None, :] / totals[:, :, None]
    total = strength + row_sum(block.careful_votes)[:, :, None]
    chances = (strength * fresh + votes[:, None, :]) / total
    chances = np.concatenate([chances, np.maximum(1 - chances.sum(2, keepdims=True), 0)], axis=2)
    joint = belief[:, :, None] * chances
    answers = joint.sum(axis=1, keepdims=True) / belief.sum(axis=1)[:, None, None]
    moves = (joint - belief[:, :, None] * answers) ** 2 / (answers + TINY)
    return moves.sum(axis=(1, 2))


def _disagreement(block: Block, posterior: Array, strength: float) -> Array:
    """The chance that two more careful people give different answers."""
    model, votes = block.model, block.careful_votes
    count = row_sum(votes)
    # For each class, Σ_k (strength · its shares[k] + votes[k])².
    squares = strength**2 * model.to_classes(block.lean**2, power=2) / block.totals**2
    squares += 2 * strength * model.to_classes(block.lean * votes) / block.totals + row_sum(
        votes**2
    )
    apart = 1 - row_sum(posterior * squares) / (strength + count) ** 2
    return np.clip(apart * (1 - 1 / (block.strength + count + 1)), 0, 1)[:, 0]


def items_of(block: Block, known: Array, trust: tuple[float, float], care: float) -> Items:
    """`care` is that of the people who will answer next."""
    probs, unlabelled = block.posterior(known, trust), block.posterior(None, trust)
    counts = np.zeros_like(probs)
    np.add.at(counts, (block.item, block.label), block.panel.count[block.entries])
    votes = row_sum(counts)[:, 0].round().astype(np.int64)
    most_voted = np.where(votes > 0, (counts + unlabelled / 2).argmax(axis=1), -1)
    given = np.where(known[block.rows] >= 0, known[block.rows], most_voted)
    strength = min(block.strength, _MAX_STRENGTH)
    return Items(
        probs,
        # The fit was made to predict answers, so this needs no softening.
        _next_votes(block, block.posterior(known), care),
        votes,
        _value_of_a_vote(block, probs, strength).astype(np.float32),
        given,
        np.where(given >= 0, 1 - unlabelled[np.arange(len(given)), given], np.nan),
        _disagreement(block, probs, strength),
    )
