"""Minimise a smooth loss of many named arrays with L-BFGS."""

import itertools
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from humanprior.core.blocks import one_blas_thread
from humanprior.core.types import Array

MAX_STEPS = 500


class WeightVector:
    """Lays named arrays end to end in one vector, which is how SciPy's optimisers take them."""

    def __init__(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        ends = [0, *itertools.accumulate(map(math.prod, shapes.values()))]
        spans = itertools.starmap(slice, itertools.pairwise(ends))
        self._places = list(zip(shapes, shapes.values(), spans, strict=True))
        self.size = ends[-1]

    def flat(self, values: Mapping[str, Array | float]) -> Array:
        """Return one vector, with each value broadcast to its shape. Other names are ignored."""
        vector = np.empty(self.size)
        for name, part in self.named(vector).items():
            part[...] = values[name]
        return vector

    def named(self, vector: Array) -> dict[str, Array]:
        """Return the named arrays, as views of `vector`."""
        return {name: vector[span].reshape(shape) for name, shape, span in self._places}


class Minimum(NamedTuple):
    """Where a search ended. It is `cut_short` if it was still moving after `MAX_STEPS` steps."""

    point: Array
    loss: float
    cut_short: bool


def minimise(
    loss_and_gradient: Callable[[Array], tuple[float, Array]],
    start: Array,
    units: Array,
    *,
    gradient_tolerance: float,
    loss_tolerance: float = 0,
    bounds: tuple[Array, Array] | None = None,
) -> Minimum:
    """Search from `start` for the lowest loss, between the lowest and highest values in `bounds`.

    Each value moves in its own `units`. L-BFGS needs the fewest steps when these are about the
    inverse square roots of the loss's second derivatives. The search ends once no slope, in those
    units, is above `gradient_tolerance`. A `loss_tolerance` also ends it when a step gains less
    than that share of the loss, which is quicker, but may be far from the minimum of a flat loss.
    """
    from scipy.optimize import Bounds, minimize

    def in_units(moved: Array) -> tuple[float, Array]:
        loss, gradient = loss_and_gradient(start + moved * units)
        return loss, gradient * units

    limits = bounds and Bounds(*((limit - start) / units for limit in bounds))
    options = {"maxiter": MAX_STEPS, "ftol": loss_tolerance, "gtol": gradient_tolerance}
    with one_blas_thread():
        found = minimize(
            in_units, 0 * start, jac=True, method="L-BFGS-B", bounds=limits, options=options
        )
    if not np.isfinite(found.fun):
        raise ArithmeticError(f"The fit failed: {found.message}")
    point = start + found.x * units
    # The change of units can round a value to just outside its bounds.
    return Minimum(point.clip(*bounds) if bounds else point, found.fun, found.nit >= MAX_STEPS)
