"""Write calibrated probabilities, and any conformal sets or flags for review."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from humanprior.cli import options
from humanprior.cli.inputs import input_paths
from humanprior.core.errors import InputError
from humanprior.core.findings import warn
from humanprior.data.checks import check_number
from humanprior.decisions.adapting import CHANGES, adapted_blocks
from humanprior.decisions.applying import destination, output_blocks, write_blocks
from humanprior.decisions.monitoring import summary_of
from humanprior.decisions.review import ReviewThreshold
from humanprior.decisions.sets import ConformalSets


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
    calibrator, wrapper = options.read_calibrator(args.calibrator)
    sets = wrapper if isinstance(wrapper, ConformalSets) else None
    rule = wrapper if isinstance(wrapper, ReviewThreshold) else None
    out = destination(args.out, wrapper, args.top_k, input_paths(args))
    if args.adapt:
        if sets or calibrator is None:
            raise InputError(
                f"{args.calibrator} holds conformal sets, whose coverage does not carry over to "
                "adapted probabilities. Leave out --adapt, or give the file that fit wrote."
            )
        summary_of(calibrator, str(args.calibrator))
        if rule:
            warn(
                "adapted-review",
                "review follows the adapted probabilities, so its error rate or share may differ.",
            )
    sample = options.read_sample(args, wrapper or calibrator)
    if args.top_k is not None:
        check_number("--top-k", args.top_k, 1, sample.n_classes)
    adapted = adapted_blocks(calibrator, sample, args.adapt) if calibrator and args.adapt else None
    write_blocks(out, sample, output_blocks(calibrator, wrapper, sample, args.top_k, adapted))
    print(f"Wrote {len(sample):,} rows to {args.out}.")
