"""How people's answers depend on an item's class: the model of Dawid and Skene, with hard items.

An item has a class, and is either easy or hard. Each annotator has a table of confusions for each
of the two kinds, so people who err on the same items are not taken to confirm each other. Arrays
of states are indexed by item or answer, then by kind, then by class.
"""

from dataclasses import dataclass

import numpy as np

from humanprior.core.numerics import TINY
from humanprior.core.types import Array
from humanprior.crowd.panel import Panel, sum_by

# Each row of an annotator's tables starts with this many answers, which follow their own skill and
# the crowd's confusions. Their skill starts with a few answers at the crowd's.
TABLE_ANSWERS, SKILL_ANSWERS = 20, 3
# People err together, so n answers are worth n / (1 + ρ·(n - 1)). A shared error looks like
# agreement, so ρ is at least this whatever the answers show.
CORRELATION = 0.25


@dataclass(frozen=True)
class Tables:
    """The annotators' answers, counted by the states that their items are believed to be in."""

    panel: Panel
    # Each item's row in `states`, and each entry's row in `counts`. The last rows are zeros, for
    # whatever a large crowd's sample did not meet.
    row: Array
    cell: Array
    states: Array
    counts: Array
    # For each annotator: their answers by state, and in all, and those that are right.
    totals: Array
    answers: Array
    right: Array
    # The whole crowd's share of right answers and of each kind of item.
    skill: float
    kinds: Array
    # For each class, how often the crowd is right.
    hits: Array
    # How it answers when it is wrong, indexed by an answer's `slot` and by class. The answers that
    # the sample did not meet share the last slot, so that many classes need no K×K table.
    slot: Array
    wrong: Array
    # As far as the answers are `unchecked`, they are taken to be right but for random `slips`.
    unchecked: float = 0
    slips: float = 0

    @classmethod
    def of(cls, panel: Panel, items: Array, states: Array) -> "Tables":
        """Count the answers on `items`, which are in `states` with these probabilities."""
        from scipy import sparse

        k, (entries, item) = len(panel.rates), panel.entries_on(items)
        cells, cell = panel.cells
        is_met = np.bincount(cell[entries], minlength=len(cells)) > 0
        cell = np.where(is_met, np.cumsum(is_met) - 1, -1)[cell]
        who, label = np.divmod(cells[is_met], k)
        states = np.concatenate([states, np.zeros((1, 2, k))], dtype=np.float32)
        where = panel.count[entries].astype(np.float32), (cell[entries], item)
        counts = sparse.coo_array(where, (len(who) + 1, len(states))) @ states.reshape(-1, 2 * k)
        totals = sum_by(who, counts[:-1], panel.n_annotators).reshape(-1, 2, k)
        by_class = counts[:-1, :k] + counts[:-1, k:]
        right = np.bincount(who, by_class[np.arange(len(who)), label], panel.n_annotators)
        said, place = np.unique(label, return_inverse=True)
        slot = np.full(k, len(said))
        slot[said] = np.arange(len(said))
        answers, pooled = totals.sum(axis=(1, 2)), sum_by(place, by_class, len(said) + 1)
        skill = float((right.sum() + 2) / (answers.sum() + 3))
        agreed, seen = pooled[slot, np.arange(k)], pooled.sum(axis=0)
        hits = (agreed + TABLE_ANSWERS * skill) / (seen + TABLE_ANSWERS)
        wrong = (pooled + 1) / (seen - agreed + k - 1)
        kinds = states.sum(axis=0, dtype=float).sum(axis=1) + 1
        row = np.full(len(panel.starts) - 1, -1)
        row[items] = np.arange(len(items))
        counted = counts.reshape(-1, 2, k), totals, answers, right
        return cls(
            panel, row, cell, states, *counted, skill, kinds / kinds.sum(), hits, slot, wrong
        )

    def mistakes(self, true: Array, said: Array) -> Array:
        """Return the chance of an answer, among the crowd's wrong ones on a class."""
        return np.where(true == said, 0, self.wrong[self.slot[said], true])

    def confusions(self, true: Array, said: Array) -> Array:
        """Return the chance of an answer from the crowd on a class."""
        hits = self.hits[true]
        return np.where(true == said, hits, (1 - hits) * self.wrong[self.slot[said], true])

    def expected(self, belief: Array, power: int = 1) -> Array:
        """Multiply rows of class probabilities by the confusions, each raised to a power."""
        misses, classes = ((1 - self.hits) * self.wrong) ** power, np.arange(len(self.hits))
        on_diagonal = self.hits**power - misses[self.slot, classes]
        return (belief @ misses.T)[:, self.slot] + belief * on_diagonal

    def chances(self, entries: Array) -> Array:
        """Compute the chance of each answer in each state, by counts that leave that answer out.

        An answer is no evidence for a habit that would explain that same answer.
        """
        who, label, k = self.panel.who[entries], self.panel.label[entries], len(self.hits)
        row, count = self.row[self.panel.item[entries]], self.panel.count[entries]
        # `take` gathers short rows several times faster than an index does.
        own, wrong = self.states.take(row, axis=0), self.wrong.take(self.slot[label], axis=0)
        own *= count.astype(np.float32)[:, None, None]
        easy = np.arange(len(entries)) * 2 * k + label
        right = self.right[who] - own.take(easy) - own.take(easy + k)
        others = self.answers[who] - count * (row >= 0)
        skill = (right + SKILL_ANSWERS * self.skill) / (others + SKILL_ANSWERS)
        usual = wrong * (1 - skill).astype(np.float32)[:, None]
        usual.put(np.arange(len(entries)) * k + label, skill)
        chances = self.counts.take(self.cell[entries], axis=0)
        chances -= own
        chances += (TABLE_ANSWERS * usual).repeat(2, axis=0).reshape(own.shape)
        own -= self.totals.take(who, axis=0)
        chances /= np.subtract(TABLE_ANSWERS, own, out=own)
        if self.panel.names is None:
            # One table for everybody could fit any cluster of vote shares, and so lose its class.
            chances = (chances + usual[:, None]) / 2
        if self.unchecked:
            slips = np.minimum(self.slips * (1 - skill) / (1 - self.skill), 1)[:, None]
            plain = slips * self.panel.rates[label, None].repeat(k, axis=1)
            plain[np.arange(len(entries)), label] += 1 - slips[:, 0]
            chances += self.unchecked * (plain[:, None] - chances)
        return chances.clip(TINY, np.inf, out=chances)
