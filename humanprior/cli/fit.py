"""Fit a calibrator on rows that the model was not trained on."""

from argparse import ArgumentParser, Namespace
from collections.abc import Collection

from humanprior.calibrators.registry import METHODS, make_calibrator
from humanprior.cli import options
from humanprior.cli.show import describe
from humanprior.core.errors import InputError
from humanprior.core.findings import warn
from humanprior.io.container import SAVED
from humanprior.io.ownership import check_output


def configure(parser: ArgumentParser) -> None:
    options.add_files(
        parser,
        "logits",
        "probs",
        "labels",
        "votes",
        "features",
        "groups",
        "opinion",
        "sample_weight",
        "class_mix",
    )
    text = (
        f"one of {', '.join(METHODS)} (default: auto, or hpc if --set names a setting of hpc's own)"
    )
    parser.add_argument("--method", help=text)
    options.add_fitting(parser)
    options.add_dropping(parser)
    options.add_settings(parser, "rule=geometric")
    options.add_out(parser, "CALIBRATOR", "the file to save")


def _default_method(settings: Collection[str]) -> str:
    """A setting such as alpha or rule asks for hpc."""
    return "auto" if set(settings) <= set(make_calibrator("auto").get_params()) else "hpc"


def run(args: Namespace) -> None:
    check_output(args.out, SAVED)
    if args.method == "pooled" and not args.opinion:
        raise InputError("pooled needs another model's scores. Give them with --opinion FILE.")
    settings = options.settings(args)
    calibrator = make_calibrator(
        args.method or _default_method(settings), target=args.target, **settings
    )
    if args.prior is not None and "prior" in calibrator.get_params():
        calibrator.set_params(prior=options.read_prior(args))
    elif args.prior is not None:
        warn("unused-input", f"{args.method} uses no prior, so {args.prior} is ignored.")
    sample = options.read_sample(args)
    calibrator.fit_sample(sample).save(args.out)
    print(f"{describe(calibrator)}\nSaved {args.out}.")
