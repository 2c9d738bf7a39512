"""The one builder of a study, for `compare` and for the pipeline."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from humanprior.calibrators.base import exact_log_softmax
from humanprior.core.types import Array, Target
from humanprior.data.from_python import make_sample
from humanprior.data.names import class_indices
from humanprior.data.sample import Sample
from humanprior.io.settings import Name, Settings
from humanprior.study.opinions import member_label, member_logits, with_opinions
from humanprior.study.prior_specs import AnyPrior, Priors
from humanprior.study.source import Source
from humanprior.study.splits import Split
from humanprior.study.study import Study


class StudyDesign(Settings):
    """The keys of `study:` that do not depend on where the outputs come from."""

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


def class_groups(named: Mapping[str, list[str]], source: Source) -> dict[str, Array]:
    """The classes of each group that is named, or else of the data set's own groups."""
    own = source.class_groups
    if named or own is None:
        return {
            name: class_indices(members, source.classes, f"study.groups.{name}")
            for name, members in named.items()
        }
    return {str(name): np.flatnonzero(own == name) for name in np.unique(own)}


def build_study(
    design: StudyDesign, source: Source, splits: dict[int, Split], priors: Priors
) -> Study:
    features = design.features and source.arrays(design.features, "test_features")

    def sample(model: str, logits: Array | None = None) -> Sample:
        made = make_sample(
            source.arrays(model, "test_logits") if logits is None else logits,
            np.array(source.classes)[source.labels] if source.has_labels else None,
            votes=source.votes,
            features=features,
            classes=source.classes,
            sources={"logits": f"The output of {model}"},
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
