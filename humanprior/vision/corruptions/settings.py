"""The settings of a study's shifted evaluation."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from humanprior.errors import unknown
from humanprior.io.settings import Count, Name, Settings
from humanprior.vision.corruptions.strengths import FITTED, SCORED, Strengths


def _among(known: Strengths) -> AfterValidator:
    def check(names: list[str] | str) -> list[str]:
        for name in set(known if names == "all" else names) - set(known):
            raise unknown("corruption (a type is scored or fitted on, never both):", name, known)
        return list(known if names == "all" else dict.fromkeys(names))

    return AfterValidator(check)


_Names = Annotated[list[str], Field(min_length=1)] | Literal["all"]


class ScoredShift(Settings):
    models: list[Name]
    images: Count = 1000
    corruptions: Annotated[_Names, _among(SCORED)] = Field(default=[*SCORED])
    severities: Annotated[list[Annotated[int, Field(ge=1, le=5)]], Field(min_length=1)] = Field(
        default=[1, 2, 3, 4, 5]
    )


class FittedShift(Settings):
    fit_corruptions: Annotated[_Names, _among(FITTED)] = Field(default=[*FITTED])
    fit_copies: Count = 2
    clean_copies: Count = 2
    seed: Annotated[int, Field(ge=0)] = 0
