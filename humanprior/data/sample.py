"""Checked, row-aligned inputs: the one form in which the library passes data around."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from humanprior.core.blocks import take_rows
from humanprior.core.types import Array, Rows, Sparse, Target
from humanprior.data import targets
from humanprior.data.align import Aligned, FittedColumns
from humanprior.data.from_python import align_values
from humanprior.data.leakage import group_ids
from humanprior.data.parts import opinion_role
from humanprior.data.weights import with_class_mix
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
    feature_names: tuple[str, ...] | None = None
    # Whether the user's columns had another order than the calibrator's classes.
    reordered: bool = False
    # How much each row counts in fits and metrics. None counts them all alike.
    weights: Array | None = None
    # Each row's place among the rows of a `PriorRecipe`.
    places: Array | None = None
    # Other models' logits on the same rows and classes, and what to call each.
    opinions: tuple[Rows, ...] = ()
    opinion_names: tuple[str, ...] = ()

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
            weights=None if self.weights is None else self.weights[rows],
            places=None if self.places is None else self.places[rows],
            opinions=tuple(take_rows(logits, rows) for logits in self.opinions),
        )


def make_sample(
    logits: Any = None,
    labels: Any = None,
    *,
    probs: Any = None,
    votes: Any = None,
    features: Any = None,
    classes: Sequence[Any] | None = None,
    groups: Any = None,
    opinions: Sequence[Any] | None = None,
    sample_weight: Any = None,
    class_mix: Any = None,
    sources: Mapping[str, str] | None = None,
    keep_zeros: bool = False,
    fitted: FittedColumns | None = None,
    screen: Callable[[Aligned], Aligned] = lambda aligned: aligned,
) -> Sample:
    """Check and align a user's values. `sources` gives the file behind each, for messages.

    With `keep_zeros`, a probability of 0 becomes a logit of -inf, for scoring a model as it is.
    `screen` sees the single answers, which a sample does not keep.
    """
    if (logits is None) == (probs is None):
        raise InputError("Give either logits (--logits) or probabilities (--probs), and not both.")
    values = {"logits": logits, "probs": probs, "labels": labels, "votes": votes}
    values |= {"features": features, "groups": groups, "sample_weight": sample_weight}
    if opinions is not None and not isinstance(opinions, list | tuple):
        raise InputError("opinions must be a list, with one model's scores in each entry.")
    values |= {opinion_role(number): scores for number, scores in enumerate(opinions or (), 1)}
    aligned = screen(align_values(values, classes, fitted, sources, keep_zeros))
    return sample_of(with_class_mix(aligned, class_mix, "class_mix"), sources or {})


def sample_of(aligned: Aligned, sources: Mapping[str, str]) -> Sample:
    names = (field.name for field in fields(Sample) if field.name != "places")
    sample = Sample(**{name: getattr(aligned, name) for name in names})
    if sample.targets and aligned.ids is not None:
        sample = replace(sample, groups=group_ids(aligned.ids, sample.groups))
    if sample.targets:
        _warn_of_odd_targets(sample, {target: target for target in TARGETS} | dict(sources))
    return sample


def _warn_of_odd_targets(sample: Sample, name: Mapping[str, str]) -> None:
    if sample.votes is not None and (empty := np.count_nonzero(~targets.has_votes(sample.votes))):
        warn(
            f"{empty} of {len(sample)} rows in {name['votes']} have no votes. "
            "They are left out of every fit and figure that uses votes."
        )
    warn_of_chance(sample, sample.logits, "The predictions", name)
    for source, logits in zip(sample.opinion_names, sample.opinions, strict=True):
        warn_of_chance(sample, logits, f"The predictions of {source}", name)


def warn_of_chance(sample: Sample, logits: Rows, whose: str, name: Mapping[str, str]) -> None:
    head = slice(0, min(len(sample), 2048))
    predicted = logits[head].argmax(axis=1)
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
                f"{whose} agree with {name[target]} on {agreement:.1%}, where chance gives "
                f"{chance:.1%}. Check that the rows and the classes are in the same order."
            )
