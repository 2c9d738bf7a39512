"""Label items from a model's scores and a few votes, judge annotators, and say what to ask next."""

import json
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

import numpy as np

from humanprior.cli import options
from humanprior.core.types import Array
from humanprior.crowd.annotators import Annotators
from humanprior.crowd.consensus import checked_crowd
from humanprior.crowd.crowd import Crowd
from humanprior.crowd.items import (
    PROBABLY_WRONG,
    Columns,
    doubtful,
    item_columns,
    joined,
    next_rows,
)
from humanprior.crowd.panel import Panel
from humanprior.data.checks import check_number
from humanprior.data.names import free_name, numbered
from humanprior.data.sample import Sample
from humanprior.errors import EmptyError, InputError
from humanprior.io.ownership import Kind
from humanprior.io.tables import TableFile
from humanprior.reader.inputs import Files
from humanprior.reader.roles.known import Known

_FIRST = ("id", "label", "confidence", "votes", "priority")
_DOUBTS = ("id", "given", "given_wrong", "label", "confidence", "votes", "disagreement")
_BATCH_SIZE = 100


def configure(parser: ArgumentParser) -> None:
    options.add_files(parser, "logits", "probs", "votes", "labels")
    options.add_dropping(parser)
    options.add_out(parser, "TABLE", "a row for each item; .csv, .tsv or .parquet")
    text = "fill the class columns with the chance that each is true, not with the next votes"
    parser.add_argument("--class-probs", action="store_true", help=text)
    for name, text in {
        "annotators": "each annotator's skill, and whether and why they seem unreliable",
        "doubts": "the items whose given label is probably wrong, or that people disagree on",
        "batch": "the items to ask about next",
    }.items():
        parser.add_argument(f"--{name}", type=Path, metavar="TABLE", help=f"also write {text}")
    text = f"the number of items in --batch; default: {_BATCH_SIZE}"
    parser.add_argument("--batch-size", type=int, metavar="N", help=text)


def _outputs(args: Namespace, classes: Sequence[str]) -> dict[str, TableFile]:
    free = partial(free_name, classes=classes)
    forms = {
        "out": ("consensus labels", [*map(free, _FIRST), *classes]),
        "annotators": ("annotators", [field.name for field in fields(Annotators)]),
        "doubts": ("doubtful items", [*_DOUBTS, "reason"]),
        "batch": ("items to ask about", ["id", "priority", "votes", "answered_by"]),
    }
    tables = {
        key: TableFile(path, Kind(kind), headings)
        for key, (kind, headings) in forms.items()
        if (path := getattr(args, key))
    }
    if len({os.path.realpath(table.path) for table in tables.values()}) < len(tables):
        raise InputError("Two outputs have the same name. Give each table its own.")
    for table in tables.values():
        table.check()
    return tables


def _write_items(table: TableFile, crowd: Crowd, ids: Array, classes: Array, true: bool) -> Columns:
    """Write a block at a time, and keep only the columns that are not classes."""
    kept: list[Columns] = []

    def blocks() -> Iterator[list[Array]]:
        start = 0
        for items in crowd.items():
            kept.append(
                {"id": ids[start : start + len(items.votes)]} | item_columns(items, classes)
            )
            start += len(items.votes)
            by_class = items.class_probs if true else items.next_votes
            yield [*(kept[-1][name] for name in _FIRST), *np.ascontiguousarray(by_class.T)]

    table.write(blocks())
    return joined(kept)


def _answered_by(panel: Panel, rows: Array) -> Array:
    """So that nobody is asked about one item twice. Each is a JSON list."""
    if panel.names is None:
        return np.full(len(rows), "")
    each = (panel.names[panel.who[panel.entries_of(slice(row, row + 1))]] for row in rows)
    return np.array([json.dumps(names.tolist(), ensure_ascii=False) for names in each], str)


def _summary(columns: Columns) -> str:
    wrong = np.count_nonzero(columns["given_wrong"] > PROBABLY_WRONG)
    return (
        f"Items: {len(columns['id']):,}. Votes: {columns['votes'].sum():,}. Labels that should be "
        f"right: {columns['confidence'].mean():.1%}. Given labels that are probably wrong: "
        f"{wrong:,}."
    )


def _read(files: Files) -> Sample:
    known = Known(files.options, partial=True)
    try:
        return files.read(known=known)
    except EmptyError:
        return replace(files, votes=None).read(known=known)


def run(args: Namespace) -> None:
    options.check_scores_given(args)
    if args.batch_size is not None:
        check_number("--batch-size", args.batch_size, 1)
        if args.batch is None:
            raise InputError("--batch-size needs a file to write to. Add --batch next.csv.")
    files = options.files(args)
    found = _read(files)
    if args.annotators and (found.answers is None or found.answers.annotator is None):
        raise InputError(
            "--annotators needs votes that say who gave each answer. Give a row for each answer "
            "with an annotator column, or a column for each annotator."
        )
    classes = found.classes or numbered(found.logits.shape[1])
    tables = _outputs(args, classes)
    crowd, annotators = checked_crowd(found, files.names(), args.drop_unreliable)

    ids = np.arange(found.logits.shape[0]) if found.ids is None else found.ids
    columns = _write_items(tables["out"], crowd, ids, np.array(classes), args.class_probs)
    if annotators and args.annotators:
        tables["annotators"].write([list(vars(annotators).values())])
    if args.doubts:
        rows, reasons = doubtful(columns)
        tables["doubts"].write([[*(columns[name][rows] for name in _DOUBTS), reasons]])
    if args.batch:
        rows = next_rows(columns["priority"], args.batch_size or _BATCH_SIZE)
        batch = [columns[name][rows] for name in ("id", "priority", "votes")]
        tables["batch"].write([[*batch, _answered_by(crowd.panel, rows)]])
    print(f"{_summary(columns)}\nWrote {', '.join(str(table.path) for table in tables.values())}.")
