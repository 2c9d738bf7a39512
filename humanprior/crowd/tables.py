"""A consensus as the columns that users see."""

from collections.abc import Sequence

import numpy as np

from humanprior.core.types import Array
from humanprior.crowd.items import Items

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
