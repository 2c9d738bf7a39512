"""How often a decision fails each true class, which an average over all items can hide."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from humanprior.core.errors import listing
from humanprior.core.types import Array, Sparse
from humanprior.data import targets

# The chance of calling any class far off, when none is.
_FALSE_ALARM = 0.01


@dataclass(frozen=True)
class ClassMisses:
    """The share of each class's items that a decision fails, for the classes that have items.

    Against votes, a row belongs to each class by its share of the votes.
    """

    classes: Array
    missed: Array
    # With weights, this is the count of equal rows that would measure the share as precisely.
    rows: Array

    @classmethod
    def of(cls, target: Sparse, is_missed: Array, weights: Array | None) -> Self:
        """Count the misses, given a flag for each stored entry of `target`."""
        rows, columns, shares = targets.entries(target, slice(0, target.shape[0]))
        weight = 1.0 if weights is None else weights[rows]
        total, missed, squares = (
            np.bincount(columns, shares * factor, target.shape[1])
            for factor in (weight, weight * is_missed, weight**2)
        )
        seen = np.flatnonzero(total)
        return cls(seen, missed[seen] / total[seen], total[seen] ** 2 / squares[seen])

    def worst(self, names: Array) -> dict[str, Any]:
        """Return the name, the share missed and the rows of the class that is missed most."""
        return self._one(int(self.missed.argmax()), names)

    def are_far_off(self, allowed: float, beyond: float | None = None) -> Array:
        """Flag the classes that are missed over twice as often as allowed.

        Their misses must be too many for a true rate of `beyond`, which by default is that limit.
        """
        from scipy.special import betainc

        far, count = min(2 * allowed, (1 + allowed) / 2), self.missed * self.rows
        # This is the binomial chance of so many misses, for counts that need not be whole.
        chance = betainc(count, self.rows - count + 1, far if beyond is None else beyond)
        is_off: Array = (self.missed > far) & (chance < _FALSE_ALARM / len(self.classes))
        return is_off

    def far_off(self, allowed: float, names: Array) -> dict[str, Any] | None:
        """Return the worst class that is missed over twice as often as allowed, beyond noise."""
        is_off = self.are_far_off(allowed)
        return self._one(int((self.missed * is_off).argmax()), names) if is_off.any() else None

    def _one(self, place: int, names: Array) -> dict[str, Any]:
        return {
            "class": str(names[self.classes[place]]),
            "missed": float(self.missed[place]),
            "rows": max(1, round(float(self.rows[place]))),
        }


def split_by_class(values: Array, classes: Array, n_classes: int) -> list[Array]:
    """Return the values of each class's rows."""
    ends = np.cumsum(np.bincount(classes, minlength=n_classes))
    return np.split(values[np.argsort(classes, kind="stable")], ends[:-1])


def short_of_rows(counts: Array, is_short: Array, names: Array) -> str:
    """Say how many rows each of the classes with too few has."""
    short = np.flatnonzero(is_short)
    return listing(f"class {str(names[i])!r} has {counts[i]:,}" for i in short)
