"""All of params.yaml, with the checks that span its sections. Not a stage."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from humanprior.core.errors import unknown
from humanprior.io.settings import Name, Sha256
from humanprior.paper.datasets.sources import AnyDataset
from humanprior.paper.sweeps import SweepSettings
from humanprior.paper.theory import TheorySettings
from humanprior.pipeline.params import Cluster, Download
from humanprior.reader.datasets import StoredScores
from humanprior.study.build import StudyDesign
from humanprior.study.comparison import StudySettings
from humanprior.study.keys import HPC_SHIFT_AWARE
from humanprior.study.settings import NEEDS_DAMAGE, PRIOR_CHOICES
from humanprior.study.splits import Sharing
from humanprior.vision.corruptions.settings import FittedShift, ScoredShift
from humanprior.vision.specs import Extraction, Model


class StudyParams(StudyDesign, Sharing):
    """dvc.yaml itself reads `name`, `inputs` and `models`, so those are needed."""

    name: Name
    inputs: str
    data: AnyDataset
    models: Annotated[list[Name], Field(min_length=1)]
    precision: Literal["float32"] | None = None
    shift: ScoredShift = ScoredShift(models=[])
    pins: dict[str, Sha256] = Field(default_factory=dict)


class Params(StudySettings):
    study: StudyParams
    studies: dict[Name, StudyParams] = Field(default_factory=dict)
    # A model whose scores are stored has an empty entry, for DVC to find.
    models: dict[Name, Model | None] = Field(default_factory=dict)
    download: Download = Download()
    extract: Extraction = Extraction()
    cluster: Cluster = Cluster()
    shift: FittedShift = FittedShift()
    sweeps: SweepSettings = SweepSettings()
    theory: TheorySettings = TheorySettings()

    def _known_models(self) -> dict[str, Model]:
        """Stored scores bring their own models, which need no entry under `models`."""
        data = self.study.data
        if not isinstance(data, StoredScores):
            return {name: model for name, model in self.models.items() if model}
        if self.study.shift.models and not data.has_severities:
            raise ValueError("stored scores cannot be corrupted. Set study.shift.models to [].")
        return {
            name: Model.model_construct(architecture="stored/scores", role=role)
            for name, role in data.roles().items()
        }

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        study = self.study
        known = self._known_models()
        for name in study.models:
            _must_be_in("model in study.models:", name, known)
        if len(set(study.models)) < len(study.models):
            raise ValueError(f"study.models names a model twice: {study.models}.")
        models = {name: known[name] for name in study.models}
        backbones = [name for name, model in models.items() if model.role == "backbone"]
        if not backbones:
            raise ValueError("study.models needs at least one model with the role backbone.")
        for name in study.shift.models:
            _must_be_in("backbone in study.shift.models:", name, backbones)
        scored = [name for name, model in models.items() if model.role != "encoder"]
        for name in study.ensemble:
            _must_be_in("scored model in study.ensemble:", name, scored)
        for name in study.opinions:
            _must_be_in("model in study.opinions:", name, models)
            if name not in scored and not {"test", "train"} <= set(models[name].extracted_splits):
                raise ValueError(f"{name} in study.opinions needs `splits: [test, train]`.")
        embedded = [name for name, model in models.items() if "test" in model.extracted_splits]
        _must_be_in("model with a test split in study.features:", study.features, embedded)
        for key in ("main_prior", "proxy_prior"):
            _must_be_in(f"prior in study.{key}:", getattr(study, key), study.priors)
        for name, prior in study.priors.items():
            prior.check_references(f"study.priors.{name}", models, study.priors)
        self.tune.check_skip(study.skip)
        has_damage = self.ship.damage and not isinstance(study.data, StoredScores)
        if study.row_named(self.ship.method, self.tune) == HPC_SHIFT_AWARE and not has_damage:
            raise ValueError(NEEDS_DAMAGE)
        everywhere = {name for other in (study, *self.studies.values()) for name in other.priors}
        for name, method in self.tune.methods.items():
            choices = [*PRIOR_CHOICES, *sorted(everywhere)]
            _must_be_in(f"prior in tune.methods.{name}:", method.prior, choices)
        return self


def _must_be_in(what: str, name: str | None, choices: Any) -> None:
    if name is not None and name not in choices:
        raise unknown(what, name, choices)
