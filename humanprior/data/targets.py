"""Labels and votes in one form: a sparse N×K distribution over the classes."""

import numpy as np

from humanprior.core.types import Array, Sparse


def from_labels(labels: Array, n_classes: int) -> Sparse:
    from scipy import sparse

    n = len(labels)
    return sparse.csr_array((np.ones(n), labels, np.arange(n + 1)), shape=(n, n_classes))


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
