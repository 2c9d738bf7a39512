"""Compute and write what `apply` and `predict` give for each row: probabilities and decisions."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.core.blocks import map_blocks
from humanprior.core.errors import InputError, listing
from humanprior.core.findings import stop
from humanprior.core.types import Array
from humanprior.data.names import numbered
from humanprior.data.questions import NO_YES, Questions, as_table
from humanprior.data.sample import Sample
from humanprior.decisions.base import Decision, decisions_of
from humanprior.io import tables
from humanprior.io.outputs import Destination, OutputBlock, OutputShape, as_columns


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


def _by_label(blocks: Sequence[OutputBlock]) -> OutputBlock:
    """Put one block of each label side by side, and keep only the probability of yes."""
    if "top_k" in blocks[0]:
        raise InputError("--top-k ranks classes, and each label has only yes and no. Leave it out.")
    joined = {name: np.stack([block[name] for block in blocks], axis=1) for name in blocks[0]}
    return joined | {"probs": joined["probs"][..., NO_YES.index("yes")]}


def write_questions(
    out: Destination, samples: Questions[Sample], blocks: Questions[Iterator[OutputBlock]]
) -> int:
    """Write every question's outputs to one file, and return its count of rows.

    Labels get a column each, and other questions get rows of their own.
    """
    first, rows = samples.first, sum(map(len, samples.parts.values()))
    if not samples.are_several:
        write_blocks(out, first, blocks.first)
    elif samples.multi_label:
        shape = OutputShape(rows := len(first), [*samples.parts], first.item_ids())
        out.write(shape, map(_by_label, zip(*blocks.parts.values(), strict=True)))
    elif out.ending in tables.ENDINGS:
        shapes = samples.map(lambda x: OutputShape(len(x), x.class_names, x.item_ids()))
        tables.write_table(out.path, out.kind, as_table(shapes.map(as_columns, blocks)))
    else:
        raise InputError(f"{out.path} has no room for several questions. Write a .csv or .parquet.")
    return rows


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
