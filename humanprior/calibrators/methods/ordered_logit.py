"""Ordered logit (McCullagh 1980): one slope on the model's expected grade, and K - 1 cuts."""

from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fitting.folds import row_weights, usable_rows
from humanprior.calibrators.prediction import Logits, Prediction
from humanprior.core.numerics import MASKED_BELOW, centre, sigmoid, softmax_centred
from humanprior.core.optimiser import minimise
from humanprior.core.types import Array
from humanprior.data.sample import Sample

# So much of a row is spread over all grades, so that one which nobody gave stays possible.
_PSEUDO_ROWS = 0.5
# Stands for the cuts at infinity, below the lowest grade and above the highest.
_FAR = 1e4


def _expected_grade(centred: Array) -> Array:
    """Return each row's mean grade under the model, on a scale from -1 to 1."""
    grades = np.linspace(-1, 1, centred.shape[1])[:, None]
    return softmax_centred(centred) @ grades.astype(centred.dtype)


def _log_sigmoid(x: Array) -> Array:
    return np.minimum(x, 0.0) - np.log(1 + np.exp(np.minimum(x, -x)))


def _log_probs(location: Array, cuts: Array) -> Array:
    """Write σ(upper - location) - σ(lower - location) as a product, which keeps its tails."""
    lower, upper = np.append(-_FAR, cuts), np.append(cuts, _FAR)
    constants = (x.astype(location.dtype) for x in (lower, upper, np.log(-np.expm1(lower - upper))))
    lower, upper, width = constants
    return _log_sigmoid(upper - location) + _log_sigmoid(location - lower) + width


class OrderedLogit(Calibrator):
    """`P(grade ≤ k) = σ(cut_k - slope·m)`, where m is the grade that the model expects.

    Attributes
    ----------
    slope_ : float
        For an expected grade that runs from -1 to 1.
    cuts_ : array of shape (K - 1,)
    """

    stored_as = "ordered-logit"
    aims_at_mix = True
    spares_absent_classes = False

    def __init__(self, *, target: str | None = None) -> None:
        self.target = target

    def _fit(self, whole: Sample) -> None:
        sample = usable_rows(whole, self.target_)
        expected, weights = (
            _expected_grade(centre(sample.logits[:].astype(float))),
            row_weights(sample),
        )
        wanted = sample.distribution(self.target_).toarray() * (weights / weights.sum())[:, None]
        wanted += _PSEUDO_ROWS / len(sample) / wanted.size

        # The values are the slope, the first cut, and the logs of the steps to the others.
        def cuts_of(values: Array) -> Array:
            return np.cumsum([values[1], *np.exp(values[2:])])

        def loss(values: Array) -> tuple[float, Array]:
            location, cuts = values[0] * expected, cuts_of(values)
            below = sigmoid(cuts - location)
            by_cut = wanted[:, :-1] * (1 - below) - wanted[:, 1:] * below
            by_step = np.cumsum(by_cut.sum(axis=0)[::-1])[::-1]
            steps = np.diff(cuts)
            by_step[1:] = steps * (by_step[1:] + wanted[:, 1:-1].sum(axis=0) / np.expm1(steps))
            gradient = np.append(np.sum(by_cut * expected), -by_step)
            return -float(np.vdot(wanted, _log_probs(location, cuts))), gradient

        shares = np.cumsum(wanted.sum(axis=0))[:-1] / wanted.sum()
        cuts = np.log(shares / (1 - shares))
        start = np.array([0, cuts[0], *np.log(np.diff(cuts))])
        # Without limits, a trial step could overflow.
        bounds = np.full(len(start), -np.inf), np.full(len(start), np.inf)
        bounds[0][2:], bounds[1][2:] = -30, 5
        ones = np.ones(len(start))
        found = minimise(loss, start, ones, gradient_tolerance=1e-7, bounds=bounds).point
        self.slope_, self.cuts_ = float(found[0]), cuts_of(found)

    def _forward(self, centred: Array, features: Any) -> Prediction:
        logs = _log_probs(self.slope_ * _expected_grade(centred), self.cuts_)
        return Logits(np.where(centred > MASKED_BELOW, logs, centred))
