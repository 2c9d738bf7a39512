"""The lowest confidence above which the error rate is provably below a limit.

This is a fixed-sequence binomial test (Angelopoulos et al. 2021, "Learn then Test"). Thresholds
are tried from strict to lax, and the walk stops at the first that fails. So the chance of passing
a bad one is at most that of a single test.
"""

import math

import numpy as np

from humanprior.core.types import Array

_MOST_CANDIDATES = 100


def _flawless_rows(max_error: float, confidence: float) -> int:
    """The fewest rows that pass the test, if none of them is an error."""
    return math.ceil(math.log1p(-confidence) / math.log1p(-max_error))


def _n_candidates(rows: int) -> int:
    return min(rows // 10, _MOST_CANDIDATES)


def fewest_rows(max_error: float, confidence: float) -> int:
    tested = _flawless_rows(max_error, confidence)
    return next(n for n in range(tested, tested + 200) if n - _n_candidates(n) >= tested)


def guaranteed_threshold(
    confidences: Array, wrong: Array, max_error: float, confidence: float, rng: np.random.Generator
) -> float:
    """Infinite if no threshold passes."""
    from scipy.special import bdtr

    # The candidates come from rows that are not tested, as the proof needs them fixed beforehand.
    aside, tested = np.split(rng.permutation(len(wrong)), [_n_candidates(len(wrong))])
    candidates = np.append(np.sort(confidences[aside])[::-1], 0.0)
    # Start where enough rows are expected that a few errors do not end the walk.
    flawless, count = _flawless_rows(max_error, confidence), len(tested)
    start = max(min(3 * flawless, max(1.5 * flawless, count / 2)), count / 10)
    candidates = candidates[min(int(start / count * len(candidates)), len(candidates) - 1) :]

    order = tested[np.argsort(-confidences[tested], kind="stable")]
    kept = np.searchsorted(-confidences[order], -candidates, side="right")
    errors = np.append(0, np.cumsum(wrong[order]))[kept]
    passed = np.logical_and.accumulate(bdtr(errors, kept, max_error) <= 1 - confidence)
    return float(candidates[passed][-1]) if passed.any() else math.inf
