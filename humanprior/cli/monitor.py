"""Say whether new scores differ from the fitting rows, how, and the likely accuracy."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from humanprior.cli import options
from humanprior.data.questions import as_json, as_text
from humanprior.decisions.base import calibrator_of
from humanprior.decisions.monitoring import monitor_sample, summary_of


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "calibrator", type=Path, metavar="CALIBRATOR", help="from fit, conformalize or threshold"
    )
    options.add_files(parser, *options.SCORES)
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
    name = str(args.calibrator)
    calibrators = options.read_fitted(args.calibrator).map(lambda own: calibrator_of(own, name))
    calibrators.map(lambda own: summary_of(own.for_logits_alone(), name))
    samples = options.read_samples(args, calibrators, scores_only=True)
    found = samples.map(lambda sample, own: monitor_sample(own, sample), calibrators)
    print(json.dumps(as_json(found)) if args.json else as_text(found.map(_in_words)))
