"""Tests of whether new scores come from the distribution of the fitting rows."""

import numpy as np

from humanprior.calibrators.fit_summary import LEVELS, FitSummary, Traits
from humanprior.core.numerics import TINY
from humanprior.core.types import Array

# The chance that any test raises a false alarm, over fitting rows and batches. It is well below
# 5%, since one unlucky set of fitting rows meets every batch.
FALSE_ALARMS = 0.01
# Scores that were stored as probabilities, or in float32, come back a little different.
_ROUNDING = 1e-4


def _quantile_test(quantiles: Array, values: Array, rows: float) -> float:
    """Kolmogorov and Smirnov's test at the stored quantiles. A tie counts as no difference."""
    from scipy.special import kolmogorov

    ordered, slack = np.sort(values), _ROUNDING * (1 + np.abs(quantiles))
    below = np.searchsorted(ordered, quantiles - slack) / len(values)
    up_to = np.searchsorted(ordered, quantiles + slack) / len(values)
    return float(kolmogorov(np.sqrt(rows) * max((below - LEVELS).max(), (LEVELS - up_to).max(), 0)))


def _top_class_test(summary: FitSummary, traits: Traits, rows: float) -> float:
    """Pearson's test that the classes are predicted as often as before."""
    from scipy.special import chdtrc

    old, count = summary.top_shares, len(traits.top_bucket)
    new = np.bincount(traits.top_bucket, minlength=len(old)) / count
    # One more row in every bucket keeps a rare class from raising an alarm alone.
    both = (summary.rows * old + count * new) / (summary.rows + count) + 1 / rows / len(old)
    return float(chdtrc(len(old) - 1, rows * ((new - old) ** 2 / both).sum()))


def _class_score_test(summary: FitSummary, traits: Traits, rows: float) -> float:
    """A t-test of each class's mean logit, in which two models differ, with Bonferroni's bound."""
    from scipy.special import stdtr

    scores = traits.bucket_scores
    variances = np.maximum(summary.score_variances, scores.var(axis=0))
    gaps = np.abs(scores.mean(axis=0) - summary.score_means) - _ROUNDING
    largest = (gaps / np.sqrt(variances / rows + TINY)).max()
    return min(1.0, float(2 * len(gaps) * stdtr(rows, -largest)))


def p_values(summary: FitSummary, traits: Traits) -> dict[str, float]:
    rows = 1 / (1 / summary.rows + 1 / len(traits.top_bucket))
    return {
        **{k: _quantile_test(summary.quantiles[k], x, rows) for k, x in traits.measures.items()},
        "top_classes": _top_class_test(summary, traits, rows),
        "class_scores": _class_score_test(summary, traits, rows),
    }


def failed(found: dict[str, float]) -> set[str]:
    return {name for name, p in found.items() if p < FALSE_ALARMS / len(found)}
