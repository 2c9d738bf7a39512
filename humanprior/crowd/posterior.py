"""Combine the scores and each item's answers by Bayes' rule, a block of items at a time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from humanprior.core.numerics import TINY, row_sum, safe_log, softmax
from humanprior.core.types import Array
from humanprior.crowd.model import CrowdModel, finite_logits
from humanprior.crowd.panel import Panel, sum_before, sum_by
from humanprior.crowd.personal import PersonalTables

# Even where the fit finds people independent, many votes must not settle an even split.
_LEAST_ECHO = 0.03


@dataclass(frozen=True)
class LeftOut:
    """For each answer, what the scores and the item's other answers expect of it."""

    # The chance of this answer from a careful person.
    expected: Array
    # The likeliest class, its probability, and the chance of this answer if that class is true.
    top: Array
    top_prob: Array
    expected_if_top: Array


class ItemBlock:
    """The items at `rows`, where `logits` are their scores."""

    def __init__(
        self,
        model: CrowdModel,
        panel: Panel,
        personal: PersonalTables | None,
        logits: Array,
        rows: slice,
    ) -> None:
        self.model, self.panel, self.personal, self.rows = model, panel, personal, rows
        self.entries = panel.entries_of(rows)
        self.item, self.label = panel.item[self.entries] - rows.start, panel.label[self.entries]
        self.care = model.care[panel.who[self.entries]]
        # How many votes the class's own shares count for, beside the item's real ones.
        self.strength = 1 / max(model.echo, _LEAST_ECHO) - 1
        from_scores = model.score_probs(finite_logits(logits.astype(np.float32)))
        self.probs, self.lean = model.class_probs(from_scores), from_scores**model.tilt
        self.totals = model.to_classes(self.lean)
        self.careful = model.answer_probs(self.lean, self.totals, self.item, self.label)
        self.weight = self.care * panel.count[self.entries]
        self.same_before, self.same = sum_before(
            self.item * logits.shape[1] + self.label, self.weight
        )
        self.all_before, self.all = sum_before(self.item, self.weight)

    def _after(self, same: Array, every: Array, care: Array | float) -> Array:
        """For each class, the chance of each answer after these votes for it, and in all."""
        share = care / (self.strength + every)
        rest = share * same + (1 - care) * self.panel.rates[self.label]
        slope = (share * self.strength).astype(np.float32)
        return self.careful * slope[:, None] + rest.astype(np.float32)[:, None]

    def _from_annotator(self, same: Array, every: Array) -> Array:
        chances = self._after(same, every, self.care)
        return chances if self.personal is None else self.personal.adjusted(chances, self.entries)

    @cached_property
    def evidence(self) -> Array:
        """The log-likelihood of each item's answers under each class, up to a constant."""
        from scipy.special import gammaln

        logs = safe_log(self._from_annotator(self.same_before, self.all_before))
        count = self.panel.count[self.entries]
        if (many := np.flatnonzero(count > 1)).size:
            start = self.strength * self.careful[many].astype(np.float64)
            more = gammaln(start + count[many, None]) - gammaln(start + 1)
            logs[many] += more - more.max(axis=1, keepdims=True)
        return sum_by(self.item, logs, len(self.probs))

    def posterior(self, known: Array | None, trust: tuple[float, float] = (1, 1)) -> Array:
        """`trust` weighs the scores and the answers. `known` has every item's class, or -1."""
        probs = softmax(float(trust[0]) * np.log(self.probs) + float(trust[1]) * self.evidence)
        if known is not None:
            rows = np.flatnonzero(known[self.rows] >= 0)
            probs[rows] = 0
            probs[rows, known[self.rows][rows]] = 1
        return probs

    def left_out(self, posterior: Array) -> tuple[LeftOut, Array]:
        """Also the posterior that each answer's item would have without that answer."""
        same, every = self.same - self.weight, self.all - self.weight
        without = posterior[self.item] / np.maximum(self._from_annotator(same, every), TINY)
        without /= row_sum(without)
        careful, entry, top = self._after(same, every, 1.0), np.arange(len(same)), without.argmax(1)
        expected = row_sum(without * careful)[:, 0]
        return LeftOut(expected, top, without[entry, top], careful[entry, top]), without

    @cached_property
    def careful_votes(self) -> Array:
        """Each item's votes by class, weighted by their annotators' care."""
        votes = np.zeros_like(self.probs)
        np.add.at(votes, (self.item, self.label), self.weight)
        return votes
