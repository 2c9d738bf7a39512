"""Match classes by name, so that column order never has to be trusted."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np

from humanprior.core.errors import InputError, listing
from humanprior.core.types import Array


def fold(name: str) -> str:
    """A name without the differences that typing makes: case, spacing, accents."""
    letters = unicodedata.normalize("NFKD", name.casefold())
    # Only Latin accents go: in other scripts a combining mark makes another letter.
    return " ".join(re.sub(r"(?<=[a-z])[\u0300-\u036f]+", "", letters).replace("_", " ").split())


def plain_number(text: str) -> str:
    """`3.0`, `class_3` and `LABEL_3` are all `3`. Other text stays as it is."""
    return re.sub(r"(?i)^(?:(?:class|label)[ _]?)?(-?\d+)(?:[.,]0*)?$", r"\1", text)


def _shared_start(lists: Sequence[list[str]]) -> int:
    """Count the leading words that all the names share."""
    is_shared = [len(set(words)) == 1 for words in zip(*lists, strict=False)]
    return [*is_shared, False].index(False)


def without_shared_words(names: Sequence[str]) -> list[str]:
    """`resnet_cat` and `resnet_dog` as `cat` and `dog`."""
    words = [re.findall(r"[^\W\d]+|\d+", fold(name)) for name in names]
    start, end = _shared_start(words), _shared_start([w[::-1] for w in words])
    return [" ".join(w[start : len(w) - end]) for w in words]


def _folded(spellings: Mapping[str, int]) -> dict[str, int]:
    """Map each folded spelling to its class, or to -1 if it fits two classes."""
    found: dict[str, int] = {}
    for name, index in spellings.items():
        if key := fold(name):
            found[key] = index if found.get(key, index) == index else -1
    return found


@dataclass(frozen=True)
class Classes:
    """What is known of the classes: their names, or only their count, or nothing yet."""

    names: tuple[str, ...] | None = None
    count: int | None = None
    # Other names by which labels may call them, such as ImageNet's synsets.
    aliases: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def named(cls, names: Sequence[str] | None, aliases: Sequence[str] = ()) -> "Classes":
        if not names:
            return cls()
        return cls(tuple(names), len(names), {alias: i for i, alias in enumerate(aliases)})

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {**self.aliases, **{name: i for i, name in enumerate(self.names or ())}}

    @cached_property
    def _loose(self) -> dict[str, int]:
        shorter = {name: i for i, name in enumerate(without_shared_words(self.names or ()))}
        # A bare number is a position, and never short for a name.
        words = {name: i for name, i in _folded(shorter).items() if not name.isdecimal()}
        return words | _folded(self._exact)

    def index(self, text: str) -> int:
        """The class of that name, or -1. An exact match wins over a folded one."""
        if text in self._exact or not self._exact:
            return self._exact.get(text, -1)
        return self._loose.get(fold(text), self._exact.get(plain_number(text), -1))

    def find(self, texts: Sequence[str]) -> Array:
        return np.array([self.index(text) for text in texts], np.int64)

    def no_such(self, texts: Sequence[str], source: str, fix: str = "") -> InputError:
        odd = [text for text in texts if self.index(text) < 0]
        return InputError(
            f"{source} names classes that do not exist: {listing(map(repr, odd))}. The classes are "
            f"{listing(map(repr, self.names or ()), 12)}. Use the same names everywhere.{fix}"
        )


def class_indices(names: Sequence[str], classes: Sequence[str] | Classes, source: str) -> Array:
    known = classes if isinstance(classes, Classes) else Classes.named(classes)
    if ((found := known.find(names)) < 0).any():
        raise known.no_such(names, source)
    return found


def column_order(
    columns: Sequence[str], classes: Sequence[str] | Classes, source: str
) -> Array | None:
    """The columns that give `classes` in order, or None if they are in that order already."""
    names = (classes.names or ()) if isinstance(classes, Classes) else classes
    if tuple(columns) == tuple(names):
        return None
    indices = class_indices(columns, classes, source)
    if odd := np.flatnonzero(np.bincount(indices, minlength=len(names)) != 1).tolist():
        lacking = listing(repr(names[i]) for i in odd)
        raise InputError(f"{source} needs exactly one column for each of: {lacking}.")
    return None if (np.diff(indices) > 0).all() else np.argsort(indices)


def told_apart(names: Sequence[str]) -> tuple[str, ...]:
    """A name that stands twice gets its index: ImageNet has "crane (134)" and "crane (517)"."""
    counts = Counter(names)
    return tuple(f"{name} ({i})" if counts[name] > 1 else name for i, name in enumerate(names))


def column_names(values: Any) -> tuple[str, ...] | None:
    """A data frame's column names, unless they are only the positions 0, 1, 2..."""
    columns = getattr(values, "columns", None)
    if columns is None:
        return None
    names = tuple(str(column) for column in columns)
    return None if names == numbered(len(names)) else names


def is_numbered(names: Sequence[str]) -> bool:
    """Whether these are the numbers 0 to K - 1, in any order."""
    return set(names) == set(numbered(len(names)))


def numbered(n_classes: int) -> tuple[str, ...]:
    return tuple(map(str, range(n_classes)))


def free_name(name: str, classes: Sequence[str]) -> str:
    """The name of a column of ours, which steps aside for a class of the same name."""
    return free_name(f"{name}_", classes) if name in classes else name


def slug(label: str) -> str:
    """Turn a label into a file name, or a key of DVC's metrics."""
    return re.sub(r"[^\w+-]+", "_", label)


def hash_names(names: Iterable[Any]) -> Array:
    """Return a 64-bit number for each name, which is the same in every run and on every machine."""
    digests = (blake2b(str(name).encode(), digest_size=8).digest() for name in names)
    return np.frombuffer(b"".join(digests), "<u8")
