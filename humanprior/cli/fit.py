"""Fit a calibrator on rows that the model was not trained on."""

from argparse import ArgumentParser, Namespace
from collections.abc import Collection

from humanprior.calibrators.methods.no_votes import NO_VOTES
from humanprior.calibrators.registry import METHODS, make_calibrator
from humanprior.cli import options
from humanprior.cli.show import describe
from humanprior.core.errors import InputError
from humanprior.core.findings import warn
from humanprior.data.targets import target_for
from humanprior.io.container import SAVED
from humanprior.io.ownership import check_output


def configure(parser: ArgumentParser) -> None:
    options.add_files(
        parser,
        *options.SCORES,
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


def _method(args: Namespace, settings: Collection[str]) -> str:
    """Only one method can match people without votes. A setting such as alpha asks for hpc."""
    if args.target == "people" and not args.votes:
        if args.method not in (None, NO_VOTES):
            raise InputError(
                f"--method {args.method} needs votes to match people. Give --votes, or leave out "
                f"--method to use {NO_VOTES}."
            )
        return NO_VOTES
    suits_auto = set(settings) <= set(make_calibrator("auto").get_params())
    return args.method or ("auto" if suits_auto else "hpc")


def run(args: Namespace) -> None:
    check_output(args.out, SAVED)
    if args.method == "pooled" and not (args.opinion or args.verdicts):
        raise InputError("pooled needs another model's scores. Give them with --opinion FILE.")
    settings = options.settings(args)
    target = args.target and target_for(args.target, bool(args.votes))
    method = _method(args, settings)
    calibrator = make_calibrator(method, target=target, **settings)
    if args.prior is not None and "prior" in calibrator.get_params():
        calibrator.set_params(prior=options.read_prior(args))
    elif args.prior is not None:
        warn("unused-input", f"{args.method} uses no prior, so {args.prior} is ignored.")
    args.ordered |= METHODS[method].ordered
    fitted = options.read_samples(args).map(lambda sample: calibrator.clone().fit_sample(sample))
    options.save_fitted(fitted, args.out, describe)
