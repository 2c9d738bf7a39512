"""Count what people said after each verdict. It needs no verdict to mean what it says."""

from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fitting.folds import row_weights, usable_rows
from humanprior.calibrators.prediction import Prediction, Probabilities
from humanprior.core.numerics import centre, softmax_centred
from humanprior.core.types import Array
from humanprior.data.sample import Sample
from humanprior.data.verdicts import DOUBT

# Each verdict starts with so many rows, on which people answer as they do on the whole.
_PRIOR_ROWS = 2.0


def _shares(centred: Array) -> Array:
    """Return the share of the judges who gave each verdict."""
    return np.maximum(softmax_centred(centred) - DOUBT / centred.shape[1], 0.0) / (1 - DOUBT)


class VerdictTable(Calibrator):
    """Row k of `table_` is how people answer after the verdict k. `Auto` tries it."""

    stored_as = "verdict-table"

    def __init__(self, *, target: str | None = None) -> None:
        self.target = target

    def _fit(self, whole: Sample) -> None:
        sample = usable_rows(whole, self.target_)
        said = _shares(centre(sample.logits[:])) * row_weights(sample)[:, None]
        counts = said.T @ sample.distribution(self.target_).toarray()
        rates = counts.sum(axis=0) + 0.5
        counts += _PRIOR_ROWS * rates / rates.sum()
        self.table_ = counts / counts.sum(axis=1, keepdims=True)

    def _forward(self, centred: Array, features: Any) -> Prediction:
        return Probabilities(_shares(centred) @ self.table_.astype(centred.dtype))
