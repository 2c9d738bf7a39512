"""All of params.yaml, with the checks that span its sections."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from humanprior.core.types import Target
from humanprior.errors import unknown
from humanprior.experiments.specs import Conformal, Sweeps, Theory, Timing
from humanprior.io.settings import Count, Name, OpenShare, Positive, Settings, Sha256
from humanprior.study.prior_specs import AnyPrior
from humanprior.study.settings import PRIOR_CHOICES, Splitting, Tuning
from humanprior.vision.corruptions.settings import FittedShift, ScoredShift
from humanprior.vision.datasets.kinds import AnyDataset
from humanprior.vision.specs import Extraction, Model


class Study(Settings):
    name: Name
    inputs: str
    data: AnyDataset
    pins: dict[str, Sha256]
    models: Annotated[list[Name], Field(min_length=1)]
    ensemble: list[Name]
    features: Name | None
    priors: Annotated[dict[Name, AnyPrior], Field(min_length=1)]
    main_prior: Name
    proxy_prior: Name | None
    target: Target
    calibration_share: OpenShare
    skip: list[Name]
    shift: ScoredShift
    groups: dict[str, Annotated[list[str], Field(min_length=1)]]


class Download(Settings):
    timeout_s: Positive
    attempts: Count


class Cluster(Settings):
    scheduler: str | None


class Params(Settings):
    study: Study
    studies: dict[Name, Study]
    models: dict[Name, Model]
    download: Download
    extract: Extraction
    cluster: Cluster
    split: Splitting
    tune: Tuning
    shift: FittedShift
    sweeps: Sweeps
    conformal: Conformal
    theory: Theory
    timing: Timing

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        study = self.study
        for name in study.models:
            _must_be_in("model in study.models:", name, self.models)
        if len(set(study.models)) < len(study.models):
            raise ValueError(f"study.models names a model twice: {study.models}.")
        models = {name: self.models[name] for name in study.models}
        backbones = [name for name, model in models.items() if model.role == "backbone"]
        if not backbones:
            raise ValueError("study.models needs at least one model with the role backbone.")
        for name in study.shift.models:
            _must_be_in("backbone in study.shift.models:", name, backbones)
        scored = [name for name, model in models.items() if model.role != "encoder"]
        for name in study.ensemble:
            _must_be_in("scored model in study.ensemble:", name, scored)
        embedded = [name for name, model in models.items() if "test" in model.extracted_splits]
        _must_be_in("model with a test split in study.features:", study.features, embedded)
        for key in ("main_prior", "proxy_prior"):
            _must_be_in(f"prior in study.{key}:", getattr(study, key), study.priors)
        for name, prior in study.priors.items():
            prior.check_references(f"study.priors.{name}", models, study.priors)
        for name in study.skip:
            _must_be_in("method in study.skip:", name, self.tune.methods)
        everywhere = {name for other in (study, *self.studies.values()) for name in other.priors}
        for name, method in self.tune.methods.items():
            choices = [*PRIOR_CHOICES, *sorted(everywhere)]
            _must_be_in(f"prior in tune.methods.{name}:", method.prior, choices)
        return self


def _must_be_in(what: str, name: str | None, choices: Any) -> None:
    if name is not None and name not in choices:
        raise unknown(what, name, choices)
