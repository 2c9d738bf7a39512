"""Votes one by one, with who gave each and when."""

from dataclasses import dataclass, fields

import numpy as np

from humanprior.core.types import Array, Sparse
from humanprior.data import targets


@dataclass(frozen=True)
class Answers:
    """One entry for each answer: its item's row, its class, and how many votes it stands for."""

    shape: tuple[int, int]
    item: Array
    label: Array
    count: Array
    annotator: Array | None = None
    age_days: Array | None = None

    @classmethod
    def of(cls, votes: Sparse) -> "Answers":
        return cls(votes.shape, *targets.entries(votes, slice(0, votes.shape[0])))

    @classmethod
    def none(cls, n_items: int, n_classes: int) -> "Answers":
        return cls((n_items, n_classes), np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))

    def arrays(self) -> dict[str, Array]:
        values = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        return {name: array for name, array in values.items() if array is not None}

    def counts(self, weights: Array | float = 1.0) -> Sparse:
        from scipy import sparse

        return sparse.csr_array((self.count * weights, (self.item, self.label)), self.shape)

    def only(self, keep: Array) -> "Answers":
        """Some of the entries, on the same items."""
        return Answers(self.shape, **{name: array[keep] for name, array in self.arrays().items()})

    def take(self, rows: Array) -> "Answers":
        """The answers on those distinct rows. A row of -1 gets none."""
        new_row = np.full(self.shape[0] + 1, -1)
        new_row[rows] = np.arange(len(rows))
        keep = new_row[self.item] >= 0
        kept = {name: array[keep] for name, array in self.arrays().items()}
        kept["item"] = new_row[kept["item"]]
        return Answers((len(rows), self.shape[1]), **kept)
