"""The files that a command reads, which its outputs must leave alone."""

from argparse import Namespace
from pathlib import Path

OPTIONS = (
    *("logits", "probs", "verdicts", "labels", "votes", "features", "groups", "classes"),
    *("calibrator", "prior", "params", "clip", "opinion", "sample_weight", "class_mix"),
    *("bundle", "images"),
)
OUTPUT_OPTIONS = ("out", "logits_out", "features_out", "annotators", "doubts", "batch", "check")


def output_paths(args: Namespace) -> list[Path]:
    """List the files and folders that a command was told to write."""
    return [path for option in OUTPUT_OPTIONS if (path := getattr(args, option, None))]


def input_paths(args: Namespace) -> list[Path]:
    """List the files and folders that a command was told to read."""
    given = [value for option in OPTIONS if (value := getattr(args, option, None))]
    names = [str(name) for value in given for name in (value if type(value) is list else [value])]
    # Only some options take a selector, so in the others "::" is part of the name.
    return [Path(text) for name in names for text in {name, name.partition("::")[0]} if text]
