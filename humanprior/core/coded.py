"""A column of text stored as codes, since a million answers hold only a few class names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from humanprior.core.types import Array


def text_of(value: Any) -> str:
    """A value as text. Whole numbers lose their `.0`, and a missing value is empty."""
    if isinstance(value, float):
        return "" if value != value else str(value).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    return "" if value is None else str(value)


@dataclass(frozen=True)
class Coded:
    """A column's distinct `texts`, and for each row the index of its text."""

    texts: list[str]
    codes: Array

    @classmethod
    def of(cls, values: Array) -> "Coded":
        if values.dtype.kind in "fiub":
            distinct, codes = np.unique(values, return_inverse=True)
            return cls.merged(map(text_of, distinct.tolist()), codes)
        return cls.merged(map(text_of, values.tolist()), np.arange(len(values)))

    @classmethod
    def merged(cls, texts: Iterable[str], codes: Array) -> "Coded":
        """Build a column from texts that may repeat, and merge the repeats."""
        seen: dict[str, int] = {}
        first = np.array([seen.setdefault(text, len(seen)) for text in texts], np.int64)
        return cls(list(seen), first[codes])

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Array | slice) -> "Coded":
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.texts)) > 0
        return Coded([self.texts[i] for i in np.flatnonzero(used)], (used.cumsum() - 1)[codes])

    def spread(self, for_each_text: Sequence[Any] | Array) -> Array:
        """One value for each row, from one for each distinct text."""
        return np.asarray(for_each_text)[self.codes]

    def array(self) -> Array:
        return self.spread(self.texts)
