"""Set a threshold for conformal sets, on rows that the calibrator was not fitted on."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from humanprior.cli import options
from humanprior.cli.show import describe
from humanprior.decisions.sets import SCORES, ConformalSets
from humanprior.io.container import SAVED
from humanprior.io.ownership import check_output


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--calibrator", type=Path, help="its threshold is kept; default: the model as it is"
    )
    options.add_files(parser, *options.SCORES, "labels", "votes", "features", "opinion")
    parser.add_argument("--coverage", type=float, default=0.9, help="default: 0.9")
    parser.add_argument("--score", choices=SCORES, default="lac", help="default: lac")
    text = "make the coverage hold within each true class"
    parser.add_argument("--per-class", action="store_true", help=text)
    options.add_fitting(parser)
    options.add_settings(parser, "randomised=false")
    options.add_out(parser, "SETS", "the file to save; apply and evaluate take it as a calibrator")


def run(args: Namespace) -> None:
    check_output(args.out, SAVED)
    fitted = options.read_fitted(args.calibrator)
    settings = {"coverage": args.coverage, "score": args.score, "target": args.target}
    settings |= {"per_class": args.per_class, "prior": options.read_prior(args)}
    unset = fitted.map(
        lambda own: ConformalSets(own, **settings).set_params(**options.settings(args))
    )
    samples = options.read_samples(args, unset.map(lambda sets: sets.wrapped))
    sets = samples.map(lambda sample, own: own.clone().fit_sample(sample), unset)
    options.save_fitted(sets, args.out, describe)
