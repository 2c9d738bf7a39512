"""Say whether new scores differ from the fitting rows, how, and the likely accuracy."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from humanprior.cli import options
from humanprior.decisions.base import calibrator_of
from humanprior.decisions.monitoring import monitor_sample, summary_of


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "calibrator", type=Path, metavar="CALIBRATOR", help="from fit, conformalize or threshold"
    )
    options.add_files(parser, "logits", "probs")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _in_words(found: dict[str, Any]) -> str:
    verdict = "differ from" if found["shifted"] else "show no clear difference from"
    lines = [
        f"These {found['rows']:,} rows {verdict} the rows of the fit.",
        *(f"  {difference}" for difference in found["differences"]),
        f"The likely accuracy is {found['estimated_accuracy']:.1%}, against "
        f"{found['fitted_accuracy']:.1%} in the fit.",
        f"  {found['assumption']}",
    ]
    if found["shifted"]:
        lines += [
            "  If only the mix of classes has changed, it is "
            f"{found['estimated_accuracy_if_class_mix']:.1%}.",
            "Label some new rows and fit again. Until then, use `apply --adapt quality` if the "
            "inputs have become worse, or `--adapt class-mix` if the mix has changed.",
        ]
    return "\n".join(lines)


def run(args: Namespace) -> None:
    calibrator = calibrator_of(options.read_fitted(args.calibrator), str(args.calibrator))
    summary_of(calibrator.for_logits_alone(), str(args.calibrator))
    sample = options.read_sample(args, calibrator, scores_only=True)
    found = monitor_sample(calibrator, sample)
    print(json.dumps(found) if args.json else _in_words(found))
