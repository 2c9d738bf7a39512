"""Keep each image's outputs under a key, so that a later extraction computes only what is new.

A shard has two flat files, since rows are looked up one by one: NAME.rows with the float32 values,
and NAME.keys with the start of each row's key and a seal, which hashes the whole key with the
values. A row counts only if its seal fits. So a file that is damaged, or that another run replaces
meanwhile, costs time and never gives a wrong number.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from humanprior.core.types import Array
from humanprior.io.atomic import replacing

_ENTRY = np.dtype([("start", "<u8"), ("seal", "<u8")])


def _number(digest: bytes) -> int:
    return int.from_bytes(digest[:8], "little")


def _seal(key: bytes, row: bytes) -> int:
    return _number(hashlib.sha256(key + row).digest())


def keep_rows(folder: Path, name: str, keys: Sequence[bytes], values: Array) -> None:
    """Write a shard's rows and their sealed keys into `folder`."""
    values = np.ascontiguousarray(values, "<f4")
    pairs = zip(keys, values, strict=True)
    entries = np.array([(_number(key), _seal(key, row.tobytes())) for key, row in pairs], _ENTRY)
    for suffix, array in (("rows", values), ("keys", entries)):
        with replacing(folder / f"{name}.{suffix}") as draft:
            draft.write_bytes(array.tobytes())


def _read_entries(file: Path) -> Array:
    try:
        content = file.read_bytes()
    except OSError:
        content = b""
    return np.frombuffer(content, _ENTRY, len(content) // _ENTRY.itemsize)


class KeptRows:
    """An index of the rows in some folders. It takes 24 bytes a row, and values stay on disk."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._files = [file for folder in folders for file in sorted(folder.glob("*.keys"))]
        parts = [_read_entries(file) for file in self._files]
        self._firsts = np.cumsum([0, *map(len, parts)])
        entries = np.concatenate([np.empty(0, _ENTRY), *parts])
        self._starts, self._places = np.unique(entries["start"], return_index=True)
        self._seals = entries["seal"][self._places]

    def find(self, keys: Sequence[bytes], width: int) -> tuple[Array, Array]:
        """Return a row for each key, and whether it was found. The other rows are NaN."""
        values, found = np.full((len(keys), width), np.nan, np.float32), np.zeros(len(keys), bool)
        starts = np.array([_number(key) for key in keys], np.uint64)
        nearest = np.searchsorted(self._starts, starts)
        known = np.flatnonzero(nearest < len(self._starts))
        known = known[self._starts[nearest[known]] == starts[known]]
        places = self._places[nearest[known]]
        files = np.searchsorted(self._firsts, places, "right") - 1
        for index in np.unique(files):
            with suppress(OSError), self._files[index].with_suffix(".rows").open("rb") as file:
                for i, place in zip(known[files == index], places[files == index], strict=True):
                    file.seek(4 * width * int(place - self._firsts[index]))
                    row = file.read(4 * width)
                    if _seal(keys[i], row) == int(self._seals[nearest[i]]):
                        values[i], found[i] = np.frombuffer(row, "<f4"), True
        return values, found
