"""Measure how far annotators agree, and find two groups of them who answer differently.

Both come from the answers alone. Neither uses the scores, the known labels or the crowd model.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from humanprior.core.numerics import TINY
from humanprior.core.types import Array, Sparse
from humanprior.crowd.panel import Panel
from humanprior.data.targets import scale_rows

# With fewer items, an interval or a test that rests on the normal distribution does not hold.
FEWEST_ITEMS = 20
# Groups are sought among this many of the busiest annotators, so that their pairs fit in memory.
_BUSIEST = 500
# Each group must agree with itself more than with the other by this much correlation, and by this
# many standard errors. The first keeps a large crowd from reporting a difference that is slight.
_GAP, _CLEAR = 0.1, 2.5


class Agreement(NamedTuple):
    """Krippendorff's alpha with its 95% interval, and the items that have two or more answers."""

    alpha: float
    low: float
    high: float
    items: int


def _counts(panel: Panel, entries: Array | slice = slice(None)) -> Sparse:
    from scipy import sparse

    places = panel.item[entries], panel.label[entries]
    return sparse.csr_array((panel.count[entries], places), (len(panel.votes), len(panel.rates)))


@dataclass(frozen=True)
class _Distance:
    """How far apart two answers are: 1 if they differ, or for grades their `ranks`' squared gap."""

    ranks: Array | None

    @classmethod
    def among(cls, by_class: Array, ordered: bool) -> "_Distance":
        return cls((by_class.cumsum() - by_class / 2) / by_class.sum() if ordered else None)

    def between(self, one: Sparse, other: Sparse) -> Array:
        """Add up the distances from each of a row's answers in `one` to each in `other`."""
        if (ranks := self.ranks) is None:
            return one.sum(axis=1) * other.sum(axis=1) - one.multiply(other).sum(axis=1)
        squares = (one @ ranks**2) * other.sum(axis=1) + (other @ ranks**2) * one.sum(axis=1)
        return np.maximum(squares - 2 * (one @ ranks) * (other @ ranks), 0)

    def to_all(self, by_class: Array) -> Array:
        """Add up the distances from each class to all these answers."""
        if self.ranks is None:
            return by_class.sum() - by_class
        return (self.ranks[:, None] - self.ranks) ** 2 @ by_class


def krippendorff_alpha(panel: Panel, ordered: bool = False) -> Agreement | None:
    """Compute alpha, nominal or ordinal, or None if too few items have a second answer."""
    return alpha_within(_counts(panel), ordered)


def alpha_within(counts: Sparse, ordered: bool) -> Agreement | None:
    """Compute alpha among the answers on each item, from their counts."""
    counts = counts[counts.sum(axis=1) > 1]
    distance = _Distance.among(counts.sum(axis=0) + TINY, ordered)
    return _alpha(counts, distance.between(counts, counts) / (counts.sum(axis=1) - 1), distance)


def alpha_across(counts: Sparse, judge: Sparse, ordered: bool) -> Agreement | None:
    """Compute alpha over the pairs of a judge's verdict and one person's answer."""
    both = counts + scale_rows(judge, counts.sum(axis=1))
    distance = _Distance.among(both.sum(axis=0) + TINY, ordered)
    return _alpha(both, 2 * distance.between(counts, judge), distance)


def _alpha(counts: Sparse, within: Array, distance: _Distance) -> Agreement | None:
    """Alpha is 1 less the ratio of the disagreement `within` items to that between any answers.

    The interval is the jackknife's over items, so it holds for more items from the same people.
    """
    n_items, votes, by_class = counts.shape[0], counts.sum(axis=1), counts.sum(axis=0)
    if n_items < FEWEST_ITEMS or np.count_nonzero(by_class) < 2:
        return None
    total, to_all = votes.sum(), distance.to_all(by_class)
    between = by_class @ to_all
    ratio = (total - 1) * within.sum() / between

    rest = total - votes
    rest_between = between - 2 * (counts @ to_all) + distance.between(counts, counts)
    left_out = (rest - 1) * (within.sum() - within) / np.maximum(rest_between, 1)
    error = np.sqrt((n_items - 1) * left_out.var())
    # As in a score interval for a count, the error grows with the disagreement that is supposed.
    # Where none was seen, each item counts as one trial.
    step = 1.96**2 * (error**2 / ratio if ratio > 1e-12 else total**2 / between / n_items)
    middle, half = ratio + step / 2, np.sqrt(step * ratio + step**2 / 4)
    alpha, low, high = (float(1 - x) for x in (ratio, middle + half, middle - half))
    return Agreement(alpha, low, high, n_items)


def _sides(panel: Panel, entries: Array) -> Array:
    """Give each annotator the side -1 or 1, or 0 for neither, by whom they depart with.

    An answer departs from its item's shares of votes. The sides are the signs of the leading
    eigenvector of how pairs of annotators' departures go together.
    """
    from scipy import sparse

    answers = np.bincount(panel.who[entries], minlength=panel.n_annotators)
    busiest = np.argsort(-answers, kind="stable")[: min(_BUSIEST, np.count_nonzero(answers))]
    item, who = panel.item[entries], panel.who[entries]
    _, cell, times = np.unique(
        item * len(panel.rates) + panel.label[entries], return_inverse=True, return_counts=True
    )
    votes = panel.votes[item]
    share = times[cell] / votes
    squares = np.bincount(item, share / votes)[item]

    def table(values: Array, columns: Array) -> Sparse:
        return sparse.csr_array((values, (who, columns)))[busiest]

    ones = np.ones(len(item))
    chose, mixed = table(ones, cell), table(ones, item) @ table(share - squares / 2, item).T
    together = (chose @ chose.T - mixed - mixed.T).toarray()
    np.fill_diagonal(together, 0)
    leading = np.linalg.eigh(together / np.sqrt(np.outer(*[answers[busiest]] * 2)))[1][:, -1]
    sides = np.zeros(panel.n_annotators)
    sides[busiest] = np.sign(leading.round(9))
    return sides


def _is_closer_to_itself(own: Sparse, other: Sparse) -> bool:
    """Say whether a group's answers go with each other more than with the other group's.

    Both are measured on the same items, and beyond what each group's rates of the classes explain.
    """
    rows = (own.sum(axis=1) > 1) & (other.sum(axis=1) > 0)
    if rows.sum() < FEWEST_ITEMS:
        return False
    votes = own[rows].sum(axis=1)
    ours, theirs = (x[rows].multiply(1 / x[rows].sum(axis=1)[:, None]) for x in (own, other))
    p, q = ours.mean(axis=0), theirs.mean(axis=0)
    if min(1 - p @ p, 1 - q @ q) < 1e-9:
        return False
    same = (votes * ours.power(2).sum(axis=1) - 1) / (votes - 1)
    within = (same - 2 * (ours @ p) + p @ p) / (1 - p @ p)
    across = ours.multiply(theirs).sum(axis=1) - ours @ q - theirs @ p + p @ q
    gap = within - across / np.sqrt((1 - p @ p) * (1 - q @ q))
    return bool(gap.mean() > max(_GAP, _CLEAR * gap.std() / np.sqrt(len(gap))))


def annotator_groups(panel: Panel) -> tuple[Array, Array] | None:
    """Return the names in two groups that each agree more with themselves than with the other.

    Skill alone never does that, since careless people agree with careful ones more than with each
    other. The groups are found on every second item, and tested on the rest.
    """
    is_busy = panel.votes > 2
    if panel.names is None or panel.n_annotators < 4 or is_busy.sum() < 2 * FEWEST_ITEMS:
        return None
    finds, tests = ((is_busy & (is_busy.cumsum() % 2 == half))[panel.item] for half in (0, 1))
    sides = _sides(panel, finds)
    one, other = (_counts(panel, tests & (sides[panel.who] == side)) for side in (-1, 1))
    if not (_is_closer_to_itself(one, other) and _is_closer_to_itself(other, one)):
        return None
    first = sides[np.flatnonzero(sides)[0]]
    return panel.names[sides == first], panel.names[sides == -first]
