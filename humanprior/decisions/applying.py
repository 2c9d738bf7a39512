"""Compute and write what `apply` and `predict` give for each row: probabilities and decisions."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.core.blocks import map_blocks
from humanprior.core.errors import listing
from humanprior.core.findings import stop
from humanprior.core.types import Array
from humanprior.data.names import numbered
from humanprior.data.sample import Sample
from humanprior.decisions.base import Decision, decisions_of
from humanprior.io.outputs import Destination, OutputBlock, OutputShape


def destination(
    out: Path, fitted: Calibrator | Decision, top_k: int | None, inputs: Sequence[Path]
) -> Destination:
    """Check before the work that `out`, and each file that goes beside it, may be written."""
    extras = ["top_k"] if top_k else []
    extras += [decision.output for decision in decisions_of(fitted)]
    return Destination(out, extras, inputs)


def write_blocks(out: Destination, sample: Sample, blocks: Iterator[OutputBlock]) -> None:
    """Write a sample's outputs, with its ids and class names where the format has room."""
    if sample.reordered and out.ending == ".npy":
        stop(
            "column-order",
            f"{out.path} has no room for names, and its columns follow the calibrator's classes "
            f"({listing(sample.classes or ())}), not the input's order. Write a .csv or .parquet.",
        )
    classes = sample.classes or numbered(sample.n_classes)
    out.write(OutputShape(len(sample), classes, sample.ids), blocks)


def output_blocks(
    fitted: Calibrator | Decision,
    sample: Sample,
    top_k: int | None,
    adapted: Callable[[Array, slice], Array] | None = None,
) -> Iterator[OutputBlock]:
    """Compute the output arrays a block of rows at a time, so that memory stays bounded."""
    deciders = {decision.output: decision.decider(sample) for decision in decisions_of(fitted)}

    def probs_of(logits: Array, rows: slice) -> Array:
        if isinstance(fitted, Decision):
            return fitted.exact_probs(logits, sample, rows)
        return fitted.block_probs(logits, sample, rows)

    def outputs(logits: Array, rows: slice) -> OutputBlock:
        probs = (adapted or probs_of)(logits, rows)
        block = {"probs": probs.astype(logits.dtype, copy=False)}
        block |= {name: decide(probs, rows) for name, decide in deciders.items()}
        if top_k:
            block["top_k"] = np.argsort(-block["probs"], axis=1, kind="stable")[:, :top_k].copy()
        return block

    return map_blocks(outputs, sample.logits, scale=2)
