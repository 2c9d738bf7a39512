"""Compute reliability, expected calibration error (ECE) and selective risk.

Each row has a confidence and an `outcome`, which is 0 or 1 against labels, and the predicted
class's vote share against votes. `weights` count as copies of each row.
"""

import math
from typing import NamedTuple

import numpy as np

from humanprior.core.types import Array

BINS = 15
# Equal scores can give confidences that differ by this share, through float64's rounding alone.
_ROUNDING = 1e-14


class Reliability(NamedTuple):
    """Each field has one value for each bin of confidence that holds any rows."""

    rows: Array
    confidence: Array
    outcome: Array
    standard_error: Array


def bin_of(confidence: Array) -> Array:
    """Return each value's bin. Bins are equally wide and closed on the right; the first holds 0."""
    bins: Array = np.clip(np.ceil(confidence * BINS).astype(np.int64) - 1, 0, BINS - 1)
    return bins


def reliability(confidence: Array, outcome: Array, weights: Array | None = None) -> Reliability:
    """Average the confidence and the outcome within each bin, as a reliability diagram does."""
    bins = bin_of(confidence)
    rows = np.bincount(bins, weights, BINS)
    used = rows > 0
    stated, seen, squared = (
        np.bincount(bins, values if weights is None else weights * values, BINS)[used] / rows[used]
        for values in (confidence, outcome, outcome * outcome)
    )
    error = np.sqrt(np.maximum(squared - seen * seen, 0) / rows[used])
    return Reliability(rows[used], stated, seen, error)


def ece(confidence: Array, outcome: Array, weights: Array | None = None) -> float:
    """Return the gap between each bin's confidence and its outcome, averaged over the rows."""
    bins = reliability(confidence, outcome, weights)
    return float(np.average(np.abs(bins.confidence - bins.outcome), weights=bins.rows))


def debiased_ece(confidence: Array, outcome: Array, weights: Array | None = None) -> float:
    """Return the ECE less what noise in each bin's outcome adds, taking that noise as normal."""
    bins = reliability(confidence, outcome, weights)
    gaps = np.abs(bins.confidence - bins.outcome)
    noisy = [_mean_of_folded_normal(*pair) for pair in zip(gaps, bins.standard_error, strict=True)]
    return max(0.0, float(np.average(2 * gaps - noisy, weights=bins.rows)))


def _mean_of_folded_normal(mean: float, spread: float) -> float:
    if spread == 0:
        return mean
    ratio = mean / (spread * math.sqrt(2))
    return spread * math.sqrt(2 / math.pi) * math.exp(-ratio * ratio) + mean * math.erf(ratio)


def classwise_gaps(probs: Array, labels: Array, weights: Array | None = None) -> Array:
    """Sum probability less outcome for each class and bin. The sums of blocks of rows add up."""
    n_classes = probs.shape[1]
    weights = np.ones(len(probs)) if weights is None else weights
    # Few entries of a row can be above the first bin, so that bin is found by subtraction.
    rows, columns = np.divmod(np.flatnonzero(probs >= 1 / BINS), n_classes)
    values = probs[rows, columns]
    gaps = np.zeros((n_classes, BINS))
    np.add.at(gaps, (columns, bin_of(values)), weights[rows] * values)
    gaps[:, 0] += weights @ probs - gaps.sum(axis=1)
    np.subtract.at(gaps, (labels, bin_of(probs[np.arange(len(labels)), labels])), weights)
    return gaps


def _tied_ranks(confidence: Array) -> Array:
    """Rank the rows from the surest down. Rows that only rounding tells apart share a rank."""
    negated, places = np.unique(-confidence, return_inverse=True)
    is_lower = np.diff(negated, prepend=negated[:1]) > _ROUNDING * np.abs(negated)
    ranks: Array = np.cumsum(is_lower)[places]
    return ranks


def selective_risks(confidence: Array, outcome: Array) -> Array:
    """Return the error rate among the 1, 2, ... N surest rows. Tied rows share their errors."""
    ties = _tied_ranks(confidence)
    counts = np.bincount(ties)
    errors = np.repeat(np.bincount(ties, 1 - outcome) / counts, counts)
    risks: Array = np.cumsum(errors) / np.arange(1, len(errors) + 1)
    return risks


def aurc(confidence: Array, outcome: Array, weights: Array | None = None) -> float:
    """Return the area under the risk-coverage curve, which is the mean of `selective_risks`."""
    if weights is None:
        return float(selective_risks(confidence, outcome).mean())
    from scipy.special import digamma

    ties = _tied_ranks(confidence)
    rows, errors = np.bincount(ties, weights), np.bincount(ties, weights * (1 - outcome))
    rows_before, errors_before = np.cumsum(rows) - rows, np.cumsum(errors) - errors
    # The sum of 1/n over each tie's copies, which is defined for a part of a copy too.
    harmonic = digamma(rows_before + rows + 1) - digamma(rows_before + 1)
    risks = errors + (errors_before - errors / rows * rows_before) * harmonic
    return float(risks.sum() / rows.sum())


def as_copies(weights: Array) -> Array:
    """Turn weights into numbers of copies of each row.

    Whole numbers are copies already. Others are scaled to sum to Kish's effective count of rows.
    """
    if not (weights % 1).any():
        return weights
    relative = weights / weights.max()
    copies: Array = relative * relative.sum() / (relative @ relative)
    return copies
