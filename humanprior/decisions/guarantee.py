"""Thresholds whose error rates are provably below a limit, however few the rows.

Each rests on one test. If n independent rows err at a rate above the limit, then the binomial
probability of so few errors, at the limit's rate, is at most r with a chance of at most r. That r
is the test's risk.
"""

import math
from typing import NamedTuple

import numpy as np

from humanprior.core.types import Array
from humanprior.decisions.base import rounding_at

_MOST_CANDIDATES = 100


class ErrorCurve(NamedTuple):
    """At each of the falling `levels` of confidence, the rows that are kept, and their errors."""

    levels: Array
    kept: Array
    wrong: Array


def flawless_rows(max_error: float, confidence: float) -> int:
    """Return the fewest rows that pass one test, if none of them is an error."""
    return math.ceil(math.log1p(-confidence) / math.log1p(-max_error))


def _n_candidates(rows: int) -> int:
    return min(rows // 10, _MOST_CANDIDATES)


def fewest_rows(max_error: float, confidence: float) -> int:
    """Return the fewest rows from which `guaranteed_threshold` can give a threshold."""
    tested = flawless_rows(max_error, confidence)
    return next(n for n in range(tested, tested + 200) if n - _n_candidates(n) >= tested)


def guaranteed_threshold(
    confidences: Array, wrong: Array, max_error: float, confidence: float, rng: np.random.Generator
) -> float:
    """Return the lowest confidence found above which the error rate is within the limit.

    A third of the risk tests the surest half of all rows, and the rest goes to a walk. The chance
    that either passes a bad threshold is at most the sum, so the laxer of the two can be taken.
    The result is infinite if nothing passes.
    """
    risk = 1 - confidence
    # A half that is too small to pass, even with no error, leaves its third to the walk.
    for_half = risk / 3 if len(wrong) // 2 >= flawless_rows(max_error, 1 - risk / 3) else 0.0
    walked = _walk(confidences, wrong, max_error, risk - for_half, rng)
    if not for_half:
        return walked
    return min(walked, _surest_half(confidences, wrong, max_error, for_half))


def _surest_half(confidences: Array, wrong: Array, max_error: float, risk: float) -> float:
    """Test the rows above the median confidence.

    Given the median and the count of rows above it, those rows are independent draws from the items
    above it. So the test is exact, although the same rows chose the threshold.
    """
    from scipy.special import bdtr

    median = np.sort(confidences)[::-1][len(wrong) // 2]
    kept = wrong[confidences > median]
    passed = bdtr(kept.sum(), len(kept), max_error) <= risk
    # The median itself stays out, also once the threshold is lowered by its margin.
    return float(np.nextafter(median + 2 * rounding_at(median), np.inf)) if passed else math.inf


def _walk(
    confidences: Array, wrong: Array, max_error: float, risk: float, rng: np.random.Generator
) -> float:
    """Test thresholds from strict to lax, by the fallback procedure (Wiens 2003).

    Three starting points each get a share of the risk. A threshold that passes hands its risk on to
    the next, and one that fails loses it, so the walk resumes at the next start. If a bad threshold
    passes, the first to do so held at most the shares that were given out since the bad one before
    it. Those sums are fixed beforehand and share no term, so together they are at most `risk`.
    """
    # The candidates come from rows that are not tested, as the proof needs them fixed beforehand.
    aside, tested = np.split(rng.permutation(len(wrong)), [_n_candidates(len(wrong))])
    candidates = np.append(np.sort(confidences[aside])[::-1], 0.0)
    # Begin where enough rows are expected that a few errors do not fail the test.
    flawless, count = flawless_rows(max_error, 1 - risk), len(tested)
    first = max(min(3 * flawless, max(1.5 * flawless, count / 2)), count / 10) / count
    given = np.zeros(len(candidates))
    for start, share in ((first, 3 / 4), (max(first, 1 / 2), 1 / 8), (max(first, 3 / 4), 1 / 8)):
        given[min(int(start * len(candidates)), len(candidates) - 1)] += share * risk

    return _last_to_pass(candidates, given, confidences[tested], wrong[tested], max_error)


def guided_threshold(
    confidences: Array, wrong: Array, max_error: float, confidence: float, guide: ErrorCurve
) -> float:
    """Walk once, with all of the risk and all of the rows, from where other rows say.

    `guide` is from those other rows. It gives the thresholds, and the one whose test is likeliest
    to pass. Nothing about the tested rows but their count is used, so the guarantee stands.
    """
    from scipy.special import betaincinv

    chosen = np.linspace(0, len(guide.levels) - 1, _MOST_CANDIDATES).round().astype(int)
    scale = len(wrong) / guide.kept[-1]
    # The fit flatters its own rows, so they are charged one more error.
    errors = scale * np.minimum(guide.wrong[chosen] + 1, guide.kept[chosen])
    bounds = betaincinv(errors + 1, scale * guide.kept[chosen] - errors + 1e-9, confidence)
    candidates = np.append(guide.levels[chosen], 0.0)
    given = (1 - confidence) * (np.arange(len(candidates)) == bounds.argmin())
    return _last_to_pass(candidates, given, confidences, wrong, max_error)


def _last_to_pass(
    candidates: Array, given: Array, confidences: Array, wrong: Array, max_error: float
) -> float:
    """Test the falling candidates. Each has the risk that it is given or that is handed on."""
    from scipy.special import bdtr

    order = np.argsort(-confidences, kind="stable")
    kept = np.searchsorted(-confidences[order], -candidates, side="right")
    chances = bdtr(np.append(0, np.cumsum(wrong[order]))[kept], kept, max_error)
    found, held = math.inf, 0.0
    for candidate, chance, more in zip(candidates, chances, given, strict=True):
        held += more
        if held and chance <= held:
            found = float(candidate)
        else:
            held = 0.0
    return found


def fewest_rows_of_a_class(max_error: float, confidence: float, n_classes: int) -> int:
    """Return the fewest rows from which `class_thresholds` can give a class a threshold."""
    return flawless_rows(max_error, confidence ** (1 / n_classes))


def class_thresholds(
    errors: list[Array], counts: Array, max_error: float, confidence: float
) -> Array:
    """Return thresholds that miss at most `max_error` of every class.

    A wrong row is missed if none of its probabilities reaches its class's threshold. `errors` has
    each true class's wrong rows, with -1 at the predicted class. `counts` includes the right rows.

    The classes are taken from rare to common. A row scores its true class's probability, or
    infinity if it is right or an earlier threshold catches it. If k errors pass the test on the
    class's rows, its threshold is the (k + 1)-th lowest score. That is bad only if at most k rows
    lie at or below the true `max_error` quantile, and the test's risk bounds that chance (Wilks
    1941). Later thresholds only catch more. Given the counts, a class's rows are independent of
    the earlier classes', so each of K classes needs a confidence of `confidence`^(1/K). A class
    with too few rows gets 0.
    """
    from scipy.special import bdtr

    risk = 1 - confidence ** (1 / len(counts))
    found = np.full(len(counts), np.inf)
    for index in np.argsort(counts, kind="stable"):
        wrong, count = errors[index], counts[index]
        scores = np.sort(wrong[~(wrong >= found).any(axis=1), index])
        passing = np.count_nonzero(bdtr(np.arange(count), count, max_error) <= risk)
        if passing <= len(scores):
            found[index] = scores[passing - 1] if passing else 0.0
    return found
