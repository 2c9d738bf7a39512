"""Score predictions against labels and votes."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from humanprior.cli import options
from humanprior.evaluation import score_sample


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--calibrator", type=Path, help="default: the model as it is")
    options.add_files(
        parser,
        "logits",
        "probs",
        "labels",
        "votes",
        "features",
        "opinion",
        "sample_weight",
        "class_mix",
    )
    parser.add_argument("--json", action="store_true", help="print one flat JSON object")


def run(args: Namespace) -> None:
    calibrator, sets = options.read_calibrator(args.calibrator)
    sample, _ = options.read_sample(args, sets or calibrator, keep_zeros=args.calibrator is None)
    figures = score_sample(sample, calibrator).summary() | (sets.summary(sample) if sets else {})
    lines = (
        f"{name:20}{value:{',' if isinstance(value, int) else '.4f'}}"
        for name, value in figures.items()
    )
    print(json.dumps(figures) if args.json else "\n".join(lines))
