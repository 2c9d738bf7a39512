"""The bias, diagonal and matrix terms that some methods add to the logits."""

import numpy as np

from humanprior.calibrators.fitting.objective import Term, Weights
from humanprior.core.blocks import evenly_spaced
from humanprior.core.numerics import (
    MASKED,
    MASKED_BELOW,
    may_be_masked,
    relative_logits,
    softmax_centred,
)
from humanprior.core.types import Array
from humanprior.data.sample import Sample

# Scaled logits this far below the top all mean "impossible", and must not sway a weight.
LOWEST = -30.0
# A model that is always sure has none, and its first step would be far too long.
_LEAST_CURVATURE = 1e-3


def scaled_logits(centred: Array, beta: float) -> Array:
    return np.clip(beta * centred, MASKED, 0)


def bounded_relative(scaled: Array) -> Array:
    bounded = np.clip(scaled, LOWEST, 0)
    if may_be_masked(scaled):
        bounded = np.where(scaled > MASKED_BELOW, bounded, scaled)
    return relative_logits(bounded)


def few_rows(sample: Sample) -> Sample:
    """Enough to measure the loss's curvature, which spares a fit half of its steps."""
    return sample.take(evenly_spaced(len(sample), max(100, 2**14 // sample.n_classes)))


def curvature_along(scaled: Array, inputs: Array) -> float:
    """The loss's second derivative in one weight on all of the N×K inputs."""
    probs = softmax_centred(scaled)
    deviations = inputs - np.vecdot(probs, inputs)[:, None]
    return float(np.vecdot(probs, deviations**2).mean()) + _LEAST_CURVATURE


def linear_terms(parts: tuple[str, ...], scaled: Array, inputs: Array) -> dict[str, Term]:
    """Weights that add to the scaled logits."""
    k, probs, squares = scaled.shape[1], softmax_centred(scaled), inputs**2
    variance = probs * (1 - probs) + _LEAST_CURVATURE / k
    terms = {
        "bias": Term((k,), 10, float(variance.mean())),
        "diagonal": Term((k,), 30, float(np.mean(variance * squares))),
        "matrix": Term((k, k), 100, float(variance.mean() * squares.mean())),
    }
    return {name: terms[name] for name in parts}


def add_linear(scores: Array, inputs: Array, weights: Weights) -> Array:
    scores = scores + weights["bias"]
    if "diagonal" in weights:
        scores = scores + inputs * weights["diagonal"]
    return scores + inputs @ weights["matrix"] if "matrix" in weights else scores


def linear_gradients(slope: Array, inputs: Array, weights: Weights) -> Weights:
    gradients = {"bias": np.ones(len(slope), slope.dtype) @ slope}
    if "diagonal" in weights:
        gradients["diagonal"] = np.einsum("nk,nk->k", slope, inputs)
    if "matrix" in weights:
        gradients["matrix"] = inputs.T @ slope
    return gradients
