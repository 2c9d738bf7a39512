"""Fit every method of a study, on the calibration rows alone."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fitting.with_prior import PriorRecipe
from humanprior.calibrators.registry import METHODS, make_calibrator
from humanprior.core.errors import InputError, unknown
from humanprior.core.types import Array, Target
from humanprior.data.names import slug
from humanprior.data.sample import Sample, no_scores
from humanprior.priors.prior import Prior
from humanprior.study.keys import (
    HEADLINE,
    HPC_NO_VOTES,
    HPC_SHIFT_AWARE,
    UNCALIBRATED,
    MethodKey,
    as_ensemble,
    on_target,
    with_prior,
)
from humanprior.study.parallel import run_all
from humanprior.study.prior_specs import PriorSpec, View
from humanprior.study.settings import MethodEntry, Tuning
from humanprior.study.study import Study

# By backbone, then by seed, then by the variant's label.
FittedCalibrators = dict[str, dict[int, dict[MethodKey, Calibrator]]]
GivenPrior = Prior | PriorRecipe | None


@dataclass(frozen=True)
class _Builder:
    """Its `sample` holds the calibration rows alone, so no scored row is within its reach."""

    name: str
    seed: int
    sample: Sample
    specs: Mapping[str, PriorSpec]
    fixed: Mapping[str, Prior]

    def __call__(self, rows: Array) -> Prior:
        return View(self.sample, self.seed, rows, self.specs, dict(self.fixed)).prior(self.name)


def recipe_for(study: Study, name: str, seed: int) -> PriorRecipe:
    """Pack a prior with what it takes to rebuild it from any of the calibration rows."""
    whole, rows, specs = study.whole, study.splits[seed].calibration, study.prior_specs
    outputs, fixed = {}, {}
    for part in {name, getattr(specs[name], "of", name)}:
        if not specs[part].reads_calibration_rows(whole):
            fixed[part] = study.priors[part][seed]
        elif encoder := getattr(specs[part], "encoder", None):
            outputs[encoder] = replace(whole.outputs[encoder], logits=None)
    # A recipe travels to other processes, so it leaves out the outputs that it does not read.
    sample = replace(whole, logits=no_scores(len(whole)), outputs=outputs).take(rows)
    build = _Builder(name, seed, sample, specs, fixed)
    return PriorRecipe(study.priors[name][seed], len(rows), build)


def given_prior(study: Study, name: str, seed: int) -> GivenPrior:
    """Give a prior in a form that never lets cross-validation score rows that it saw.

    A calibrator builds the plain human prior by itself. Any other prior from calibration rows is
    a recipe, to be fitted on `calibration_rows`.
    """
    spec = study.prior_specs.get(name)
    if spec is None or not spec.reads_calibration_rows(study.whole):
        return study.priors[name][seed]
    return None if spec.is_plain_human else recipe_for(study, name, seed)


def calibration_rows(study: Study, backbone: str, seed: int) -> Sample:
    rows = study.splits[seed].calibration
    return replace(study.backbones[backbone].take(rows), places=np.arange(len(rows)))


@dataclass(frozen=True)
class Variant:
    """A variant is a method with one target and one prior, and one row of the main table."""

    label: MethodKey
    method: str
    target: Target
    prior: str | None
    features: bool
    settings: Mapping[str, Any]

    @property
    def needs_second_model(self) -> bool:
        """Tell whether it reads another model's features or scores."""
        return self.features or METHODS[self.method].second_model

    def fit(self, calibration: Sample, prior: GivenPrior, **changes: Any) -> Calibrator:
        settings = {**self.settings, "target": self.target, **changes}
        if self.prior is not None:
            settings["prior"] = prior
        rows = calibration if self.features else replace(calibration, features=None)
        return make_calibrator(self.method, **settings).fit_sample(rows)


def _priors_of(spec: MethodEntry, study: Study) -> list[str]:
    others = [name for name in study.priors if name != study.main_prior]
    choices = {
        "main": [study.main_prior],
        "proxy": [study.proxy_prior] if study.proxy_prior else [],
        "all": [study.main_prior, *others],
    }
    return choices.get(spec.prior, [spec.prior] if spec.prior in study.priors else [])


def _targets_of(spec: MethodEntry, target: Target, available: Sequence[Target]) -> list[Target]:
    others = tuple(other for other in available if other != target)
    wanted = {"study": (target,), "other": others, "both": available}
    return [one for one in available if one in wanted.get(spec.target, (spec.target,))]


def _label(key: str, spec: MethodEntry, target: Target) -> MethodKey:
    if spec.target == "both":
        return on_target(key, target)
    return on_target(spec.method, target) if spec.target == "other" else MethodKey(key)


def row_named(
    name: str | None,
    tuning: Tuning,
    skip: Collection[str],
    target: Target,
    available: Sequence[Target],
    other_priors: Iterable[str],
) -> MethodKey | None:
    """Return the row of the main table that `ship.method` names, by its label or its entry.

    This needs no study, so a wrong name is refused before any work.
    """
    if name is None or name == HPC_SHIFT_AWARE:
        return None if name is None else HPC_SHIFT_AWARE
    rows, other_priors = {str(UNCALIBRATED): UNCALIBRATED}, list(other_priors)
    for key, spec in tuning.methods.items():
        if spec.features or METHODS[spec.method].second_model:
            if name in (key, as_ensemble(MethodKey(key))):
                raise InputError(
                    f"ship.method is {name}, which needs a second model, and only one is shipped. "
                    "Name another method, or fit this one with `humanprior fit`."
                )
        elif key not in skip:
            # The study's target comes last, so an entry's own name stands for that row.
            for one in sorted(_targets_of(spec, target, available), key=lambda x: x == target):
                label = _label(key, spec, one)
                others = [with_prior(label, x) for x in other_priors if spec.prior == "all"]
                rows |= {key: label, label: label} | {other: other for other in others}
    if name in skip:
        raise InputError(f"ship.method is {name}, which this study skips. Name another method.")
    if name not in rows:
        raise unknown("method in ship.method:", name, rows)
    return rows[name]


def plan(
    study: Study, tuning: Tuning, skip: Collection[str] = ()
) -> tuple[list[Variant], dict[str, str]]:
    """List the variants that this study has the inputs for, and what each other method needs."""
    tuning.check_skip(skip)
    variants, left_out = [], {}
    available = study.sample.targets
    for key, spec in tuning.methods.items():
        if METHODS[spec.method].ordered and not study.sample.ordered:
            continue
        known = make_calibrator(spec.method, **spec.settings).get_params()
        shared = {name: getattr(tuning, name) for name in ("smoothing", "max_accuracy_drop")}
        settings = {k: v for k, v in shared.items() if k in known} | spec.settings
        targets = _targets_of(spec, study.target, available)
        priors: list[str | None] = [*_priors_of(spec, study)] if "prior" in known else [None]
        if spec.method == HPC_NO_VOTES and spec.prior == "proxy" and not priors:
            # It builds its own from the scores, as in `fit`.
            priors = [None]
        second_model = METHODS[spec.method].second_model
        needs = {
            "more time, so they are skipped": key in skip,
            f"{spec.target.replace('other', 'a second target')} to fit on": not targets,
            "labels to fit β on": known.get("beta") == "labels" and "labels" not in available,
            f"a {spec.prior} prior": not priors,
            "a second model's features": spec.features and study.sample.features is None,
            "a second model's scores (study.opinions)": second_model
            and not any(sample.has_other_models for sample in study.backbones.values()),
        }
        if any(needs.values()):
            left_out[key] = next(need for need, missing in needs.items() if missing)
            continue
        for target in targets:
            for prior in priors:
                label = _label(key, spec, target)
                if spec.prior == "all" and prior and prior != priors[0]:
                    label = with_prior(label, prior)
                label = as_ensemble(label) if second_model else label
                variants.append(Variant(label, spec.method, target, prior, spec.features, settings))
    if len({slug(variant.label) for variant in variants}) < len(variants):
        raise InputError("Two entries of tune.methods get the same label. Rename or remove one.")
    if study.people_without_votes and all(x.label != HPC_NO_VOTES for x in variants):
        raise InputError(
            f"The target is people and there are no votes, so the study needs {HPC_NO_VOTES}. "
            "Take it out of study.skip, or add it to tune.methods with `target: labels`."
        )
    return variants, left_out


def variant_of(label: MethodKey, variants: Iterable[Variant]) -> Variant | None:
    """Return the variant of a row that is to be shipped, or None for the raw model."""
    known = {UNCALIBRATED: None} | {variant.label: variant for variant in variants}
    if label not in known:
        raise unknown("method in ship.method, for this study's inputs:", label, known)
    return known[label]


def tune(study: Study, variants: list[Variant]) -> FittedCalibrators:
    """Fit every variant for every backbone and seed, in parallel."""
    keys = [(backbone, seed) for backbone in study.backbones for seed in study.splits]

    def tasks() -> Iterator[tuple[Variant, Sample, GivenPrior]]:
        for backbone, seed in keys:
            rows = calibration_rows(study, backbone, seed)
            priors = {name: given_prior(study, name, seed) for name in study.priors}
            yield from ((variant, rows, priors.get(variant.prior or "")) for variant in variants)

    found = iter(run_all("Tuning", Variant.fit, tasks(), len(keys) * len(variants)))
    fitted: FittedCalibrators = {backbone: {} for backbone in study.backbones}
    for backbone, seed in keys:
        fitted[backbone][seed] = {variant.label: next(found) for variant in variants}
    return fitted


@dataclass(frozen=True)
class Tuned:
    """Every experiment starts from this: a study with its fitted calibrators."""

    study: Study
    variants: dict[MethodKey, Variant]
    left_out: dict[str, str]
    fitted: FittedCalibrators
    max_accuracy_drop: float = Tuning.model_fields["max_accuracy_drop"].default

    def calibrators(
        self, seed: int, backbone: str | None = None
    ) -> dict[MethodKey, Calibrator | None]:
        """Return the calibrators by label, with None for the uncalibrated model."""
        return {UNCALIBRATED: None, **self.fitted[backbone or self.study.featured][seed]}

    def headline(
        self, seed: int, backbone: str | None = None
    ) -> dict[MethodKey, Calibrator | None]:
        """Return the few calibrators that figures show."""
        found = self.calibrators(seed, backbone)
        return {label: found[label] for label in HEADLINE if label in found}
