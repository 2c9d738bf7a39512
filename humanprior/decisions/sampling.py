"""Test whether the rated items could be a random sample, by what the model says of all items."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from humanprior.core.blocks import join, map_blocks
from humanprior.core.errors import InputError, listing
from humanprior.core.findings import stop
from humanprior.core.numerics import softmax
from humanprior.core.types import Array, Rows
from humanprior.data.sample import Sample

# The chance that a random sample fails the test of the groups, or that of the model's outputs. It
# is well below one in a thousand, since one run may have a test for each of several questions.
_FALSE_ALARM = 1e-4
_CONFIDENCE_QUANTILES = (0.1, 0.5, 0.9)


@dataclass(frozen=True)
class _Trait:
    """Puts each item in one of some kinds, each with words that follow "of the rated items"."""

    kind: Array
    words: list[str]


def _traits(sample: Sample) -> Iterator[_Trait]:
    def top_class(logits: Rows, who: str) -> _Trait:
        top = join(map_blocks(lambda z, _: z.argmax(axis=1), logits))
        return _Trait(top, [f"are {name!r} to {who}" for name in sample.class_names])

    yield top_class(sample.logits, "the model")
    yield from map(top_class, sample.opinions, sample.opinion_names)
    confidence = join(map_blocks(lambda z, _: softmax(z).max(axis=1), sample.logits)).round(12)
    for level in np.unique(np.quantile(confidence, _CONFIDENCE_QUANTILES, method="lower")):
        is_low = confidence <= level if level < confidence.max() else confidence < level
        if is_low.any():
            sides = [f"are among those that the model is {x} sure of" for x in ("more", "less")]
            yield _Trait(is_low.astype(int), sides)


def _most_unlike(trait: _Trait, is_rated: Array, among: Array) -> tuple[float, str]:
    """Return Fisher's exact p-value for the oddest kind, with Bonferroni's correction."""
    from scipy.stats import hypergeom

    n_kinds = len(trait.words)
    every, rated = (
        np.bincount(trait.kind[x], minlength=n_kinds) for x in (among, among & is_rated)
    )
    counts = every.sum(), every, rated.sum()
    tails = np.minimum(hypergeom.cdf(rated, *counts), hypergeom.sf(rated - 1, *counts))
    odd = tails.argmin()
    shares = f"{rated[odd] / rated.sum():.0%} of the rated items {trait.words[odd]}"
    # With two kinds, the tails of one are those of the other.
    tests = 2 if n_kinds == 2 else 2 * np.count_nonzero(every)
    return tests * tails[odd], f"{shares}, against {every[odd] / every.sum():.0%} of all"


def strata_of(sample: Sample, is_rated: Array) -> Array:
    """Return the parts within which the items were drawn at random, or stop.

    That is one part, unless some groups were plainly rated more often than others.
    """
    strata, places = np.zeros(len(sample), int), {0: ""}
    if sample.groups is not None:
        by_group = _Trait(sample.groups, list(sample.group_names))
        if _most_unlike(by_group, is_rated, strata == 0)[0] < _FALSE_ALARM:
            strata = sample.groups
            places = {x: f" in the group {sample.group_names[x]!r}" for x in np.unique(strata)}
    if lacking := [sample.group_names[x] for x in places if is_rated[strata == x].sum() < 2]:
        raise InputError(
            f"The rated items are no random sample: they leave out the groups {listing(lacking)}. "
            "Rate a random few of each group, or leave those groups' items out."
        )
    tests = [
        (*_most_unlike(trait, is_rated, strata == stratum), place)
        for trait in _traits(sample)
        for stratum, place in places.items()
    ]
    chance, reason, place = min(tests)
    if chance * len(tests) < _FALSE_ALARM:
        stop(
            "not-random",
            f"The rated items are plainly not a random sample{place}: {reason}. The shares would "
            "be off. Rate items that are drawn at random from all of them.",
        )
    return strata
