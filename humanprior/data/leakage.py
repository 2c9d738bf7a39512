"""A 64-bit hash for each row. Saved sketches hold these, so the formulas must never change."""

from typing import Any

import numpy as np

from humanprior.core.blocks import evenly_spaced, join, map_blocks, spans
from humanprior.core.findings import warn
from humanprior.core.types import Array, Rows, Sparse
from humanprior.data import targets

# Far coarser than float32's rounding, so that logits and their probabilities get one hash.
_STEPS_PER_UNIT = 4096
_LARGEST_GAP = 27


def scramble(values: Array) -> Array:
    """SplitMix64's mixing function, for integers."""
    bits = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    mixed: Array = bits ^ (bits >> 31)
    return mixed


def hash_exactly(rows: Array) -> Array:
    bits = (rows.astype(np.float64) + 0.0).view(np.uint64)
    hashes: Array = scramble(bits ^ scramble(np.arange(rows.shape[1]))).sum(axis=1)
    return hashes


def hash_in_any_order(rows: Array) -> Array:
    """Equal for rows that hold the same values, in whichever columns."""
    hashes: Array = scramble((rows.astype(np.float32) + 0.0).view(np.uint32)).sum(axis=1)
    return hashes


def hash_top_three(rows: Array) -> Array:
    """From the columns of the three largest values, and the rounded gaps between them."""
    left, each = np.array(rows), np.arange(len(rows))
    hashes, top = np.zeros(len(rows), np.uint64), None
    for _ in range(min(3, rows.shape[1])):
        columns = left.argmax(axis=1)
        values = left[each, columns].astype(np.float64)
        top = values if top is None else top
        gaps = np.rint((top - np.maximum(values, top - _LARGEST_GAP)) * _STEPS_PER_UNIT)
        hashes = scramble(scramble(hashes ^ columns.astype(np.uint64)) ^ gaps.astype(np.uint64))
        left[each, columns] = -np.inf
    return hashes


def hash_disputed_votes(votes: Sparse, classes: Array) -> Array:
    """From each row's class and vote shares. Rows on which all agree look alike, and get none."""
    rows, columns, shares = targets.entries(targets.shares(votes), slice(0, votes.shape[0]))
    hashes = scramble(classes)
    steps = np.rint(shares * _STEPS_PER_UNIT).astype(np.uint64)
    np.add.at(hashes, rows, scramble(scramble(columns) ^ steps))
    return hashes[np.unique(rows[columns != classes[rows]])]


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


_MAX_CELLS = 2**21
_RUNS_FROM_DISK = 4


def sketch_scores(logits: Rows) -> Sketch:
    """Of a bounded number of rows, so that it costs a large fit next to nothing."""
    length, width = logits.shape
    count = min(length, SKETCH_SIZE, max(64, _MAX_CELLS // width))
    if isinstance(logits, np.ndarray):
        chosen = evenly_spaced(length, count)
        blocks = (logits[chosen[part]] for part in spans(count, max(1, 2**17 // width)))
    else:
        run = max(1, count // _RUNS_FROM_DISK)
        blocks = (logits[i : i + run] for i in evenly_spaced(length, count // run).tolist())
    return sketch_of(join(map(hash_top_three, blocks)))


def has_seen(sketch: Sketch | None, logits: Rows) -> bool:
    def hashes(block: Array, _: slice) -> Array:
        return hash_top_three(block)

    return sketch is not None and shares_rows(sketch, join(map_blocks(hashes, logits)))


# A value that more than this share of the rows have is a category, and not one item.
_LARGEST_SHARE = 0.05


def first_alike(values: Array) -> Array:
    """For each row, the first row with the same value."""
    _, firsts, which = np.unique(values, return_index=True, return_inverse=True)
    return firsts[which]


def _without_common_values(firsts: Array) -> Array:
    is_crowd = np.bincount(firsts)[firsts] > max(2, _LARGEST_SHARE * len(firsts))
    return np.where(is_crowd, np.arange(len(firsts)), firsts)


def _same_scores(scores: Rows) -> Array:
    """For each row, the first row that it is a copy of.

    Where another row holds the same values in other columns, the scores are one-hot or rounded,
    and different items share them by chance.
    """
    own = np.arange(scores.shape[0])
    firsts = first_alike(join(map_blocks(lambda block, _: hash_exactly(block), scores)))
    if np.array_equal(firsts, own):
        return own
    patterns = first_alike(join(map_blocks(lambda block, _: hash_in_any_order(block), scores)))
    is_coarse = np.bincount(patterns[firsts == own])[patterns] > 1
    return _without_common_values(np.where(is_coarse, own, firsts))


def _joined(groups: Array | None, firsts: Array, what: str) -> Array | None:
    own = np.arange(len(firsts))
    stated = own if groups is None else first_alike(groups)
    if not (repeats := np.count_nonzero(stated != stated[firsts])):
        return groups
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    warn(
        "copies",
        f"Copies found: {repeats:,} of {len(own):,} rows repeat another row's {what}. Copies of an "
        "item are kept in one fold and on one side of each split. Remove any that are a mistake.",
    )
    ends = np.tile(own, 2), np.concatenate([stated, firsts])
    links = sparse.coo_array((np.ones(2 * len(own)), ends), (len(own), len(own)))
    return first_alike(connected_components(links, directed=False)[1])


def group_copies(scores: Rows, groups: Array | None = None) -> Array | None:
    """`groups`, joined wherever rows have identical scores. It warns if that changes them."""
    return _joined(groups, _same_scores(scores), "scores")


def group_images(checksums: Array, groups: Array | None) -> Array | None:
    """`groups`, joined wherever images are the same file. It warns if that changes them."""
    return _joined(groups, first_alike(checksums), "image")


def group_ids(ids: Array, groups: Array | None = None) -> Array | None:
    """`groups`, joined wherever rows have one id. It warns if that changes them."""
    firsts = first_alike(ids)
    if ids.dtype.kind == "U":
        firsts = np.where(ids == "", np.arange(len(ids)), firsts)
    return _joined(groups, _without_common_values(firsts), "id")
