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


def _side_by_side(sketch: Sketch, hashes: Array) -> tuple[Array, Array, float]:
    """Each hash's count in the sketch and in all, and the sketch's share of rows."""
    found, counts = _counted(hashes)
    if len(sketch["hashes"]) == SKETCH_SIZE:
        covered = found <= sketch["hashes"][-1]
        found, counts = found[covered], counts[covered]
    known, place = np.unique(np.concatenate([sketch["hashes"], found]), return_inverse=True)
    own = np.bincount(place[: len(sketch["counts"])], sketch["counts"], len(known))
    totals = np.bincount(place, np.concatenate([sketch["counts"], counts]))
    is_exact = totals < _MAX_COUNT
    return own[is_exact], totals[is_exact], sketch["rows"] / max(1, sketch["rows"] + len(hashes))


def shares_rows(sketch: Sketch, hashes: Array) -> bool:
    """Whether more hashes are on both sides than chance explains.

    Different items can look alike, as coarse scores and votes often do. But such look-alikes also
    meet within a side, whereas a shared row is always on both. So this is a binomial test, on the
    hashes that occur twice in all, on those that occur three times, and so on.
    """
    from scipy.special import bdtrc

    own, totals, share = _side_by_side(sketch, hashes)
    on_both = (own > 0) & (own < totals)
    for total in np.unique(totals[on_both]):
        trials = on_both[totals == total]
        chance = 1 - share**total - (1 - share) ** total
        if bdtrc(trials.sum() - 1, len(trials), chance) < _FALSE_ALARM:
            return True
    return False


def counts_agree_too_well(sketch: Sketch, hashes: Array) -> bool:
    """Whether common hashes divide between the sides more evenly than separate draws would.

    This chi-square test shows shared rows where nearly every row has look-alikes. It does not suit
    hashes that follow the labels, which a stratified split divides evenly on purpose.
    """
    from scipy.special import chdtr

    own, totals, share = _side_by_side(sketch, hashes)
    variances = totals * share * (1 - share)
    common = variances >= 0.5
    # Whole counts can agree exactly by chance, so each gets the variance of rounding.
    terms = ((own - share * totals)[common] ** 2 + 1 / 12) / variances[common]
    return bool(len(terms) and chdtr(len(terms), terms.sum()) < _FALSE_ALARM)
