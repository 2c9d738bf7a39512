"""The params that belong to no one stage."""

from typing import Literal, Self

from pydantic import model_validator

from humanprior.io.settings import Count, OpenShare, Positive, Settings


class Download(Settings):
    timeout_s: Positive = 60
    attempts: Count = 4


class Cluster(Settings):
    scheduler: str | None = None


class Shipping(Settings):
    """With either goal, the bundle also says which items a person should review."""

    max_error: OpenShare | None = None
    review_share: OpenShare | None = None
    confidence: OpenShare = 0.95
    target: Literal["votes", "labels"] | None = None

    @model_validator(mode="after")
    def _check_one_goal(self) -> Self:
        if self.max_error and self.review_share:
            raise ValueError("give max_error or review_share, and not both.")
        return self
