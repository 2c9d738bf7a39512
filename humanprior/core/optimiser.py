"""Named arrays as one vector, which is how SciPy's optimisers take them."""

import itertools
import math
from collections.abc import Mapping

import numpy as np

from humanprior.core.types import Array


class WeightVector:
    def __init__(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        ends = [0, *itertools.accumulate(map(math.prod, shapes.values()))]
        spans = itertools.starmap(slice, itertools.pairwise(ends))
        self._places = list(zip(shapes, shapes.values(), spans, strict=True))
        self.size = ends[-1]

    def flat(self, values: Mapping[str, Array | float]) -> Array:
        """Each value is broadcast to its shape. Other names are passed over."""
        vector = np.empty(self.size)
        for name, part in self.named(vector).items():
            part[...] = values[name]
        return vector

    def named(self, vector: Array) -> dict[str, Array]:
        return {name: vector[span].reshape(shape) for name, shape, span in self._places}
