"""Fit `softmax(β·z + b)`, with a ridge on the class biases b that follows the evidence for them.

The biases are taken to be normal with an unknown spread, which is estimated from how far the rows
pull on them beyond noise (empirical Bayes). This needs no held-out rows, so it works on few rows.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from humanprior.calibrators.fitting.problem import Block, Problem
from humanprior.core.blocks import one_blas_thread
from humanprior.core.numerics import MASKED_BELOW, softmax
from humanprior.core.types import Array

# The standard deviations of the biases that are weighed, all equally likely beforehand.
_SPREADS = np.geomspace(0.02, 5, 25)
_LEAST_CURVATURE = 1e-9


class _Slopes(NamedTuple):
    """The mean loss, and its first and second derivatives in β and in each bias."""

    loss: float
    of_beta: float
    of_bias: Array
    beta_beta: float
    beta_bias: Array
    bias_bias: Array
    # The mean squared distance of the target from the probabilities.
    squared_error: float


def _block_slopes(block: Block, beta: float, bias: Array) -> _Slopes:
    logits, weights = block.logits.astype(float), block.row_weights
    scores = beta * logits + bias
    probs = softmax(scores)
    log_totals = scores.max(axis=1) - np.log(probs.max(axis=1))
    logits[logits < MASKED_BELOW] = 0
    logits -= np.vecdot(probs, logits)[:, None]
    tilted, squares, mean = probs * logits, weights @ probs**2, weights @ probs
    shares = block.weights / weights[block.rows]
    return _Slopes(
        loss=weights @ log_totals - block.weights @ block.at_target(scores),
        of_beta=-float(block.weights @ block.at_target(logits)),
        of_bias=mean - np.bincount(block.columns, block.weights, len(bias)),
        beta_beta=weights @ np.vecdot(tilted, logits),
        beta_bias=weights @ tilted,
        bias_bias=mean - squares,
        squared_error=squares.sum() + block.weights @ (shares - 2 * block.at_target(probs)),
    )


def _slopes(problem: Problem, beta: float, bias: Array) -> _Slopes:
    parts = problem.map(partial(_block_slopes, beta=beta, bias=bias))
    return _Slopes(*(np.sum(values, axis=0) for values in zip(*parts, strict=True)))


def _ridge(at: _Slopes, bias: Array, problem: Problem, rows: float) -> float:
    # Adding one number to all biases changes nothing, so only this share of them is free.
    free = 1 - 1 / len(bias)
    # What a change of β could mend is no evidence for a bias.
    via_beta = at.beta_bias / (at.beta_beta + _LEAST_CURVATURE)
    curvature = np.maximum(at.bias_bias - via_beta * at.beta_bias, _LEAST_CURVATURE) / free
    estimates = bias - (at.of_bias - via_beta * at.of_beta) / curvature
    # A row's noise, as a multiple of one label's. Many votes lower it, as far as they agree with p.
    noise = max(
        at.squared_error / (at.bias_bias.sum() + _LEAST_CURVATURE),
        np.average(1 / problem.n_votes, weights=problem.target.sum(axis=1)),
    )
    variances = free * (_SPREADS[:, None] ** 2 + noise / (rows * curvature))
    evidence = -free / 2 * (np.log(variances) + estimates**2 / variances).sum(axis=1)
    spread = np.exp(np.average(np.log(_SPREADS), weights=np.exp(evidence - evidence.max())))
    return float(noise / (2 * spread**2))


def bias_ridge(problem: Problem, beta: float, rows: float) -> float:
    """Return λ for the penalty `λ·|b|² / rows`, from one pass at temperature scaling's β."""
    bias = np.zeros(problem.logits.shape[1])
    return _ridge(_slopes(problem, beta, bias), bias, problem, rows)


def fit_bias(problem: Problem, beta: float, rows: float) -> tuple[float, Array]:
    """Return β and the biases, starting from temperature scaling's β."""
    bias = np.zeros(problem.logits.shape[1])
    # Seen from zero, a large bias looks smaller than it is, so the ridge is set a second time.
    for _ in range(2):
        beta, bias = _refit(problem, beta, bias, rows)
    return beta, bias


def _refit(problem: Problem, beta: float, bias: Array, rows: float) -> tuple[float, Array]:
    from scipy.optimize import minimize

    start = _slopes(problem, beta, bias)
    ridge = _ridge(start, bias, problem, rows) / rows
    units = (np.append(start.beta_beta, start.bias_bias + 2 * ridge) + 1e-30) ** -0.5
    units[0] = min(units[0], problem.beta_bounds[1])

    def penalised(vector: Array) -> tuple[float, Array]:
        point = vector * units
        at, biases = _slopes(problem, point[0], point[1:]), point[1:]
        gradient = np.append(at.of_beta, at.of_bias + 2 * ridge * biases)
        return at.loss + ridge * biases @ biases, gradient * units

    bounds = [np.divide(problem.beta_bounds, units[0]), *[(None, None)] * len(bias)]
    with one_blas_thread():
        found = minimize(
            penalised,
            np.append(beta, bias) / units,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            options={"ftol": 1e-12, "gtol": 1e-5},
        )
    point = found.x * units
    return float(point[0]), point[1:]
