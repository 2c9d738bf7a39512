"""Each corruption's strengths at severities 1 to 6, and the settings that choose among them.

Severity 6 is our own, and about twice as strong as 5, since real damage can be harsher than that.
The strengths are set for images of 32 px.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from humanprior.core.errors import unknown
from humanprior.io.settings import Count, Name, Settings

Strengths = dict[str, Sequence[Any]]

# CIFAR-10-C's 15 types and values. Its generator had no seed, so ours is never the same set.
SCORED: Strengths = {
    "gaussian_noise": (0.04, 0.06, 0.08, 0.09, 0.1, 0.18),
    "shot_noise": (500, 250, 100, 75, 50, 15),
    "impulse_noise": (0.01, 0.02, 0.03, 0.05, 0.07, 0.15),
    "defocus_blur": ((0.3, 0.4), (0.4, 0.5), (0.5, 0.6), (1, 0.2), (1.5, 0.1), (2.5, 0.5)),
    "glass_blur": ((0.05, 1, 1), (0.25, 1, 1), (0.4, 1, 1), (0.25, 1, 2), (0.4, 1, 2), (0.7, 2, 2)),
    "motion_blur": ((6, 1), (6, 1.5), (6, 2), (8, 2), (9, 2.5), (12, 5)),
    "zoom_blur": (7, 12, 16, 21, 26, 45),
    "snow": (
        (0.1, 0.2, 1, 0.6, 8, 3, 0.95),
        (0.1, 0.2, 1, 0.5, 10, 4, 0.9),
        (0.15, 0.3, 1.75, 0.55, 10, 4, 0.9),
        (0.25, 0.3, 2.25, 0.6, 12, 6, 0.85),
        (0.3, 0.3, 1.25, 0.65, 14, 12, 0.8),
        (0.4, 0.3, 1.5, 0.6, 14, 12, 0.6),
    ),
    "frost": ((1, 0.2), (1, 0.3), (0.9, 0.4), (0.85, 0.4), (0.75, 0.45), (0.6, 0.65)),
    "fog": ((0.2, 3), (0.5, 3), (0.75, 2.5), (1, 2), (1.5, 1.75), (3, 1.5)),
    "brightness": (0.05, 0.1, 0.15, 0.2, 0.3, 0.55),
    "contrast": (0.75, 0.5, 0.4, 0.3, 0.15, 0.08),
    "elastic_transform": (
        (0, 0, 2.56),
        (1.6, 6.4, 2.24),
        (2.56, 1.92, 1.92),
        (3.2, 1.28, 1.6),
        (3.2, 0.96, 0.96),
        (6, 0.96, 1.92),
    ),
    "pixelate": (0.95, 0.9, 0.85, 0.75, 0.65, 0.4),
    "jpeg_compression": (80, 65, 58, 50, 40, 12),
}

# Shift-aware HPC is fitted on these, so they are never scored. The first three are CIFAR-10-C's
# extras with its values; the others are ours.
FITTED: Strengths = {
    "speckle_noise": (0.06, 0.1, 0.12, 0.16, 0.2, 0.45),
    "gaussian_blur": (0.4, 0.6, 0.7, 0.8, 1, 1.7),
    "saturate": ((0.3, 0), (0.1, 0), (1.5, 0), (2, 0.1), (2.5, 0.2), (8, 0.4)),
    "spatter": (0.03, 0.06, 0.1, 0.15, 0.2, 0.35),
    "blotches": (0.03, 0.05, 0.07, 0.09, 0.12, 0.2),
    "stripes": (0.02, 0.04, 0.06, 0.08, 0.11, 0.2),
    "sharpen": (1, 2, 3, 4, 6, 12),
    "posterise": (12, 8, 6, 5, 4, 3),
    "occlusion": (0.2, 0.3, 0.4, 0.45, 0.5, 0.65),
    "darkness": (0.6, 0.45, 0.3, 0.2, 0.15, 0.075),
}


def _among(known: Strengths) -> AfterValidator:
    """Make a validator that accepts only these corruptions, and expands "all" to their list."""

    def check(names: list[str] | str) -> list[str]:
        for name in set(known if names == "all" else names) - set(known):
            raise unknown("corruption for this key:", name, known)
        return list(known if names == "all" else dict.fromkeys(names))

    return AfterValidator(check)


_Names = Annotated[list[str], Field(min_length=1)] | Literal["all"]


class ScoredShift(Settings):
    """These settings choose the corrupted sets on which the models are scored."""

    models: list[Name]
    images: Count = 1000
    corruptions: Annotated[_Names, _among(SCORED)] = Field(default=[*SCORED])
    severities: Annotated[list[Annotated[int, Field(ge=1, le=5)]], Field(min_length=1)] = Field(
        default=[1, 2, 3, 4, 5]
    )


class FittedShift(Settings):
    """These settings choose the corrupted copies on which shift-aware HPC is fitted."""

    fit_corruptions: Annotated[_Names, _among(FITTED)] = Field(default=[*FITTED])
    fit_copies: Count = 2
    clean_copies: Count = 1
    leave_out: Annotated[list[str], _among(SCORED | FITTED)] = Field(default_factory=list)
    seed: Annotated[int, Field(ge=0)] = 0

    @model_validator(mode="after")
    def _check_some_are_left(self) -> Self:
        if not (self.kinds(scored=True) and self.kinds(scored=False)):
            raise ValueError(
                "leave_out must keep one kind of damage to fit on, and one to score. To do "
                "without damage, set ship.damage to false."
            )
        return self

    def kinds(self, *, scored: bool) -> tuple[str, ...]:
        """List the kinds that are kept for scoring, or the others, less those left out."""
        names = SCORED if scored else self.fit_corruptions
        return tuple(name for name in names if name not in self.leave_out)
