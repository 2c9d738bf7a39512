"""Combine the scores and each item's answers by Bayes' rule, a block of items at a time."""

from typing import NamedTuple

import numpy as np

from humanprior.core.numerics import row_sum, safe_log, softmax
from humanprior.core.types import Array
from humanprior.crowd.model import Tables
from humanprior.crowd.panel import sum_by


class LeftOut(NamedTuple):
    """For each answer, what the scores and the item's other answers expect of it."""

    # The chance of this answer from a typical person.
    expected: Array
    # The likeliest class, its probability, and the chance of this answer if that class is true.
    top: Array
    top_prob: Array
    expected_if_top: Array


def settled(probs: Array, known: Array) -> Array:
    """Replace the rows of items whose class is known."""
    return np.where(known[:, None] < 0, probs, known[:, None] == np.arange(probs.shape[1]))


class ItemBlock:
    """Some items' answers, and how likely they are in each state. `known` has classes, or -1."""

    def __init__(self, tables: Tables, items: Array, known: Array) -> None:
        self.tables, self.items, self.known, panel = tables, items, known[items], tables.panel
        entries, self.item = panel.entries_on(items)
        self.label, self.count = panel.label[entries], panel.count[entries]
        self.votes = np.bincount(self.item, self.count, len(items))
        self.k, self.chances = len(panel.rates), tables.chances(entries)
        logs = np.log(self.chances).reshape(-1, 2 * self.k)
        self.logs = sum_by(self.item, logs, len(items), self.count)
        self.logs += np.log(tables.kinds).repeat(self.k)

    def states(self, prior: Array) -> Array:
        """Compute each state's probability, given the answers, a known label and a class prior."""
        is_ruled_out = settled(np.ones((1, self.k)), self.known) == 0
        logs = self.logs + np.tile(np.where(is_ruled_out, -np.inf, np.log(prior)), 2)
        return softmax(logs).reshape(-1, 2, self.k)

    def evidence(self) -> Array:
        """Return the log-likelihood of each item's answers under each class."""
        return np.logaddexp(self.logs[:, : self.k], self.logs[:, self.k :])

    def likelihood(self, correlation: float) -> Array:
        """Return what the answers and a known label say of each class, to fit the scores to.

        Errors that people share would be held against the model, unless they are discounted.
        """
        discount = 1 + correlation * np.maximum(self.votes[:, None] - 1, 0)
        return settled(softmax(self.evidence() / discount), self.known)

    def evidence_if_unclear(self, counts: Array) -> Array:
        """Return it for an item that has shares of answers of its own, from a Dirichlet(1/K)."""
        from scipy.special import gammaln

        item, label = np.nonzero(counts)
        logs = gammaln(counts[item, label] + 1 / self.k) - gammaln(1 / self.k)
        return np.bincount(item, logs, len(counts)) - gammaln(self.votes + 1)

    def held_out(self, prior: Array) -> Array:
        """Sum, for each item, the log-chance of each of its answers given all the others."""
        odds = (self.states(prior)[self.item] / self.chances).sum(axis=(1, 2))
        return -np.bincount(self.item, self.count * safe_log(odds), len(self.items))

    def left_out(self, prior: Array) -> LeftOut:
        without = self.states(prior).astype(np.float32)[self.item] / self.chances
        without = without[:, 0] + without[:, 1]
        without /= row_sum(without)
        usual = self.tables.confusions(np.arange(self.k), self.label[:, None])
        each, top = np.arange(len(usual)), without.argmax(axis=1)
        return LeftOut(row_sum(without * usual)[:, 0], top, without[each, top], usual[each, top])

    def counts(self) -> Array:
        """Return each item's votes by class."""
        cells = self.item * self.k + self.label
        return np.bincount(cells, self.count, len(self.items) * self.k).reshape(-1, self.k)
