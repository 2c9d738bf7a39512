"""Score predictions against labels and votes."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from humanprior.cli import options
from humanprior.core.findings import quietly
from humanprior.decisions.base import Decision, decisions_of, worst_class_in_words
from humanprior.metrics.evaluation import figures_of


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--calibrator", type=Path, help="default: the model as it is")
    options.add_files(
        parser,
        "logits",
        "probs",
        "labels",
        "votes",
        "features",
        "opinion",
        "sample_weight",
        "class_mix",
    )
    parser.add_argument("--raw", action="store_true", help="add the raw model and the change")
    parser.add_argument("--intervals", action="store_true", help="add 95%% bootstrap intervals")
    parser.add_argument("--json", action="store_true", help="print one flat JSON object")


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
        if not name.startswith(("raw_", "change_")) and not name.endswith(("_low", "_high")):
            rows.append([name, *(_cell(figures, prefix + name) for prefix in prefixes)])
    width = 2 + max(len(cell) for row in rows for cell in row[1:])
    first = max(20, 2 + max(len(row[0]) for row in rows))
    return "\n".join(
        (name.ljust(first) + "".join(cell.ljust(width) for cell in cells)).rstrip()
        for name, *cells in rows
    )


def run(args: Namespace) -> None:
    fitted = options.read_fitted(args.calibrator) if args.calibrator else None
    calibrator = fitted.calibrator if isinstance(fitted, Decision) else fitted
    sample = options.read_sample(args, fitted, keep_zeros=fitted is None)
    as_it_is = sample if args.raw else None
    if args.raw and calibrator is not None and args.probs is not None:
        with quietly():
            as_it_is = options.read_sample(args, fitted, keep_zeros=True)
    figures = figures_of(sample, calibrator, as_it_is, args.intervals, seed=0)
    for decision in decisions_of(fitted):
        figures |= decision.summary(sample)
    print(json.dumps(figures) if args.json else _table(figures, args.raw))
    for decision in decisions_of(fitted):
        target = decision.target_ if decision.target_ in sample.targets else sample.targets[0]
        misses = decision.class_misses(sample, target)
        decision.warn_of_far_class(misses)
        if not args.json:
            print(worst_class_in_words(decision, misses.worst(decision.columns_)))
