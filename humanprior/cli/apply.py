"""Write calibrated probabilities, and any conformal sets or flags for review."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from humanprior.cli import options
from humanprior.cli.inputs import input_paths
from humanprior.data.checks import check_number
from humanprior.decisions.adapting import CHANGES, adapted_blocks, calibrator_to_adapt
from humanprior.decisions.applying import destination, output_blocks, write_blocks


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "calibrator", type=Path, metavar="CALIBRATOR", help="from fit, conformalize or threshold"
    )
    options.add_files(parser, "logits", "probs", "features", "opinion")
    parser.add_argument(
        "--top-k", type=int, metavar="K", help="also write the K most probable classes"
    )
    text = "adapt to these rows as a batch, whose mix of classes or whose quality has changed"
    parser.add_argument("--adapt", choices=tuple(CHANGES), help=text)
    options.add_out(parser, "FILE", ".npy, .zarr, .parquet, .csv or .tsv")


def run(args: Namespace) -> None:
    fitted = options.read_fitted(args.calibrator)
    to_adapt = calibrator_to_adapt(fitted, str(args.calibrator)) if args.adapt else None
    fitted = to_adapt or fitted
    out = destination(args.out, fitted, args.top_k, input_paths(args))
    sample = options.read_sample(args, fitted)
    if args.top_k is not None:
        check_number("--top-k", args.top_k, 1, sample.n_classes)
    adapted = adapted_blocks(to_adapt, sample, args.adapt) if to_adapt else None
    write_blocks(out, sample, output_blocks(fitted, sample, args.top_k, adapted))
    print(f"Wrote {len(sample):,} rows to {args.out}.")
