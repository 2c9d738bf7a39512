"""Which held-out rows calibrate, and which are scored."""

from typing import Annotated

import numpy as np
from pydantic import Field, field_validator

from humanprior.core.errors import InputError
from humanprior.core.findings import warn
from humanprior.core.types import Array
from humanprior.data.leakage import first_alike, scramble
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
    """These are the keys of `study:` that splitting reads."""

    calibration_share: OpenShare = 0.1
    # Exact shares of each class, as the paper's protocol has them. New rows then redraw the split.
    stratified: bool = False


def _steady_places(hashes: Array, classes: Array, share: float, seed: int) -> Array:
    """Place each unit from 0 to 1 by its own hash. Those below `share` calibrate.

    A class that would miss a side sends its nearest unit across, if it has two.
    """
    places = scramble(hashes ^ scramble(np.array([seed]))) / 2.0**64
    order = np.lexsort((places, classes))
    _, firsts, sizes = np.unique(classes[order], return_index=True, return_counts=True)
    lowest, highest = (order[ends[sizes > 1]] for ends in (firsts, firsts + sizes - 1))
    places[lowest] = np.minimum(places[lowest], np.nextafter(share, 0))
    places[highest] = np.maximum(places[highest], share)
    return places


def _stratified_places(classes: Array, share: float, seed: int) -> Array:
    """Place the units evenly from 0 to 1, with the same mix of classes below `share` as above."""
    from sklearn.model_selection import train_test_split

    count, sizes = int(share * len(classes) + 1e-9), np.unique(classes, return_counts=True)[1]
    stratified = sizes.min() >= 2 and len(sizes) <= min(count, len(classes) - count)
    if not stratified:
        warn(
            "not-stratified",
            "Some classes have too few rows to be split evenly, so the split is not stratified.",
        )
    strata, places = classes if stratified else None, np.zeros(len(classes))
    _, rest = train_test_split(
        np.arange(len(classes)), train_size=count, stratify=strata, random_state=seed
    )
    # The rest are not stratified, since conformal coverage rests on a plain random draw.
    drawn = np.random.default_rng(seed).permutation(np.sort(rest))
    places[drawn] = 1 - (1 - share) * np.arange(1, len(rest) + 1) / len(rest)
    places[drawn[-1]] = share
    return places


def _check_sides(calibrating: int, count: int, share: float, unit: str) -> None:
    if not 2 <= calibrating <= count - 2:
        raise InputError(
            f"A share of {share:g} of {count} {unit} leaves too few on one side. "
            f"Give more {unit}, or change the calibration share."
        )


def _top(places: Array, share: float, of_rest: float) -> Array:
    """Mark the highest of the places above `share`: at least one, and never all."""
    rest = np.sort(places[places >= share])
    return places >= np.clip(1 - of_rest * (1 - share) - 1e-12, rest[1], rest[-1])


def split_sample(
    sample: Sample, splitting: Splitting, share: float, stratified: bool = False
) -> dict[int, Split]:
    """Split the rows, with this `share` to calibrate on.

    The unit of a split is a group, or else a row. It gets its side from a hash of its name, and so
    keeps it as the data grows. If some rows are marked `scored_only`, just those are scored.
    """
    groups, scored_only, own = sample.groups, sample.scored_only, np.arange(len(sample))
    leader = own if groups is None else first_alike(groups)
    pool = np.unique(leader)
    unit = "rows" if len(pool) == len(own) else "groups"
    if scored_only is not None:
        pool = np.setdiff1d(pool, leader[np.flatnonzero(scored_only)])
    _check_sides(int(share * len(pool) + 1e-9), len(pool), share, unit)
    named = sample.id_hashes() if sample.group_hashes is None else sample.group_hashes
    hashes, classes = named.copy(), sample.true_classes()[pool]
    np.minimum.at(hashes, leader, named)

    def members(is_chosen: Array) -> Array:
        return np.flatnonzero(np.isin(leader, pool[is_chosen]))

    splits, for_promises = {}, min(_FOR_PROMISES / (1 - share), _MOST_OF_REST)
    for seed in splitting.seeds:
        if stratified:
            places = _stratified_places(classes, share, seed)
        else:
            places = _steady_places(hashes[pool], classes, share, seed)
        _check_sides(int((places < share).sum()), len(pool), share, unit)
        splits[seed] = Split(
            calibration=members(places < share),
            scored=members(places >= share) if scored_only is None else np.flatnonzero(scored_only),
            conformal=members(_top(places, share, splitting.conformal_share)),
            reserved=members(_top(places, share, for_promises)),
        )
    return splits
