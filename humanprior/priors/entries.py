"""Check, reorder and thin out the entries of a prior's matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from humanprior.core.errors import InputError
from humanprior.core.numerics import row_sum
from humanprior.core.types import Sparse
from humanprior.data import checks, targets
from humanprior.data.names import column_names, column_order, is_numbered, numbered


def largest_per_row(matrix: Any, k: int) -> Sparse:
    """Return the k largest entries of each row of a dense or sparse matrix, as shares."""
    from scipy import sparse

    checks.check_count("top_k", k)
    if isinstance(matrix, np.ndarray) and k < matrix.shape[1]:
        matrix = np.where(matrix >= np.partition(matrix, -k, axis=1)[:, [-k]], matrix, 0)
    matrix = sparse.csr_array(matrix)
    rows, columns, values = targets.entries(matrix, slice(0, matrix.shape[0]))
    order = np.lexsort((columns, -values, rows))
    keep = order[np.arange(len(rows)) - matrix.indptr[rows] < k]
    coordinates = (rows[keep].astype(np.int32), columns[keep].astype(np.int32))
    return targets.shares(sparse.csr_array((values[keep], coordinates), matrix.shape))


def rows_like_columns(frame: Any, classes: Sequence[Any] | None) -> Any:
    """Put a data frame's rows and columns in one order, each by its own names."""
    if frame.ndim != 2 or frame.shape[0] != frame.shape[1]:
        return frame
    columns, rows = column_names(frame), column_names(frame.T)
    is_named = columns is not None and not is_numbered(columns)
    wanted = [str(name) for name in classes or ()] or (
        columns if is_named else numbered(len(frame))
    )
    # Rows without names of their own follow named columns as they were given.
    for axis, names in enumerate((rows or (columns if is_named else None), columns)):
        order = names and column_order(
            names, wanted or (), ("The prior's index", "The prior")[axis]
        )
        frame = frame if order is None else frame.take(order, axis=axis)
    return frame


def checked_entries(matrix: Any) -> Any:
    if hasattr(matrix, "tocsr"):
        from scipy import sparse

        entries = sparse.csr_array(matrix, dtype=np.float64)
        values = entries.data
    else:
        values = entries = np.array(checks.as_matrix(matrix, "The prior")[:], dtype=np.float64)
    if entries.shape[0] != entries.shape[1] or entries.shape[0] < 2:
        raise InputError(f"The prior has shape {entries.shape}. It must be K×K, for K ≥ 2 classes.")
    bad = values[~(np.isfinite(values) & (values >= 0))]
    if bad.size:
        raise InputError(f"The prior holds {bad[0]:g}. Its entries must be probabilities.")
    totals = entries.sum(axis=1)
    worst = int(np.abs(totals - 1).argmax())
    if abs(totals[worst] - 1) > checks.SUM_TOLERANCE:
        raise InputError(
            f"Row {worst} of the prior sums to {totals[worst]:.4g}. Each row (a true class) must "
            "sum to 1: divide counts by their row's total, or transpose the matrix."
        )
    # Rows that are already right keep their bits, so that saving and loading changes nothing.
    if abs(totals[worst] - 1) < 1e-12:
        return entries
    return entries / row_sum(entries) if values is entries else targets.shares(entries)
