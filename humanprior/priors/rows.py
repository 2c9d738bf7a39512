"""What all prior builders share: checked classes, and per-class totals turned into rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from humanprior.arrays.values import align_values
from humanprior.core.errors import InputError, listing
from humanprior.core.findings import warn
from humanprior.core.types import Array, Sparse
from humanprior.data import targets
from humanprior.data.names import numbered
from humanprior.priors.entries import largest_per_row
from humanprior.priors.prior import Prior, check_dense_size

MAX_CLASSES = 200_000

Classes = Sequence[Any] | int | None


def labels_and_classes(labels: Any, classes: Classes) -> tuple[Array, int, tuple[str, ...] | None]:
    """Checked labels, the class count and the names, from names, a count, or the labels alone."""
    found = align_values(
        {"labels": labels}, int(classes) if isinstance(classes, np.integer) else classes
    )
    if found.labels is None:
        raise InputError("This prior needs labels. Give the class of each row.")
    checked, names = found.labels, found.classes
    count = (
        len(names)
        if names
        else classes
        if isinstance(classes, int | np.integer)
        else checked.max() + 1
    )
    if not 2 <= count <= MAX_CLASSES:
        raise InputError(f"The labels imply {count:,} classes. A prior needs 2 to {MAX_CLASSES:,}.")
    return checked, int(count), names


def sum_by_class(values: Any, labels: Array, n_classes: int) -> Any:
    """Row c is the sum of the rows of `values` that have label c."""
    return targets.from_labels(labels, n_classes).T.tocsr() @ values


def prior_from_totals(
    totals: Any, kind: str, classes: Sequence[str] | None, top_k: int | None = None
) -> Prior:
    """Normalise dense or sparse K×K totals. A class with no totals gets an identity row."""
    from scipy import sparse

    n_classes = totals.shape[0]
    empty = totals.sum(axis=1) <= 0
    if empty.any():
        missing = np.array(classes or numbered(n_classes))[empty]
        warn(
            "absent-classes",
            f"The {kind} prior has no rows for class {listing(missing)}, so it treats "
            "each as never confused. Give examples of every class to avoid this.",
        )
    filled: Sparse = sparse.csr_array(totals) + sparse.diags_array(empty.astype(float)).tocsr()
    if top_k is not None:
        return Prior(largest_per_row(filled, top_k), classes, kind)
    check_dense_size(n_classes)
    return Prior(targets.shares(filled).toarray(), classes, kind)
