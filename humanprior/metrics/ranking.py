"""How much a correction reorders the classes."""

import numpy as np

from humanprior.core.blocks import evenly_spaced
from humanprior.core.types import Array

_KENDALL_ROWS = 500


def ranks(scores: Array) -> Array:
    """Each class's rank in its row, with 0 for the top. Ties keep their column order."""
    return np.argsort(np.argsort(-scores, axis=1, kind="stable"), axis=1)


def _mean_kendall_tau(old: Array, new: Array) -> float:
    """Of ranks without ties. All rows are done at once, where SciPy would take them one by one."""
    (n, k), small = old.shape, np.min_scalar_type(old.shape[1])
    placed = np.take_along_axis(new, np.argsort(old, axis=1), axis=1).T.astype(small, order="C")
    swapped = sum(np.count_nonzero(placed[gap:] < placed[:-gap]) for gap in range(1, k))
    return float(1 - 4 * swapped / (n * k * (k - 1)))


def ranking_change(before: Array, after: Array) -> dict[str, float]:
    """From N×K scores of any kind. Kendall's τ is a mean over at most 500 evenly spaced rows."""
    old, new = ranks(before), ranks(after)
    rows = evenly_spaced(len(old), _KENDALL_ROWS)
    return {
        "top1_flips": float(((old == 0) != (new == 0)).any(axis=1).mean()),
        "top5_flips": float(((old < 5) != (new < 5)).any(axis=1).mean()),
        "ranking_unchanged": float((old == new).all(axis=1).mean()),
        "rank_displacement": float(np.abs(old - new).mean()),
        "kendall_tau": _mean_kendall_tau(old[rows], new[rows]),
    }
