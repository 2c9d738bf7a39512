"""Measure how much a correction reorders the classes."""

import numpy as np

from humanprior.core.blocks import evenly_spaced
from humanprior.core.types import Array

_KENDALL_ROWS = 500


def descending(scores: Array) -> tuple[Array, Array]:
    """Return each row's columns, highest score first, and those scores. Ties keep their order."""
    if not isinstance(scores, np.ndarray):  # A trace cannot choose rows by their values.
        order = np.argsort(-scores, axis=1, kind="stable")
        return order, np.take_along_axis(scores, order, axis=1)
    order = np.argsort(-scores, axis=1)
    ranked = np.take_along_axis(scores, order, axis=1)
    # A stable sort takes several times as long, so only the rows that need it get one.
    tied = (ranked[:, 1:] == ranked[:, :-1]).any(axis=1)
    order[tied] = np.argsort(-scores[tied], axis=1, kind="stable")
    return order, ranked


def places_in(order: Array) -> Array:
    """Return where each column stands in its row's order."""
    if not isinstance(order, np.ndarray):  # A trace cannot write into an array.
        return np.argsort(order, axis=1, kind="stable")
    places = np.empty(order.shape, np.int64)
    np.put_along_axis(places, order, np.arange(order.shape[1]), axis=1)
    return places


def ranks(scores: Array) -> Array:
    """Return each class's rank in its row, with 0 for the top."""
    return places_in(descending(scores)[0])


def _mean_kendall_tau(old: Array, new: Array) -> float:
    """Average Kendall's τ over rows of ranks without ties. SciPy would take one row at a time."""
    (n, k), small = old.shape, np.min_scalar_type(old.shape[1])
    placed = np.take_along_axis(new, np.argsort(old, axis=1), axis=1).T.astype(small, order="C")
    swapped = sum(np.count_nonzero(placed[gap:] < placed[:-gap]) for gap in range(1, k))
    return float(1 - 4 * swapped / (n * k * (k - 1)))


def ranking_change(before: Array, after: Array) -> dict[str, float]:
    """Compare the rankings in two N×K arrays of scores of any kind.

    Kendall's τ is a mean over at most 500 evenly spaced rows. The other figures use every row.
    """
    old, new = ranks(before), ranks(after)
    rows = evenly_spaced(len(old), _KENDALL_ROWS)
    return {
        "top1_flips": float(((old == 0) != (new == 0)).any(axis=1).mean()),
        "top5_flips": float(((old < 5) != (new < 5)).any(axis=1).mean()),
        "ranking_unchanged": float((old == new).all(axis=1).mean()),
        "rank_displacement": float(np.abs(old - new).mean()),
        "kendall_tau": _mean_kendall_tau(old[rows], new[rows]),
    }
