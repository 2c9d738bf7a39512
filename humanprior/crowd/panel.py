"""Hold people's answers in one fixed order, so that a file's order cannot change a result."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from humanprior.core.errors import InputError
from humanprior.core.types import Array
from humanprior.data.answers import are_whole, once_each
from humanprior.data.targets import Answers


@dataclass(frozen=True)
class Panel:
    """Entries sorted by item. With names each is one answer, and without, a class's count."""

    item: Array
    label: Array
    count: Array
    # An index into `names`, or 0 where there are none.
    who: Array
    names: Array | None
    # Where each item's entries begin, and where the last one's end.
    starts: Array
    # How often each class is given as an answer, which is how a random clicker answers.
    rates: Array

    @classmethod
    def of(cls, answers: Answers, source: str = "votes") -> "Panel":
        n_items, n_classes = answers.shape
        if not are_whole(answers):
            odd = answers.count[answers.count % 1 != 0]
            raise InputError(
                f"{source} holds {odd[0]:g}, which is not a number of votes. A consensus must know "
                "how many people answered, so give counts or single answers, and not shares."
            )
        if answers.annotator is None or not len(answers.item):
            merged = Answers.of(answers.counts())
            item, label, count = merged.item, merged.label, merged.count.astype(float)
            names, who = None, np.zeros(len(item), np.int64)
        else:
            answers = once_each(answers)
            item, label, count = answers.item, answers.label, answers.count.astype(float)
            names, who = np.unique(np.asarray(answers.annotator), return_inverse=True)
        order = np.lexsort((label, who, -count, item))
        order = order[count[order] > 0]
        item, label, count, who = item[order], label[order], count[order], who[order]
        totals = np.bincount(label, count, n_classes) + 1
        starts = np.searchsorted(item, np.arange(n_items + 1))
        return cls(item, label, count, who, names, starts, totals / totals.sum())

    @property
    def n_annotators(self) -> int:
        return 1 if self.names is None else len(self.names)

    @property
    def votes(self) -> Array:
        """The number of votes on each item."""
        return np.bincount(self.item, self.count, len(self.starts) - 1).astype(np.int64)

    def checked_items(self, known: Array) -> int:
        """How many items have an answer beside another answer, or beside a known label."""
        return int(np.count_nonzero(self.votes + (known >= 0) > 1))

    @cached_property
    def cells(self) -> tuple[Array, Array]:
        """The values of annotator × K + answer that occur, and each entry's place among them."""
        return np.unique(self.who * len(self.rates) + self.label, return_inverse=True)

    def entries_on(self, items: Array) -> tuple[Array, Array]:
        """Return the entries of these items, and each entry's place in `items`."""
        sizes = self.starts[items + 1] - self.starts[items]
        place = np.arange(len(items)).repeat(sizes)
        return np.arange(len(place)) + (self.starts[items + 1] - np.cumsum(sizes))[place], place


def sum_by(groups: Array, values: Array, n_groups: int, weights: Array | None = None) -> Array:
    """Add up the rows of `values` that share a group."""
    from scipy import sparse

    weights = np.ones(len(groups), values.dtype) if weights is None else weights
    places = np.arange(len(groups) + 1)
    return sparse.csc_array((weights, groups, places), (n_groups, len(groups))) @ values
