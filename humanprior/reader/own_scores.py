"""A user's stored scores, through the same reader as the command's files."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from humanprior.core.blocks import take_rows
from humanprior.core.errors import InputError, listing
from humanprior.core.findings import noting, stop
from humanprior.core.types import Array
from humanprior.data.align import align
from humanprior.data.leakage import group_ids, groups_of
from humanprior.data.names import Classes
from humanprior.data.parts import SCORES
from humanprior.data.questions import Questions
from humanprior.data.sample import Outputs, Role, Sample
from humanprior.io.outputs import ALREADY_CALIBRATED, is_calibrated
from humanprior.io.settings import Name, local_file, local_files
from humanprior.reader.by_question import read_by_question
from humanprior.reader.datasets import Folders, ImageStore, StoredScores, file_names, listed_classes
from humanprior.reader.formats.table import Column
from humanprior.reader.inputs import Files, read_file
from humanprior.reader.known import ClassesAndIds, Options


def read_beside(first: Sample, name: str, role: str, asked: ClassesAndIds) -> Array:
    """Read another file's logits or features, in the row and class order of `first`."""
    n_items, n_classes = first.logits.shape
    classes = Classes.named(first.classes) if first.classes else Classes(count=n_classes)
    keys = [] if first.ids is None else [Column(first.ids, asked.options.id_column or "id")]
    known = replace(
        asked, classes=classes, rows=n_items, source="the first model's scores", keys=keys
    )
    part = read_file(name, role, known)[1].part
    if part.rows is not None:
        if lacking := np.setdiff1d(np.arange(n_items), part.rows).tolist():
            ids = listing(keys[0].coded.array()[lacking]) if keys else listing(lacking)
            raise InputError(f"{name} has no row for {len(lacking)} items ({ids}). Add them.")
        rows = np.argsort(part.rows, kind="stable")[-n_items:]
        part = replace(part, values=take_rows(part.values, rows), rows=None)
    found = align({role: part}, n_items, listed=classes)
    return np.asarray((found.logits if found.features is None else found.features)[:])


class OwnScores(StoredScores):
    """`logits`, `probs`, `verdicts` and `features` each map a model's name to its file."""

    kind: Literal["scores"]
    logits: dict[Name, str] = Field(default_factory=dict)
    probs: dict[Name, str] = Field(default_factory=dict)
    verdicts: dict[Name, str] = Field(default_factory=dict)
    features: dict[Name, str] = Field(default_factory=dict)
    votes: str | list[str] | None = None
    labels: str | None = None
    groups: str | None = None
    classes: str | list[str | int] | None = None
    ordered: bool = False
    multi_label: bool = False
    reading: Options = Options()

    @model_validator(mode="after")
    def _check(self) -> Self:
        count = len(self._scores())
        if not count:
            raise ValueError("give a model's scores, as in logits: {mine: logits.csv}.")
        if count > 1 and (self.verdicts or self.multi_label):
            raise ValueError(
                "a study of verdicts, or with multi_label, has one model. Give several judges a "
                "column each in its file."
            )
        if twice := set(self.logits) & set(self.probs):
            raise ValueError(f"{min(twice)} is under both logits and probs. Keep one.")
        if not (self.votes or self.labels):
            raise ValueError("give votes, labels or both.")
        return self

    def roles(self) -> dict[str, Role]:
        scored: dict[str, Role] = {model: "backbone" for model, *_ in self._scores()}
        return scored | {name: "encoder" for name in self.features if name not in scored}

    def own_files(self, inputs: Path) -> list[str]:
        scores = [*(file for *_, file in self._scores()), *self.features.values()]
        classes = self.classes if isinstance(self.classes, str) else None
        return file_names(scores, self.votes, self.labels, self.groups, classes)

    def _files(self, inputs: Path, role: str, scores: str) -> Files:
        named = {role: scores, "labels": self.labels, "groups": self.groups}
        paths: dict[str, Any] = {
            key: local_file(inputs, name) for key, name in named.items() if name
        }
        paths |= {"ordered": self.ordered, "multi_label": self.multi_label}
        if isinstance(self.classes, str):
            paths["classes"] = local_file(inputs, self.classes)
        return Files(**paths, votes=local_files(inputs, self.votes), options=self.reading)

    def _scores(self) -> list[tuple[str, str, str]]:
        """List each model that has scores, with their role and their file."""
        return [(m, role, file) for role in SCORES for m, file in getattr(self, role).items()]

    def _read(self, inputs: Path, files: Files, known: ClassesAndIds) -> Sample:
        """Read the targets with the first model's scores, and align every other file with them."""
        for *_, file in self._scores():
            if is_calibrated(local_file(inputs, file)):
                stop("already-calibrated", f"{file} {ALREADY_CALIBRATED}")
        found, ((first, *_), *others) = files.read(known=known), self._scores()
        groups = found.groups if found.ids is None else group_ids(found.ids, found.groups)

        def beside(role: str, file: str) -> Array:
            return read_beside(found, local_file(inputs, file), role, known)

        logits = {first: found.logits[:]} | {m: beside(role, file) for m, role, file in others}
        outputs = {model: Outputs.of_scores(values) for model, values in logits.items()}
        for model, file in self.features.items():
            outputs[model] = Outputs(
                self.roles()[model], logits.get(model), beside("features", file)
            )
        groups = groups_of(replace(found, groups=groups))
        return replace(found, classes=found.class_names, groups=groups).with_outputs(outputs)

    def load_questions(self, folders: Folders) -> tuple[Questions[Sample], ImageStore]:
        def read(given: Files, known: ClassesAndIds) -> Sample:
            with noting() as findings:
                sample = self._read(folders.inputs, given, known)
            return sample.with_findings(findings)

        files = self._files(folders.inputs, *self._scores()[0][1:])
        listed = listed_classes(None if files.classes else self.classes, folders.inputs)
        return read_by_question(files, read, ClassesAndIds(self.reading, listed)), ImageStore()
