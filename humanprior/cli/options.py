"""Options that several commands share, and the objects that they name."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from humanprior.calibrators.base import Calibrator
from humanprior.conformal.sets import ConformalSets
from humanprior.core import container
from humanprior.errors import InputError
from humanprior.io.inputs import Files, read_prior_matrix
from humanprior.loading import load
from humanprior.priors.prior import Prior

_FILES = {
    "logits": "logits, rows × classes",
    "probs": "probabilities, in place of --logits",
    "labels": "the true class of each row",
    "votes": "people's votes on each row",
    "features": "embeddings, rows × dimensions",
    "groups": "a value that is equal for rows that are copies of one item",
    "classes": "the class names in column order, one on each line",
}


def add_files(parser: ArgumentParser, *roles: str) -> None:
    group = parser.add_argument_group("input files")
    for role in (*roles, "classes"):
        group.add_argument(f"--{role}", metavar="FILE", help=_FILES[role])


def add_fitting(parser: ArgumentParser) -> None:
    parser.add_argument("--prior", metavar="FILE", help="a saved prior, or a plain K×K array")
    parser.add_argument("--target", choices=("votes", "labels"), help="default: votes, where given")


def add_settings(parser: ArgumentParser, example: str) -> None:
    text = f"a setting, such as {example}; may be repeated"
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help=text)


def add_out(parser: ArgumentParser, metavar: str, text: str) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar=metavar, help=text)


def files(args: Namespace) -> Files:
    return Files(**{role: getattr(args, role, None) for role in _FILES})


def settings(args: Namespace) -> dict[str, Any]:
    found = {}
    for pair in args.set:
        name, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"--set {pair} has no value. Write --set {pair}=VALUE.")
        if hasattr(args, name):
            raise InputError(f"{name} has an option of its own. Use --{name}, not --set.")
        try:
            found[name] = json.loads(text)
        except ValueError:
            found[name] = text
    return found


def read_prior(name: str | None) -> Prior | None:
    if name is None:
        return None
    if not container.holds_ours(Path(name)):
        return read_prior_matrix(name)
    if not isinstance(prior := load(name), Prior):
        raise InputError(
            f"{name} holds a calibrator, not a prior. Make one with `humanprior prior`."
        )
    return prior


def read_calibrator(path: Path | None) -> tuple[Calibrator | None, ConformalSets | None]:
    """A file of conformal sets holds its calibrator too."""
    loaded = None if path is None else load(path)
    if isinstance(loaded, Prior):
        raise InputError(
            f"{path} holds a prior, not a calibrator. Pass it to `humanprior fit --prior`."
        )
    return (loaded.calibrator, loaded) if isinstance(loaded, ConformalSets) else (loaded, None)
