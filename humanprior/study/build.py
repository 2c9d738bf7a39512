"""Build a study from its sample, for `compare` and for the pipeline alike.

Beside the backbones it makes their rivals, and the second opinions that `pooled` adds to each.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from humanprior.calibrators.prediction import exact_log_softmax
from humanprior.core.blocks import one_blas_thread
from humanprior.core.errors import InputError, listing
from humanprior.core.findings import Finding
from humanprior.core.probe import ProbeLogits, fit_probe
from humanprior.core.types import Array
from humanprior.data.checks import check_features, check_scores
from humanprior.data.names import class_indices
from humanprior.data.sample import Sample
from humanprior.data.targets import Aim, target_for
from humanprior.data.verdicts import DOUBT
from humanprior.io.settings import Name, Settings
from humanprior.io.splits import Split
from humanprior.study.keys import MethodKey
from humanprior.study.prior_specs import AnyPrior, Priors
from humanprior.study.settings import Tuning
from humanprior.study.study import Study
from humanprior.study.tuning import row_named

# Verdicts come with each judge's own, and their rows are told apart by ids.
_OF_JUDGES = ("judges", "opinions", "opinion_names", "ids")
_BARE_VERDICTS = Finding(
    "bare-verdicts",
    f"A verdict has no confidence. The raw model's figures spread {DOUBT:.0%} of each over all "
    "classes.",
)


class StudyDesign(Settings):
    """These are the keys of `study:` that do not depend on where the outputs come from."""

    name: str
    priors: Annotated[dict[Name, AnyPrior], Field(min_length=1)]
    main_prior: Name
    target: Aim
    proxy_prior: Name | None = None
    ensemble: list[Name] = Field(default_factory=list)
    opinions: list[Name] = Field(default_factory=list)
    features: Name | None = None
    skip: list[Name] = Field(default_factory=list)
    groups: dict[str, Annotated[list[str], Field(min_length=1)]] = Field(default_factory=dict)

    def row_named(
        self, name: str | None, tuning: Tuning, has_votes: bool = True
    ) -> MethodKey | None:
        """Return the row that `ship.method` names, supposing that both targets have rows."""
        target = target_for(self.target, has_votes)
        others = [prior for prior in self.priors if prior != self.main_prior]
        return row_named(name, tuning, self.skip, target, ("votes", "labels"), others)


def class_groups(named: Mapping[str, list[str]], whole: Sample) -> dict[str, Array]:
    """List the classes of each group that is named, or else of the data set's own groups."""
    own = whole.class_groups
    if named or own is None:
        return {
            name: class_indices(members, whole.class_names, f"study.groups.{name}")
            for name, members in named.items()
        }
    return {str(name): np.flatnonzero(own == name) for name in np.unique(own)}


def member_label(model: str, whole: Sample) -> str:
    """Name the row of the main table that scores a member by itself."""
    return f"{model} probe alone" if whole.outputs[model].role == "encoder" else f"{model} alone"


def member_logits(model: str, whole: Sample) -> Array:
    """Return a model's logits, or for an encoder those of a probe on its training images."""
    outputs = whole.outputs[model]
    if outputs.role != "encoder" and outputs.logits is not None:
        return outputs.logits[:]
    train, labels, test = outputs.train_features, outputs.train_labels, outputs.features
    if train is None or labels is None or test is None:
        raise InputError(
            f"study.opinions names the encoder {model}, whose probe needs its features of the "
            "training and the test images. Give it `splits: [test, train]`, or leave it out."
        )
    if unseen := np.delete(whole.class_names, labels[:]).tolist():
        raise InputError(
            f"The probe on {model} in study.opinions has no training image of {listing(unseen)}. "
            "Raise train_images."
        )
    # Each stage fits it anew, and one thread gives them all the same digits.
    with one_blas_thread():
        return ProbeLogits(test[:], fit_probe(train[:], labels[:]))[:]


def with_opinions(backbone: str, sample: Sample, members: Mapping[str, Sample]) -> Sample:
    """A backbone is never its own second opinion."""
    others = {name: member.logits for name, member in members.items() if name != backbone}
    return replace(sample, opinions=tuple(others.values()), opinion_names=tuple(others))


def build_study(
    design: StudyDesign, whole: Sample, splits: dict[int, Split], priors: Priors
) -> Study:
    """Pair each model's logits with the labels and votes, and with nothing that a fit ignores."""
    features: Any = design.features and whole.outputs[design.features].features
    features = None if features is None else check_features(features[:])

    def sample(model: str, logits: Any) -> Sample:
        logits = check_scores(logits, are_probs=False, name=f"The output of {model}")
        own = Sample(logits, whole.labels, whole.votes, features, whole.class_names, whole.groups)
        return replace(own, kind=whole.kind)

    backbones, rivals = (
        {name: sample(name, whole.outputs[name].logits) for name in whole.models(role)}
        for role in ("backbone", "rival")
    )
    if design.ensemble:
        each = [exact_log_softmax((backbones | rivals)[name].logits[:]) for name in design.ensemble]
        rivals["ensemble"] = sample("ensemble", np.logaddexp.reduce(each))
    members = {name: sample(name, member_logits(name, whole)) for name in design.opinions}
    rivals |= {member_label(name, whole): member for name, member in members.items()}
    backbones = {name: with_opinions(name, own, members) for name, own in backbones.items()}
    if whole.judges:
        whole = whole.with_findings([_BARE_VERDICTS])
        judged: Any = {key: getattr(whole, key) for key in _OF_JUDGES}
        backbones = {name: replace(own, **judged) for name, own in backbones.items()}
    return Study(
        name=design.name,
        backbones=backbones,
        splits=splits,
        target=target_for(design.target, whole.votes is not None),
        priors=priors,
        main_prior=design.main_prior,
        whole=whole,
        prior_specs=dict(design.priors),
        groups=class_groups(design.groups, whole),
        proxy_prior=design.proxy_prior,
        rivals=rivals,
        people_without_votes=design.target == "people" and whole.votes is None,
    )
