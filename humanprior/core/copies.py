"""Find the rows that are copies of one item, so that folds and splits keep them together."""

import numpy as np

from humanprior.core.blocks import join, map_blocks
from humanprior.core.row_hashes import hash_exactly, hash_in_any_order
from humanprior.core.types import Array, Rows
from humanprior.errors import warn

# A value that more than this share of the rows have is a category, and not one item.
_LARGEST_SHARE = 0.05


def first_alike(values: Array) -> Array:
    """For each row, the first row with the same value."""
    _, firsts, which = np.unique(values, return_index=True, return_inverse=True)
    return firsts[which]


def _without_crowds(firsts: Array) -> Array:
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
    return _without_crowds(np.where(is_coarse, own, firsts))


def _joined(groups: Array | None, firsts: Array, what: str) -> Array | None:
    own = np.arange(len(firsts))
    stated = own if groups is None else first_alike(groups)
    if not (repeats := np.count_nonzero(stated != stated[firsts])):
        return groups
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    warn(
        f"Copies found: {repeats:,} of {len(own):,} rows repeat another row's {what}. Copies of an "
        "item are kept in one fold and on one side of each split. Remove any that are a mistake."
    )
    ends = np.tile(own, 2), np.concatenate([stated, firsts])
    links = sparse.coo_array((np.ones(2 * len(own)), ends), (len(own), len(own)))
    return first_alike(connected_components(links, directed=False)[1])


def group_copies(scores: Rows, groups: Array | None = None) -> Array | None:
    """`groups`, joined wherever rows have identical scores. It warns if that changes them."""
    return _joined(groups, _same_scores(scores), "scores")


def group_ids(ids: Array, groups: Array | None = None) -> Array | None:
    """`groups`, joined wherever rows have one id. It warns if that changes them."""
    firsts = first_alike(ids)
    if ids.dtype.kind == "U":
        firsts = np.where(ids == "", np.arange(len(ids)), firsts)
    return _joined(groups, _without_crowds(firsts), "id")
