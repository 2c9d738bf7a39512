"""Find the inverse temperature β with the lowest loss, by Newton's method."""

import math
from functools import partial

import numpy as np

from humanprior.calibrators.fitting.problem import Block, Problem
from humanprior.core.types import Array

# Halley's step leaves an error of about its cube. A wider limit saves a large problem a pass.
_LAST_STEP, _LAST_LARGE_STEP = 1e-3, 0.04


def _derivatives(block: Block, beta: float) -> Array:
    """The loss's first three derivatives in β, and the mean logit of the target."""
    z, ones = block.logits, np.ones(block.logits.shape[1], np.float32)
    weighted = z * np.float32(beta)
    np.exp(weighted, out=weighted)
    total = (weighted @ ones).astype(np.float64)
    weighted *= z
    mean, square = weighted @ ones / total, np.vecdot(weighted, z) / total
    weighted *= z
    skew = np.vecdot(weighted, z) / total - 3 * mean * square + 2 * mean**3
    slope, curvature, third = np.stack([mean, square - mean * mean, skew]) @ block.row_weights
    observed = block.weights @ block.at_target(z)
    return np.array([slope - observed, curvature, third, observed])


def _newton(problem: Problem, beta: float, bounds: tuple[float, float]) -> float:
    """The loss is convex in β, so a step that leaves the bracket is replaced by bisection."""
    low, high = bounds
    for done in range(100):
        slope, curvature, third, observed = np.sum(
            problem.map(partial(_derivatives, beta=beta)), axis=0
        )
        if observed == 0:
            # All of the target sits on top classes, so sharper is always better.
            return bounds[1]
        low, high = (low, beta) if slope > 0 else (beta, high)
        # Newton's step in log β, where the slope is closer to a straight line.
        step = -slope / (curvature * beta) if curvature > 0 else math.inf
        if abs(step) < (_LAST_STEP if problem.is_small else _LAST_LARGE_STEP):
            bend = step * beta * third / (2 * curvature)
            if abs(bend) < 2 * _LAST_LARGE_STEP:
                return float(np.clip(beta * (1 + step / (1 + bend)), *bounds))
        if high / low < 1 + 1e-6:
            return beta
        # The bracket starts very wide, so a first long step is shortened and not replaced.
        if not done and math.isfinite(step):
            step = min(max(step, -1), 1)
        guess = beta * math.exp(step) if abs(step) < 2 else math.nan
        beta = guess if low < guess < high else math.sqrt(low * high)
    raise ArithmeticError(f"The temperature fit did not converge; β is between {low} and {high}.")


def fit_beta(problem: Problem) -> float:
    beta = _newton(problem.thinned, 1.0, problem.beta_bounds)
    return beta if problem.is_small else _newton(problem, beta, problem.beta_bounds)
