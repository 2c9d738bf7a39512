"""Score predictions row by row, in log space, and sum the rows up."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from humanprior.core.blocks import join, map_blocks
from humanprior.core.numerics import FLOOR
from humanprior.core.types import Array, Sparse, Target
from humanprior.data import targets
from humanprior.data.sample import Sample
from humanprior.metrics import calibration

# The same figure against votes has this ending: nll and nll_human.
SUFFIX: dict[Target, str] = {"labels": "", "votes": "_human"}

LogProbs = Callable[[Array, Sample, slice], Array]


@dataclass(frozen=True)
class Scores:
    """`rows` maps a name to one value for each row, NaN where the row has no votes."""

    rows: dict[str, Array]
    floored: int
    classwise_ece: float | None
    weights: Array | None = None

    def means(self, suffix: str) -> list[str]:
        """Name the figures that are means over the rows, against one target."""
        names = ("accuracy", "nll", "brier", *["kl"] * bool(suffix), "rps", "grade_error")
        return [name for name in names if name + suffix in self.rows]

    def pairs(self, target: Target, where: Array | slice = slice(None)) -> tuple[Array, Array]:
        """Return the confidence and the outcome of the rows that have this target."""
        confidence, outcome = (
            self.rows["confidence"][where],
            self.rows["accuracy" + SUFFIX[target]][where],
        )
        known = ~np.isnan(outcome)
        return confidence[known], outcome[known]

    def summary(self, where: Array | slice = slice(None)) -> dict[str, float]:
        """Return the metrics of the rows at `where`, against each target that they have."""
        figures: dict[str, float] = {"rows": len(self.rows["confidence"][where])}
        for target, suffix in SUFFIX.items():
            if "nll" + suffix not in self.rows or not (pairs := self.pairs(target, where))[0].size:
                continue
            known = ~np.isnan(self.rows["accuracy" + suffix][where])
            weights = self.weights
            if weights is not None:
                weights = calibration.as_copies(weights[where][known])
            for name in self.means(suffix):
                values = self.rows[name + suffix][where][known]
                figures[name + suffix] = float(np.average(values, weights=weights))
            bins = calibration.reliability(*pairs, weights)
            figures["ece" + suffix] = bins.ece()
            figures["ece_debiased" + suffix] = bins.debiased_ece()
            figures["aurc" + suffix] = calibration.aurc(*pairs, weights)
        if isinstance(where, slice):
            if self.classwise_ece is not None:
                figures["ece_classwise"] = self.classwise_ece
            figures["floored"] = self.floored
        return figures


def _against(
    target: Sparse, span: slice, log_probs: Array, probs: Array, top: Array
) -> dict[str, Array]:
    """Score each row of a block against its target distribution. A row with none gets NaN."""
    rows, columns, shares = targets.entries(target, span)
    empty = np.where(np.bincount(rows, minlength=len(probs)) > 0, 0.0, np.nan)

    def per_row(values: Array) -> Array:
        total: Array = np.bincount(rows, shares * values, len(probs)) + empty
        return total

    log_at_target = log_probs[rows, columns]
    nll = per_row(-np.where(np.isneginf(log_at_target), np.log(FLOOR), log_at_target))
    return {
        "accuracy": per_row(columns == top[rows]),
        "nll": nll,
        "brier": np.vecdot(probs, probs) + per_row(shares - 2 * probs[rows, columns]),
        "kl": nll + per_row(np.log(shares)),
    }


def _against_grades(target: Array, probs: Array) -> dict[str, Array]:
    """Compute the ranked probability score, and the error of the expected grade in steps."""
    given, expected = (x.cumsum(axis=1)[:, :-1] for x in (target, probs))
    empty = np.where(target.any(axis=1), 0.0, np.nan)
    return {
        "rps": np.mean((expected - given) ** 2 + given * (1 - given), axis=1) + empty,
        "grade_error": np.abs(np.sum(expected - given, axis=1)) + empty,
    }


def score(sample: Sample, log_probs_of: LogProbs) -> Scores:
    """Score predictions against the sample's labels and votes, whichever it has.

    `log_probs_of(logits, sample, rows)` gives the predictions, for one block of rows at a time.
    """
    sample.choose_target(None)
    wanted = {SUFFIX[target]: sample.distribution(target) for target in sample.targets}

    weights = np.ones(len(sample)) if sample.weights is None else sample.weights

    def work(logits: Array, span: slice) -> tuple[dict[str, Array], int, Array | float]:
        log_probs = log_probs_of(logits, sample, span)
        probs, top = np.exp(log_probs), log_probs.argmax(axis=1)
        rows = {"prediction": top, "confidence": probs[np.arange(len(top)), top]}
        for suffix, target in wanted.items():
            scored = _against(target, span, log_probs, probs, top)
            if sample.ordered:
                scored |= _against_grades(target[span].toarray(), probs)
            rows |= {name + suffix: values for name, values in scored.items()}
        gaps = (
            0.0
            if sample.labels is None
            else calibration.classwise_gaps(probs, sample.labels[span], weights[span])
        )
        return rows, int(np.isneginf(log_probs).sum()), gaps

    parts, floored, gaps = [], 0, np.zeros((sample.n_classes, calibration.BINS))
    for rows, zeros, block_gaps in map_blocks(work, sample.logits, scale=2):
        parts.append(rows)
        floored += zeros
        gaps += block_gaps
    classwise = float(np.abs(gaps).sum() / weights.sum() / sample.n_classes)
    joined = {name: join(part[name] for part in parts) for name in parts[0]}
    return Scores(joined, floored, None if sample.labels is None else classwise, sample.weights)
