"""How people's answers depend on an item's class: the model of Dawid and Skene, with hard items.

An item has a class, and is either easy or hard. Each annotator has a table of confusions for each
of the two kinds, so people who err on the same items are not taken to confirm each other. Arrays
of states are indexed by item or answer, then by kind, then by class.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from humanprior.core.numerics import TINY, row_sum
from humanprior.core.types import Array
from humanprior.crowd.panel import Panel, sum_by

# Each row of an annotator's tables starts with this many answers, which follow their own skill and
# the crowd's confusions. Their skill starts with a few answers at the crowd's.
TABLE_ANSWERS, SKILL_ANSWERS = 20, 3
# People err together, so n answers are worth n / (1 + ρ·(n - 1)). Answers alone cannot show ρ,
# since a shared error looks like agreement.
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
    # Indexed by class and answer: how the crowd answers, and how it does when it is wrong.
    confusions: Array
    mistakes: Array
    # Beyond what the counts show, this share of answers is taken to be wrong.
    unseen_errors: float = 0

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
        answers, pooled = totals.sum(axis=(1, 2)), sum_by(label, by_class, k).T
        skill = float((right.sum() + 2) / (answers.sum() + 3))
        mistakes = (pooled + 1) * (1 - np.eye(k, dtype=np.float32))
        mistakes /= row_sum(mistakes)
        hits = (np.diag(pooled) + TABLE_ANSWERS * skill) / (pooled.sum(axis=1) + TABLE_ANSWERS)
        kinds = states.sum(axis=0, dtype=float).sum(axis=1) + 1
        row = np.full(len(panel.starts) - 1, -1)
        row[items] = np.arange(len(items))
        confusions = np.diag(hits) + (1 - hits[:, None]) * mistakes
        counted = counts.reshape(-1, 2, k), totals, answers, right
        return cls(
            panel, row, cell, states, *counted, skill, kinds / kinds.sum(), confusions, mistakes
        )

    @cached_property
    def agreement(self) -> Array:
        """For each class, the chance that two independent answers are the same."""
        return (self.confusions**2).sum(axis=1)

    def chances(self, entries: Array) -> Array:
        """Compute the chance of each answer in each state, by counts that leave that answer out.

        An answer is no evidence for a habit that would explain that same answer.
        """
        who, label, k = self.panel.who[entries], self.panel.label[entries], len(self.mistakes)
        row, count = self.row[self.panel.item[entries]], self.panel.count[entries]
        # `take` gathers short rows several times faster than an index does.
        own, wrong = self.states.take(row, axis=0), self.mistakes.T.take(label, axis=0)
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
        if self.unseen_errors:
            chances += self.unseen_errors * (wrong[:, None] - chances)
        return chances.clip(TINY, np.inf, out=chances)
