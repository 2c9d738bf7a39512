"""Learn what a model's scores say about an item's class, from how well they predict answers."""

from dataclasses import dataclass, replace

import numpy as np

from humanprior.core.findings import warn
from humanprior.core.numerics import FLOOR, MASKED_BELOW, TINY, centre, row_sum, sigmoid, softmax
from humanprior.core.optimiser import MAX_STEPS, WeightVector, minimise
from humanprior.core.types import Array

# Scores whose top two classes are closer or further apart than this are on some other scale.
_USUAL_GAPS = (0.5, 8)
# The centres and standard deviations of the priors. The scores start as calibrated.
_USUAL = {"log_beta": 0.0, "lost": -4.0, "bias": 0.0, "shifts": 0.0}
_SPREAD = {"log_beta": 1.0, "lost": 3.0, "bias": 1.0, "shifts": 0.5}
# With more classes, there are too few items to learn K×K shifts from.
_MAX_SHIFTED_CLASSES = 100
# The search ends when no slope is above this, in nats for each standard error.
_TOLERANCE = 0.03


def finite_logits(logits: Array) -> Array:
    """Centre the logits. A masked class becomes merely very unlikely, since people may name it."""
    centred = centre(logits)
    if centred.min() > MASKED_BELOW:
        return centred
    lowest = np.where(centred > MASKED_BELOW, centred, 0).min(axis=1, keepdims=True)
    return np.maximum(centred, np.minimum(lowest, float(np.log(FLOOR))))


@dataclass(frozen=True)
class ScoreModel:
    """The class has the probabilities softmax(β·z + b + softmax(z)·W), unless the model is lost.

    Then they are the classes' `rates`. The shifts W let the scores take one class for another.
    """

    rates: Array
    # This brings the logits to a usual scale.
    unit: float
    free: dict[str, Array]
    # This scales each class back toward its rate, as far as the scores say nothing. Otherwise
    # useless scores would still bring a bias, with which one class can swallow the others.
    balance: Array | float = 1

    @classmethod
    def unfitted(cls, logits: Array, rates: Array) -> "ScoreModel":
        gap = np.median(-np.partition(finite_logits(logits), -2, axis=1)[:, -2])
        k = len(rates)
        shapes = {"log_beta": (), "lost": (), "bias": (k,)}
        shifts = {"shifts": (k, k)} if k <= _MAX_SHIFTED_CLASSES else {}
        free = {name: np.full(shape, _USUAL[name]) for name, shape in (shapes | shifts).items()}
        return cls(rates, float(np.clip(gap, *_USUAL_GAPS) / gap) if gap > 0 else 1.0, free)

    def inputs(self, logits: Array) -> tuple[Array, Array | None]:
        z = self.unit * finite_logits(logits.astype(float))
        return z, softmax(z) if "shifts" in self.free else None

    def unbalanced(self, z: Array, own: Array | None) -> tuple[Array, Array]:
        """Return the probabilities, and those where the model is not lost."""
        shifts = 0 if own is None else own @ self.free["shifts"]
        found = softmax(np.exp(self.free["log_beta"]) * z + self.free["bias"] + shifts)
        return found + sigmoid(self.free["lost"]) * (self.rates - found), found

    def probs(self, logits: Array) -> Array:
        odds = self.unbalanced(*self.inputs(logits))[0] * self.balance
        return odds / row_sum(odds)

    def log_likelihood(
        self, z: Array, own: Array | None, likelihood: Array
    ) -> tuple[float, dict[str, Array]]:
        """Return the log-likelihood of the answers, and its gradient by the free values."""
        (probs, found), lost = self.unbalanced(z, own), sigmoid(self.free["lost"])
        total = row_sum(probs * likelihood) + TINY
        d_probs = likelihood / total
        d_logits = (1 - lost) * found * (d_probs - row_sum(d_probs * found))
        gradient = {
            "log_beta": np.exp(self.free["log_beta"]) * np.vdot(d_logits, z),
            "lost": lost * (1 - lost) * np.vdot(d_probs, self.rates - found),
            "bias": d_logits.sum(axis=0),
        }
        return np.log(total).sum(), gradient | ({} if own is None else {"shifts": own.T @ d_logits})

    def fitted(self, logits: Array, likelihood: Array) -> "ScoreModel":
        """Refit to each item's `likelihood` of its answers under each class."""
        layout = WeightVector({name: values.shape for name, values in self.free.items()})
        usual, precision = layout.flat(_USUAL), layout.flat(_SPREAD) ** -2
        inputs = self.inputs(logits)

        def loss(vector: Array) -> tuple[float, Array]:
            model, away = replace(self, free=layout.named(vector)), vector - usual
            value, gradient = model.log_likelihood(*inputs, likelihood)
            return precision @ away**2 / 2 - value, precision * away - layout.flat(gradient)

        # L-BFGS needs fewer steps when each value is measured in about its standard error.
        items_each = layout.flat({name: len(logits) / x.size for name, x in self.free.items()})
        units = (0.1 * items_each + precision) ** -0.5
        found = minimise(loss, layout.flat(self.free), units, gradient_tolerance=_TOLERANCE)
        if found.cut_short:
            warn(
                "not-converged",
                f"The fit to the answers stopped after {MAX_STEPS} steps, short of its optimum.",
            )
        model = replace(self, free=layout.named(found.point))
        probs = model.unbalanced(*inputs)[0]
        mean = probs.mean(axis=0)
        # This is the share of the uncertainty about the class that the scores remove.
        information = 1 - np.vdot(probs, np.log(probs)) / len(probs) / (mean @ np.log(mean))
        return replace(model, balance=(self.rates / mean) ** (1 - information))
