"""Match classes by name, so that column order never has to be trusted."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from humanprior.core.types import Array
from humanprior.errors import InputError, listing


def fold(name: str) -> str:
    """A name without the differences that typing makes: case, spacing, accents."""
    letters = unicodedata.normalize("NFKD", name.casefold())
    # Only Latin accents go: in other scripts a combining mark makes another letter.
    return " ".join(re.sub(r"(?<=[a-z])[\u0300-\u036f]+", "", letters).replace("_", " ").split())


def find_classes(names: Sequence[str], classes: Sequence[str]) -> Array:
    """The index in `classes` of each name, or -1. An exact match wins over a folded one."""
    exact = {name: index for index, name in enumerate(classes)}
    loose: dict[str, int] = {}
    for index, name in enumerate(classes):
        loose[fold(name)] = -1 if fold(name) in loose else index
    return np.array([exact.get(name, loose.get(fold(name), -1)) for name in names], dtype=np.int64)


def class_indices(names: Array, classes: Sequence[str], source: str) -> Array:
    distinct, inverse = np.unique(np.asarray(names, dtype=str), return_inverse=True)
    found = find_classes(distinct.tolist(), classes)
    if (found < 0).any():
        raise InputError(
            f"{source} names classes that do not exist: "
            f"{listing(map(repr, distinct[found < 0].tolist()))}. "
            f"The classes are {listing(map(repr, classes), 12)}. Use the same names everywhere."
        )
    indices: Array = found[inverse].reshape(np.shape(names))
    return indices


def column_order(columns: Sequence[str], classes: Sequence[str], source: str) -> Array | None:
    """The columns that give `classes` in order, or None if they are in that order already."""
    if tuple(columns) == tuple(classes):
        return None
    indices = class_indices(np.array(columns), classes, source)
    if sorted(indices) != list(range(len(classes))):
        odd = [name for i, name in enumerate(classes) if np.count_nonzero(indices == i) != 1]
        raise InputError(
            f"{source} needs exactly one column for each of: {listing(map(repr, odd))}."
        )
    return np.argsort(indices)


def column_names(values: Any) -> tuple[str, ...] | None:
    """A data frame's column names, unless they are only the positions 0, 1, 2..."""
    columns = getattr(values, "columns", None)
    if columns is None:
        return None
    names = tuple(str(column) for column in columns)
    return None if names == numbered(len(names)) else names


def class_names(values: Any) -> tuple[str, ...] | None:
    """Column names as class names. The numbers 0 to K - 1, in any order, are only positions."""
    names = column_names(values)
    return None if names is None or is_numbered(names) else names


def is_numbered(names: Sequence[str]) -> bool:
    return set(names) == set(numbered(len(names)))


def numbered(n_classes: int) -> tuple[str, ...]:
    return tuple(map(str, range(n_classes)))
