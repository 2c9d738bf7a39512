"""Exact nearest neighbours by inner product, a tile of the similarity matrix at a time."""

import threading

import numpy as np

from humanprior.core.blocks import map_threads, spans
from humanprior.core.types import Array

TILE = 1024


class _Best:
    """The k best candidates so far for one tile of rows, in descending order."""

    def __init__(self, rows: slice, own: Array, k: int) -> None:
        self.lock = threading.Lock()
        np.fill_diagonal(own, -np.inf)
        own = np.pad(own, ((0, 0), (0, max(0, k - len(own)))), constant_values=-np.inf)
        order = np.argsort(-own, axis=1, kind="stable")[:, :k]
        self.scores = np.take_along_axis(own, order, axis=1)
        self.indices = order + rows.start

    def offer(self, rows: Array, indices: Array, scores: Array) -> None:
        k = self.scores.shape[1]
        with self.lock:
            touched = np.unique(rows)
            rows = np.concatenate([np.repeat(touched, k), rows])
            indices = np.concatenate([self.indices[touched].ravel(), indices])
            scores = np.concatenate([self.scores[touched].ravel(), scores])
            # Ties go to the lower index, so the result does not depend on the threads' order.
            order = np.lexsort((indices, -scores, rows))
            keep = order[np.searchsorted(rows[order], touched)[:, None] + np.arange(k)]
            self.scores[touched], self.indices[touched] = scores[keep], indices[keep]


def nearest_others(units: Array, k: int) -> Array:
    """For each row, the indices of the k other rows with the largest inner product."""
    tiles = spans(len(units), TILE)
    best = map_threads(lambda rows: _Best(rows, units[rows] @ units[rows].T, k), tiles)

    def compare_with_earlier(first: int) -> None:
        # The matrix is symmetric, so one product serves the rows of both tiles.
        for second in range(first):
            scores = units[tiles[first]] @ units[tiles[second]].T
            for own, other, axis in ((first, second, 0), (second, first, 1)):
                bar = np.expand_dims(best[own].scores[:, -1].copy(), 1 - axis)
                hits = np.divmod(np.flatnonzero(scores >= bar), scores.shape[1])
                best[own].offer(hits[axis], hits[1 - axis] + tiles[other].start, scores[hits])

    map_threads(compare_with_earlier, range(len(tiles)))
    return np.concatenate([tile.indices for tile in best])
