"""Proxy priors from an encoder's embeddings: by class means, or by exact nearest neighbours."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from humanprior.core.blocks import join, map_blocks, map_threads, spans
from humanprior.core.errors import InputError
from humanprior.core.numerics import softmax, unit_rows
from humanprior.core.types import Array
from humanprior.data import checks
from humanprior.data.leakage import remember_rows
from humanprior.priors.entries import largest_per_row
from humanprior.priors.prior import Prior, check_dense_size
from humanprior.priors.rows import Classes, labels_and_classes, prior_from_totals, sum_by_class

TAU = 0.07
# The search for neighbours compares this many rows with as many at a time.
TILE = 1024


def unit_embeddings(features: Any, labels: Array | None = None, name: str = "features") -> Array:
    rows = checks.check_features(features, name)
    checks.check_same_rows({name: rows, "labels": labels})
    return join(map_blocks(lambda block, _: unit_rows(block).astype(np.float32), rows))


def similarity_prior(
    vectors: Array, kind: str, classes: Sequence[str] | None, tau: float, top_k: int | None
) -> Prior:
    """Take a row softmax of the cosines between class vectors. A zero vector's class is absent."""
    from scipy import sparse

    checks.check_number("tau", tau, 0, open_low=True)
    if top_k is None:
        check_dense_size(len(vectors))
    units = unit_rows(vectors.astype(np.float64))
    present = np.count_nonzero(units, axis=1) > 0

    def rows(part: slice) -> Any:
        shares = softmax(np.where(present, units[part] @ units.T / tau, -np.inf))
        shares *= present[part, None]
        return sparse.csr_array(shares) if top_k is None else largest_per_row(shares, top_k)

    if not present.any():
        raise InputError("Every embedding is zero. Check the features.")
    parts = map_threads(rows, spans(len(units), max(1, 2**21 // len(units))))
    return prior_from_totals(sparse.vstack(parts), kind, classes, top_k)


def centroid_prior(
    features: Any,
    labels: Any,
    *,
    tau: float = TAU,
    classes: Classes = None,
    top_k: int | None = None,
) -> Prior:
    """Build a prior from how alike the classes' mean embeddings are (the paper's Eq. 7).

    Each row is a softmax of the cosines between class means, divided by `tau`.

    Parameters
    ----------
    features : array of shape (N, D)
        Embeddings from any encoder.
    labels : array of shape (N,)
        Each row's true class, as an index or a name.
    tau : float
        The softmax temperature. A lower value puts more weight on the nearest classes.
    classes : sequence of K names or int, optional
        The class names or their count. By default, as many as the labels show.
    top_k : int, optional
        Keep only this many entries of each row, and store the prior as a sparse matrix.

    Returns
    -------
    Prior
        A prior of shape (K, K).

    Examples
    --------
    >>> import humanprior
    >>> features, labels = [[1.0, 0.0], [1.0, 0.1], [0.1, 1.0], [0.0, 1.0]], [0, 0, 1, 1]
    >>> humanprior.centroid_prior(features, labels, tau=0.5).matrix.round(2)
    array([[0.86, 0.14],
           [0.14, 0.86]])
    """
    checks.check_same_index({"features": features, "labels": labels})
    rows, n_classes, names = labels_and_classes(labels, classes)
    units = unit_embeddings(features, rows)
    prior = similarity_prior(sum_by_class(units, rows, n_classes), "centroid", names, tau, top_k)
    return prior.built_from(remember_rows(rows, units=units))


class _Best:
    """This keeps the k best candidates so far for one tile of rows, in descending order."""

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
    """Find, for each row, the k other rows with the largest inner product."""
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


def neighbour_prior(
    features: Any,
    labels: Any,
    *,
    k: int = 10,
    classes: Classes = None,
    top_k: int | None = None,
) -> Prior:
    """Build a prior from the classes of each item's nearest neighbours (the paper's Eq. 8).

    Row i holds the class shares among the neighbours of the items of class i. The search is
    exact, and uses the cosine.

    Parameters
    ----------
    features : array of shape (N, D)
        Embeddings from any encoder.
    labels : array of shape (N,)
        Each row's true class, as an index or a name.
    k : int
        The number of neighbours of each item, not counting itself.
    classes : sequence of K names or int, optional
        The class names or their count. By default, as many as the labels show.
    top_k : int, optional
        Keep only this many entries of each row, and store the prior as a sparse matrix.

    Returns
    -------
    Prior
        A prior of shape (K, K).

    Examples
    --------
    >>> import humanprior
    >>> features, labels = [[1.0, 0.0], [1.0, 0.1], [0.1, 1.0], [0.0, 1.0]], [0, 0, 1, 1]
    >>> humanprior.neighbour_prior(features, labels, k=2).matrix.round(2)
    array([[0.5, 0.5],
           [0.5, 0.5]])
    """
    from scipy import sparse

    checks.check_same_index({"features": features, "labels": labels})
    rows, n_classes, names = labels_and_classes(labels, classes)
    checks.check_count("k", k)
    if k >= len(rows):
        raise InputError(
            f"k is {k}, but there are {len(rows)} rows. Use a smaller k (--set k=...)."
        )
    units = unit_embeddings(features, rows)
    found = nearest_others(units, k)
    pairs = (np.repeat(rows, k), rows[found.ravel()])
    totals = sparse.csr_array((np.ones(found.size), pairs), (n_classes, n_classes))
    prior = prior_from_totals(totals, "neighbour", names, top_k)
    return prior.built_from(remember_rows(rows, units=units))
