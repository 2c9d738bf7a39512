"""Read all that a labelling team has so far: its files of answers, filled-in batches and labels.

The scores set the items and the classes, or else the votes do. Other files are joined to them.
"""

import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from humanprior.core.errors import EmptyError, InputError
from humanprior.core.findings import quietly, warn
from humanprior.core.types import Array
from humanprior.data.answers import are_whole
from humanprior.data.class_numbers import class_number
from humanprior.data.coded import match
from humanprior.data.names import Classes
from humanprior.data.sample import Sample, no_scores
from humanprior.data.targets import Answers
from humanprior.io.atomic import replacing
from humanprior.io.ownership import written_as
from humanprior.reader.formats.files import open_file, split_name
from humanprior.reader.formats.table import Column
from humanprior.reader.inputs import Files
from humanprior.reader.roles.header import below_header
from humanprior.reader.roles.known import Known
from humanprior.reader.roles.long_table import BATCH, CHECK, columns_called

# The annotator of an answer that has no name, among answers that have.
UNNAMED = "(unnamed)"
# A larger file is not opened twice to see whether it is one that people filled in by hand.
_LARGEST_SHEET = 2**23


def _columns(name: str, headings: tuple[str, ...]) -> list[Column]:
    """Return these columns of a file, if it is a sheet that has them."""
    if split_name(name)[0].stat().st_size > _LARGEST_SHEET:
        return []
    try:
        with quietly():
            content, _ = open_file(name, ())
            table = below_header(content, Known())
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


def _first(files: Files) -> Sample:
    known = Known(files.options, partial=True)
    if files.votes or not (files.logits or files.probs):
        try:
            return files.read(known=known)
        except EmptyError:
            if not (files.logits or files.probs):
                raise
    return replace(files, votes=None).read(known=known)


def _with_items_of(files: Files, found: Sample) -> Sample:
    """Add the items that another file of votes has. With no scores, no file need list them all."""
    known = Known(files.options, Classes.named(found.classes), listed=True, partial=True)
    try:
        with quietly():
            ids = files.read(known=known).ids
    except EmptyError:
        return found
    if ids is None or found.ids is None:
        return found
    ids = np.concatenate([found.ids, ids[match(found.ids.tolist(), ids.tolist()) < 0]])
    answers = replace(found.single_answers(), shape=(len(ids), found.n_classes))
    return Sample(
        no_scores(len(ids)), votes=answers.counts(), classes=found.classes, ids=ids, answers=answers
    )


def _joined(files: Files, found: Sample, source: str) -> Sample:
    """Read one more file, on the items and in the classes of `found`."""
    classes = Classes.named(found.class_names)
    if not found.classes and files.options.first_label:
        classes = Classes(count=found.n_classes)
    known = Known(
        files.options,
        classes,
        listed=True,
        rows=len(found),
        source=source,
        keys=[Column(found.item_ids(), "id")],
        needs_ids=found.answers is not None and found.ids is not None and not found.has_scores,
        partial=True,
    )
    return files.read(known=known)


def _votes_when_asked(name: str, ids: Array) -> Array:
    """Return each item's number of votes when a batch was written, or else infinity."""
    then = np.full(len(ids) + 1, np.inf)
    if columns := _columns(name, BATCH):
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


def _added(earlier: Answers, more: Answers, name: str) -> Answers:
    """Join two files' answers. Where both have one person's answer on an item, the later counts."""
    if not len(earlier.item):
        return more
    who = None
    if earlier.annotator is not None and are_whole(more):
        names = np.full(len(more.item), "") if more.annotator is None else more.annotator
        near = np.flatnonzero(np.isin(earlier.item, more.item) & (earlier.annotator != ""))
        pairs = set(zip(more.item.tolist(), names.tolist(), strict=True))
        again = [i for i in near if (earlier.item[i], earlier.annotator[i]) in pairs]
        if again:
            warn(
                "repeated-answers",
                f"{len(again):,} answers in {name} repeat an annotator's item from an earlier "
                "file. Each replaces the earlier answer.",
            )
            earlier = earlier.only(np.delete(np.arange(len(earlier.item)), again))
        if unnamed := np.count_nonzero(names == ""):
            warn(
                "unnamed-annotators",
                f"{unnamed:,} answers in {name} name no annotator, and count as {UNNAMED}'s.",
            )
        who = np.concatenate([np.asarray(earlier.annotator), np.where(names == "", UNNAMED, names)])
    elif more.annotator is not None:
        warn(
            "unnamed-annotators",
            f"The annotators in {name} are not told apart, since earlier votes name nobody.",
        )
    item, label, count = (
        np.concatenate([getattr(earlier, field), getattr(more, field)])
        for field in ("item", "label", "count")
    )
    return Answers(earlier.shape, item, label, count, who)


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
    warn(
        "not-a-batch",
        f"No answers are read from {batch}, since it lacks a batch's columns "
        f"({', '.join(BATCH)}). If it holds answers, give them with another --votes.",
    )
    return names


def read_rounds(files: Files, votes: Sequence[str], batch: Path | None) -> tuple[Sample, bool]:
    """Return the items with all their answers, and whether `batch` held answers that are new.

    Nobody's answers are left out yet. An item may lack answers and a label.
    """
    options, scores = replace(files.options, drop_annotator=()), files.logits or files.probs
    # A sheet has only some of the items, under the ids that the other files gave them.
    main = next((name for name in votes if not _columns(name, BATCH)), None)
    main = main or (None if scores else next(iter(votes), None))
    labels_wait = files.labels and (_columns(files.labels, CHECK) if scores else main)
    first = replace(
        files, votes=main, labels=None if labels_wait else files.labels, options=options
    )
    try:
        found = _first(first)
    except EmptyError:
        if scores or not labels_wait:
            raise
        found, labels_wait, main = _first(replace(first, votes=None, labels=files.labels)), "", None
    source = scores or main or str(files.labels)
    others = [name for name in dict.fromkeys(votes) if name != first.votes]
    for name in others if main and not scores else ():
        found = _with_items_of(Files(votes=name, options=options), found)
    if labels_wait:
        labelled = _joined(Files(labels=files.labels, options=options), found, source)
        found = replace(found, labels=labelled.labels)

    answers, is_filled = found.single_answers(), False
    seen: set[tuple[int, float, int]] = set()
    for name in [*others, *_batches(batch, votes)]:
        is_given = name in others
        how = options if is_given else replace(options, votes_layout=None, id_column=None)
        try:
            more = _joined(Files(votes=name, options=how), found, source).single_answers()
        except EmptyError:
            continue
        is_named = answers.annotator is not None and more.annotator is not None
        if len(more.item) and not (is_given or (is_named and len(answers.item))):
            then = _votes_when_asked(name, found.item_ids())
            is_new = _not_yet_counted(more, then, answers, seen)
            if again := np.count_nonzero(~is_new):
                warn(
                    "repeated-answers",
                    f"{again:,} answers in {name} are among the earlier votes, and count once.",
                )
            more = more.only(is_new)
        if not len(more.item):
            continue
        answers, is_filled = _added(answers, more, name), name == str(batch)
        found = replace(found, answers=answers, votes=answers.counts())
    return found, is_filled
