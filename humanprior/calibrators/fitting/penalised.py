"""Calibrators with many values: a simple base, plus weights that a ridge pulls toward zero.

With all weights at zero a calibrator equals its base. The ridge's strength is chosen by
cross-validation, so on little data it stays near that base.
"""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fitting.folds import (
    Fold,
    accuracy_drop,
    held_out_losses,
    make_folds,
    usable_rows,
)
from humanprior.core.blocks import one_blas_thread
from humanprior.core.checks import check_number
from humanprior.core.sample import Sample
from humanprior.core.types import Array
from humanprior.errors import quietly, warn

Weights = dict[str, Array]
Penalties = dict[str, float]

# The penalties tried, strongest first. The walk stops once the held-out loss rises.
PATH = (100.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01)
_MAX_STEPS = 500


@dataclass(frozen=True)
class Term:
    """One array of weights. Its ridge is `ridge × the setting named by knob / rows`."""

    shape: tuple[int, ...]
    ridge: float | Array
    # Roughly the loss's second derivative. It only conditions the search.
    curvature: float | Array
    knob: str | None = "penalty"
    start: float | Array = 0.0


@dataclass(frozen=True)
class Objective:
    terms: dict[str, Term]
    rows: int
    loss_and_gradient: Callable[[Weights], tuple[float, Weights]]

    def minimise(self, penalties: Penalties, start: Weights | None, tolerance: float) -> Weights:
        from scipy.optimize import minimize

        def flat(values: Callable[[str, Term], float | Array]) -> Array:
            return np.concatenate(
                [np.broadcast_to(values(k, t), t.shape).ravel() for k, t in self.terms.items()]
            )

        ridge = flat(lambda _, t: t.ridge * (penalties[t.knob] if t.knob else 1) / self.rows)
        scale = np.sqrt(flat(lambda _, t: t.curvature) + 2 * ridge)
        ends = np.cumsum([0, *(math.prod(term.shape) for term in self.terms.values())])

        def unflat(vector: Array) -> Weights:
            spans = zip(self.terms.items(), ends, ends[1:], strict=False)
            return {name: vector[a:b].reshape(term.shape) for (name, term), a, b in spans}

        def penalised(scaled: Array) -> tuple[float, Array]:
            vector = scaled / scale
            loss, gradients = self.loss_and_gradient(unflat(vector.astype(np.float32)))
            gradient = np.concatenate([gradients[name].ravel() for name in self.terms])
            return loss + float((ridge * vector * vector).sum()), (
                gradient + 2 * ridge * vector
            ) / scale

        first = flat(lambda name, term: term.start if start is None else start[name]) * scale
        options = {"maxiter": _MAX_STEPS, "ftol": tolerance, "gtol": 1e-6}
        with one_blas_thread():
            result = minimize(penalised, first, jac=True, method="L-BFGS-B", options=options)
        if not np.isfinite(result.fun):
            raise ArithmeticError(f"The fit failed: {result.message}")
        if result.nit >= _MAX_STEPS:
            warn(f"The fit stopped after {_MAX_STEPS} steps, short of its optimum. Raise penalty.")
        # Never worse than the base, whose weights are all zero.
        improved = result.fun <= penalised(np.zeros_like(first))[0]
        return unflat(improved * result.x / scale)


class PenalisedCalibrator(Calibrator):
    """A subclass writes `_prepare`, which fits the base and returns the weights' objective."""

    penalty: float | None
    weights_: Weights

    def _prepare(self, sample: Sample) -> Objective:
        raise NotImplementedError

    def _knobs(self, sample: Sample) -> dict[str, float | None]:
        """Each penalty setting, None where it is to be cross-validated."""
        return {"penalty": self.penalty}

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.penalty is not None:
            check_number("penalty", self.penalty, 0, open_low=True)

    def _fit(self, sample: Sample) -> None:
        sample = usable_rows(sample, self.target_)
        knobs = self._knobs(sample)
        penalties = {name: value for name, value in knobs.items() if value is not None}
        if len(penalties) < len(knobs):
            penalties = self._cross_validate(make_folds(sample), knobs)[0]
        self.penalties_, limit = penalties, getattr(self, "max_accuracy_drop", 1)
        weights = self._prepare(sample).minimise(penalties, None, 1e-8)
        # The base keeps the accuracy limit, so weights that break it step back toward the base.
        for share in np.linspace(1, 0, 21):
            self.weights_ = {name: share * values for name, values in weights.items()}
            if limit >= 1 or accuracy_drop(self, sample) <= limit + 1e-12:
                break
        self.weight_share_ = float(share)

    def _cross_validate(
        self, folds: Sequence[Fold], knobs: dict[str, float | None]
    ) -> tuple[Penalties, Array]:
        """The best penalties, one knob after another, and each held-out row's loss under them."""
        copies = [copy.copy(self) for _ in folds]
        with quietly():
            objectives = [c._prepare(train) for c, (train, _) in zip(copies, folds, strict=True)]

        def attempt(
            penalties: Penalties, starts: Sequence[Weights | None]
        ) -> tuple[Array, list[Weights]]:
            with quietly():
                for calibrator, objective, start in zip(copies, objectives, starts, strict=True):
                    calibrator.weights_ = objective.minimise(penalties, start, 3e-6)
            return held_out_losses(copies, folds), [calibrator.weights_ for calibrator in copies]

        best = {name: value or PATH[0] for name, value in knobs.items()}
        losses, weights = attempt(best, [None] * len(folds))
        for name in (name for name, value in knobs.items() if value is None):
            for value in PATH[1:]:
                new_losses, new_weights = attempt(best | {name: value}, weights)
                # A flat stretch is walked through, since strong penalties all look alike.
                if new_losses.mean() > 1.0002 * losses.mean():
                    break
                if new_losses.mean() < losses.mean():
                    best[name], losses, weights = value, new_losses, new_weights
        return best, losses
