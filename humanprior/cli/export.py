"""Write an ONNX model: from `logits`, or a bundle's `pixels`, to `probs` and any decisions."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from humanprior.cli import options
from humanprior.core.errors import require
from humanprior.decisions.per_question import as_one
from humanprior.decisions.saved import is_bundle
from humanprior.io.ownership import check_output

_RESIZED = {"center": "its short side", "squash": "both sides", "border": "its long side"}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("calibrator", type=Path, metavar="CALIBRATOR", help="or a study's bundle")
    options.add_trust(parser)
    options.add_out(parser, "FILE", "the .onnx file to write")


def _in_words(resizing: dict[str, Any]) -> str:
    px, sides = resizing["px"], _RESIZED[resizing["crop_mode"]]
    return (
        f"It takes uint8 RGB `pixels` of shape (N, {px}, {px}, 3). For each image, resize {sides} "
        f"to {resizing['side']} px with Pillow's {resizing['interpolation']} filter, and cut out "
        "the centre. The file's metadata says the same, under `resizing`."
    )


def run(args: Namespace) -> None:
    from humanprior.deploy.bundle import Bundle
    from humanprior.deploy.onnx_graph import ONNX, export_onnx

    check_output(args.out, ONNX)
    path = args.calibrator
    bundle = Bundle(path, "cpu", args.trust_remote_code) if is_bundle(path) else None
    export_onnx(bundle or as_one(options.read_fitted(path)), args.out)
    print(f"Wrote {args.out}.")
    if bundle:
        notes = require("onnx", "onnx").load(args.out, format="protobuf").metadata_props
        print(_in_words(next(json.loads(x.value) for x in notes if x.key == "resizing")))
