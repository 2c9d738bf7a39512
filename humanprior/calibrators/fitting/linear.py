"""The bias, diagonal and matrix terms that some methods add to the logits."""

import numpy as np

from humanprior.calibrators.fitting.objective import Term, Weights
from humanprior.core.numerics import MASKED, MASKED_BELOW, relative_logits
from humanprior.core.types import Array

# Scaled logits this far below the top all mean "impossible", and must not sway a weight.
LOWEST = -30.0


def scaled_logits(centred: Array, beta: float) -> Array:
    return np.maximum(beta * centred, MASKED)


def bounded_relative(scaled: Array) -> Array:
    return relative_logits(np.where(scaled > MASKED_BELOW, np.maximum(scaled, LOWEST), scaled))


def linear_terms(parts: tuple[str, ...], n_classes: int, spread: float) -> dict[str, Term]:
    """Weights that add to the logits. `spread` is the mean square of their input."""
    share = 0.3 / n_classes
    terms = {
        "bias": Term((n_classes,), 10, share),
        "diagonal": Term((n_classes,), 30, 3 * share * spread),
        "matrix": Term((n_classes, n_classes), 100, share * spread),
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
