"""Compute what a consensus says of each item, and pick the items to check or ask about.

Each item gets its class probabilities, its expected next votes, and the worth of one more vote.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from humanprior.core.numerics import TINY, row_sum
from humanprior.core.types import Array
from humanprior.crowd.model import CORRELATION, Tables
from humanprior.crowd.posterior import ItemBlock, settled

# A vote's value looks only at an item's likeliest classes, so its cost does not grow with K².
_CANDIDATES = 6
# For priority and disagreement, an item's own votes outweigh its class after this many, even where
# the fit finds people independent. Otherwise an even split would always seem one vote from settled.
_MAX_STRENGTH = 1 / CORRELATION - 1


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


def _value_of_a_vote(tables: Tables, counts: Array, posterior: Array, strength: float) -> Array:
    """Compute the expected fall in the Brier score of the item's class, after one more vote.

    Each vote on an item says less than the one before, since people echo each other. So an item
    that people keep disagreeing on drops down the list, although its class stays in doubt.
    """
    n_top = min(_CANDIDATES, posterior.shape[1])
    top = np.argpartition(-posterior, n_top - 1, axis=1)[:, :n_top]
    belief, votes = (np.take_along_axis(x, top, axis=1) for x in (posterior, counts))
    # Indexed by item, class and answer. All other answers count as one.
    fresh = tables.confusions(top[:, :, None], top[:, None, :])
    chances = (strength * fresh + votes[:, None, :]) / (strength + row_sum(counts)[:, :, None])
    chances = np.concatenate([chances, np.maximum(1 - chances.sum(2, keepdims=True), 0)], axis=2)
    joint = belief[:, :, None] * chances
    answers = joint.sum(axis=1, keepdims=True) / belief.sum(axis=1)[:, None, None]
    moves = (joint - belief[:, :, None] * answers) ** 2 / (answers + TINY)
    return moves.sum(axis=(1, 2))


def _disagreement(fresh: Array, squares: Array, counts: Array, strength: float) -> Array:
    """Compute the chance that two more people differ, if each item's shares are a Dirichlet's.

    `fresh` has the expected shares of its class's answers, and `squares` their sum of squares.
    """
    total = strength + row_sum(counts)
    alike = strength**2 * squares + row_sum((2 * strength * fresh + counts) * counts)
    return np.clip((total**2 - alike) / (total * (total + 1)), 0, 1)[:, 0]


def items_of(block: ItemBlock, prior: Array, unlabelled: Array, strength: float) -> Items:
    """`unlabelled` has the class probabilities as if no label were known."""
    probs, counts = settled(unlabelled, block.known), block.counts()
    most_voted = np.where(block.votes > 0, (counts + unlabelled / 2).argmax(axis=1), -1)
    given = np.where(block.known >= 0, block.known, most_voted)
    tables, cautious = block.tables, min(strength, _MAX_STRENGTH)
    # The fit was made to predict answers, so this needs no discount.
    belief = block.states(prior).sum(axis=1).astype(np.float32)
    fresh, squares = tables.expected(belief), row_sum(tables.expected(belief, power=2))
    return Items(
        probs.astype(np.float32),
        ((strength * fresh + counts) / (strength + block.votes[:, None])).astype(np.float32),
        block.votes.round().astype(np.int64),
        _value_of_a_vote(tables, counts, probs, cautious).astype(np.float32),
        given,
        np.where(given >= 0, 1 - unlabelled[np.arange(len(given)), given], np.nan),
        _disagreement(fresh, squares, counts, cautious),
    )


Columns = dict[str, Array]

PROBABLY_WRONG = 0.5

# The chance of disagreement where people split about two to one.
DISPUTED = 0.4


def item_columns(items: Items, classes: Array) -> Columns:
    """All but the columns of the classes."""
    given = np.where(
        items.given >= 0, classes[items.given], "" if classes.dtype.kind == "U" else -1
    )
    return {
        "label": classes[items.class_probs.argmax(axis=1)],
        "confidence": items.class_probs.max(axis=1),
        "votes": items.votes,
        "priority": items.priority,
        "given": given,
        "given_wrong": items.given_wrong,
        "disagreement": items.disagreement,
    }


def doubtful(columns: Columns) -> tuple[Array, Array]:
    """The rows to look at, with the likeliest errors first, and the reason for each."""
    wrong = np.nan_to_num(columns["given_wrong"])
    is_wrong = wrong > PROBABLY_WRONG
    is_disputed = (columns["disagreement"] > DISPUTED) & (columns["votes"] > 1)
    rows = np.lexsort((-columns["disagreement"], -wrong * is_wrong))
    rows = rows[(is_wrong | is_disputed)[rows]]
    reasons = np.array(
        [
            "people keep disagreeing",
            "the given label is probably wrong",
            "the given label is probably wrong, and people keep disagreeing",
        ]
    )
    return rows, reasons[is_wrong[rows].astype(int) + (is_wrong & is_disputed)[rows]]


def next_rows(priority: Array, count: int) -> Array:
    """The rows to ask about, best first. One with a known label never needs a vote."""
    rows = np.argsort(-priority, kind="stable")[:count]
    return rows[priority[rows] > 0]


def joined(blocks: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
