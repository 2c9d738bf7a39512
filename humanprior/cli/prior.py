"""Build a class-confusion prior from votes, embeddings or class names."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np

from humanprior.cli import options
from humanprior.cli.show import describe
from humanprior.core.errors import InputError, require, unknown
from humanprior.core.types import Array
from humanprior.io.container import SAVED
from humanprior.io.npy import PRIOR_MATRIX, save_prior_matrix
from humanprior.io.ownership import check_output
from humanprior.priors.controls import CONTROLS
from humanprior.priors.kinds import KINDS, adjusted

# These inputs come from a flag of another name.
_FLAGS = {"proxy": "prior", "like": "prior", "class_embeddings": "classes"}
DEFAULT_CLIP = "ViT-B-32-quickgelu.openai"


def configure(parser: ArgumentParser) -> None:
    options.add_files(parser, "votes", "labels", "features")
    text = (
        "default: human from --votes, hybrid with --prior too, neighbour from --features, else text"
    )
    parser.add_argument("--kind", choices=KINDS, help=text)
    parser.add_argument(
        "--prior", metavar="FILE", help="the proxy of a hybrid, or a control's model"
    )
    text = f"the open_clip model and tag, or a saved model's folder (default: {DEFAULT_CLIP})"
    parser.add_argument("--clip", default=DEFAULT_CLIP, metavar="MODEL", help=text)
    parser.add_argument(
        "--top-k", type=int, metavar="K", help="keep K entries a row, stored sparse"
    )
    parser.add_argument("--temperature", type=float, help="apply the paper's Eq. 48")
    parser.add_argument("--smoothing", type=float, default=0.0, help="default: 0; fit adds its own")
    options.add_settings(parser, "tau=0.05, k=20, kappa=50 or weighting=annotator")
    options.add_out(parser, "PRIOR", "the file to save; a name ending in .npy gets a plain array")


def _class_embeddings(clip: str, classes: tuple[str, ...]) -> Array:
    require("open_clip", "pipeline")
    from humanprior.io.download import MIRROR, Downloader
    from humanprior.vision.models.pretrained import load_pretrained
    from humanprior.vision.specs import Model

    folder = Path(clip).resolve()
    name = f"local-dir:{folder.name}" if folder.is_dir() else clip
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "humanprior")
    fetcher = Downloader(cache, os.environ.get(MIRROR))
    network, _ = load_pretrained(Model(architecture=f"open_clip/{name}"), folder.parent, fetcher)
    encoder: Any = network.members[0]
    return encoder.embed_classes(classes)


def _missing(kind: str, args: Namespace) -> list[str]:
    """List the flags that this kind of prior needs and did not get."""
    needed = [_FLAGS.get(name, name) for name in KINDS[kind].needs]
    missing = [flag for flag in needed if getattr(args, flag) is None]
    # Votes can stand in for labels, and class names for the model of a control.
    spare = set()
    if args.votes and "votes" in needed:
        spare.add("labels")
    if args.classes and kind in CONTROLS:
        spare.add("prior")
    return [f"--{flag}" for flag in missing if flag not in spare]


def _inputs(kind: str, args: Namespace) -> dict[str, Any]:
    """Read the files, and name their contents as the functions in `KINDS` do."""
    given, found = options.read_prior(args), options.files(args).read()
    keys = ("votes", "answers", "labels", "features", "classes")
    inputs, classes = {key: getattr(found, key) for key in keys}, found.classes or ()
    if classes and found.labels is not None:
        # As names, since a number could be a class's name too.
        inputs["labels"] = np.array(classes)[found.labels]
    if KINDS[kind].takes("class_embeddings"):
        inputs["class_embeddings"] = _class_embeddings(args.clip, classes)
    # Thinning out early saves memory, but a temperature must see every entry first.
    top_k = args.top_k if args.temperature is None else None
    return inputs | {"proxy": given, "like": given or len(classes), "top_k": top_k}


def run(args: Namespace) -> None:
    check_output(args.out, PRIOR_MATRIX if args.out.suffix == ".npy" else SAVED)
    defaults = ["hybrid", "human"] if args.votes else ["neighbour"] if args.features else ["text"]
    kind = args.kind or next((k for k in defaults if not _missing(k, args)), defaults[-1])
    if missing := _missing(kind, args):
        others = "" if args.kind else " Or give --votes, or --features with --labels."
        raise InputError(f"The {kind} prior needs {' and '.join(missing)}.{others}")
    settings, known = options.settings(args), KINDS[kind].settings
    for name in set(settings) - set(known):
        raise unknown(f"setting of the {kind} prior:", name, known or ["none"])
    inputs = _inputs(kind, args)
    prior = adjusted(KINDS[kind].build(inputs, settings), args.temperature, args.top_k)
    prior = prior.smooth(args.smoothing)
    prior.classes = prior.classes or inputs["classes"]
    if args.out.suffix == ".npy":
        save_prior_matrix(args.out, prior.matrix)
    else:
        prior.save(args.out)
    print(f"{describe(prior)}\nSaved {args.out}.")
