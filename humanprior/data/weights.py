"""A stated class mix, turned into a weight for each row."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from humanprior.core.errors import InputError, listing
from humanprior.core.findings import warn
from humanprior.core.types import Array
from humanprior.data import checks
from humanprior.data.names import column_order, is_numbered, numbered
from humanprior.data.sample import Sample

UNIFORM = "uniform"


def _shares(mix: Any, classes: tuple[str, ...], source: str) -> Array:
    """Each class's share, from "uniform", numbers by class name, or numbers in class order."""
    if isinstance(mix, str):
        if mix != UNIFORM:
            raise InputError(f"{source} is {mix!r}. Give {UNIFORM!r}, or a share for each class.")
        mix = np.ones(len(classes))
    order = None
    if isinstance(mix, Mapping) or hasattr(mix, "iloc"):
        names = checks.check_classes(list(mix.keys()))
        by_number = is_numbered(names) and not set(names) <= set(classes)
        order = column_order(names, numbered(len(classes)) if by_number else classes, source)
        mix = [value for _, value in mix.items()]
    values = checks.check_weights(mix, source)
    if len(values) != len(classes):
        raise InputError(
            f"{source} has {len(values)} values, but there are {len(classes)} classes. "
            "Give a share for each class."
        )
    shares: Array = (values if order is None else values[order]) / values.sum()
    return shares


def with_class_mix(found: Sample, mix: Any, source: str) -> Sample:
    """Reweight the rows until their classes have this mix. The total weight stays.

    A row's class is its label, or else its most voted class.
    """
    if mix is None or not found.has_scores or not found.targets:
        return found
    classes = found.class_names
    wanted = _shares(mix, classes, source)
    answers = found.true_classes()
    weights = np.ones(len(answers)) if found.weights is None else found.weights
    known = answers >= 0
    seen = np.bincount(answers[known], weights[known], len(classes))
    reachable = wanted[seen > 0].sum()
    if not reachable:
        raise InputError(f"{source} gives a share of 0 to the class of every row. Check it.")
    if absent := [classes[i] for i in np.flatnonzero((seen == 0) & (wanted > 0))]:
        warn(
            "absent-classes",
            f"{source} gives {1 - reachable:.1%} to classes that have no row ({listing(absent)}). "
            "Weights cannot make up for that, so only the other classes get their stated mix.",
        )
    factors = wanted / reachable * seen.sum() / np.where(seen > 0, seen, np.inf)
    weights = weights * np.where(known, factors[answers], 1)
    return replace(found, weights=weights).complete_items()
