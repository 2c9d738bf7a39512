"""A loss over named arrays of weights, and its minimum under a ridge penalty."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from humanprior.core.blocks import one_blas_thread
from humanprior.core.progress import tick
from humanprior.core.types import Array
from humanprior.errors import warn

Weights = dict[str, Array]
Penalties = dict[str, float]

_MAX_STEPS = 500


@dataclass(frozen=True)
class Term:
    """One array of weights, and how it is penalised.

    Its squares are multiplied by `ridge / rows`, and by the penalty setting that `knob` names.
    """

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

    @cached_property
    def _loss_of_base(self) -> float:
        zeros = {name: np.zeros(term.shape, np.float32) for name, term in self.terms.items()}
        return self.loss_and_gradient(zeros)[0]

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
            tick()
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
        improved = result.fun <= self._loss_of_base
        return unflat(improved * result.x / scale)
