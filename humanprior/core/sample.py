"""Checked, row-aligned inputs: the one form in which the library passes data around."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from humanprior.core import checks, targets
from humanprior.core.blocks import take_rows
from humanprior.core.names import (
    class_indices,
    class_names,
    column_names,
    column_order,
    is_numbered,
    numbered,
)
from humanprior.core.types import Array, Rows, Sparse, Target
from humanprior.errors import InputError, unknown, warn

TARGETS: tuple[Target, ...] = ("votes", "labels")


@dataclass(frozen=True)
class Sample:
    logits: Rows
    labels: Array | None = None
    votes: Sparse | None = None
    features: Rows | None = None
    classes: tuple[str, ...] | None = None
    groups: Array | None = None

    def __len__(self) -> int:
        return self.logits.shape[0]

    @property
    def n_classes(self) -> int:
        return self.logits.shape[1]

    @property
    def targets(self) -> tuple[Target, ...]:
        """What this sample can be fitted on or scored against, the default first."""
        return tuple(name for name in TARGETS if getattr(self, name) is not None)

    def choose_target(self, target: str | None) -> Target:
        if not self.targets:
            raise InputError("Give labels, votes or both (--labels, --votes).")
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

    def answers(self) -> Array:
        """What accuracy is measured against: labels, else the plurality vote, else -1."""
        return self.labels if self.labels is not None else targets.plurality(self.votes)

    def take(self, rows: Array) -> "Sample":
        return replace(
            self,
            logits=take_rows(self.logits, rows),
            labels=None if self.labels is None else self.labels[rows],
            votes=None if self.votes is None else self.votes[rows],
            features=None if self.features is None else take_rows(self.features, rows),
            groups=None if self.groups is None else self.groups[rows],
        )

    def in_order_of(self, classes: Sequence[str] | None) -> "Sample":
        """With its classes in another order, where both sides have names."""
        order = (
            column_order(self.classes, classes, "The input") if self.classes and classes else None
        )
        if order is None or classes is None:
            return self
        return replace(
            self,
            logits=self.logits[:][:, order],
            labels=None if self.labels is None else np.argsort(order)[self.labels],
            votes=None if self.votes is None else self.votes[:, order].sorted_indices(),
            classes=tuple(classes),
        )


def doubtful_positions(source: str) -> InputError:
    return InputError(
        f"{source} gives classes by position, and the scores' columns are in another order than "
        "the calibrator's classes. Say which order the positions follow (--classes, or classes=)."
    )


def in_class_order(values: Any, classes: Sequence[str] | None, name: str) -> Any:
    """A data frame's columns in the order of `classes`. Other values pass through."""
    columns = column_names(values)
    if columns and not classes and is_numbered(columns):
        classes = numbered(len(columns))
    order = None if columns is None or classes is None else column_order(columns, classes, name)
    return values if order is None else values.iloc[:, order]


def read_labels(
    values: Any, n_classes: int | None, classes: Sequence[str] | None, name: str
) -> Array:
    array = checks.as_array(values, name)
    if classes is not None and array.dtype.kind in "UST":
        array = class_indices(np.array(array[:].tolist(), dtype=str), classes, name)
    return checks.check_labels(array, n_classes, name)


def make_sample(
    logits: Any = None,
    labels: Any = None,
    *,
    probs: Any = None,
    votes: Any = None,
    features: Any = None,
    classes: Sequence[Any] | None = None,
    groups: Any = None,
    sources: Mapping[str, str] | None = None,
    keep_zeros: bool = False,
) -> Sample:
    """Check and align a user's values. `sources` gives the file behind each, for messages.

    With `keep_zeros`, a probability of 0 becomes a logit of -inf, for scoring a model as it is.
    """
    if (logits is None) == (probs is None):
        raise InputError("Give either logits (--logits) or probabilities (--probs), and not both.")
    kind, scores = ("logits", logits) if probs is None else ("probs", probs)
    name = {key: key for key in (kind, "labels", "votes", "features", "groups")} | dict(
        sources or {}
    )
    checks.check_same_index({kind: scores, "labels": labels, "votes": votes, "features": features})
    given = class_names(scores) if classes is None else classes
    names = None if given is None else checks.check_classes(given)
    checked = checks.check_scores(
        in_class_order(scores, names, name[kind]),
        are_probs=probs is not None,
        name=name[kind],
        keep_zeros=keep_zeros,
    )
    n_classes = checked.shape[1]
    if names is not None and len(names) != n_classes:
        raise InputError(
            f"{name[kind]} has {n_classes} columns, but there are {len(names)} classes. "
            "Give one column for each class."
        )
    if labels is not None:
        labels = read_labels(labels, n_classes, names, name["labels"])
    if votes is not None:
        votes = in_class_order(votes, names, name["votes"])
        votes = checks.check_votes(votes, n_classes, name["votes"])
    if features is not None:
        features = checks.check_features(features, name["features"])
    if groups is not None:
        groups = np.asarray(checks.as_array(groups, name["groups"])[:]).ravel()
    checks.check_same_rows(
        {
            name[kind]: checked,
            name["labels"]: labels,
            name["votes"]: votes,
            name["features"]: features,
            name["groups"]: groups,
        }
    )
    sample = Sample(checked, labels, votes, features, names, groups)
    if sample.targets:
        _warn_of_odd_targets(sample, name)
    return sample


def _warn_of_odd_targets(sample: Sample, name: Mapping[str, str]) -> None:
    if sample.votes is not None and (empty := np.count_nonzero(~targets.has_votes(sample.votes))):
        warn(
            f"{empty} of {len(sample)} rows in {name['votes']} have no votes. "
            "They are left out of every fit and figure that uses votes."
        )
    head = slice(0, min(len(sample), 2048))
    predicted = sample.logits[head].argmax(axis=1)
    for target in sample.targets:
        rows, columns, weights = targets.entries(sample.distribution(target), head)
        total = weights.sum()
        if total < 30:
            continue
        agreement = weights[predicted[rows] == columns].sum() / total
        rates = np.bincount(predicted, minlength=sample.n_classes) / len(predicted)
        chance = weights @ rates[columns] / total
        margin = min(3.5 * np.sqrt(chance * (1 - chance) / total), 0.1 * (1 - chance))
        # Rows sorted by class start with one class, where chance is near 1 and says nothing.
        if chance < 0.75 and agreement < chance + margin:
            warn(
                f"The predictions agree with {name[target]} on {agreement:.1%}, where chance gives "
                f"{chance:.1%}. Check that the rows and the classes are in the same order."
            )
