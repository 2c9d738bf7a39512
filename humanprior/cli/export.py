"""Write a calibrator as an ONNX model, from `logits` (and `features`) to `probs`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from humanprior.cli import options
from humanprior.errors import warn
from humanprior.io.ownership import check_output


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("calibrator", type=Path, metavar="CALIBRATOR")
    options.add_out(parser, "FILE", "the .onnx file to write")


def run(args: Namespace) -> None:
    from humanprior.deploy.onnx_graph import ONNX, export_onnx

    check_output(args.out, ONNX)
    calibrator, sets = options.need_calibrator(args.calibrator)
    if sets is not None:
        warn("Only the calibrator is exported, not the conformal sets or review threshold.")
    export_onnx(calibrator, args.out)
    print(f"Wrote {args.out}.")
