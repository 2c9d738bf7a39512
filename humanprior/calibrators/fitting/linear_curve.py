"""The loss as a function of α, where each probability is linear in α. It is convex."""

from dataclasses import dataclass

import numpy as np

from humanprior.core.numerics import TINY, safe_log
from humanprior.core.types import Array


@dataclass(frozen=True)
class LinearCurve:
    weights: Array
    start: Array
    end: Array

    def _probs(self, alpha: float) -> Array:
        return (1 - alpha) * self.start + alpha * self.end

    def __call__(self, alpha: float) -> float:
        return -float(self.weights @ safe_log(self._probs(alpha)))

    def best(self) -> float:
        """The α from 0 to 1 with the lowest loss, by Newton's method within a bracket."""
        change = self.end - self.start

        def slope_and_curvature(alpha: float) -> tuple[float, float]:
            ratios = change / np.maximum(self._probs(alpha), TINY)
            weighted = self.weights * ratios
            return -float(weighted.sum()), float(weighted @ ratios)

        if slope_and_curvature(0)[0] >= 0:
            return 0.0
        if slope_and_curvature(1)[0] <= 0:
            return 1.0
        low, high, alpha = 0.0, 1.0, 0.3
        while high - low > 1e-7:
            slope, curvature = slope_and_curvature(alpha)
            low, high = (low, alpha) if slope > 0 else (alpha, high)
            # In the log odds of α, since the curve is steep near both ends.
            scale = alpha * (1 - alpha)
            step = -slope / (curvature * scale)
            if abs(step) < 1e-3:
                return alpha + step * scale
            odds = alpha / (1 - alpha) * np.exp(np.clip(step, -3, 3))
            guess = float(odds / (1 + odds))
            alpha = guess if low < guess < high else (low + high) / 2
        return alpha
