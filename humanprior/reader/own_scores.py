"""A user's stored scores, through the same reader as the command's files."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from humanprior.data.diagnosis import diagnosed
from humanprior.data.leakage import group_copies
from humanprior.io.settings import Name, local_file
from humanprior.reader.datasets import Folders, Prepared, listed_classes
from humanprior.reader.inputs import Files
from humanprior.reader.roles.known import Known, Options
from humanprior.reader.stored import StoredScores, prepared, read_beside
from humanprior.vision.specs import Role


class OwnScores(StoredScores):
    """`logits`, `probs` and `features` each map a model's name to its file."""

    kind: Literal["scores"]
    logits: dict[Name, str] = Field(default_factory=dict)
    probs: dict[Name, str] = Field(default_factory=dict)
    features: dict[Name, str] = Field(default_factory=dict)
    votes: str | None = None
    labels: str | None = None
    groups: str | None = None
    classes: str | list[str | int] | None = None
    reading: Options = Options()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.logits or self.probs):
            raise ValueError("give a model's scores, as in logits: {mine: logits.csv}.")
        if twice := set(self.logits) & set(self.probs):
            raise ValueError(f"{min(twice)} is under both logits and probs. Keep one.")
        if not (self.votes or self.labels):
            raise ValueError("give votes, labels or both.")
        return self

    def roles(self) -> dict[str, Role]:
        scored: dict[str, Role] = dict.fromkeys([*self.logits, *self.probs], "backbone")
        return scored | {name: "encoder" for name in self.features if name not in scored}

    def _files(self, inputs: Path, role: str, scores: str) -> Files:
        named = {role: scores} | {key: getattr(self, key) for key in ("votes", "labels", "groups")}
        paths: dict[str, Any] = {
            key: local_file(inputs, name) for key, name in named.items() if name
        }
        return Files(**paths, options=self.reading)

    def load(self, folders: Folders) -> Prepared:
        """Read the targets with the first model's scores, and align every other file with them."""
        scores = [
            (m, role, file)
            for role in ("logits", "probs")
            for m, file in getattr(self, role).items()
        ]
        (first, role, file), *others = scores
        files = self._files(folders.inputs, role, file)
        found = files.read(known=Known(self.reading, listed_classes(self.classes, folders.inputs)))
        sample = diagnosed(found, files.names())
        # The sample has joined repeated ids. Identical scores are copies too.
        found = replace(found, groups=group_copies(sample.logits, sample.groups))

        def beside(role: str, file: str) -> np.ndarray:
            return read_beside(found, local_file(folders.inputs, file), role, self.reading)

        logits = {first: sample.logits[:]} | {m: beside(role, file) for m, role, file in others}
        features = {model: beside("features", file) for model, file in self.features.items()}
        return prepared(found, logits, features)
