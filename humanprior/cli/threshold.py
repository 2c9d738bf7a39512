"""Choose the confidence below which an item goes to a person, on rows unseen by the calibrator."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from humanprior.cli import options
from humanprior.decisions.base import calibrator_of
from humanprior.decisions.review import ReviewThreshold
from humanprior.io.container import SAVED
from humanprior.io.ownership import check_output


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--calibrator",
        type=Path,
        required=True,
        help="from fit, or from conformalize, whose sets are kept",
    )
    options.add_files(parser, *options.SCORES, "labels", "votes", "features", "groups", "opinion")
    goal = parser.add_mutually_exclusive_group(required=True)
    text = "the highest error rate among the items that nobody reviews, such as 0.02"
    goal.add_argument("--max-error", type=float, metavar="RATE", help=text)
    text = "the share of items that people can review, such as 0.1"
    goal.add_argument("--review-share", type=float, metavar="SHARE", help=text)
    text = "the probability that --max-error holds; default: 0.95"
    parser.add_argument("--confidence", type=float, default=0.95, help=text)
    text = "of each true class's items, at most --max-error are decided wrongly with no review"
    parser.add_argument("--per-class", action="store_true", help=text)
    parser.add_argument("--target", choices=("votes", "labels"), help="default: votes, where given")
    options.add_out(parser, "FILE", "the file to save; apply and evaluate take it as a calibrator")


def run(args: Namespace) -> None:
    check_output(args.out, SAVED)
    fitted = options.read_fitted(args.calibrator)
    calibrators = fitted.map(lambda own: calibrator_of(own, str(args.calibrator)))
    names = ("max_error", "review_share", "confidence", "target", "per_class")
    unset = fitted.map(lambda own: ReviewThreshold(own, **{x: getattr(args, x) for x in names}))
    unset.first.check_settings()
    samples = options.read_samples(args, calibrators)
    rules = samples.map(lambda sample, rule: rule.fit_sample(sample), unset)
    options.save_fitted(rules, args.out, lambda rule: "\n".join(rule.in_words()))
