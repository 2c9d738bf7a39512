"""Summarise scores with bootstrap intervals, and put the raw model's figures beside them."""

from collections import defaultdict
from collections.abc import Iterator
from numbers import Integral

import numpy as np

from humanprior.core.blocks import one_blas_thread
from humanprior.core.errors import InputError
from humanprior.core.types import Array
from humanprior.metrics import calibration
from humanprior.metrics.scores import SUFFIX, Scores
from humanprior.metrics.significance import percentile_interval

RESAMPLES = 1000
_COUNTS = ("rows", "floored")


def summary(
    scores: Scores, raw: Scores | None, where: Array | slice = slice(None)
) -> dict[str, float]:
    """Return the metrics. With `raw`, each also has a `raw_` twin, and a `change_` from it."""
    figures = scores.summary(where)
    return figures if raw is None else _beside(figures, raw.summary(where))


def _beside(figures: dict[str, float], raw: dict[str, float]) -> dict[str, float]:
    before = {name: value for name, value in raw.items() if name != "rows"}
    changes = {
        f"change_{name}": figures[name] - before[name] for name in before if name not in _COUNTS
    }
    return figures | {f"raw_{name}": value for name, value in before.items()} | changes


class _Sorted:
    """One target's rows from the surest down, so that a resample needs sums and no sorting."""

    def __init__(self, scores: Scores, suffix: str) -> None:
        known = np.flatnonzero(~np.isnan(scores.rows["accuracy" + suffix]))
        self.order = known[np.argsort(-scores.rows["confidence"][known], kind="stable")]
        self.means = scores.means(suffix)
        confidence = scores.rows["confidence"][self.order]
        means = [scores.rows[name + suffix][self.order] for name in self.means]
        self.values = np.array([np.ones(len(known)), confidence, means[0] ** 2, *means])
        starts = np.flatnonzero(np.diff(calibration.bin_of(confidence), prepend=-1))
        self.bins = list(map(slice, starts, [*starts[1:], None]))
        self.ties, self.errors = calibration.tied_ranks(confidence), 1 - means[0]
        self.weights = None if scores.weights is None else scores.weights[self.order]
        self.suffix, self.harmonic = suffix, np.zeros(1)

    def summary(self, times: Array) -> dict[str, float]:
        """Return what `Scores.summary` would, with each row drawn so many `times`."""
        copies, table = times.take(self.order), None
        if not (total := int(copies.sum())):
            return {}
        if self.weights is None:
            if total >= len(self.harmonic):
                self.harmonic = calibration.times_harmonic(np.arange(2 * total))
            table = self.harmonic
        else:
            copies = calibration.as_copies(self.weights, copies)
        as_floats, by_tie = copies.astype(float, copy=False), (copies, self.errors)
        sums = np.column_stack([self.values[:, rows] @ as_floats[rows] for rows in self.bins])
        if self.ties[-1] + 1 < len(copies):
            by_tie = calibration.by_tie(self.ties, *by_tie)
        bins = calibration.from_sums(sums[[0, 1, 3, 2]])
        figures = dict(zip(self.means, sums[3:].sum(axis=1) / sums[0].sum(), strict=True))
        figures |= {"ece": bins.ece(), "ece_debiased": bins.debiased_ece()}
        figures["aurc"] = calibration.aurc_of_ties(*by_tie, table)
        return {name + self.suffix: value for name, value in figures.items()}


def _resamples(groups: Array, seed: int) -> Iterator[Array]:
    """Yield how often each row is drawn. An item's copies are dependent, so are drawn together."""
    items, item_of = np.unique(groups, return_inverse=True)
    if len(items) < 2:
        raise InputError("Intervals need at least two items. Give more rows, or ask for none.")
    rng = np.random.default_rng(seed)
    for _ in range(RESAMPLES):
        times = np.bincount(rng.integers(0, len(items), len(items)), minlength=len(items))
        yield times[item_of]


def bootstrap(
    scores: Scores, raw: Scores | None, groups: Array | None, seed: int
) -> dict[str, float]:
    """Return the ends of 95% intervals, as `_low` and `_high`. A drawn row keeps its weight."""
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed is {seed!r}. Give a whole number that is not negative.")
    draws = defaultdict(list)
    n_rows = len(scores.rows["confidence"])
    models = [
        [_Sorted(model, suffix) for suffix in SUFFIX.values() if "nll" + suffix in model.rows]
        for model in filter(None, (scores, raw))
    ]
    with one_blas_thread():
        for times in _resamples(np.arange(n_rows) if groups is None else groups, seed):
            each = [{k: v for x in model for k, v in x.summary(times).items()} for model in models]
            for name, value in (_beside(*each) if raw else each[0]).items():
                draws[name].append(value)
    ends = {}
    for name, values in draws.items():
        ends[f"{name}_low"], ends[f"{name}_high"] = percentile_interval(np.array(values))
    return ends
