"""A small record of a set of rows, which shows whether another set shares some of them."""

from typing import Any

import numpy as np

from humanprior.core.types import Array

SKETCH_SIZE = 2048
_FALSE_ALARM = 1e-5
_MAX_COUNT = 255

# Plain values, as a saved file holds them: the lowest hashes, their counts, and the rows in all.
Sketch = dict[str, Any]


def _counted(hashes: Array) -> tuple[Array, Array]:
    return np.unique((hashes >> 32).astype(np.uint32), return_counts=True)


def sketch_of(hashes: Array) -> Sketch:
    found, counts = (part[:SKETCH_SIZE] for part in _counted(hashes))
    counts = np.minimum(counts, _MAX_COUNT).astype(np.uint8)
    return {"hashes": found, "counts": counts, "rows": len(hashes)}


def shares_rows(sketch: Sketch, hashes: Array) -> bool:
    """Whether more hashes are on both sides than chance explains.

    Different items can look alike, as coarse scores and votes often do. But such look-alikes also
    meet within a side, whereas a shared row is always on both. So this is a binomial test, on the
    hashes that occur twice in all, on those that occur three times, and so on.
    """
    from scipy.special import bdtrc

    if not (sketch["rows"] and len(hashes)):
        return False
    found, counts = _counted(hashes)
    if len(sketch["hashes"]) == SKETCH_SIZE:
        covered = found <= sketch["hashes"][-1]
        found, counts = found[covered], counts[covered]
    _, place, sides = np.unique(
        np.concatenate([sketch["hashes"], found]), return_inverse=True, return_counts=True
    )
    totals = np.bincount(place, np.concatenate([sketch["counts"], counts]))
    share = sketch["rows"] / (sketch["rows"] + len(hashes))
    for total in np.unique(totals[(sides == 2) & (totals < _MAX_COUNT)]):
        on_both = sides[totals == total] == 2
        chance = 1 - share**total - (1 - share) ** total
        if bdtrc(on_both.sum() - 1, len(on_both), chance) < _FALSE_ALARM:
            return True
    return False
