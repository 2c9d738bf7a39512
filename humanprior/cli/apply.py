"""Write calibrated probabilities, and the sets of a conformalized calibrator."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from humanprior.cli import options
from humanprior.core.blocks import map_blocks
from humanprior.core.checks import check_number
from humanprior.core.names import numbered
from humanprior.core.numerics import softmax
from humanprior.core.types import Array
from humanprior.errors import listing, warn
from humanprior.io.outputs import Block, Layout, check_destination, write_predictions


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "calibrator", type=Path, metavar="CALIBRATOR", help="from fit or conformalize"
    )
    options.add_files(parser, "logits", "probs", "features", "opinion")
    parser.add_argument(
        "--top-k", type=int, metavar="K", help="also write the K most probable classes"
    )
    options.add_out(parser, "FILE", ".npy, .zarr, .parquet, .csv or .tsv")


def run(args: Namespace) -> None:
    calibrator, sets = options.read_calibrator(args.calibrator)
    check_destination(args.out, top_k=bool(args.top_k), sets=sets is not None)
    sample, aligned = options.read_sample(args, sets or calibrator)
    if args.top_k is not None:
        check_number("--top-k", args.top_k, 1, sample.n_classes)
    sets_of = sets and sets.block_sets(sample)

    def work(logits: Array, rows: slice) -> Block:
        probs = (
            softmax(logits) if calibrator is None else calibrator.block_probs(logits, sample, rows)
        )
        block = {"probs": probs}
        if args.top_k:
            block["top_k"] = np.argsort(-probs, axis=1, kind="stable")[:, : args.top_k].copy()
        return block | ({"sets": sets_of(logits, rows)} if sets_of else {})

    if sample.reordered and args.out.suffix.lower() == ".npy":
        warn(
            f"{args.out} has no room for names, and its columns follow the calibrator's classes "
            f"({listing(sample.classes or ())}), not the input's order."
        )
    layout = Layout(len(sample), sample.classes or numbered(sample.n_classes), aligned.ids)
    write_predictions(args.out, layout, lambda: map_blocks(work, sample.logits, scale=2))
    print(f"Wrote {len(sample):,} rows to {args.out}.")
