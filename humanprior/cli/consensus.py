"""Label items from votes and any model's scores, judge annotators, and say what to ask next."""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from functools import partial
from operator import methodcaller
from pathlib import Path

import numpy as np

from humanprior.arrays.values import check_one_model
from humanprior.cli import options
from humanprior.core.errors import InputError, unknown
from humanprior.core.types import Array
from humanprior.crowd.agreement import krippendorff_alpha
from humanprior.crowd.annotators import Annotators
from humanprior.crowd.consensus import checked_crowd
from humanprior.crowd.crowd import Crowd
from humanprior.crowd.findings import SAMPLE_SIZE, checking_order, findings
from humanprior.crowd.items import (
    PROBABLY_WRONG,
    Columns,
    doubtful,
    item_columns,
    joined,
    next_rows,
)
from humanprior.crowd.panel import Panel
from humanprior.data.answers import without_annotators
from humanprior.data.checks import check_number
from humanprior.data.names import free_name
from humanprior.data.questions import as_table, as_text
from humanprior.data.sample import Sample
from humanprior.io.ownership import Kind, check_output
from humanprior.io.tables import ENDINGS, write_table
from humanprior.reader.by_question import read_by_question
from humanprior.reader.known import ClassesAndIds
from humanprior.reader.layouts.roles import BATCH, CHECK, TO_FILL
from humanprior.reader.rounds import keep_round, read_rounds

_FIRST = ("id", "label", "confidence", "votes", "priority")
_DOUBTS = ("id", "given", "given_wrong", "label", "confidence", "votes", "disagreement")
_KINDS = {
    "out": Kind("consensus labels"),
    "annotators": Kind("annotators"),
    "doubts": Kind("doubtful items"),
    "batch": Kind("items to ask about"),
    "check": Kind("items to check"),
}
_BATCH_SIZE = 100
_HOW_TO_CHECK = "write a random sample with --check FILE, fill it in, and give it as --labels."


def configure(parser: ArgumentParser) -> None:
    options.add_files(parser, *options.SCORES, "votes", "labels")
    options.add_dropping(parser, default=False)
    options.add_out(parser, "TABLE", "a row for each item; .csv, .tsv or .parquet")
    text = "fill the class columns with the chance that each is true, not with the next votes"
    parser.add_argument("--class-probs", action="store_true", help=text)
    for name, text in {
        "annotators": "each annotator's skill, and whether and why they seem unreliable",
        "doubts": "the items whose given label is probably wrong, or that people disagree on",
        "batch": "the items to ask about next; answers typed into it are read on the next run",
        "check": "a random sample to find the true labels of, and then to give as --labels",
    }.items():
        parser.add_argument(f"--{name}", type=Path, metavar="TABLE", help=f"also write {text}")
    text = f"the number of items in --batch; default: {_BATCH_SIZE}"
    parser.add_argument("--batch-size", type=int, metavar="N", help=text)


def _outputs(args: Namespace) -> dict[str, Path]:
    """Return the tables that were asked for, and raise unless each may be written."""
    paths = {key: path for key in _KINDS if (path := getattr(args, key))}
    if len(set(map(os.path.realpath, paths.values()))) < len(paths):
        raise InputError("Two outputs have the same name. Give each table its own.")
    for key, path in paths.items():
        if path.suffix.lower() not in ENDINGS:
            raise unknown(f"ending of {path}:", path.suffix, ENDINGS)
        check_output(path, _KINDS[key])
    return paths


def _item_blocks(crowd: Crowd, found: Sample, true: bool, kept: list[Columns]) -> Iterator[Columns]:
    """Yield the table a block at a time, and keep only the columns that are not classes."""
    names, ids, start = found.class_names, found.item_ids(), 0
    headings = [*(free_name(name, names) for name in _FIRST), *names]
    for items in crowd.items():
        own = {"id": ids[start : start + len(items.votes)]}
        kept.append(own | item_columns(items, np.array(names)))
        start += len(items.votes)
        by_class = items.class_probs if true else items.next_votes
        values = [*(kept[-1][name] for name in _FIRST), *np.ascontiguousarray(by_class.T)]
        yield dict(zip(headings, values, strict=True))


def _answered_by(panel: Panel, rows: Array) -> Array:
    """So that nobody is asked about one item twice. Each is a JSON list."""
    if panel.names is None:
        return np.full(len(rows), "")
    each = (panel.names[panel.who[panel.starts[row] : panel.starts[row + 1]]] for row in rows)
    return np.array([json.dumps(names.tolist(), ensure_ascii=False) for names in each], str)


def _summary(columns: Columns) -> str:
    wrong = np.count_nonzero(columns["given_wrong"] > PROBABLY_WRONG)
    return (
        f"Items: {len(columns['id']):,}. Votes: {columns['votes'].sum():,}. Labels that should be "
        f"right: {columns['confidence'].mean():.1%}. Given labels that are probably wrong: "
        f"{wrong:,}."
    )


def _batch(found: Sample, priority: Array, size: int) -> Columns:
    """List every answer so far as given, whether or not the consensus left it out."""
    rows, panel = next_rows(priority, size), Panel.of(found.single_answers())
    told = found.item_ids()[rows], priority[rows], panel.votes[rows], _answered_by(panel, rows)
    return dict(zip(BATCH, told, strict=True)) | dict.fromkeys(TO_FILL, np.full(len(rows), ""))


def _to_check(ids: Array, known: Array, classes: Array) -> Columns:
    """Put the labels that are known already below the sample, so that one file holds them all."""
    drawn = checking_order(ids)[:SAMPLE_SIZE]
    rows = np.concatenate([drawn, np.setdiff1d(np.flatnonzero(known >= 0), drawn)])
    labels = np.where(known[rows] >= 0, classes[known[rows]], "")
    return dict(zip(CHECK, (ids[rows], labels), strict=True))


def _check_request(args: Namespace) -> None:
    check_one_model(args.logits, args.probs, args.verdicts, optional=True)
    if not (args.votes or args.labels or options.files(args).scores):
        raise InputError("Give --votes, a model's --logits, --probs or --verdicts, or both.")
    if args.batch_size is not None:
        check_number("--batch-size", args.batch_size, 1)
        if args.batch is None:
            raise InputError("--batch-size needs a file to write to. Add --batch next.csv.")


@dataclass(frozen=True)
class _Question:
    """One question's items with every answer so far, and the consensus of those that are kept."""

    everything: Sample
    crowd: Crowd
    annotators: Annotators | None
    # The columns of each block of items, once it has been written.
    written: list[Columns] = field(default_factory=list)

    @classmethod
    def of(cls, args: Namespace, everything: Sample) -> "_Question":
        found, names = everything, options.files(args).names()
        if args.drop_annotator and found.votes is not None:
            source = names.get("votes", str(args.batch))
            found, dropped = without_annotators(found, args.drop_annotator, source)
            print(f"Left out {dropped:,} answers of {source}, as asked.", file=sys.stderr)
        if args.annotators and found.votes is not None and found.single_answers().annotator is None:
            raise InputError(
                "--annotators needs votes that say who gave each answer. Give a row for each "
                "answer with an annotator column, or a column for each annotator."
            )
        return cls(everything, *checked_crowd(found, names, args.drop_unreliable))

    def table(self, key: str, args: Namespace) -> Iterable[Columns]:
        """Return the blocks of one table. That of the items must be written first."""
        found = self.everything
        if key == "out":
            return _item_blocks(self.crowd, found, args.class_probs, self.written)
        columns = joined(self.written)
        if key == "annotators":
            nobody = {field.name: np.zeros(0, str) for field in fields(Annotators)}
            return [vars(self.annotators) if self.annotators else nobody]
        if key == "doubts":
            rows, reasons = doubtful(columns)
            return [{name: columns[name][rows] for name in _DOUBTS} | {"reason": reasons}]
        if key == "check":
            return [_to_check(found.item_ids(), self.crowd.known, np.array(found.class_names))]
        return [_batch(found, columns["priority"], args.batch_size or _BATCH_SIZE)]

    def in_words(self) -> str:
        ids, ordered = self.everything.item_ids(), self.everything.ordered
        agreement = krippendorff_alpha(self.crowd.panel, ordered)
        told = findings(self.crowd, agreement, ids, _HOW_TO_CHECK, ordered)
        return "\n".join([_summary(joined(self.written)), *told])


def run(args: Namespace) -> None:
    _check_request(args)
    files = options.files(args)
    known = ClassesAndIds(files.options, partial=True)
    rounds = read_by_question(files, partial(read_rounds, batch=args.batch), known)
    paths, kept = _outputs(args), []
    questions = rounds.map(lambda own: _Question.of(args, own[0]))
    for key, path in paths.items():
        if key == "batch" and any(is_filled for _, is_filled in rounds.parts.values()):
            kept.append(
                f"The answers in {path} are now in {keep_round(path)}, which every run "
                "with this --batch reads. For any other run, give it with another --votes."
            )
        write_table(path, _KINDS[key], as_table(questions.map(methodcaller("table", key, args))))
    told = as_text(questions.map(_Question.in_words))
    print(told, *kept, f"Wrote {', '.join(map(str, paths.values()))}.", sep="\n")
