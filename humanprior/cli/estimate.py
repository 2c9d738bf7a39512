"""Estimate each class's share among all items, from a model on all and ratings of a random few."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from humanprior.arrays.values import check_one_model
from humanprior.cli import options
from humanprior.data.questions import as_json, as_text
from humanprior.decisions.estimates import estimate_sample
from humanprior.reader.by_question import read_by_question
from humanprior.reader.known import ClassesAndIds


def configure(parser: ArgumentParser) -> None:
    options.add_files(parser, *options.SCORES, "votes", "labels")
    text = "each item's group, such as the system under test; each group gets its own estimate"
    parser.add_argument("--groups", metavar="FILE", help=text)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _table(classes: list[str], found: dict[str, Any]) -> str:
    def cell(prefix: str, i: int) -> str:
        if found[f"{prefix}share"] is None:
            return "none"
        share, low, high = (found[prefix + name][i] for name in ("share", "low", "high"))
        return f"{share:.1%} [{low:.1%}, {high:.1%}]"

    rows = [("class", "share [95% interval]", "ratings alone", "model alone")]
    for i, name in enumerate(classes):
        rows.append((name, cell("", i), cell("ratings_", i), f"{found['model_share'][i]:.1%}"))
    widths = [2 + max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    rated = f"{found['rated']:,} of {found['items']:,} items are rated."
    return "\n".join([*lines, f"{rated} With the model, they are worth {found['worth']:,}."])


def _in_words(found: dict[str, Any]) -> str:
    groups = found.get("groups", {}).items()
    tables = (f"Group {name}:\n{_table(found['classes'], own)}" for name, own in groups)
    return "\n\n".join([_table(found["classes"], found), *tables])


def run(args: Namespace) -> None:
    check_one_model(args.logits, args.probs, args.verdicts)
    files = options.files(args)
    samples = read_by_question(
        files,
        lambda given, known: given.read(keep_zeros=True, known=known),
        ClassesAndIds(files.options, partial=True),
    )
    found = samples.map(estimate_sample)
    print(json.dumps(as_json(found)) if args.json else as_text(found.map(_in_words)))
