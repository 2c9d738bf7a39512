"""Learn each annotator's own confusions, as far as they differ from everyone's."""

from dataclasses import dataclass

import numpy as np

from humanprior.core.numerics import TINY, row_sum, safe_log
from humanprior.core.types import Array
from humanprior.crowd.panel import Panel, sum_by

_MAX_CLASSES, _MAX_CELLS = 40, 20_000_000
# The choices for how many answers an annotator's table starts with, in each row.
_PSEUDO_ANSWERS = (3, 10, 40)
# Tables are used only if they predict left-out answers better by this much, in nats an answer:
# for everyone together, or else for one annotator, who must also gain a number of nats in all.
_GAIN_OF_ALL, _GAIN_OF_ONE, _NATS_OF_ONE = 0.03, 0.1, 8
# So many pseudo-answers that an annotator's own change nothing.
_NO_TABLE = 1e9


def can_be_personal(panel: Panel) -> bool:
    n_classes = len(panel.rates)
    cells = max(panel.n_annotators * n_classes, len(panel.item)) * n_classes
    return panel.n_annotators > 1 and n_classes <= _MAX_CLASSES and cells <= _MAX_CELLS


@dataclass(frozen=True)
class PersonalTables:
    """The tables are indexed by annotator, answer and class."""

    panel: Panel
    posterior: Array
    counts: Array
    # The counts of each annotator and class, and the shares that their care alone would give.
    totals: Array
    usual: Array
    pseudo_answers: Array

    def shares(self, entries: slice) -> tuple[Array, Array]:
        """For each answer and class, how often this annotator gives it, and how often others do."""
        who, label = self.panel.who[entries], self.panel.label[entries]
        # An answer is no evidence for a habit that would explain that same answer.
        own, usual = self.posterior[self.panel.item[entries]], self.usual[who, label]
        start = self.pseudo_answers[who, None]
        alike = np.maximum(self.counts[who, label] - own, 0) + start * usual
        return alike / (self.totals[who] - own + start), usual

    def adjusted(self, chances: Array, entries: slice) -> Array:
        """Shift the odds of each answer by as much as its annotator differs from the others."""
        mine, usual = self.shares(entries)
        more = chances * mine * (1 - usual)
        return more / (more + np.maximum((1 - chances) * (1 - mine) * usual, 0) + TINY)


def fit_personal(
    panel: Panel, care: Array, posterior: Array, without: Array
) -> PersonalTables | None:
    """`without` has each answer's posterior with that answer left out. None if no table helps."""
    n_annotators, n_classes = panel.n_annotators, len(panel.rates)
    cells = panel.who * n_classes + panel.label
    counts = sum_by(cells, posterior[panel.item], n_annotators * n_classes)
    counts = counts.reshape(n_annotators, n_classes, n_classes)
    rates = panel.rates[:, None]
    pooled = counts.sum(axis=0) + rates
    signal = pooled / pooled.sum(axis=0) - rates
    relative = care / panel.mean_care(care)
    usual = np.maximum(rates + relative[:, None, None] * signal, 0.1 * (rates + signal))
    usual = (usual / usual.sum(axis=1, keepdims=True)).astype(np.float32)

    def tables(pseudo_answers: Array | float) -> PersonalTables:
        each = np.broadcast_to(pseudo_answers, n_annotators).astype(np.float32)
        return PersonalTables(panel, posterior, counts, counts.sum(axis=1), usual, each)

    def fit_of_each(pseudo_answers: float) -> Array:
        chances = row_sum(without * tables(pseudo_answers).shares(slice(None))[0])
        return np.bincount(panel.who, safe_log(chances[:, 0]), n_annotators)

    gains = np.array([fit_of_each(start) for start in _PSEUDO_ANSWERS]) - fit_of_each(_NO_TABLE)
    answers = np.bincount(panel.who, minlength=n_annotators)
    stands_out = gains.max(axis=0) > np.maximum(_GAIN_OF_ONE * answers, _NATS_OF_ONE)
    of_rest = gains[:, ~stands_out].sum(axis=1)
    helps_rest = of_rest.max() > _GAIN_OF_ALL * answers[~stands_out].sum()
    if not (helps_rest or stands_out.any()):
        return None
    shared = _PSEUDO_ANSWERS[of_rest.argmax()] if helps_rest else _NO_TABLE
    return tables(np.where(stands_out, np.take(_PSEUDO_ANSWERS, gains.argmax(axis=0)), shared))
