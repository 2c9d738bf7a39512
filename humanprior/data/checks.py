"""Check a user's arrays, and bring each kind to one form. `name` is what errors call it."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from humanprior.core.blocks import slabs
from humanprior.core.errors import EmptyError, InputError, listing
from humanprior.core.numerics import FLOOR
from humanprior.core.types import Array, Rows, Sparse

# Wide enough for float16 and for probabilities printed with a few digits.
SUM_TOLERANCE = 0.02
SIGMOIDS = (
    "If each column is a sigmoid for a label of its own, add --multi-label. If each item has "
    "exactly one class, export the values from before the sigmoids."
)
MULTI_LABEL = "If an item may have several labels, add --multi-label."
HARD_VERDICTS = "Hard verdicts, such as a judge's grades, are not scores: give them as --verdicts."
ONLY_TOP_CLASS = (
    "The confidence of each row's top class cannot be calibrated here: export a score for every "
    "class."
)


def as_array(values: Any, name: str) -> Any:
    """NumPy, pandas, torch and list values as an array. Arrays on disk stay there."""
    if isinstance(values, np.ndarray):
        return np.asarray(values)
    if hasattr(values, "detach"):
        tensor = values.detach().cpu()
        narrow = tensor.is_floating_point() and tensor.element_size() < 4
        return (tensor.float() if narrow else tensor).numpy()
    if hasattr(values, "chunks") and hasattr(values, "shape"):
        return values
    try:
        array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    except ValueError as error:
        raise InputError(f"{name} has rows of unequal length. Give a rectangular array.") from error
    if array.dtype == object:
        # pandas' nullable and mixed columns arrive as objects.
        if any(isinstance(value, str) for value in array.flat):
            return array.astype(str)
        try:
            return array.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} has missing values. Fill or drop those rows.") from error
    return array


def as_matrix(values: Any, name: str, columns: str = "classes") -> Any:
    matrix = as_array(values, name)
    if matrix.dtype.kind not in "fiub":
        raise InputError(f"{name} holds {matrix.dtype} values. It must hold numbers only.")
    if len(matrix.shape) != 2 or 0 in matrix.shape:
        raise InputError(
            f"{name} has shape {matrix.shape}. It must be rows × {columns}, and not empty."
        )
    return matrix


def working_dtype(dtype: Any) -> Any:
    return np.dtype(np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64)


def _refuse_first(bad: Array, block: Array, start: int, name: str, fix: str) -> None:
    if bad.any():
        row, column = np.argwhere(bad)[0]
        raise InputError(
            f"{name} has {block[row, column]:g} at row {start + row}, column {column} "
            f"(counting from 0). {fix}"
        )


def _checked_logits(block: Array, start: int, name: str) -> Array:
    if not (np.isfinite(block.max()) and np.isfinite(block.min())):
        fix = "NaN and +inf are not logits (-inf masks a class); fix or drop that row."
        bad = np.isnan(block) | (block == np.inf)
        all_masked = (block == -np.inf).all(axis=1, keepdims=True)
        _refuse_first(bad, block, start, name, fix)
        _refuse_first(all_masked, block, start, name, "The whole row is masked; drop it.")
    return block


def _logits_from_probs(block: Array, start: int, name: str, keep_zeros: bool) -> Array:
    _refuse_first(np.isnan(block), block, start, name, "NaN is no probability; drop that row.")
    outside = (block < 0) | (block > 1 + SUM_TOLERANCE)
    # Measurements lie outside 0..1 too, but a model's logits are seldom all positive.
    fix = " If these are logits, pass them as logits (--logits)." if block.min() < 0 else ""
    _refuse_first(outside, block, start, name, f"Probabilities lie in 0..1.{fix}")
    totals = block.sum(axis=1)
    off = np.flatnonzero(np.abs(totals - 1) > SUM_TOLERANCE)
    if off.size:
        raise InputError(
            f"Row {start + off[0]} of {name} sums to {totals[off[0]]:.4g}, but probabilities sum "
            f"to 1. Give one column for every class. {SIGMOIDS}"
        )
    if keep_zeros:
        with np.errstate(divide="ignore"):
            return np.log(block)
    # To a fit, an exact zero is rounding, not a mask. It stays below the rest of its row.
    positive = block > 0
    smallest = np.where(positive, block, FLOOR).min(axis=1, keepdims=True)
    logits: Array = np.log(np.where(positive, block, np.minimum(smallest, FLOOR)))
    return logits


def _checked_features(block: Array, start: int, name: str) -> Array:
    _refuse_first(~np.isfinite(block), block, start, name, "NaN and inf are not allowed here.")
    return block


@dataclass(frozen=True)
class _CheckedOnRead:
    source: Any
    check: Callable[[Array, int, str], Array]
    name: str

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.source.shape)

    @property
    def dtype(self) -> Any:
        return working_dtype(self.source.dtype)

    @property
    def chunks(self) -> Any:
        return self.source.chunks

    def __getitem__(self, rows: slice) -> Array:
        block = np.asarray(self.source[rows], self.dtype)
        return self.check(block, rows.start or 0, self.name)


def _checked(matrix: Any, check: Callable[[Array, int, str], Array], name: str) -> Rows:
    rows = _CheckedOnRead(matrix, check, name)
    return rows[:] if isinstance(matrix, np.ndarray) else rows


def _looks_like_probabilities(matrix: Any) -> bool:
    head = np.asarray(matrix[:256])
    if not head.min() >= 0:
        return False
    totals = head.sum(axis=1, dtype=np.float64)
    return any(bool((np.abs(totals / whole - 1) <= SUM_TOLERANCE).all()) for whole in (1, 100))


def check_scores(values: Any, *, are_probs: bool, name: str, keep_zeros: bool = False) -> Rows:
    """N×K logits in float32 or float64, from logits or from probabilities."""
    matrix = as_array(values, name)
    if len(matrix.shape) == 1 or matrix.shape[1:] == (1,):
        raise InputError(
            f"{name} has shape {matrix.shape}, a single score for each row. {ONLY_TOP_CLASS} "
            "If there are two classes, and it is always for the same one, give the columns "
            "[1 - p, p] or the logits [0, z] (--positive-class)."
        )
    matrix = as_matrix(matrix, name)
    if not are_probs and _looks_like_probabilities(matrix):
        raise InputError(
            f"{name} was given as logits, but its rows are non-negative and have the sum of "
            "probabilities. Pass them as probabilities (--probs, or probs= in Python)."
        )
    return _checked(
        matrix,
        partial(_logits_from_probs, keep_zeros=keep_zeros) if are_probs else _checked_logits,
        name,
    )


def check_features(values: Any, name: str = "features") -> Rows:
    return _checked(as_matrix(values, name, "dimensions"), _checked_features, name)


def check_weights(values: Any, name: str) -> Array:
    array = np.asarray(as_array(values, name)[:] if np.ndim(values) else values)
    if not array.ndim or array.shape[1:] not in ((), (1,)) or array.dtype.kind not in "fiub":
        raise InputError(
            f"{name} has {array.dtype} values of shape {array.shape}. Give one column of numbers."
        )
    column = array.astype(np.float64).reshape(-1, 1)
    bad = ~(np.isfinite(column) & (column >= 0))
    _refuse_first(bad, column, 0, name, "Give finite numbers that are not negative.")
    if not column.any():
        raise InputError(f"{name} has no value above 0. Check it, or leave it out.")
    return column[:, 0]


def check_classes(classes: Sequence[Any], n_classes: int | None = None) -> tuple[str, ...]:
    names = tuple(str(name) for name in classes)
    if n_classes is not None and len(names) != n_classes:
        raise InputError(f"There are {len(names)} class names for {n_classes} classes.")
    if len(set(names)) < len(names):
        twice = sorted({name for name in names if names.count(name) > 1})
        raise InputError(f"Class names must differ, but these repeat: {listing(twice)}.")
    return names


def check_labels(values: Any, n_classes: int | None, name: str = "labels") -> Array:
    labels = np.asarray(as_array(values, name)[:] if np.ndim(values) else values)
    if labels.shape[1:] == (1,):
        labels = labels[:, 0]
    if labels.ndim != 1 or not labels.size:
        raise InputError(
            f"{name} has shape {labels.shape}. Give one class for each row; "
            "pass a table of counts or shares as votes."
        )
    if labels.dtype.kind not in "fiub":
        raise InputError(
            f"{name} holds names such as {str(labels[0])!r}, but the classes have no names. "
            "Give them in column order (--classes, or classes= in Python)."
        )
    top = np.iinfo(np.int32).max if n_classes is None else n_classes - 1
    bad = np.flatnonzero(~((labels >= 0) & (labels <= top) & (labels == np.floor(labels))))
    if bad.size:
        from_one = labels.min() >= 1 and labels.max() == n_classes
        fix = (
            "They seem to count from 1: subtract 1 (--first-label 1)."
            if from_one
            else ("Fix or drop that row.")
        )
        raise InputError(
            f"{name} has {labels[bad[0]]:g} at row {bad[0]}, but labels are whole numbers in the "
            f"range 0..{top}. {fix}"
        )
    return labels.astype(np.int64)


def check_votes(values: Any, n_classes: int | None, name: str = "votes") -> Sparse:
    """Counts or shares as a sparse N×K array."""
    from scipy import sparse

    if sparse.issparse(values):
        votes = sparse.csr_array(values, dtype=np.float64, copy=True)
    else:
        parts = slabs(as_matrix(values, name))
        votes = sparse.csr_array(
            sparse.vstack([sparse.csr_array(s.astype(float)) for _, s in parts])
        )
    votes.sum_duplicates()
    votes.eliminate_zeros()
    bad = np.flatnonzero(~(np.isfinite(votes.data) & (votes.data > 0)))
    if bad.size:
        row = np.searchsorted(votes.indptr, bad[0], side="right") - 1
        raise InputError(
            f"{name} has {votes.data[bad[0]]:g} at row {row}, column {votes.indices[bad[0]]}. "
            "Votes are counts or shares: not negative, not NaN, and 0 where nobody voted."
        )
    if n_classes is not None and votes.shape[1] != n_classes:
        raise InputError(
            f"{name} has shape {votes.shape}, but there are {n_classes} classes. Give one column "
            "for each class, or say how the table is laid out (--votes-layout)."
        )
    if not votes.nnz:
        raise EmptyError(f"{name} holds no vote at all. Check the file, or leave it out.")
    return votes


def check_same_rows(arrays: dict[str, Any]) -> None:
    check_same_lengths({name: a.shape[0] for name, a in arrays.items() if a is not None})


def check_same_lengths(lengths: dict[str, int]) -> None:
    for (first, wanted), (name, length) in itertools.pairwise(lengths.items()):
        if length != wanted:
            raise InputError(
                f"{name} has {length} rows, but {first} has {wanted}. "
                "Give one row for each item, in the same order."
            )


def check_same_index(values: dict[str, Any]) -> None:
    """Rows go by order, so pandas indexes that say otherwise are refused.

    An index of 0, 1, 2... says nothing, unless the other is a shuffle of it.
    """
    indexed = [(name, v.index) for name, v in values.items() if hasattr(v, "iloc")]
    for (first, reference), (name, index) in itertools.combinations(indexed, 2):
        if len(index) != len(reference) or index.equals(reference):
            continue
        shared = index.isin(reference)
        telling = all(x.tolist() != list(range(len(x))) for x in (index, reference))
        if shared.all() or (telling and shared.any()):
            raise InputError(
                f"{name} has the index of {first} in another order. Align them first, with "
                f"{name}.loc[{first}.index], or pass .to_numpy() to go by order."
            )


def check_number(
    name: str, value: Any, low: float, high: float = np.inf, *, open_low: bool = False
) -> None:
    is_number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
    if not (is_number and np.isfinite(value) and low <= value <= high) or (
        open_low and value == low
    ):
        lower = f"above {low:g}" if open_low else f"of at least {low:g}"
        upper = f" and at most {high:g}" if np.isfinite(high) else ""
        raise InputError(f"{name} is {value!r}. It must be a number {lower}{upper}.")


def check_count(name: str, value: Any, low: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < low:
        raise InputError(f"{name} is {value!r}. It must be a whole number of at least {low}.")
