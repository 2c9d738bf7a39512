"""A 64-bit hash for each row. Saved sketches hold these, so the formulas must never change."""

import numpy as np

from humanprior.core import targets
from humanprior.core.types import Array, Sparse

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
