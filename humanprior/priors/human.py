"""Priors from people's votes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from humanprior.core import targets
from humanprior.core.align import Aligned
from humanprior.core.from_python import align_values
from humanprior.core.types import Array, Sparse
from humanprior.priors.prior import Prior, fingerprint
from humanprior.priors.rows import prior_from_totals, sum_by_class


def classes_of_rows(found: Aligned) -> Array:
    """Each row's label, else its plurality vote, else 0."""
    return np.maximum(targets.plurality(found.votes), 0) if found.labels is None else found.labels


def voted_rows(
    votes: Any, labels: Any, classes: Sequence[Any] | None
) -> tuple[Sparse, Array, tuple[str, ...] | None]:
    """Checked votes, each row's class, and the class names."""
    found = align_values({"votes": votes, "labels": labels}, classes)
    return found.votes, classes_of_rows(found), found.classes


def human_prior(
    votes: Any,
    labels: Any = None,
    *,
    classes: Sequence[Any] | None = None,
    top_k: int | None = None,
) -> Prior:
    """The mean vote shares of each true class (Eq. 1).

    Parameters
    ----------
    votes : (N, K) counts or shares
    labels : (N,) true classes; without them, each item's plurality vote
    top_k : keep that many entries of each row, stored sparse
    """
    counts, rows, names = voted_rows(votes, labels, classes)
    totals = sum_by_class(targets.shares(counts), rows, counts.shape[1])
    return prior_from_totals(totals, "human", names, top_k).built_from(fingerprint(rows))
