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

    def ece(self) -> float:
        """Return the gap between each bin's confidence and its outcome, averaged over the rows."""
        return float(np.average(np.abs(self.confidence - self.outcome), weights=self.rows))

    def debiased_ece(self) -> float:
        """Return the ECE less what noise in each bin's outcome adds, taking it as normal."""
        gaps = np.abs(self.confidence - self.outcome)
        noisy = list(map(_mean_of_folded_normal, gaps, self.standard_error))
        return max(0.0, float(np.average(2 * gaps - noisy, weights=self.rows)))


def bin_of(confidence: Array) -> Array:
    """Return each value's bin. Bins are equally wide and closed on the right; the first holds 0."""
    bins: Array = np.clip(np.ceil(confidence * BINS).astype(np.int64) - 1, 0, BINS - 1)
    return bins


def reliability(confidence: Array, outcome: Array, weights: Array | None = None) -> Reliability:
    """Average the confidence and the outcome within each bin, as a reliability diagram does."""
    bins = bin_of(confidence)
    each = (np.ones(len(bins)), confidence, outcome, outcome * outcome)
    weighted = each if weights is None else [weights * values for values in each]
    return from_sums(np.array([np.bincount(bins, values, BINS) for values in weighted]))


def from_sums(sums: Array) -> Reliability:
    """`sums` is 4 × bins: of the weights, the confidences, the outcomes and their squares."""
    rows, *totals = sums[:, sums[0] > 0]
    stated, seen, squared = totals / rows
    return Reliability(rows, stated, seen, np.sqrt(np.maximum(squared - seen * seen, 0) / rows))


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


def tied_ranks(confidence: Array) -> Array:
    """Rank the rows from the surest down. Rows that only rounding tells apart share a rank."""
    negated, places = np.unique(-confidence, return_inverse=True)
    is_lower = np.diff(negated, prepend=negated[:1]) > _ROUNDING * np.abs(negated)
    ranks: Array = np.cumsum(is_lower)[places]
    return ranks


def selective_risks(confidence: Array, outcome: Array) -> Array:
    """Return the error rate among the 1, 2, ... N surest rows. Tied rows share their errors."""
    ties = tied_ranks(confidence)
    counts = np.bincount(ties)
    errors = np.repeat(np.bincount(ties, 1 - outcome) / counts, counts)
    risks: Array = np.cumsum(errors) / np.arange(1, len(errors) + 1)
    return risks


def aurc(confidence: Array, outcome: Array, weights: Array | None = None) -> float:
    """Return the area under the risk-coverage curve, which is the mean of `selective_risks`."""
    if weights is None:
        return float(selective_risks(confidence, outcome).mean())
    return aurc_of_ties(*by_tie(tied_ranks(confidence), weights, 1 - outcome))


def by_tie(ties: Array, weights: Array, errors: Array) -> tuple[Array, Array]:
    """Return each tie's copies and error rate."""
    rows = np.bincount(ties, weights)
    rates = np.bincount(ties, weights * errors) / np.where(rows > 0, rows, 1)
    return rows.astype(weights.dtype), rates


def times_harmonic(counts: Array) -> Array:
    """Return n × (1 + 1/2 + ... + 1/n), which is defined for a part of a copy too."""
    from scipy.special import digamma

    found: Array = counts * (digamma(counts + 1) + np.euler_gamma)
    return found


def aurc_of_ties(rows: Array, rates: Array, table: Array | None = None) -> float:
    """Compute it from each tie's copies and error rate, surest first.

    For whole copies, `table` may hold `times_harmonic` of 0, 1, 2 and so on.
    """
    ends = np.cumsum(rows)
    sums = times_harmonic(ends) if table is None else table.take(ends)
    # An error counts in the risk at every later coverage. Within its own tie, it counts in part.
    at_every = rates @ rows * (1 + sums[-1] / ends[-1])
    return float((at_every - rates @ sums + rates[1:] @ sums[:-1]) / ends[-1])


def as_copies(weights: Array, times: Array | int = 1) -> Array:
    """Turn weights into numbers of copies of each row, which may be drawn several `times`.

    Whole numbers are copies already. Others are scaled to sum to Kish's effective count of rows.
    """
    if not (weights % 1).any():
        return weights * times
    relative = weights / weights.max()
    drawn = relative * times
    copies: Array = drawn * drawn.sum() / (drawn @ relative)
    return copies
