"""Score predictions against labels and votes."""

import json
from argparse import ArgumentParser, Namespace
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

from humanprior.cli import options
from humanprior.core.findings import quietly
from humanprior.data.questions import Questions, as_text
from humanprior.data.sample import Sample
from humanprior.decisions.base import Decision, decisions_of, worst_class_in_words
from humanprior.metrics.evaluation import ENDS, figures_of, with_mean


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--calibrator", type=Path, help="default: the model as it is")
    options.add_files(
        parser,
        *options.SCORES,
        "labels",
        "votes",
        "features",
        "opinion",
        "sample_weight",
        "class_mix",
    )
    parser.add_argument("--raw", action="store_true", help="add the raw model and the change")
    parser.add_argument("--intervals", action="store_true", help="add 95%% bootstrap intervals")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _cell(figures: dict[str, float], name: str) -> str:
    if name not in figures:
        return ""
    text = format(figures[name], "," if isinstance(figures[name], int) else ".4f")
    if f"{name}_low" in figures:
        text += f" [{figures[f'{name}_low']:.4f}, {figures[f'{name}_high']:.4f}]"
    return text


def _table(figures: dict[str, float], has_raw: bool) -> str:
    prefixes = ("raw_", "", "change_") if has_raw else ("",)
    rows = [["", "raw", "calibrated", "change"]] if has_raw else []
    for name in figures:
        if not name.startswith(("raw_", "change_")) and not name.endswith(ENDS):
            rows.append([name, *(_cell(figures, prefix + name) for prefix in prefixes)])
    width = 2 + max(len(cell) for row in rows for cell in row[1:])
    first = max(20, 2 + max(len(row[0]) for row in rows))
    return "\n".join(
        (name.ljust(first) + "".join(cell.ljust(width) for cell in cells)).rstrip()
        for name, *cells in rows
    )


def _measure(
    args: Namespace, sample: Sample, raw: Sample | None, fitted: Any
) -> tuple[dict[str, float], str]:
    """Return one question's figures, and their table with what any decisions do to a class."""
    calibrator = fitted.calibrator if isinstance(fitted, Decision) else fitted
    figures, lines = figures_of(sample, calibrator, raw, args.intervals, seed=0), []
    for decision in decisions_of(fitted):
        figures |= decision.summary(sample)
        target = decision.target_ if decision.target_ in sample.targets else sample.targets[0]
        misses = decision.class_misses(sample, target)
        decision.warn_of_far_class(misses)
        lines.append(worst_class_in_words(decision, misses.worst(decision.columns_)))
    return figures, "\n".join([_table(figures, args.raw), *lines])


def run(args: Namespace) -> None:
    fitted = options.read_fitted(args.calibrator)
    samples = options.read_samples(args, fitted, keep_zeros=not args.calibrator)
    as_it_is = samples if args.raw else Questions.one(None)
    if args.raw and args.calibrator and not args.logits:
        with quietly():
            as_it_is = options.read_samples(args, fitted, keep_zeros=True)
    measured = samples.map(partial(_measure, args), as_it_is, fitted)
    figures = with_mean(measured.map(itemgetter(0)))
    if args.json:
        print(json.dumps(figures))
        return
    print(as_text(measured.map(itemgetter(1))))
    if figures.pop("questions", None):
        print(f"\nThe mean over all {len(samples.parts)}:\n{_table(figures, args.raw)}")
