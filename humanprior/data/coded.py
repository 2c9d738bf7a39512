"""A column of text stored as codes, since a million answers hold only a few class names."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import numpy as np

from humanprior.core.types import Array
from humanprior.data.names import fold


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


_ADDRESS = re.compile(r"\w+://|/?(data/|storage-data/)?(upload(ed)?|local-files)/")
# Label Studio gives an upload a folder and a random prefix, and a name that is taken a suffix.
_UPLOAD = re.compile(r"(.*/)?upload/(\d+/)?([0-9a-f]{8}-|[0-9a-f]{32}-)?")
_SUFFIX = re.compile(r" [a-z0-9]{7}(?=\.\w+$)")
_ENDING = re.compile(r"\.[a-z]{3,4}$")


def _path_of(text: str) -> str:
    """An address without its query, or the file that its query names."""
    if not _ADDRESS.match(text):
        return text
    named = re.search(r"[?&](?:d|filepath)=([^&]+)", text)
    return _UPLOAD.sub("", unquote(named[1] if named else text.partition("?")[0]), count=1)


def _loose(text: str) -> str:
    """Normalise an id's leading zeros, decimals and slashes, which other tools change."""
    path = re.sub(r"^0*(\d+)([.,]0*)?$", r"\1", _path_of(text))
    path = re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", path)
    return fold(path.replace("\\", "/").removeprefix("./"))


def _tails(text: str) -> list[str]:
    """A path without its first folders, with and without its ending, the longest first."""
    parts = _loose(text).split("/")
    tails = ["/".join(parts[i:]) for i in range(len(parts))]
    return tails + [_ENDING.sub("", tail) for tail in tails]


def _uploaded(text: str) -> list[str]:
    """Reduce a path to what survives an upload, which changes folders and punctuation."""
    names = [re.sub(r"[^\w ./-]", "", tail) for tail in _tails(text)]
    return names + [_SUFFIX.sub("", name) for name in names]


def _lookup(items: dict[str, int], forms: Callable[[str], Iterable[str]]) -> dict[str, int]:
    found: dict[str, int] = {}
    for item, index in items.items():
        for form in set(forms(item)):
            found[form] = -1 if form in found else index
    return found


def match(items: Sequence[str], others: Sequence[str], loosely: bool = True) -> Array:
    """For each of the distinct `others`, its index among `items`, or -1.

    Loosely, one path may be the end of the other. Only an unambiguous match counts.
    """
    if not loosely and 10 * len(others) < len(items) and set(others).isdisjoint(items):
        return np.full(len(others), -1)  # Far quicker than indexing the items.
    free = dict(zip(items, range(len(items)), strict=True))
    free.pop("", None)
    found = np.array([free.pop(text, -1) for text in others], np.int64)
    if not (loosely and free and (found < 0).any()):
        return found
    whole, tails = _lookup(free, lambda item: [_loose(item)]), _lookup(free, _tails)
    uploads = _lookup(free, _uploaded) if any(map(_ADDRESS.match, others[:100])) else {}
    claims: dict[int, set[str]] = {}
    for i in np.flatnonzero(found < 0).tolist():
        text, forms = others[i], _tails(others[i])
        options = [tails.get(forms[0], -1), *(whole.get(form, -1) for form in forms)]
        if _ADDRESS.match(text):
            options += [uploads.get(form, -1) for form in _uploaded(text)]
        found[i] = next((index for index in options if index >= 0), -1)
        claims.setdefault(found[i], set()).add(forms[0])
    # Two different paths that fit one item are not that item.
    found[np.isin(found, [index for index, paths in claims.items() if len(paths) > 1])] = -1
    return found
