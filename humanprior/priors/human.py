"""Priors from people's votes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from humanprior.core import checks, targets
from humanprior.core.names import class_names
from humanprior.core.sample import in_class_order, read_labels
from humanprior.core.types import Array, Sparse
from humanprior.priors.prior import Prior, fingerprint
from humanprior.priors.rows import prior_from_totals, sum_by_class


def voted_rows(
    votes: Any, labels: Any, classes: Sequence[Any] | None
) -> tuple[Sparse, Array, tuple[str, ...] | None]:
    """Checked votes, each row's class (0 for a row without votes), and the class names."""
    checks.check_same_index({"votes": votes, "labels": labels})
    given = class_names(votes) if classes is None else classes
    names = None if given is None else checks.check_classes(given)
    n_classes = None if names is None else len(names)
    counts = checks.check_votes(in_class_order(votes, names, "votes"), n_classes)
    if labels is None:
        return counts, np.maximum(targets.plurality(counts), 0), names
    rows = read_labels(labels, counts.shape[1], names, "labels")
    checks.check_same_rows({"votes": counts, "labels": rows})
    return counts, rows, names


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
    return prior_from_totals(totals, "human", names, top_k)._from(fingerprint(rows))
