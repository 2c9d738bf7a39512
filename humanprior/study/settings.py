"""The keys of `tune:` in params.yaml, and the rows that the main table has by default."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from humanprior.calibrators.registry import METHODS, make_calibrator
from humanprior.io.settings import Name, Settings, Share

PRIOR_CHOICES = ("main", "proxy", "all")
# `auto` tries the first of these, and the shift experiment fits the second.
_FITTED_ELSEWHERE = ("hpc-adaptive", "hpc-shift-aware")


class MethodEntry(Settings):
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


def _usual_methods() -> dict[str, MethodEntry]:
    """List the default rows. A method with no place here follows, on the study's target."""

    def each(*names: str, **keys: Any) -> dict[str, MethodEntry]:
        return {name: MethodEntry(method=name, **keys) for name in names}

    placed = {
        **each("temperature", target="both"),
        **each("hpc", prior="all"),
        **each("hpc-geometric", "hpc-product", "hpc+ts", "hpc-entropy-gate"),
        **each("hpc-disagreement-gate", "hpc-learned-alpha"),
        **each("hpc-no-votes", target="labels", prior="proxy"),
        **each("auto"),
        "auto-other": MethodEntry(method="auto", target="other"),
        "auto-features": MethodEntry(method="auto", features=True),
        **each("pooled"),
        **each("bcts", "vector", "matrix", "dirichlet", "histogram", "isotonic", target="both"),
        **each("human-smoothing", target="votes"),
    }
    return placed | each(*(name for name in METHODS if name not in (*placed, *_FITTED_ELSEWHERE)))


class Tuning(Settings):
    smoothing: Share = 0.01
    max_accuracy_drop: Share = 0.0025
    methods: dict[Name, MethodEntry] = Field(default_factory=_usual_methods)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not {"hpc", "temperature"} <= set(self.methods):
            raise ValueError("methods must hold hpc and temperature, which the report compares.")
        if self.methods["temperature"].target != "both" or self.methods["hpc"].target != "study":
            raise ValueError("temperature keeps `target: both`, and hpc the study's target.")
        return self
