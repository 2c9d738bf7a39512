"""Platt scaling of a yes-or-no question, with a prior that holds it steady on a few positives."""

from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fitting.folds import row_weights, usable_rows
from humanprior.calibrators.fitting.problem import Problem
from humanprior.calibrators.prediction import Logits, Prediction
from humanprior.core.numerics import MASKED_BELOW, centre, sigmoid
from humanprior.core.optimiser import minimise
from humanprior.core.types import Array
from humanprior.data.sample import Sample

# The standard deviations of log β and of the shift, about a model that is right as it is. Training
# with class weights shifts a rare label's logit by several units.
_SPREADS = np.array([0.5, 3.0])
# As in Platt's own targets, a part of one answer is spread over both classes of all rows.
_PSEUDO_VOTES = 0.3


class Platt(Calibrator):
    """`σ(β·(z + shift))`, where z is the logit of yes. `Auto` tries it."""

    stored_as = "platt"

    def __init__(self, *, target: str | None = None) -> None:
        self.target = target

    def _fit(self, whole: Sample) -> None:
        sample = usable_rows(whole, self.target_)
        logits = np.diff(centre(sample.logits[:].astype(float)))[:, 0]
        votes = Problem.of(sample, self.target_).n_votes
        yes = sample.distribution(self.target_).toarray()[:, 1]
        yes += (0.5 - yes) * _PSEUDO_VOTES / (votes.sum() + _PSEUDO_VOTES)
        # Votes on one item say less than as many items would. A masked class says nothing.
        weights = row_weights(sample) * np.sqrt(votes.mean()) * (np.abs(logits) < -MASKED_BELOW)

        def loss(values: Array) -> tuple[float, Array]:
            beta, pull = np.exp(values[0]), values / _SPREADS**2
            scaled = beta * (logits + values[1])
            errors = weights * (sigmoid(scaled) - yes)
            value = weights @ (np.logaddexp(0, scaled) - yes * scaled) + pull @ values / 2
            return value, np.array([errors @ scaled, beta * errors.sum()]) + pull

        units, limits = np.full(2, len(sample) ** -0.5), np.array([20.0, np.inf])
        found = minimise(
            loss, np.zeros(2), units, gradient_tolerance=1e-6, bounds=(-limits, limits)
        )
        self.beta_, self.shift_ = float(np.exp(found.point[0])), float(found.point[1])

    def _forward(self, centred: Array, features: Any) -> Prediction:
        return Logits(self.beta_ * (centred + np.array([0, self.shift_], centred.dtype)))
