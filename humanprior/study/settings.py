"""The keys of `tune:` and `ship:` in params.yaml, and the main table's default rows."""

from collections.abc import Iterable
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from humanprior.calibrators.registry import METHODS, make_calibrator
from humanprior.core.errors import InputError, unknown
from humanprior.io.settings import Name, OpenShare, Settings, Share

PRIOR_CHOICES = ("main", "proxy", "all")
# `auto` tries the first of these, and the second is fitted on damaged copies.
_FITTED_ELSEWHERE = ("hpc-adaptive", "hpc-shift-aware")
NEEDS_DAMAGE = (
    "ship.method is hpc-shift-aware, which is fitted on damaged images. It needs a study of images "
    "with ship.damage: true. Name another method, or none."
)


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
        "pooled-features": MethodEntry(method="pooled", features=True),
        **each("bcts", "vector", "matrix", "dirichlet", "histogram", "isotonic", target="both"),
        **each("human-smoothing", target="votes"),
    }
    return placed | each(*(name for name in METHODS if name not in (*placed, *_FITTED_ELSEWHERE)))


class Tuning(Settings):
    smoothing: Share = 0.01
    max_accuracy_drop: Share = 0.0025
    methods: dict[Name, MethodEntry] = Field(default_factory=_usual_methods)

    @field_validator("methods")
    @classmethod
    def _with_constant(cls, methods: dict[str, MethodEntry]) -> dict[str, MethodEntry]:
        """Add the row that shows whether the model adds anything."""
        return methods | {"constant": methods.get("constant", MethodEntry(method="constant"))}

    def check_skip(self, skip: Iterable[str]) -> None:
        """Refuse an entry of `study.skip` that cannot be obeyed."""
        for name in skip:
            if name not in (known := _usual_methods() | self.methods):
                raise unknown("method in study.skip:", name, known)
            if name in ("hpc", "temperature"):
                raise InputError(
                    f"study.skip names {name}, which every report compares, so it cannot be "
                    "skipped. Take it out of the list. To ship another method, set ship.method."
                )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not {"hpc", "temperature"} <= set(self.methods):
            raise ValueError("methods must hold hpc and temperature, which the report compares.")
        if self.methods["temperature"].target != "both" or self.methods["hpc"].target != "study":
            raise ValueError("temperature keeps `target: both`, and hpc the study's target.")
        return self


class Shipping(Settings):
    """These are the keys of `ship:`. With a goal, the bundle also gives `review` or `set`."""

    method: str | None = None
    anyway: bool = False
    max_error: OpenShare | None = None
    review_share: OpenShare | None = None
    coverage: OpenShare | None = None
    damage: bool = True
    per_class: bool = False
    confidence: OpenShare = 0.95
    target: Literal["votes", "labels"] | None = None

    @property
    def accepted(self) -> list[str]:
        return ["class-order"] if self.anyway else []

    @property
    def needs_rows(self) -> bool:
        """Whether some rows must stay out of the fit, to set a threshold or sets."""
        return bool(self.max_error or self.review_share or self.coverage)

    @model_validator(mode="after")
    def _check_one_goal(self) -> Self:
        if self.max_error and self.review_share:
            raise ValueError("give max_error or review_share, and not both.")
        if self.per_class and not (self.max_error or self.coverage):
            raise ValueError(
                "per_class holds max_error or coverage within each class, so give one."
            )
        return self
