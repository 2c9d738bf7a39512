"""Checked, row-aligned inputs: the one form in which the library passes data around."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

import numpy as np

from humanprior.core.blocks import take_rows
from humanprior.core.errors import InputError, unknown
from humanprior.core.findings import Finding
from humanprior.core.numerics import centre, relative_logits
from humanprior.core.types import Array, Rows, Sparse, Target
from humanprior.data import targets
from humanprior.data.names import hash_names, numbered
from humanprior.data.parts import Judges
from humanprior.data.questions import NO_YES
from humanprior.data.targets import TARGETS as TARGETS
from humanprior.data.targets import Answers, TargetKind

# A backbone is calibrated, a rival is scored as it is, and an encoder only gives embeddings.
Role = Literal["backbone", "encoder", "rival"]
# Marks a field that has a value for each row, so that `take` keeps it in step with the others.
_PER_ROW = {"per_row": True}


def no_scores(n_items: int) -> Array:
    """Return the logits of a sample that has no model. They have rows, but no columns."""
    return np.empty((n_items, 0), np.float32)


@dataclass(frozen=True)
class Outputs:
    """What one model gave on a sample's rows, and on its own training images."""

    role: Role
    logits: Rows | None = field(default=None, metadata=_PER_ROW)
    features: Rows | None = field(default=None, metadata=_PER_ROW)
    train_features: Rows | None = None
    train_labels: Rows | None = None
    class_embeddings: Rows | None = None

    @classmethod
    def of_scores(cls, logits: Array) -> "Outputs":
        """A backbone that is known only by its logits has those as its embedding."""
        return cls("backbone", logits, relative_logits(centre(logits)))


def _taken(values: Any, rows: Array) -> Any:
    if values is None:
        return None
    if isinstance(values, tuple):
        return tuple(_taken(each, rows) for each in values)
    if isinstance(values, Mapping):
        return {name: _taken(each, rows) for name, each in values.items()}
    if isinstance(values, Sample | Outputs):
        names = [each.name for each in fields(values) if each.metadata == _PER_ROW]
        return replace(values, **{name: _taken(getattr(values, name), rows) for name in names})
    if isinstance(values, Answers):
        return values.take(rows)
    return values[rows] if hasattr(values, "tocsr") else take_rows(values, rows)


@dataclass(frozen=True)
class Sample:
    """A row for each item and a column for each class. A new input for each row is a field here.

    A row that nobody has rated has no votes, and the label -1.
    """

    logits: Rows = field(metadata=_PER_ROW)
    labels: Array | None = field(default=None, metadata=_PER_ROW)
    votes: Sparse | None = field(default=None, metadata=_PER_ROW)
    features: Rows | None = field(default=None, metadata=_PER_ROW)
    classes: tuple[str, ...] | None = None
    groups: Array | None = field(default=None, metadata=_PER_ROW)
    # Of each row's group's name, where a file gave one. Unlike a number, it survives new rows.
    group_hashes: Array | None = field(default=None, metadata=_PER_ROW)
    group_names: tuple[str, ...] = ()
    feature_names: tuple[str, ...] | None = None
    # Whether the user's columns had another order than `classes`.
    reordered: bool = False
    # Whether ids joined the targets to the scores. Rows that go by order can be out of step.
    joined_by_id: bool = False
    # How much each row counts in fits and metrics. None counts them all alike.
    weights: Array | None = field(default=None, metadata=_PER_ROW)
    # Each row's place among the rows of a `PriorRecipe`.
    places: Array | None = field(default=None, metadata=_PER_ROW)
    # Other models' logits on the same rows and classes, and what to call each.
    opinions: tuple[Rows, ...] = field(default=(), metadata=_PER_ROW)
    opinion_names: tuple[str, ...] = ()
    ids: Array | None = field(default=None, metadata=_PER_ROW)
    # The votes one by one, where they came so, and the annotators whose answers were left out.
    answers: Answers | None = field(default=None, metadata=_PER_ROW)
    dropped: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    # The columns of the table of annotators, where they were judged on all rows of the input.
    annotators: dict[str, Array] | None = None
    kind: TargetKind = "class"
    # Where the scores stand for hard verdicts: whose, and on which rows each judge gave one.
    judges: Judges | None = None
    has_verdict: Array | None = field(default=None, metadata=_PER_ROW)
    # Whether models gave the votes, and not people.
    simulated_votes: bool = False
    # In a study, each model's outputs by its name. `logits` are then the last backbone's.
    outputs: Mapping[str, Outputs] = field(default_factory=dict, metadata=_PER_ROW)
    # Some data sets have each row's level of corruption, from 0, and rows that may only be scored.
    severity: Array | None = field(default=None, metadata=_PER_ROW)
    scored_only: Array | None = field(default=None, metadata=_PER_ROW)
    # Some have a named group for each class, and votes on training images with their true labels.
    class_groups: Array | None = None
    train_votes: Array | None = None
    train_vote_labels: Array | None = None

    def __len__(self) -> int:
        return self.logits.shape[0]

    @property
    def has_scores(self) -> bool:
        return self.logits.shape[1] > 0

    @property
    def ordered(self) -> bool:
        return self.kind == "grade"

    @property
    def has_other_models(self) -> bool:
        """Whether its opinions are other models', and not those of the judges behind its scores."""
        return bool(self.opinions) and not self.judges

    @property
    def is_yes_no(self) -> bool:
        """Whether it asks if one label applies, as each question of a multi-label task does."""
        return self.classes == NO_YES

    @property
    def n_classes(self) -> int:
        others = len(self.classes or ()) if self.votes is None else self.votes.shape[1]
        return self.logits.shape[1] or others

    @property
    def class_names(self) -> tuple[str, ...]:
        """The classes' own names, or else their numbers."""
        return self.classes or numbered(self.n_classes)

    def models(self, role: Role) -> list[str]:
        return [name for name, outputs in self.outputs.items() if outputs.role == role]

    def with_outputs(self, outputs: Mapping[str, Outputs]) -> "Sample":
        """Return the sample with these models' outputs, of which at least one is a backbone's."""
        *_, featured = (
            x.logits for x in outputs.values() if x.role == "backbone" and x.logits is not None
        )
        return replace(self, outputs=outputs, logits=featured)

    def with_findings(self, findings: Iterable[Finding]) -> "Sample":
        return replace(self, findings=tuple(dict.fromkeys([*self.findings, *findings])))

    def item_ids(self) -> Array:
        """Return the items' own ids, or else their row numbers."""
        return np.arange(len(self)) if self.ids is None else self.ids

    def id_hashes(self) -> Array:
        """Return a number for each item that looks random, and depends on its id alone."""
        return hash_names(self.item_ids())

    def single_answers(self) -> Answers:
        """Return the votes as answers, whichever way they came. There may be none."""
        if self.votes is None:
            return Answers.none(len(self), self.n_classes)
        return self.answers or Answers.of(self.votes)

    @property
    def targets(self) -> tuple[Target, ...]:
        """What this sample can be fitted on or scored against, the default first."""
        return tuple(name for name in TARGETS if getattr(self, name) is not None)

    def choose_target(self, target: str | None) -> Target:
        if not self.targets:
            raise InputError("Give labels, votes or both (--labels, --votes).")
        if target == "people":
            raise InputError(
                "A calibrator's target is 'votes' or 'labels', and not 'people'. To match people "
                "without votes, use NoVotesHPC."
            )
        if target is not None and target not in TARGETS:
            raise unknown("target", target, TARGETS)
        for name in self.targets:
            if target in (None, name):
                return name
        raise InputError(
            f"The target is {target!r}, but no {target} were given. "
            f"Give them (--{target}), or set the target to {self.targets[0]!r}."
        )

    def distribution(self, target: Target) -> Sparse:
        self.choose_target(target)
        if target == "labels" and self.labels is not None:
            return targets.from_labels(self.labels, self.n_classes)
        return targets.shares(self.votes)

    def is_rated(self, target: Target) -> Array:
        """Mark the rows that have the target. No other is fitted on or scored."""
        return targets.has_votes(self.distribution(target))

    def true_classes(self) -> Array:
        """Return what accuracy is measured against: the label, else the plurality vote, else -1."""
        return self.labels if self.labels is not None else targets.plurality(self.votes)

    def take(self, rows: Array) -> "Sample":
        """Return the sample of these rows, in this order."""
        return _taken(self, rows)

    def by_severity(self) -> dict[int, "Sample"]:
        """Return the rows at each level of corruption. With no levels given, all are clean."""
        levels = np.zeros(len(self), int) if self.severity is None else self.severity
        return {int(x): self.take(np.flatnonzero(levels == x)) for x in np.unique(levels)}

    def complete_items(self) -> "Sample":
        """Drop the items that lack a label or a group, and those with a weight of 0."""
        is_given = [indices >= 0 for indices in (self.labels, self.groups) if indices is not None]
        is_given += [] if self.weights is None else [self.weights > 0]
        if all(given.all() for given in is_given):
            return self
        rows = np.flatnonzero(np.all(is_given, axis=0))
        if self.weights is not None and not len(rows):
            raise InputError("Every row with a label has a weight of 0. Check the weights.")
        return self.take(rows)
