"""How much a correction reorders the classes."""

import numpy as np

from humanprior.core.blocks import evenly_spaced
from humanprior.core.types import Array

_KENDALL_ROWS = 500


def ranks(scores: Array) -> Array:
    """Each class's rank in its row, with 0 for the top. Ties keep their column order."""
    return np.argsort(np.argsort(-scores, axis=1, kind="stable"), axis=1)


def ranking_change(before: Array, after: Array) -> dict[str, float]:
    """From N×K scores of any kind. Kendall's τ is a mean over at most 500 evenly spaced rows."""
    from scipy.stats import kendalltau

    old, new = ranks(before), ranks(after)
    rows = evenly_spaced(len(old), _KENDALL_ROWS)
    return {
        "top1_flips": float(((old == 0) != (new == 0)).any(axis=1).mean()),
        "top5_flips": float(((old < 5) != (new < 5)).any(axis=1).mean()),
        "ranking_unchanged": float((old == new).all(axis=1).mean()),
        "rank_displacement": float(np.abs(old - new).mean()),
        "kendall_tau": float(np.mean([kendalltau(old[i], new[i]).statistic for i in rows])),
    }
