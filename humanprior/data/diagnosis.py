"""Warn where labels or votes look wrong beside the scores."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from humanprior.core.types import Rows
from humanprior.data import targets
from humanprior.data.leakage import group_ids
from humanprior.data.sample import TARGETS, Sample
from humanprior.errors import warn


def diagnosed(sample: Sample, sources: Mapping[str, str]) -> Sample:
    """Warn of odd targets, and group the rows that share an id. `sources` names the inputs."""
    if sample.targets and sample.ids is not None:
        sample = replace(sample, groups=group_ids(sample.ids, sample.groups))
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
