"""Which held-out rows calibrate, and which are scored."""

from typing import Annotated

import numpy as np
from pydantic import Field, field_validator

from humanprior.core.errors import InputError
from humanprior.core.findings import warn
from humanprior.core.types import Array
from humanprior.data.leakage import first_alike
from humanprior.data.sample import Sample
from humanprior.io.settings import OpenShare, Settings
from humanprior.io.splits import Split

Seed = Annotated[int, Field(ge=0, lt=2**32)]
# A promise gets half of all rows, where that leaves enough of the rest to score a rehearsal on.
_FOR_PROMISES, _MOST_OF_REST = 0.5, 0.75


class Splitting(Settings):
    seeds: Annotated[list[Seed], Field(min_length=1)] = Field(default=[42, 123, 456, 789, 1011])
    conformal_share: OpenShare = 0.35

    @field_validator("seeds")
    @classmethod
    def _check(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a seed is given twice.")
        return seeds


class Sharing(Settings):
    """This is the key of `study:` that splitting reads."""

    calibration_share: OpenShare = 0.1


def _part(rows: Array, classes: Array, share: float, seed: int, unit: str) -> tuple[Array, Array]:
    from sklearn.model_selection import train_test_split

    count, sizes = int(share * len(rows) + 1e-9), np.unique(classes[rows], return_counts=True)[1]
    if not 2 <= count <= len(rows) - 2:
        raise InputError(
            f"A share of {share:g} of {len(rows)} {unit} leaves too few on one side. "
            f"Give more {unit}, or change the calibration share."
        )
    stratified = sizes.min() >= 2 and len(sizes) <= min(count, len(rows) - count)
    if not stratified:
        warn(
            "not-stratified",
            "Some classes have too few rows to be split evenly, so the split is not stratified.",
        )
    strata = classes[rows] if stratified else None
    chosen, rest = train_test_split(rows, train_size=count, stratify=strata, random_state=seed)
    return np.sort(chosen), np.sort(rest)


def split_sample(sample: Sample, splitting: Splitting, share: float) -> dict[int, Split]:
    """Split the rows within each class, with this `share` to calibrate on.

    The rows of a group follow its first row, so the shares count groups. If the sample marks some
    rows as `scored_only`, just those are scored.
    """
    classes, groups, scored_only = sample.true_classes(), sample.groups, sample.scored_only
    own = np.arange(len(classes))
    leader = own if groups is None else first_alike(groups)
    pool = np.unique(leader)
    unit = "rows" if len(pool) == len(own) else "groups"
    if scored_only is not None:
        pool = np.setdiff1d(pool, leader[np.flatnonzero(scored_only)])

    def members(leaders: Array) -> Array:
        return np.flatnonzero(np.isin(leader, leaders))

    splits = {}
    for seed in splitting.seeds:
        calibration, rest = _part(pool, classes, share, seed, unit)
        # Not stratified: conformal coverage rests on a plain random draw.
        count = max(1, int(splitting.conformal_share * len(rest)))
        drawn = np.random.default_rng(seed).permutation(rest)
        reserved = drawn[: max(1, int(min(_FOR_PROMISES / (1 - share), _MOST_OF_REST) * len(rest)))]
        scored = members(rest) if scored_only is None else np.flatnonzero(scored_only)
        splits[seed] = Split(
            members(calibration), scored, members(drawn[:count]), members(reserved)
        )
    return splits
