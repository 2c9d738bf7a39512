"""The settings of splitting and of tuning."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from humanprior.calibrators.registry import make_calibrator
from humanprior.io.settings import Name, OpenShare, Settings, Share

PRIOR_CHOICES = ("main", "proxy", "all")


def _distinct(seeds: list[int]) -> list[int]:
    if len(set(seeds)) < len(seeds):
        raise ValueError("a seed is given twice.")
    return seeds


Seeds = Annotated[
    list[Annotated[int, Field(ge=0, lt=2**32)]], Field(min_length=1), AfterValidator(_distinct)
]


class Splitting(Settings):
    seeds: Seeds
    conformal_share: OpenShare


class Method(Settings):
    method: str
    target: Literal["study", "other", "both", "votes", "labels"] = "study"
    prior: Name = "main"
    features: bool = False
    settings: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if misplaced := {"prior", "target"} & set(self.settings):
            raise ValueError(f"give {min(misplaced)} beside method, not under settings.")
        make_calibrator(self.method, **self.settings)
        return self


class Tuning(Settings):
    smoothing: Share
    max_accuracy_drop: Share
    methods: dict[Name, Method]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not {"hpc", "temperature"} <= set(self.methods):
            raise ValueError("methods must hold hpc and temperature, which the report compares.")
        if self.methods["temperature"].target != "both" or self.methods["hpc"].target != "study":
            raise ValueError("temperature keeps `target: both`, and hpc the study's target.")
        return self
