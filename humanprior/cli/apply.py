"""Write calibrated probabilities, and any conformal sets or flags for review."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from humanprior.cli import options
from humanprior.cli.inputs import input_paths
from humanprior.data.checks import check_number
from humanprior.data.sample import Sample
from humanprior.decisions.adapting import CHANGES, adapted_blocks, calibrator_to_adapt
from humanprior.decisions.applying import destination, output_blocks, write_questions
from humanprior.io.outputs import OutputBlock


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "calibrator", type=Path, metavar="CALIBRATOR", help="from fit, conformalize or threshold"
    )
    options.add_files(parser, *options.SCORES, "features", "opinion")
    parser.add_argument(
        "--top-k", type=int, metavar="K", help="also write the K most probable classes"
    )
    text = "adapt to these rows as a batch, whose mix of classes or whose quality has changed"
    parser.add_argument("--adapt", choices=tuple(CHANGES), help=text)
    options.add_out(parser, "FILE", ".npy, .zarr, .parquet, .csv or .tsv")


def run(args: Namespace) -> None:
    fitted = options.read_fitted(args.calibrator)
    if args.adapt:
        fitted = fitted.map(lambda own: calibrator_to_adapt(own, str(args.calibrator)))
    out = destination(args.out, fitted.first, args.top_k, input_paths(args))
    samples = options.read_samples(args, fitted)

    def blocks_of(sample: Sample, own: Any) -> Iterator[OutputBlock]:
        if args.top_k is not None:
            check_number("--top-k", args.top_k, 1, sample.n_classes)
        adapted = adapted_blocks(own, sample, args.adapt) if args.adapt else None
        return output_blocks(own, sample, args.top_k, adapted)

    rows = write_questions(out, samples, samples.map(blocks_of, fitted))
    print(f"Wrote {rows:,} rows to {args.out}.")
