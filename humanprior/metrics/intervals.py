"""Summarise scores with bootstrap intervals, and put the raw model's figures beside them."""

from collections import defaultdict
from collections.abc import Iterator
from numbers import Integral

import numpy as np

from humanprior.core.types import Array
from humanprior.errors import InputError
from humanprior.metrics.scores import Scores
from humanprior.metrics.significance import percentile_interval

RESAMPLES = 1000
_COUNTS = ("rows", "floored")


def summary(
    scores: Scores, raw: Scores | None, where: Array | slice = slice(None)
) -> dict[str, float]:
    """Return the metrics. With `raw`, each also has a `raw_` twin, and a `change_` from it."""
    figures = scores.summary(where)
    if raw is None:
        return figures
    before = {name: value for name, value in raw.summary(where).items() if name != "rows"}
    changes = {
        f"change_{name}": figures[name] - before[name] for name in before if name not in _COUNTS
    }
    return figures | {f"raw_{name}": value for name, value in before.items()} | changes


def _resamples(groups: Array, seed: int) -> Iterator[Array]:
    """Yield each resample's row numbers. An item's copies are dependent, so are drawn together."""
    items, item_of = np.unique(groups, return_inverse=True)
    if len(items) < 2:
        raise InputError("Intervals need at least two items. Give more rows, or ask for none.")
    rng, rows = np.random.default_rng(seed), np.arange(len(groups))
    for _ in range(RESAMPLES):
        times = np.bincount(rng.integers(0, len(items), len(items)), minlength=len(items))
        yield np.repeat(rows, times[item_of])


def bootstrap(
    scores: Scores, raw: Scores | None, groups: Array | None, seed: int
) -> dict[str, float]:
    """Return the ends of 95% intervals, as `_low` and `_high`. A drawn row keeps its weight."""
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed is {seed!r}. Give a whole number that is not negative.")
    draws = defaultdict(list)
    n_rows = len(scores.rows["confidence"])
    for rows in _resamples(np.arange(n_rows) if groups is None else groups, seed):
        for name, value in summary(scores, raw, rows).items():
            draws[name].append(value)
    ends = {}
    for name, values in draws.items():
        if name not in _COUNTS:
            ends[f"{name}_low"], ends[f"{name}_high"] = percentile_interval(np.array(values))
    return ends
