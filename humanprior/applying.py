"""What `apply` and `predict` write for each row: probabilities, and what a wrapper decides."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.core.blocks import map_blocks
from humanprior.core.numerics import softmax
from humanprior.core.types import Array
from humanprior.data.names import numbered
from humanprior.data.sample import Sample
from humanprior.decisions.review import ReviewThreshold
from humanprior.decisions.sets import ConformalSets
from humanprior.errors import listing, warn
from humanprior.io.outputs import Destination, OutputBlock, OutputShape

Wrapper = ConformalSets | ReviewThreshold


def destination(
    out: Path, wrapper: Wrapper | None, top_k: int | None, inputs: Sequence[Path]
) -> Destination:
    """Check before the work that `out`, and each file that goes beside it, may be written."""
    extras = ["top_k"] if top_k else []
    if wrapper:
        extras.append("sets" if isinstance(wrapper, ConformalSets) else "review")
    return Destination(out, extras, inputs)


def write_blocks(out: Destination, sample: Sample, blocks: Iterator[OutputBlock]) -> None:
    """Write a sample's outputs, with its ids and class names where the format has room."""
    if sample.reordered and out.ending == ".npy":
        warn(
            f"{out.path} has no room for names, and its columns follow the calibrator's classes "
            f"({listing(sample.classes or ())}), not the input's order."
        )
    classes = sample.classes or numbered(sample.n_classes)
    out.write(OutputShape(len(sample), classes, sample.ids), blocks)


def output_blocks(
    calibrator: Calibrator | None,
    wrapper: Wrapper | None,
    sample: Sample,
    top_k: int | None,
    adapted: Callable[[Array, slice], Array] | None = None,
) -> Iterator[OutputBlock]:
    """Compute the output arrays a block of rows at a time, so that memory stays bounded."""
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

    return map_blocks(outputs, sample.logits, scale=2)
