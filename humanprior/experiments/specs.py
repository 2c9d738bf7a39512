"""The settings of each experiment."""

from typing import Annotated

from pydantic import Field

from humanprior.io.settings import Count, OpenShare, Positive, Settings, Share


class Sweeps(Settings):
    alpha: Annotated[list[Share], Field(min_length=1)]
    tau: list[Positive]
    smoothing: Annotated[list[Share], Field(min_length=1)]
    gamma: list[Annotated[float, Field(ge=0)]]
    prior_temperature: list[Positive]
    calibration_share: list[OpenShare]
    few_shot: list[Count]
    top_k: list[Count]


class Conformal(Settings):
    coverage: Annotated[list[OpenShare], Field(min_length=1)]


class Theory(Settings):
    annotations: Annotated[list[Count], Field(min_length=1)]
    resamples: Count


class Timing(Settings):
    batches: Annotated[list[Count], Field(min_length=1)]
    classes: list[Annotated[int, Field(ge=2, le=8192)]]
