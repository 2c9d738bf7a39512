"""Tell rows that are copies of each other, or that a fit or a prior has seen, by their hashes.

Saved files hold some of these hashes, so the formulas must never change.
"""

import hashlib
from typing import Any

import numpy as np

from humanprior.core.blocks import evenly_spaced, join, map_blocks, spans
from humanprior.core.findings import warn
from humanprior.core.numerics import unit_rows
from humanprior.core.types import Array, Rows, Sparse
from humanprior.data import targets
from humanprior.data.sample import Sample

# Far coarser than float32's rounding, so that logits and their probabilities get one hash.
_STEPS_PER_UNIT = 4096
_LARGEST_GAP = 27
_MOST_HASHES, _MAX_COUNT = 2048, 255
_MAX_CELLS, _RUNS_FROM_DISK = 2**21, 4
_FALSE_ALARM = 1e-5
# An order of labels tells rows apart if the class changes so many times more than it must.
_FEWEST_CHANGES = 16

# What a fit or a prior remembers of its rows, by what was hashed. It holds none of their values.
Seen = dict[str, Any]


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


def _hash_top_three(rows: Array) -> Array:
    """From the columns of the three largest values, and the rounded gaps between them.

    A row with no runner-up, such as a one-hot row, shows only its class. All such rows get 0.
    """
    left, each = np.array(rows), np.arange(len(rows))
    hashes, top, gaps = np.zeros(len(rows), np.uint64), left.max(axis=1).astype(np.float64), []
    for _ in range(min(3, rows.shape[1])):
        columns = left.argmax(axis=1)
        values = np.maximum(left[each, columns], top - _LARGEST_GAP)
        gaps.append(np.rint((top - values) * _STEPS_PER_UNIT).astype(np.uint64))
        hashes = scramble(scramble(hashes ^ columns.astype(np.uint64)) ^ gaps[-1])
        left[each, columns] = -np.inf
    return np.where(gaps[1] == gaps[2], 0, hashes) if len(gaps) == 3 else hashes


def _hash_scores(logits: Rows) -> Array:
    return join(map_blocks(lambda block, _: _hash_top_three(block), logits))


def _hash_features(features: Rows) -> Array:
    return join(map_blocks(lambda block, _: _hash_top_three(unit_rows(block)), features))


def _hash_disputed_votes(votes: Sparse, classes: Array) -> Array:
    """From each row's class and vote shares. Rows on which all agree look alike, and get none."""
    rows, columns, shares = targets.entries(targets.shares(votes), slice(0, votes.shape[0]))
    hashes = scramble(classes)
    steps = np.rint(shares * _STEPS_PER_UNIT).astype(np.uint64)
    np.add.at(hashes, rows, scramble(scramble(columns) ^ steps))
    return hashes[np.unique(rows[columns != classes[rows]])]


def _hash_order(labels: Array) -> str | None:
    """Of the labels in their order, unless other rows could have it too, as sorted ones would."""
    _, firsts, classes = np.unique(labels, return_index=True, return_inverse=True)
    is_cyclic = np.array_equal(labels[len(firsts) :], labels[: -len(firsts)])
    if is_cyclic or np.count_nonzero(np.diff(labels)) < len(firsts) + _FEWEST_CHANGES:
        return None
    return hashlib.sha256(firsts[classes].astype("<i8").tobytes()).hexdigest()[:16]


def _counted(hashes: Array) -> tuple[Array, Array]:
    return np.unique((hashes >> 32).astype(np.uint32), return_counts=True)


def _kept(hashes: Array) -> dict[str, Any]:
    """The lowest hashes, how many rows have each, and the rows in all."""
    found, counts = (part[:_MOST_HASHES] for part in _counted(hashes))
    counts = np.minimum(counts, _MAX_COUNT).astype(np.uint8)
    return {"hashes": found, "counts": counts, "rows": len(hashes)}


def remember_scores(logits: Rows) -> Seen:
    """Of a bounded number of rows, so that it costs a large fit next to nothing."""
    length, width = logits.shape
    count = min(length, _MOST_HASHES, max(64, _MAX_CELLS // width))
    if isinstance(logits, np.ndarray):
        chosen = evenly_spaced(length, count)
        blocks = (logits[chosen[part]] for part in spans(count, max(1, 2**17 // width)))
    else:
        run = max(1, count // _RUNS_FROM_DISK)
        blocks = (logits[i : i + run] for i in evenly_spaced(length, count // run).tolist())
    return {"scores": _kept(join(map(_hash_top_three, blocks)))}


def _hash_judged(sample: Sample) -> tuple[Array, Array]:
    """Hash the id of each rated row, and what was said of it."""
    rows = np.flatnonzero(sample.true_classes() >= 0)
    said = scramble(sample.true_classes() * sample.n_classes + sample.logits[:].argmax(axis=1))
    ids, said = ((x[rows] >> 32).astype(np.uint32) for x in (sample.id_hashes(), said))
    return ids, said


def remember_sample(sample: Sample) -> Seen:
    """Verdicts are alike on many items, so their rows go by their ids."""
    if not sample.judges:
        return remember_scores(sample.logits)
    ids, said = _hash_judged(sample)
    kept = np.argsort(ids)[:_MOST_HASHES]
    return {"judged": {"ids": ids[kept], "said": said[kept]}}


def _shares_judged(kept: dict[str, Array], sample: Sample) -> bool:
    """Whether the same ids have the same answers too often for two files that each count from 0."""
    from scipy.special import bdtrc

    ids, said = _hash_judged(sample)
    _, old, new = np.intersect1d(kept["ids"], ids, return_indices=True)
    if not len(old):
        return False
    before, now = kept["said"][old], said[new]
    # In two files that are each sorted by their answers, neighbours agree as well.
    chance = max(np.mean(before[:, None] == now), np.mean(before == np.roll(now, 1)))
    return bool(bdtrc(np.sum(before == now) - 1, len(old), chance) < _FALSE_ALARM)


def remember_rows(labels: Array, *, votes: Sparse | None = None, units: Rows | None = None) -> Seen:
    """Of the rows that a prior is built from, which come with no scores."""
    seen = {"order": _hash_order(labels), "labels": _kept(scramble(labels))}
    if votes is not None:
        seen["votes"] = _kept(_hash_disputed_votes(votes, labels))
    if units is not None:
        seen[f"features {units.shape[1]}"] = _kept(_hash_features(units))
    return seen


def _shares_rows(kept: dict[str, Any], hashes: Array) -> bool:
    """Whether more rows have a twin on the other side than look-alike items explain.

    Different items can have one hash, as coarse scores and votes often do. But those fall on
    either side at random, whereas a shared row is on both. Chernoff's bound gives the chance that
    a random division of all these rows makes so many twins.
    """
    from scipy.special import binom, logsumexp

    found, counts = _counted(hashes)
    _, old, new = np.intersect1d(kept["hashes"], found, assume_unique=True, return_indices=True)
    both = kept["counts"][old] + counts[new]
    twins = np.minimum(kept["counts"][old], counts[new])[both < _MAX_COUNT].sum()
    if not twins:
        return False
    counts[new] = both
    if len(kept["hashes"]) == _MOST_HASHES:
        counts = counts[found <= kept["hashes"][-1]]
    totals = np.concatenate([np.delete(kept["counts"], old), counts])
    sizes, times = np.unique(totals[totals < _MAX_COUNT], return_counts=True)
    share, own = kept["rows"] / (kept["rows"] + len(hashes)), np.arange(sizes.max() + 1)
    others = np.maximum(sizes[:, None] - own, 0)
    chances = binom(sizes[:, None], own) * share**own * (1 - share) ** others
    bounds = (
        times @ logsumexp(tilt * np.minimum(own, others), axis=1, b=chances) - tilt * twins
        for tilt in 2.0 ** np.arange(-4, 4)
    )
    return bool(min(bounds) < np.log(_FALSE_ALARM))


def has_seen(seen: Seen, sample: Sample, position: Array | None = None) -> bool:
    """Whether the sample has some of those rows, by the best evidence that both sides hold.

    Where the classes were numbered otherwise, the sample's class i was class `position[i]`.
    """
    if not seen:
        return False
    if "judged" in seen:
        return _shares_judged(seen["judged"], sample)
    if "scores" in seen:
        return _shares_rows(seen["scores"], _hash_scores(sample.logits))
    position = np.arange(sample.n_classes) if position is None else position
    answers = [] if sample.labels is None else [sample.labels]
    answers += [] if sample.votes is None else [targets.plurality(sample.votes)]
    answers = [position[np.maximum(classes, 0)] for classes in answers]
    if seen.get("order") and seen["order"] in map(_hash_order, answers):
        return True
    if "votes" in seen and sample.votes is not None:
        votes = sample.votes[:, np.argsort(position)]
        return any(_shares_rows(seen["votes"], _hash_disputed_votes(votes, x)) for x in answers)
    embeddings = [x for x in (sample.features, sample.logits) if x is not None]
    if embeddings := [x for x in embeddings if f"features {x.shape[1]}" in seen]:
        return any(
            _shares_rows(seen[f"features {x.shape[1]}"], _hash_features(x)) for x in embeddings
        )
    # A stratified split shares out labels on purpose, so they count only where that is not done.
    if (kept := seen.get("labels")) is None or kept["rows"] >= 2 * sample.n_classes:
        return False
    is_uneven = len(kept["counts"]) < sample.n_classes and len(np.unique(kept["counts"])) >= 3
    return is_uneven and any(_shares_rows(kept, scramble(x)) for x in answers)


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


def groups_of(sample: Sample) -> Array | None:
    """Return the sample's groups, with its copies joined. Equal verdicts make no copies."""
    return sample.groups if sample.judges else group_copies(sample.logits, sample.groups)


def group_images(checksums: Array, groups: Array | None) -> Array | None:
    """`groups`, joined wherever images are the same file. It warns if that changes them."""
    return _joined(groups, first_alike(checksums), "image")


def group_ids(ids: Array, groups: Array | None = None) -> Array | None:
    """`groups`, joined wherever rows have one id. It warns if that changes them."""
    firsts = first_alike(ids)
    if ids.dtype.kind == "U":
        firsts = np.where(ids == "", np.arange(len(ids)), firsts)
    return _joined(groups, _without_common_values(firsts), "id")
