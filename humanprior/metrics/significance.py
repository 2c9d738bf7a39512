"""Test whether one method's loss is lower than another's, over seeds and over images."""

from typing import Any

import numpy as np

from humanprior.core.types import Array

RESAMPLES = 2000
# The quantiles that end a 95% interval.
ENDS = (0.025, 0.975)


def seed_interval(values: Array) -> tuple[float, float]:
    """Return the 95% t interval of a mean over seeds."""
    from scipy.special import stdtrit

    if len(values) < 2:
        return np.nan, np.nan
    half = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values))
    return float(values.mean() - half), float(values.mean() + half)


def paired_t_test(differences: Array, comparisons: int) -> float:
    """Return the two-sided p-value of paired differences, with Bonferroni's correction."""
    from scipy.special import stdtr

    if len(differences) < 2 or not differences.any():
        return np.nan
    error = differences.std(ddof=1) / np.sqrt(len(differences))
    t = abs(differences.mean()) / error if error else np.inf
    return float(min(1.0, 2 * stdtr(len(differences) - 1, -t) * comparisons))


def bootstrap_means(sums: Array, counts: Array) -> Array:
    """Return resampled means, RESAMPLES × methods. All methods see the same draws of images.

    `sums` is images × methods: each image's loss, added over the `counts` seeds that scored it.
    An image is drawn with all of its seeds, since these are not independent.
    """
    sums, counts = sums[counts > 0], counts[counts > 0]
    rng, n = np.random.default_rng(0), len(counts)
    both = np.column_stack([sums, counts])
    totals = np.concatenate(
        [
            np.array([np.bincount(rng.integers(0, n, n), minlength=n) for _ in range(20)], float)
            @ both
            for _ in range(RESAMPLES // 20)
        ]
    )
    return totals[:, :-1] / totals[:, -1:]


def percentile_interval(draws: Array) -> tuple[float, float]:
    """Return the ends of the middle 95% of the draws."""
    low, high = np.quantile(draws, ENDS)
    return float(low), float(high)


def wilson_interval(share: Any, rows: Any, width: Any = 1.96) -> tuple[Array, Array]:
    """Return the ends of Wilson's interval, `width` standard errors wide, on so many `rows`."""
    step = width**2 / rows
    middle = (share + step / 2) / (1 + step)
    half = np.sqrt(step * share * (1 - share) + step**2 / 4) / (1 + step)
    return np.clip(middle - half, 0, share), np.clip(middle + half, share, 1)
