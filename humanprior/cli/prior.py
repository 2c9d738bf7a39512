"""Build a class-confusion prior from votes, embeddings or class names."""

import inspect
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from humanprior.cli import options
from humanprior.cli.show import describe
from humanprior.core.types import Array
from humanprior.errors import InputError, require, unknown
from humanprior.io import own_npy
from humanprior.io.container import SAVED
from humanprior.io.ownership import check_output
from humanprior.priors.controls import CONTROLS, control_prior
from humanprior.priors.embedding import centroid_prior, neighbour_prior
from humanprior.priors.human import human_prior
from humanprior.priors.hybrid import hybrid_prior
from humanprior.priors.prior import Prior
from humanprior.priors.text import text_prior, zero_shot_prior
from humanprior.priors.weighted import weighted_prior

# A builder's parameters say what it needs; the first whose needs are met is the default.
KINDS: dict[str, Callable[..., Prior]] = {
    "hybrid": hybrid_prior,
    "human": human_prior,
    "neighbour": neighbour_prior,
    "text": text_prior,
    "weighted": weighted_prior,
    "centroid": centroid_prior,
    "zero-shot": zero_shot_prior,
    **{kind: partial(control_prior, kind) for kind in CONTROLS},
}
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

    folder = Path(clip).absolute()
    name = f"local-dir:{folder.name}" if folder.is_dir() else clip
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "humanprior")
    fetcher = Downloader(cache, os.environ.get(MIRROR))
    network, _ = load_pretrained(Model(architecture=f"open_clip/{name}"), folder.parent, fetcher)
    encoder: Any = network.members[0]
    return encoder.embed_classes(classes)


def _missing(kind: str, args: Namespace) -> list[str]:
    parameters = inspect.signature(KINDS[kind]).parameters.values()
    needed = [_FLAGS.get(p.name, p.name) for p in parameters if p.default is p.empty]
    missing = [flag for flag in needed if getattr(args, flag) is None]
    # Votes can stand in for labels, and class names for the model of a control.
    spare = (
        "labels"
        if args.votes and "votes" in needed
        else "prior"
        if kind in CONTROLS and args.classes
        else None
    )
    return [f"--{flag}" for flag in missing if flag != spare]


def run(args: Namespace) -> None:
    check_output(args.out, own_npy.MAYBE_PROBABILITIES if args.out.suffix == ".npy" else SAVED)
    defaults = ["hybrid", "human"] if args.votes else ["neighbour"] if args.features else ["text"]
    kind = args.kind or next((k for k in defaults if not _missing(k, args)), defaults[-1])
    if missing := _missing(kind, args):
        others = "" if args.kind else " Or give --votes, or --features with --labels."
        raise InputError(f"The {kind} prior needs {' and '.join(missing)}.{others}")
    parameters, settings = inspect.signature(KINDS[kind]).parameters, options.settings(args)
    tunable = [
        n for n, p in parameters.items() if p.kind is p.KEYWORD_ONLY and not hasattr(args, n)
    ]
    for name in set(settings) - set(tunable):
        raise unknown(f"setting of the {kind} prior:", name, tunable or ["none"])
    given, found = options.read_prior(args), options.files(args).read()
    classes = found.classes
    values: dict[str, Any] = {
        key: getattr(found, key) for key in ("votes", "labels", "features", "classes")
    }
    if kind == "weighted" and found.answers is not None:
        values["votes"] = found.answers
    if classes and found.labels is not None:
        # As names, since a number could be a class's name too.
        values["labels"] = np.array(classes)[found.labels]
    values |= {"proxy": given, "like": given or len(classes or ()), "top_k": args.top_k}
    if args.temperature is not None:
        values["top_k"] = None
    if "class_embeddings" in parameters:
        values["class_embeddings"] = _class_embeddings(args.clip, classes or ())
    prior = KINDS[kind](**{name: values[name] for name in parameters if name in values}, **settings)
    prior = prior if args.temperature is None else prior.temper(args.temperature)
    prior = prior if args.top_k is None else prior.top_k(args.top_k)
    prior = prior.smooth(args.smoothing)
    prior.classes = prior.classes or classes
    if args.out.suffix == ".npy":
        own_npy.save(args.out, prior.matrix)
    else:
        prior.save(args.out)
    print(f"{describe(prior)}\nSaved {args.out}.")
