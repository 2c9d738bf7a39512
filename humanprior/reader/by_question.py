"""Read a user's files once for each question, or for each label of a multi-label task."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from humanprior.core.errors import EmptyError, InputError, listing
from humanprior.core.findings import warn
from humanprior.core.types import Array
from humanprior.data import checks
from humanprior.data.class_order import class_order
from humanprior.data.names import Classes, is_numbered, numbered
from humanprior.data.parts import Part, is_opinion
from humanprior.data.questions import NO_YES, Questions, both_classes
from humanprior.reader.class_lists import read_classes
from humanprior.reader.formats.table import Table
from humanprior.reader.inputs import Files, open_table, read_file
from humanprior.reader.known import ClassesAndIds
from humanprior.reader.questions import (
    LacksQuestion,
    Picked,
    SeveralQuestions,
    check_one_question,
    labels_in,
    questions_in,
)

T = TypeVar("T")
Read = Callable[[Files, ClassesAndIds], T]


def _tables_of_answers(files: Files, known: ClassesAndIds) -> Iterator[Picked]:
    """Open the verdicts, the votes and the true labels."""
    names: dict[str, Any] = {"verdicts": [files.verdicts], "votes": files.vote_files()}
    for role, own in (names | {"labels": [files.labels]}).items():
        for name in filter(None, own):
            # Before the first round of labelling, a file may be empty.
            with suppress(EmptyError):
                yield open_table(name, role, known)


def _labels_of_targets(files: Files, known: ClassesAndIds) -> Sequence[str]:
    """Name every label that any table of answers has."""
    each = [labels_in(*table, known) for table in _tables_of_answers(files, known)]
    named = [own for own in each if not is_numbered(own)] or each
    return [*dict.fromkeys(label for own in named for label in own)]


def _by_label(part: Part, labels: Sequence[str]) -> Array:
    """Return the scores with a column for each label, in their order."""
    values = np.asarray(checks.as_matrix(part.values, part.source, "labels")[:])
    order = class_order(part, Classes.named(labels))
    if values.shape[1] != len(labels):
        raise InputError(
            f"{part.source} has {values.shape[1]} columns, but there are {len(labels)} labels "
            f"({listing(labels, 12)}). Give one column for each, or list the labels (--classes)."
        )
    return values if order is None else values[:, order]


def _read_by_label(files: Files, read: Read[T], known: ClassesAndIds) -> Questions[T]:
    """Read the scores once, and hand each label its own as a table of two classes."""
    listed = read_classes(files.classes) if files.classes else known.classes
    wanted = listed if listed.names else Classes.named(known.questions)
    main = "probs" if files.probs else "logits"
    whole = replace(known, classes=wanted, listed=bool(wanted.names), questions=None)
    names = [name for role, name in files.names().items() if role == main or is_opinion(role)]
    readings = {name: read_file(name, main, whole)[1] for name in names}
    first = readings[names[0]].part if names else None
    labels: Sequence[str] = wanted.names or (first.classes.names if first else None) or ()
    if not labels:
        width = first.values.shape[-1] if first else 0
        labels = _labels_of_targets(files, known) or numbered(width)
        if first and not is_numbered(labels):
            warn(
                "unnamed-classes",
                "The scores have no names, so their columns are taken to be the labels "
                f"{listing(labels, 12)}. If not, give --classes.",
            )
    scores = {name: _by_label(reading.part, labels) for name, reading in readings.items()}
    known = replace(known, classes=Classes.named(NO_YES), questions=labels)

    def read_label(column: int) -> T:
        for name, reading in readings.items():
            both = both_classes(scores[name][:, column], main == "probs")
            known.tables[f"{main}:{name}"] = Table(reading.part.source, [*reading.keys], both), None
        return read(replace(files, classes=None), replace(known, question=labels[column]))

    return Questions({label: i for i, label in enumerate(labels)}, multi_label=True).map(read_label)


def read_by_question(
    files: Files, read: Read[T], known: ClassesAndIds, fitted: Questions[Any] | None = None
) -> Questions[T]:
    """Call `read` for each question of the files. A calibrator of one question parts none."""
    if fitted and files.multi_label and not fitted.multi_label:
        raise InputError("The calibrator was not fitted with --multi-label. Leave that out.")
    if fitted and not fitted.are_several:
        return Questions.one(read(files, known))
    known = replace(known, questions=[*fitted.parts] if fitted else [])
    if files.multi_label or (fitted and fitted.multi_label):
        return _read_by_label(files, read, replace(known, multi_label=True))
    try:
        # Only people's answers can show that the verdicts' columns are questions, and not judges.
        for table in _tables_of_answers(files, known) if files.verdicts else ():
            check_one_question(*table, known)
        return Questions.one(read(files, known))
    except SeveralQuestions as found:
        names = list(found.args)
    # With no scores to say which questions count, any file of votes may add some.
    for table in () if files.scores else _tables_of_answers(files, known):
        names += [
            name for name in questions_in(*table, names) if Classes.named(names).index(name) < 0
        ]
    try:
        asked = Questions({name: name for name in names})
        return asked.map(lambda name: read(files, replace(known, question=name, questions=names)))
    except LacksQuestion:
        if fitted or files.verdicts or any("question=" in x for x in files.names().values()):
            raise
    # Only some files have questions, so the layouts ask what that column means.
    return Questions.one(read(files, replace(known, questions=None)))
