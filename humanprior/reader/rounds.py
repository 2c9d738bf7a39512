"""Read all that a labelling team has so far: its files of answers, and its filled-in batches."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from humanprior.core.errors import InputError
from humanprior.core.findings import quietly, stop, warn
from humanprior.core.types import Array
from humanprior.data.answers import added
from humanprior.data.class_numbers import class_number
from humanprior.data.coded import match
from humanprior.data.names import Classes
from humanprior.data.questions import ONLY
from humanprior.data.sample import Sample
from humanprior.data.targets import Answers
from humanprior.io.atomic import replacing
from humanprior.io.ownership import written_as
from humanprior.reader.formats.files import open_file, split_name
from humanprior.reader.formats.table import Column
from humanprior.reader.header import below_header
from humanprior.reader.inputs import Files
from humanprior.reader.known import ClassesAndIds
from humanprior.reader.layouts.roles import BATCH, columns_called
from humanprior.reader.questions import of_question

# A larger file is not opened twice to see whether it is one that people filled in by hand.
_LARGEST_SHEET = 2**23


def _columns(
    name: str, headings: tuple[str, ...], asked: ClassesAndIds | None = None
) -> list[Column]:
    """Return these columns of a file, if it is a sheet that has them."""
    if split_name(name)[0].stat().st_size > _LARGEST_SHEET:
        return []
    try:
        with quietly():
            content, _ = open_file(name, ())
            table = below_header(content, ClassesAndIds())
            if asked and asked.question != ONLY:
                table = of_question(table, None, "votes", asked)[0]
    except InputError:
        return []
    return columns_called(table, headings)


def _kept_rounds(batch: Path) -> dict[int, Path]:
    pattern = re.escape(batch.stem) + r"\.round-(\d+)" + re.escape(batch.suffix)
    found = ((re.fullmatch(pattern, path.name), path) for path in batch.parent.glob("*.round-*"))
    return dict(sorted((int(number[1]), path) for number, path in found if number))


def keep_round(batch: Path) -> Path:
    """Copy a filled-in batch to the next free name, from which later runs read it."""
    number = 1 + max(_kept_rounds(batch), default=0)
    kept = batch.with_name(f"{batch.stem}.round-{number}{batch.suffix}")
    with replacing(kept) as draft:
        shutil.copyfile(batch, draft)
    return kept


def _answers_in(name: str, files: Files, found: Sample, asked: ClassesAndIds) -> Answers:
    """Read a batch, on the items and in the classes of `found`."""
    options = replace(files.options, votes_layout=None, id_column=None)
    is_numbered = not found.classes and options.first_label
    classes = Classes(count=found.n_classes) if is_numbered else Classes.named(found.class_names)
    keys, source = [Column(found.item_ids(), "id")], next(iter(files.names().values()))
    known = ClassesAndIds(options, classes, True, len(found), source, keys, partial=True)
    if asked.question != ONLY:
        known = replace(known, question=asked.question, questions=asked.questions)
    return Files(votes=name, options=options).read(known=known).single_answers()


def _votes_when_asked(name: str, ids: Array, asked: ClassesAndIds) -> Array:
    """Return each item's number of votes when a batch was written, or else infinity."""
    then = np.full(len(ids) + 1, np.inf)
    if columns := _columns(name, BATCH, asked):
        item, _, votes, _ = columns
        rows = item.coded.spread(match(ids.astype(str).tolist(), item.coded.texts))
        then[rows] = votes.coded.spread(np.array(list(map(class_number, votes.coded.texts)), float))
    return then[:-1]


def _not_yet_counted(
    sheet: Answers, then: Array, earlier: Answers, seen: set[tuple[int, float, int]]
) -> Array:
    """Mark a batch's answers that are new, where no annotator's name can show it.

    An item and its votes at the time make one question, so an answer that an earlier round has
    `seen` for it is the same answer, saved again. The whole batch was copied into the votes by
    hand if each of its items has gained a vote since, and has that answer.
    """
    keys = list(zip(sheet.item, then[sheet.item], sheet.label, strict=True))
    is_new, counts = np.array([key not in seen for key in keys]), earlier.counts()
    seen.update(keys)
    has_gained = counts.sum(axis=1)[sheet.item] > then[sheet.item]
    return is_new & ~(has_gained.all() & counts[sheet.item, sheet.label].all())


def _batches(batch: Path | None, votes: Sequence[str]) -> list[str]:
    """List a batch's earlier rounds that are not among `votes`, and the batch if it was edited."""
    if batch is None:
        return []
    given = [split_name(name)[0] for name in votes]
    names = [str(p) for p in _kept_rounds(batch).values() if not any(map(p.samefile, given))]
    if not batch.is_file() or written_as(batch):
        return names
    if _columns(str(batch), BATCH):
        return [*names, str(batch)]
    stop(
        "not-a-batch",
        f"No answers are read from {batch}, since it lacks a batch's columns "
        f"({', '.join(BATCH)}). If it holds answers, give them with another --votes.",
    )
    return names


def read_rounds(files: Files, known: ClassesAndIds, batch: Path | None) -> tuple[Sample, bool]:
    """Return the items with all their answers, and whether `batch` held answers that are new.

    Nobody's answers are left out yet. An item may lack answers and a label.
    """
    files = replace(files, options=replace(files.options, drop_annotator=()))
    found = files.read(known=known)
    answers, is_filled = found.single_answers(), False
    seen: set[tuple[int, float, int]] = set()
    for name in _batches(batch, files.vote_files()):
        more = _answers_in(name, files, found, known)
        is_named = answers.annotator is not None and more.annotator is not None
        if len(more.item) and not (is_named and len(answers.item)):
            then = _votes_when_asked(name, found.item_ids(), known)
            is_new = _not_yet_counted(more, then, answers, seen)
            if again := np.count_nonzero(~is_new):
                warn(
                    "repeated-answers",
                    f"{again:,} answers in {name} are among the earlier votes, and count once.",
                )
            more = more.only(is_new)
        if len(more.item):
            answers, is_filled = added(answers, more, name), name == str(batch)
            found = replace(found, answers=answers, votes=answers.counts())
    return found, is_filled
