"""Histogram binning and isotonic regression: one table for each class, against the rest."""

from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fitting.beta import fit_beta
from humanprior.calibrators.fitting.folds import make_folds, usable_rows
from humanprior.calibrators.fitting.problem import Block, Problem
from humanprior.calibrators.fitting.search import minimise
from humanprior.calibrators.prediction import Prediction, Probabilities
from humanprior.core.errors import unknown
from humanprior.core.numerics import look_up, row_sum, safe_log, softmax_centred
from humanprior.core.types import Array
from humanprior.data.sample import Sample

_BINS = {"histogram": 15, "isotonic": 240}
# Isotonic regression pools over bins that are narrow in log-odds, out to this far.
_LOG_ODDS_REACH = 12.0


class Binning(Calibrator):
    """Replaces each temperature-scaled probability by the rate seen at such probabilities.

    Bare tables give zeros and overfit, so the result is blended with the input, by a share that
    is cross-validated.

    Parameters
    ----------
    form : "histogram" (15 equal bins) or "isotonic" (a non-decreasing table)
    target : "votes" or "labels"; by default votes where there are any

    Attributes
    ----------
    beta_ : float
    table_ : (K, bins)
    table_share_ : float
    """

    stored_as = "binning"

    def __init__(self, form: str = "isotonic", *, target: str | None = None) -> None:
        self.form = form
        self.target = target

    @property
    def method_name(self) -> str:
        return self.form

    def check_settings(self) -> None:
        if self.form not in tuple(_BINS):
            raise unknown("form", self.form, _BINS)

    def _cells(self, probs: Array) -> Array:
        """Each probability's place in the flattened table."""
        bins, position = _BINS[self.form], probs
        if self.form == "isotonic":
            position = 0.5 + (safe_log(probs) - safe_log(1 - probs)) / (2 * _LOG_ODDS_REACH)
        return np.clip(position * bins, 0, bins - 1).astype(np.int64) + bins * np.arange(
            probs.shape[1]
        )

    def _table(self, block: Block) -> Array:
        from scipy.optimize import isotonic_regression

        cells = self._cells(softmax_centred(self.beta_ * block.logits))
        shape = (cells.shape[1], _BINS[self.form])
        size, places = shape[0] * shape[1], np.arange(shape[1])
        counts = np.bincount(cells.ravel(), np.repeat(block.importance, shape[0]), size)
        counts = counts.reshape(shape)
        hits = np.bincount(block.at_target(cells), block.weights * block.importance.sum(), size)
        hits = hits.reshape(shape)
        table = np.tile((places + 0.5) / shape[1], (shape[0], 1))
        for row, count, hit in zip(table, counts, hits, strict=True):
            seen = count > 0
            row[seen] = hit[seen] / count[seen]
            if self.form == "isotonic":
                row[:] = np.interp(
                    places, places[seen], isotonic_regression(row[seen], weights=count[seen]).x
                )
        return table

    def _ends(self, centred: Array, table: Array) -> tuple[Array, Array]:
        probs = softmax_centred(self.beta_ * centred)
        # A masked class stays at zero, and a row of empty tables falls back to the input.
        rates = np.where(probs > 0, look_up(table.ravel(), self._cells(probs)), 0.0) + 1e-9 * probs
        return probs, rates / row_sum(rates)

    def _fit(self, sample: Sample) -> None:
        sample = usable_rows(sample, self.target_)
        problem = Problem.of(sample, self.target_)
        self.beta_ = fit_beta(problem)
        problem.warn_if_odd(self.beta_)
        held_out = []
        for fold in make_folds(sample):
            train, held = (Problem.of(part, self.target_).whole() for part in fold)
            ends = self._ends(held.logits, self._table(train))
            held_out.append([held.weights * held.importance.sum(), *map(held.at_target, ends)])
        weights, plain, binned = np.concatenate(held_out, axis=1)
        self.table_share_ = minimise(
            lambda share: -weights @ safe_log((1 - share) * plain + share * binned), 0, 0.99, 1e-3
        )
        self.table_ = self._table(problem.whole())

    def _forward(self, centred: Array, features: Any) -> Prediction:
        plain, binned = self._ends(centred, self.table_)
        return Probabilities((1 - self.table_share_) * plain + self.table_share_ * binned)
