"""Build a study from its source, for `compare` and for the pipeline alike.

Beside the backbones it makes their rivals, and the second opinions that `pooled` adds to each.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from humanprior.calibrators.prediction import exact_log_softmax
from humanprior.core.blocks import one_blas_thread
from humanprior.core.errors import InputError, listing
from humanprior.core.probe import ProbeLogits, fit_probe
from humanprior.core.types import Array, Target
from humanprior.crowd.intake import make_sample
from humanprior.data.names import class_indices
from humanprior.data.sample import Sample
from humanprior.io.settings import Name, Settings
from humanprior.study.keys import MethodKey
from humanprior.study.prior_specs import AnyPrior, Priors
from humanprior.study.settings import Tuning
from humanprior.study.source import Source
from humanprior.study.splits import Split
from humanprior.study.study import Study
from humanprior.study.tuning import row_named


class StudyDesign(Settings):
    """These are the keys of `study:` that do not depend on where the outputs come from."""

    name: str
    priors: Annotated[dict[Name, AnyPrior], Field(min_length=1)]
    main_prior: Name
    target: Target
    proxy_prior: Name | None = None
    ensemble: list[Name] = Field(default_factory=list)
    opinions: list[Name] = Field(default_factory=list)
    features: Name | None = None
    skip: list[Name] = Field(default_factory=list)
    groups: dict[str, Annotated[list[str], Field(min_length=1)]] = Field(default_factory=dict)

    def row_named(self, name: str | None, tuning: Tuning) -> MethodKey | None:
        """Return the row that `ship.method` names, supposing that there are labels and votes."""
        others = [prior for prior in self.priors if prior != self.main_prior]
        return row_named(name, tuning, self.skip, self.target, ("votes", "labels"), others)


def class_groups(named: Mapping[str, list[str]], source: Source) -> dict[str, Array]:
    """List the classes of each group that is named, or else of the data set's own groups."""
    own = source.class_groups
    if named or own is None:
        return {
            name: class_indices(members, source.classes, f"study.groups.{name}")
            for name, members in named.items()
        }
    return {str(name): np.flatnonzero(own == name) for name in np.unique(own)}


def member_label(model: str, source: Source) -> str:
    """Name the row of the main table that scores a member by itself."""
    return f"{model} probe alone" if source.models[model] == "encoder" else f"{model} alone"


def member_logits(model: str, source: Source) -> Array:
    """Return a model's logits, or for an encoder those of a probe on its training images."""
    if source.models[model] != "encoder":
        return np.asarray(source.arrays(model, "test_logits")[:])
    train, labels, test = (
        source.arrays(model, name) for name in ("train_features", "train_labels", "test_features")
    )
    if train is None or labels is None or test is None:
        raise InputError(
            f"study.opinions names the encoder {model}, whose probe needs its features of the "
            "training and the test images. Give it `splits: [test, train]`, or leave it out."
        )
    if unseen := [source.classes[i] for i in np.setdiff1d(range(len(source.classes)), labels[:])]:
        raise InputError(
            f"The probe on {model} in study.opinions has no training image of {listing(unseen)}. "
            "Raise train_images."
        )
    # Each stage fits it anew, and one thread gives them all the same digits.
    with one_blas_thread():
        return ProbeLogits(test, fit_probe(train[:], labels[:]))[:]


def with_opinions(backbone: str, sample: Sample, members: Mapping[str, Sample]) -> Sample:
    """A backbone is never its own second opinion."""
    others = {name: member.logits for name, member in members.items() if name != backbone}
    return replace(sample, opinions=tuple(others.values()), opinion_names=tuple(others))


def build_study(
    design: StudyDesign, source: Source, splits: dict[int, Split], priors: Priors
) -> Study:
    """Pair each model's logits with the source's labels and votes."""
    features = design.features and source.arrays(design.features, "test_features")

    def sample(model: str, logits: Array | None = None) -> Sample:
        made = make_sample(
            source.arrays(model, "test_logits") if logits is None else logits,
            np.array(source.classes)[source.labels] if source.has_labels else None,
            votes=source.votes,
            features=features,
            classes=source.classes,
        )
        return replace(made, groups=source.groups)

    backbones = {name: sample(name) for name, role in source.models.items() if role == "backbone"}
    rivals = {name: sample(name) for name, role in source.models.items() if role == "rival"}
    if design.ensemble:
        each = [exact_log_softmax((backbones | rivals)[name].logits[:]) for name in design.ensemble]
        rivals["ensemble"] = sample("ensemble", np.logaddexp.reduce(each))
    members = {name: sample(name, member_logits(name, source)) for name in design.opinions}
    rivals |= {member_label(name, source): member for name, member in members.items()}
    backbones = {name: with_opinions(name, own, members) for name, own in backbones.items()}
    return Study(
        name=design.name,
        backbones=backbones,
        splits=splits,
        target=design.target,
        priors=priors,
        main_prior=design.main_prior,
        source=source,
        prior_specs=dict(design.priors),
        groups=class_groups(design.groups, source),
        proxy_prior=design.proxy_prior,
        rivals=rivals,
    )
