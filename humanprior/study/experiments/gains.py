"""How much lower one method's loss is than another's, with its uncertainty."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from humanprior.core.numerics import FLOOR
from humanprior.core.types import Array, Target
from humanprior.metrics import significance
from humanprior.study.keys import (
    UNCALIBRATED,
    temperature_on,
)


class Losses(NamedTuple):
    """A scoring holds row numbers, and their losses (rows × methods, NaN without votes)."""

    seed: int
    rows: Array
    by_method: pd.DataFrame


def _fall(before: Any, after: Any) -> Any:
    """Return the relative fall, which is finite even for a model that makes no error."""
    return (before - after) / np.maximum(before, FLOOR)


def _resampled(scorings: list[Losses], n_rows: int) -> pd.DataFrame:
    """Return each method's mean in each draw of a paired bootstrap over rows."""
    methods = scorings[0].by_method.columns
    sums, counts = np.zeros((n_rows, len(methods))), np.zeros(n_rows)
    for _, rows, losses in scorings:
        sums[rows] += losses.fillna(0).to_numpy()
        counts[rows] += losses.iloc[:, 0].notna().to_numpy()
    return pd.DataFrame(significance.bootstrap_means(sums, counts), columns=methods)


def accuracy_drops(errors: list[Losses], n_rows: int) -> pd.DataFrame:
    """Return how much more often each method errs than the raw model, and a 95% lower bound."""
    means = pd.DataFrame([scoring.by_method.mean() for scoring in errors]).mean()
    draws = _resampled(errors, n_rows)
    at_least = draws.sub(draws[UNCALIBRATED], axis=0).quantile(0.05)
    table = pd.DataFrame({"drop": means - means[UNCALIBRATED], "at_least": at_least})
    return table.reset_index(names="method")


def gains(
    scorings: Iterable[Losses], n_rows: int, target: Target, every_pair: bool = False
) -> pd.DataFrame:
    """Return each method's relative fall in NLL, from the raw model and from each temperature.

    With `every_pair`, each method serves as a reference.
    """
    scorings = list(scorings)
    methods = scorings[0].by_method.columns
    means = (
        pd.DataFrame([s.by_method.mean() for s in scorings])
        .groupby([s.seed for s in scorings])
        .mean()
    )
    draws, found = _resampled(scorings, n_rows), []
    usual = [UNCALIBRATED, temperature_on("votes"), temperature_on("labels")]
    for reference in methods if every_pair else methods.intersection(usual):
        falls = _fall(draws[[reference]].to_numpy(), draws.to_numpy())
        ends = np.quantile(falls, significance.ENDS, axis=0)
        before = means[reference].to_numpy()
        for method, after, low, high in zip(methods, means.to_numpy().T, *ends, strict=True):
            p_value = significance.paired_t_test(after - before, len(methods) - 1)
            gain = _fall(before.mean(), after.mean())
            found.append((method, target, reference, gain, low, high, p_value))
    return pd.DataFrame(
        found, columns=["method", "against", "reference", "gain", "low", "high", "p_value"]
    )
