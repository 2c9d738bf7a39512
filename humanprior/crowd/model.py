"""How a model's scores and people's answers depend on an item's true class.

The class y has the probabilities softmax(β·z + b). People answer k in proportion to
C[y, k] · p[k]^tilt, so they lean toward the classes that the model finds likely too. Two answers on
one item have a correlation of `echo`, as if each item drew its own shares from a Dirichlet. Each
annotator answers in this way with the probability `care`, and otherwise clicks at random.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from humanprior.core.numerics import centre, row_sum, softmax
from humanprior.core.types import Array

# The chance that the scores say nothing about an item, so that enough votes can overrule any score.
DOUBT = 1e-6


def softening(tilt: float) -> float:
    """The temperature of the reported probabilities, where no labels are known.

    Errors that people share with the model look like agreement, so the fit alone is too sure.
    """
    return 1 + 2 * tilt


@dataclass(frozen=True)
class CrowdModel:
    beta: float
    bias: Array
    # C is e^sharpness on its diagonal and e^confusions elsewhere. Many classes have no such table.
    sharpness: float
    confusions: Array | None
    tilt: float
    echo: float
    care: Array

    @cached_property
    def table(self) -> Array | None:
        if self.confusions is None:
            return None
        logs = self.confusions.copy()
        np.fill_diagonal(logs, self.sharpness)
        return np.exp(logs)

    def class_probs(self, logits: Array) -> Array:
        """What the scores alone say about the class."""
        probs = softmax(
            logits.dtype.type(self.beta) * centre(logits) + self.bias.astype(logits.dtype)
        )
        return (1 - DOUBT) * probs + DOUBT / logits.shape[1]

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
