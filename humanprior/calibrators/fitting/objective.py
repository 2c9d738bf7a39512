"""A loss over named arrays of weights, and its minimum under a ridge penalty."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from humanprior.calibrators.fitting.folds import MAX_CELLS
from humanprior.calibrators.fitting.problem import Block, Problem
from humanprior.core.blocks import map_threads, one_blas_thread
from humanprior.core.findings import warn
from humanprior.core.optimiser import MAX_STEPS, WeightVector, minimise
from humanprior.core.progress import tick
from humanprior.core.types import Array

Weights = dict[str, Array]
Penalties = dict[str, float]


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
    # No penalty setting raises the ridge above this.
    most: float = np.inf


@dataclass
class Objective:
    terms: dict[str, Term]
    rows: int
    loss_and_gradient: Callable[[Weights], tuple[float, Weights]]

    def __post_init__(self) -> None:
        self._layout = WeightVector({name: term.shape for name, term in self.terms.items()})
        self._last: tuple[Array, float, Array] | None = None

    def _at(self, vector: Array) -> tuple[float, Array]:
        """The last answer is kept, since a search starts where the one before it ended."""
        weights = vector.astype(np.float32)
        if self._last is None or not np.array_equal(weights, self._last[0]):
            tick()
            loss, gradients = self.loss_and_gradient(self._layout.named(weights))
            self._last = weights, loss, self._layout.flat(gradients)
        return self._last[1:]

    @cached_property
    def _loss_of_base(self) -> float:
        return self._at(np.zeros(self._layout.size))[0]

    def minimise(self, penalties: Penalties, start: Weights | None, tolerance: float) -> Weights:
        """Return the weights with the lowest penalised loss."""

        def flat(value: Callable[[Term], float | Array]) -> Array:
            return self._layout.flat({name: value(term) for name, term in self.terms.items()})

        ridge = flat(lambda t: t.ridge * (penalties[t.knob] if t.knob else 1))
        ridge = np.minimum(ridge, flat(lambda t: t.most)) / self.rows
        first = flat(lambda t: t.start) if start is None else self._layout.flat(start)

        def penalised(vector: Array) -> tuple[float, Array]:
            loss, gradient = self._at(vector)
            return loss + float(ridge @ (vector * vector)), gradient + 2 * ridge * vector

        with one_blas_thread():
            base, units = self._loss_of_base, (flat(lambda t: t.curvature) + 2 * ridge) ** -0.5
            # L-BFGS starts with a step of length 1, which this makes Newton's step.
            length = min(float(np.linalg.norm(penalised(first)[1] * units)), 1.0)
        found = minimise(
            penalised,
            first,
            units * length,
            gradient_tolerance=1e-6 * length,
            loss_tolerance=tolerance,
        )
        if found.cut_short:
            warn(
                "not-converged",
                f"The fit stopped after {MAX_STEPS} steps, short of its optimum. Raise penalty.",
            )
        # Never worse than the base, whose weights are all zero.
        return self._layout.named((found.loss <= base) * found.point)


LossAndGradient = Callable[[Weights], tuple[float, Weights]]


def _added(parts: Iterable[tuple[float, Weights]]) -> tuple[float, Weights]:
    total, gradients = 0.0, Weights()
    for loss, part in parts:
        total += loss
        gradients = {name: gradients.get(name, 0) + values for name, values in part.items()}
    return total, gradients


def summed_over_blocks(
    problem: Problem, prepared: Callable[[Block], LossAndGradient]
) -> LossAndGradient:
    """What `prepared` computes is kept if memory allows, and otherwise computed in each pass."""
    if problem.logits.shape[0] * problem.logits.shape[1] > MAX_CELLS:
        return lambda weights: _added(problem.each(lambda block: prepared(block)(weights)))
    kept = problem.map(prepared, scale=3)
    return lambda weights: _added(map_threads(lambda part: part(weights), kept))
