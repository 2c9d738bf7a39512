"""What `apply` and `predict` write for each row: probabilities, and what a wrapper decides."""

from collections.abc import Callable

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.core.numerics import softmax
from humanprior.core.types import Array
from humanprior.data.sample import Sample
from humanprior.decisions.review import ReviewThreshold
from humanprior.decisions.sets import ConformalSets

Wrapper = ConformalSets | ReviewThreshold


def row_outputs(
    calibrator: Calibrator | None,
    wrapper: Wrapper | None,
    sample: Sample,
    top_k: int | None,
    adapted: Callable[[Array, slice], Array] | None = None,
) -> Callable[[Array, slice], dict[str, Array]]:
    """A function from one block of logits and its rows to that block's output arrays."""
    rule = wrapper if isinstance(wrapper, ReviewThreshold) else None
    sets_of = wrapper.block_sets(sample) if isinstance(wrapper, ConformalSets) else None

    def probs_of(logits: Array, rows: slice) -> Array:
        if adapted:
            return adapted(logits, rows)
        source = rule or calibrator
        return softmax(logits) if source is None else source.block_probs(logits, sample, rows)

    def outputs(logits: Array, rows: slice) -> dict[str, Array]:
        unrounded = probs_of(logits, rows)
        probs = unrounded.astype(logits.dtype, copy=False)
        block = {"probs": probs}
        if rule:
            block["review"] = unrounded.max(axis=1) < rule.threshold_
        if top_k:
            block["top_k"] = np.argsort(-probs, axis=1, kind="stable")[:, :top_k].copy()
        return block | ({"sets": sets_of(logits, rows)} if sets_of else {})

    return outputs
