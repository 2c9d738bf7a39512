"""A study of one model's outputs that are already in memory, as `compare` has them."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from humanprior.calibrators.registry import METHODS
from humanprior.core.findings import noting
from humanprior.core.types import Target
from humanprior.data.leakage import groups_of
from humanprior.data.sample import Outputs, Sample
from humanprior.data.targets import Aim
from humanprior.io.settings import validate
from humanprior.priors.prior import Prior, check_dense_size
from humanprior.study.build import StudyDesign, build_study
from humanprior.study.keys import MethodKey
from humanprior.study.prior_specs import build_priors
from humanprior.study.settings import Tuning
from humanprior.study.splits import Splitting, split_sample
from humanprior.study.tuning import Tuned, Variant, plan, row_named, tune

BACKBONE, GIVEN = "model", "given"
# Above this many classes the slow methods take many minutes, as in the ImageNet presets.
_MANY_CLASSES = 200


def _with_outputs(sample: Sample) -> Sample:
    """Hold the scores and the features in memory, as the outputs of two models."""
    sample = sample.take(np.arange(len(sample)))
    with noting() as findings:
        sample = replace(sample, groups=groups_of(sample))
    outputs = {
        BACKBONE: Outputs.of_scores(sample.logits[:]),
        "features": Outputs("encoder", features=sample.features),
    }
    return replace(sample, features=None).with_outputs(outputs).with_findings(findings)


def _priors(sample: Sample) -> dict[str, Any]:
    """List the priors that the rows allow, best first. Logits are an embedding of last resort."""
    specs: dict[str, Any] = {} if sample.votes is None else {"human": {"kind": "human"}}
    if sample.features is not None:
        specs |= {kind: {"kind": kind, "encoder": "features"} for kind in ("neighbour", "centroid")}
    return specs | {"logit-centroid": {"kind": "centroid", "encoder": BACKBONE}}


def _skipped(sample: Sample, tuning: Tuning, skip: Collection[str]) -> list[str]:
    slow = [name for name, method in METHODS.items() if method.slow and name in tuning.methods]
    return [*skip, *(slow if sample.n_classes > _MANY_CLASSES else ())]


def row_for_sample(
    name: str | None,
    sample: Sample,
    target: Target,
    tuning: Tuning,
    skip: Collection[str],
    has_prior: bool,
) -> MethodKey | None:
    """Return the row that `ship.method` names, among those that `tuned_from_sample` will make."""
    others = list(_priors(sample))[0 if has_prior else 1 :]
    return row_named(name, tuning, _skipped(sample, tuning, skip), target, sample.targets, others)


def tuned_from_sample(
    name: str,
    sample: Sample,
    *,
    target: Aim,
    share: float,
    splitting: Splitting,
    tuning: Tuning,
    groups: Mapping[str, list[str]],
    prior: Prior | None = None,
    skip: Collection[str] = (),
    only: Callable[[Variant], bool] | None = None,
) -> Tuned:
    check_dense_size(sample.n_classes)
    whole, specs = _with_outputs(sample), _priors(sample)
    keys = {
        "name": name,
        "priors": specs,
        "main_prior": GIVEN if prior else next(iter(specs)),
        "proxy_prior": "neighbour" if "neighbour" in specs else None,
        "target": target,
        "features": None if sample.features is None else "features",
        "skip": _skipped(sample, tuning, skip),
        "groups": groups,
    }
    design: StudyDesign = validate(StudyDesign, keys, "The params")
    splits = split_sample(whole, splitting, share)
    priors = build_priors(design.priors, whole, splits)
    if prior:
        given = prior.in_order(np.arange(prior.n_classes), GIVEN, prior.classes)
        priors = {GIVEN: dict.fromkeys(splits, given)} | priors
    study = build_study(design, whole, splits, priors)
    variants, left_out = plan(study, tuning, design.skip)
    variants = list(filter(only, variants))
    by_label, fitted = {v.label: v for v in variants}, tune(study, variants)
    return Tuned(study, by_label, left_out, fitted, tuning.max_accuracy_drop)
