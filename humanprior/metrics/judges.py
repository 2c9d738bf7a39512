"""Put a judge's agreement with people beside people's agreement with each other."""

from typing import Any

import numpy as np

from humanprior.core.numerics import row_max
from humanprior.core.types import Array
from humanprior.crowd.agreement import FEWEST_ITEMS, Agreement, alpha_across, alpha_within
from humanprior.data import targets
from humanprior.data.sample import Sample
from humanprior.metrics.significance import wilson_interval


def top_classes(logits: Array) -> Array:
    """Share each row among its top classes, of which judges who disagree may make several."""
    is_top = logits >= row_max(logits) - 1e-9
    return is_top / is_top.sum(axis=1, keepdims=True)


def _figures(name: str, agreed: Array, alpha: Agreement | None) -> dict[str, float]:
    """`agreed` has the share of each item's pairs of answers that are the same."""
    if not len(agreed):
        return {}
    share, variance = agreed.mean(), agreed.var()
    rows = len(agreed) * (share * (1 - share) / variance if variance > 1e-12 else 1)
    found: dict[str, Any] = {f"agreement_{name}": (share, *wilson_interval(share, rows))}
    found |= {f"alpha_{name}": alpha[:3]} if alpha else {}
    return {
        key + end: float(value)
        for key, values in found.items()
        for end, value in zip(("", "_low", "_high"), values, strict=True)
    }


def agreement_figures(sample: Sample) -> dict[str, float]:
    """Return how often two answers are the same, and Krippendorff's alpha, with 95% intervals.

    Where enough items have several answers, only those count, so that both sides have one task.
    """
    from scipy import sparse

    counts = sample.distribution("labels") if sample.votes is None else sample.votes
    votes, figures = counts.sum(axis=1), {}
    rows = votes > 0
    if np.count_nonzero(votes > 1) >= FEWEST_ITEMS and not (counts.data % 1).any():
        rows = votes > 1
        agreed = (counts.power(2).sum(axis=1) - votes)[rows] / (votes * (votes - 1))[rows]
        figures = _figures("people", agreed, alpha_within(counts, sample.ordered))
    given = np.asarray(sample.has_verdict)
    judges = {"judge": (sample.logits, given.any(axis=1))}
    for i, name in enumerate(sample.opinion_names):
        judges[f"judge[{name}]"] = sample.opinions[i], given[:, i]
    for name, (logits, has_verdict) in judges.items():
        verdicts, kept = (
            sparse.csr_array(top_classes(logits[:])),
            np.flatnonzero(rows & has_verdict),
        )
        agreed = targets.shares(counts[kept]).multiply(verdicts[kept]).sum(axis=1)
        figures |= _figures(
            name, agreed, alpha_across(counts[kept], verdicts[kept], sample.ordered)
        )
    return figures
