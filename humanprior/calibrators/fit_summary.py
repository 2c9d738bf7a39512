"""A small summary of a calibrator's fitting rows, which new scores are compared with.

It holds quantiles, means and counts, and no row. docs/contributing.md lists its entries.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from humanprior.calibrators.fitting.beta import fit_beta
from humanprior.calibrators.fitting.problem import Problem
from humanprior.core.blocks import map_blocks
from humanprior.core.numerics import TINY, centre, relative_logits, softmax_centred
from humanprior.core.types import Array
from humanprior.data.sample import Sample

# Saved summaries rest on these two, and on the formulas of `traits_of`.
LEVELS = (np.arange(100) + 0.5) / 100
N_BUCKETS = 64
# Only so many rows are read, so that the summary costs a large fit next to nothing.
_CELLS, _FEWEST_ROWS, _MOST_ROWS = 2**18, 128, 5000


@dataclass(frozen=True)
class FitSummary:
    # The effective number of rows behind the figures.
    rows: float
    # What a right answer is: "labels", or else "votes" for the most voted class.
    truth: str
    # The model's accuracy, and its inverse temperature and mean confidence on that truth.
    accuracy: float
    beta: float
    confidence: float
    # The mean of the calibrator's highest probability.
    calibrated_confidence: float
    # The mean probability of each class at `beta`, and the effective number of rows behind it.
    mix: Array
    mix_rows: float
    # Of each of `Traits.measures`, at `LEVELS`.
    quantiles: dict[str, Array]
    # By bucket of classes: how often the top class is in it, and its mean relative logit.
    top_shares: Array
    score_means: Array
    score_variances: Array


@dataclass(frozen=True)
class Traits:
    """What is compared of each row. Class k is in bucket k mod 64."""

    measures: dict[str, Array]
    top_bucket: Array
    bucket_scores: Array


def traits_of(centred: Array) -> Traits:
    relative, each = relative_logits(centred), np.arange(len(centred))
    width, top = relative.shape[1], relative.argmax(axis=1)
    highest = relative[each, top].astype(float)
    spread = np.sqrt(np.einsum("ij,ij->i", relative, relative, dtype=float) / width)
    buckets = relative[:, :N_BUCKETS].astype(float)
    for start in range(N_BUCKETS, width, N_BUCKETS):
        buckets[:, : width - start] += relative[:, start : start + N_BUCKETS]
    relative[each, top] = -np.inf
    lead = (highest - relative.max(axis=1)) / (spread + TINY)
    return Traits({"top_logit": highest, "spread": spread, "lead": lead}, top % N_BUCKETS, buckets)


def rows_to_read(length: int, most: int) -> Array:
    """At random, since rows that are evenly spaced may keep step with an order of classes."""
    if length <= most:
        return np.arange(length)
    return np.sort(np.random.default_rng(0).choice(length, most, replace=False))


def _effective_rows(weights: Array, groups: Array | None) -> float:
    """Kish's number, where the copies of one item count as one row."""
    if groups is not None:
        weights = np.bincount(np.unique(groups, return_inverse=True)[1], weights)
    return float(weights.sum() ** 2 / (weights @ weights))


def summarise(sample: Sample, calibrated: Callable[[Array, Sample, slice], Array]) -> FitSummary:
    """`calibrated` gives the fitted calibrator's probabilities for a block."""
    answers, width = sample.true_classes(), sample.n_classes
    importance = np.ones(len(sample)) if sample.weights is None else sample.weights
    usable = np.flatnonzero((answers >= 0) & (importance > 0))
    importance = importance / importance[usable].mean()
    most = min(max(_CELLS // width, _FEWEST_ROWS), _MOST_ROWS)
    rows = usable[rows_to_read(len(usable), most)]
    part = replace(sample, labels=answers, votes=None, weights=importance).take(rows)
    weights, centred = importance[rows] / importance[rows].sum(), centre(part.logits[:])
    beta = fit_beta(Problem.of(part, "labels").with_pseudo_vote())
    probs, traits = softmax_centred(beta * centred), traits_of(centred)
    tops = map_blocks(lambda z, span: calibrated(z, part, span).max(axis=1), part.logits)

    # With few rows for each class, the mean prediction is noisy, and all rows' classes steady it.
    counts = np.bincount(answers[usable], importance[usable], width) + 1
    read, every = _effective_rows(weights, part.groups), _effective_rows(importance[usable], None)
    trust = read / (read + 2 * width)
    mix = trust * (weights.astype(probs.dtype) @ probs) + (1 - trust) * counts / counts.sum()
    means = weights @ traits.bucket_scores
    return FitSummary(
        rows=read,
        truth="votes" if sample.labels is None else "labels",
        accuracy=float(weights @ (centred.argmax(axis=1) == answers[rows])),
        beta=beta,
        confidence=float(weights @ probs.max(axis=1)),
        calibrated_confidence=float(weights @ np.concatenate(list(tops))),
        mix=mix.astype(np.float32),
        mix_rows=1 / (trust**2 / read + (1 - trust**2) / every),
        quantiles={
            name: np.quantile(values, LEVELS, weights=weights, method="inverted_cdf")
            for name, values in traits.measures.items()
        },
        top_shares=np.bincount(traits.top_bucket, weights, len(means)),
        score_means=means,
        score_variances=weights @ (traits.bucket_scores - means) ** 2,
    )
