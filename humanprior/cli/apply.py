"""Write calibrated probabilities, and the sets of a conformalized calibrator."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from humanprior.cli import options
from humanprior.core.atomic import replacing
from humanprior.core.blocks import join, map_blocks
from humanprior.evaluation import log_probs


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("calibrator", type=Path, metavar="CALIBRATOR")
    options.add_files(parser, "logits", "probs", "features")
    options.add_out(parser, "FILE", ".npy")


def run(args: Namespace) -> None:
    calibrator, sets = options.read_calibrator(args.calibrator)
    sample = options.files(args).sample(sets or calibrator)
    arrays = {args.out: np.exp(log_probs(sample, calibrator))}
    if sets:
        arrays[args.out.with_suffix(".sets.npy")] = join(
            map_blocks(sets._sets_of(sample), sample.logits)
        )
    for path, array in arrays.items():
        with replacing(path) as draft, draft.open("wb") as file:
            np.save(file, array)
