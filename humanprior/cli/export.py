"""Write a calibrator as an ONNX model, from `logits` (and `features`) to `probs`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from humanprior.cli import options
from humanprior.core.ownership import check_output
from humanprior.errors import InputError, warn


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("calibrator", type=Path, metavar="CALIBRATOR")
    options.add_out(parser, "FILE", "the .onnx file to write")


def run(args: Namespace) -> None:
    from humanprior.deploy.onnx_graph import ONNX, export_onnx

    check_output(args.out, ONNX)
    calibrator, sets = options.read_calibrator(args.calibrator)
    if calibrator is None:
        raise InputError(
            f"{args.calibrator} holds conformal sets over the raw model, and no calibrator."
        )
    if sets is not None:
        warn("Only the calibrator is exported, not the conformal sets.")
    export_onnx(calibrator, args.out)
    print(f"Wrote {args.out}.")
