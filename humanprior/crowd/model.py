"""How a model's scores and people's answers depend on an item's true class.

The class y has the probabilities softmax(β·z + b). People answer k in proportion to
C[y, k] · p[k]^tilt, so they lean toward the classes that the model finds likely too. Two answers on
one item have a correlation of `echo`, as if each item drew its own shares from a Dirichlet. Each
annotator answers in this way with the probability `care`, and otherwise clicks at random.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from humanprior.core.numerics import FLOOR, MASKED_BELOW, centre, row_sum, softmax
from humanprior.core.types import Array

# No class is ever less likely than this, in all.
LEAST = 1e-6
# Beside the right answer's entry in C, that of a wrong one stays below this.
MAX_CONFUSION = 0.9


def finite_logits(logits: Array) -> Array:
    """Centred, and with a masked class merely very unlikely, since people may still name it."""
    centred = centre(logits)
    if centred.min() > MASKED_BELOW:
        return centred
    lowest = np.where(centred > MASKED_BELOW, centred, 0).min(axis=1, keepdims=True)
    return np.maximum(centred, np.minimum(lowest, float(np.log(FLOOR))))


def softening(tilt: float) -> float:
    """The temperature of the reported probabilities, where no labels are known.

    Errors that people share with the model look like agreement, so the fit alone is too sure.
    """
    return 1 + 2 * tilt


@dataclass(frozen=True)
class CrowdModel:
    beta: float
    bias: Array
    # For each class, the odds that an item is of it although the scores do not show it. One row
    # serves all items, or else there is a row for each class that the scores may show in its place.
    missed: Array
    # C is e^sharpness on its diagonal. Elsewhere it is about e^confusions, or 1 for many classes.
    sharpness: float
    confusions: Array | None
    tilt: float
    echo: float
    care: Array

    @cached_property
    def table(self) -> Array | None:
        if self.confusions is None:
            return None
        # No wrong answer may rival the right one, or the model's mistakes would pass for people's.
        top = np.exp(self.sharpness)
        table = 1 / (np.exp(-self.confusions) + 1 / (MAX_CONFUSION * top))
        np.fill_diagonal(table, top)
        return table

    def score_probs(self, centred: Array) -> Array:
        """What the scores say about the class."""
        probs = softmax(self.beta * centred + self.bias.astype(centred.dtype))
        return (1 - LEAST) * probs + LEAST / centred.shape[1]

    def class_probs(self, score_probs: Array) -> Array:
        missed = self.missed.astype(score_probs.dtype)
        odds = score_probs + self.missed_rows(score_probs) @ missed
        return odds / row_sum(odds)

    def missed_rows(self, score_probs: Array) -> Array:
        """How much each row of `missed` applies to each item."""
        return score_probs if len(self.missed) > 1 else np.ones_like(score_probs[:, :1])

    def to_classes(self, by_answer: Array, power: int = 1) -> Array:
        """Σ_k C[y, k]^power · x[k], for each row x."""
        if self.table is None:
            return row_sum(by_answer) + float(np.expm1(power * self.sharpness)) * by_answer
        return by_answer @ (self.table.T**power).astype(by_answer.dtype)

    def to_answers(self, by_class: Array) -> Array:
        """Σ_y x[y] · C[y, k], for each row x."""
        if self.table is None:
            return self.to_classes(by_class)
        return by_class @ self.table.astype(by_class.dtype)

    def answer_probs(self, lean: Array, totals: Array, item: Array, label: Array) -> Array:
        """For each answer and each class y, the chance of that answer from a careful person.

        `lean` is p^tilt for each item, and `totals` is `to_classes(lean)`.
        """
        probs = lean[item, label][:, None] / totals[item]
        if self.table is None:
            probs[np.arange(len(item)), label] *= np.exp(self.sharpness)
        else:
            probs *= self.table.T.astype(probs.dtype)[label]
        return probs

    def table_among(self, classes: Array) -> Array:
        """For each row of M distinct classes, their M×M part of C."""
        if self.table is None:
            return 1 + np.expm1(self.sharpness) * np.eye(classes.shape[1])
        return self.table[classes[:, :, None], classes[:, None, :]]
