"""The kinds of target, labels and votes as a sparse N×K distribution, and single answers."""

from dataclasses import dataclass, fields
from typing import Literal

import numpy as np

from humanprior.core.types import Array, Sparse, Target

# What one label or vote is. A "grade" is a class among classes that are in order.
TargetKind = Literal["class", "grade"]
# What a sample can be fitted on or scored against, the default first.
TARGETS: tuple[Target, ...] = ("votes", "labels")
# What a user may ask to match. "people" is settled by `target_for`, so no fit ever sees it.
Aim = Literal["votes", "labels", "people"]


def target_for(aim: Aim, has_votes: bool) -> Target:
    """People are matched on their votes, or else on labels by the method hpc-no-votes."""
    if aim == "people":
        return "votes" if has_votes else "labels"
    return aim


def from_labels(labels: Array, n_classes: int) -> Sparse:
    """A row whose label is -1 stays empty."""
    from scipy import sparse

    known = labels >= 0
    starts = np.concatenate([[0], known.cumsum()])
    return sparse.csr_array((np.ones(starts[-1]), labels[known], starts), (len(labels), n_classes))


def scale_rows(matrix: Sparse, factors: Array) -> Sparse:
    scaled = matrix.copy()
    scaled.data = scaled.data * np.repeat(factors, np.diff(matrix.indptr))
    return scaled


def shares(votes: Sparse) -> Sparse:
    """Rows that sum to 1. A row without votes stays empty."""
    totals = votes.sum(axis=1)
    return scale_rows(votes, 1 / np.where(totals > 0, totals, 1))


def has_votes(votes: Sparse) -> Array:
    voted: Array = np.diff(votes.indptr) > 0
    return voted


def entries(matrix: Sparse, rows: slice) -> tuple[Array, Array, Array]:
    """(row within the slice, column, value) of the non-zero entries in those rows."""
    bounds = matrix.indptr[rows.start : rows.stop + 1]
    stored = slice(bounds[0], bounds[-1])
    local = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    return local, matrix.indices[stored], matrix.data[stored]


def plurality(votes: Sparse) -> Array:
    """The most voted class of each row (the first of a tie), or -1 without votes."""
    rows, columns, values = entries(votes, slice(0, votes.shape[0]))
    order = np.lexsort((columns, -values, rows))
    voted = has_votes(votes)
    winners = np.full(votes.shape[0], -1)
    winners[voted] = columns[order[votes.indptr[:-1][voted]]]
    return winners


def draw_one(votes: Sparse, rng: np.random.Generator) -> Array:
    """One vote of each row, drawn in proportion to its count. Every row must have votes."""
    running = np.cumsum(shares(votes).data)
    picks = np.searchsorted(running, np.arange(votes.shape[0]) + rng.random(votes.shape[0]))
    drawn: Array = votes.indices[np.clip(picks, votes.indptr[:-1], votes.indptr[1:] - 1)]
    return drawn


@dataclass(frozen=True)
class Answers:
    """One entry for each answer: its item's row, its class, and how many votes it stands for."""

    shape: tuple[int, int]
    item: Array
    label: Array
    count: Array
    annotator: Array | None = None
    age_days: Array | None = None

    @classmethod
    def of(cls, votes: Sparse) -> "Answers":
        return cls(votes.shape, *entries(votes, slice(0, votes.shape[0])))

    @classmethod
    def none(cls, n_items: int, n_classes: int) -> "Answers":
        return cls((n_items, n_classes), np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))

    def arrays(self) -> dict[str, Array]:
        values = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        return {name: array for name, array in values.items() if array is not None}

    def counts(self, weights: Array | float = 1.0) -> Sparse:
        from scipy import sparse

        return sparse.csr_array((self.count * weights, (self.item, self.label)), self.shape)

    def only(self, keep: Array) -> "Answers":
        """Some of the entries, on the same items."""
        return Answers(self.shape, **{name: array[keep] for name, array in self.arrays().items()})

    def take(self, rows: Array) -> "Answers":
        """The answers on those distinct rows. A row of -1 gets none."""
        new_row = np.full(self.shape[0] + 1, -1)
        new_row[rows] = np.arange(len(rows))
        keep = new_row[self.item] >= 0
        kept = {name: array[keep] for name, array in self.arrays().items()}
        kept["item"] = new_row[kept["item"]]
        return Answers((len(rows), self.shape[1]), **kept)
