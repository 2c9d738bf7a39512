"""Write and read Zarr stores that cannot lose data silently.

Zarr reads a missing chunk or an empty shard as the fill value. So every shard is written, even
one of zeros, with checksums, and opening an array checks that all of them are there.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import ZstdCodec

from humanprior.core.blocks import spans
from humanprior.core.errors import InputError
from humanprior.core.types import Array, Rows
from humanprior.io.atomic import replacing

VERSION = 1
_CHUNK_BYTES = 2**21
_CHUNKS_PER_SHARD = 16
_DESCRIPTIONS = ("zarr.json", ".zgroup", ".zarray")
_REMAKE = (
    "Restore it from a copy, or make it again; in the pipeline, with dvc checkout or dvc repro."
)


def create_group(path: Path, kind: str, attributes: Mapping[str, Any] | None = None) -> None:
    """Start a store, and label it with its kind and its format's version."""
    marks = {"humanprior": {"kind": kind, "version": VERSION}}
    zarr.create_group(path, attributes=marks | dict(attributes or {}))


def create_array(
    path: Path,
    shape: tuple[int, ...],
    dtype: Any,
    shard_rows: int | None = None,
    attributes: Mapping[str, Any] | None = None,
) -> int:
    """Create an empty array, and return the rows in each of its shards."""
    is_text = np.dtype(dtype).kind in "UT"
    row_bytes = math.prod(shape[1:]) * (64 if is_text else np.dtype(dtype).itemsize)
    chunk_rows = shard_rows or max(1, min(_CHUNK_BYTES // max(1, row_bytes), shape[0]))
    shard_rows = shard_rows or chunk_rows * max(
        1, min(_CHUNKS_PER_SHARD, -(-shape[0] // chunk_rows))
    )
    zarr.create_array(
        path,
        shape=shape,
        dtype=str if is_text else dtype,
        chunks=(chunk_rows, *shape[1:]),
        shards=(shard_rows, *shape[1:]),
        compressors=ZstdCodec(level=1, checksum=True),
        attributes=dict(attributes or {}),
    )
    return shard_rows


def set_attributes(path: Path, attributes: Mapping[str, Any]) -> None:
    zarr.open_group(path, mode="r+").update_attributes(dict(attributes))


def _shard_file(path: Path, array: Any, start: int) -> Path:
    place = (start // array.shards[0], *[0] * (array.ndim - 1))
    return path / array.metadata.encode_chunk_key(place)


def write_shard(path: Path, start: int, values: Array) -> None:
    """Write the whole shard that begins at row `start`."""
    with zarr.config.set({"array.write_empty_chunks": True}):
        array = zarr.open_array(path, mode="r+")
        # Zarr would merge with what is there, which may be the remains of a killed run.
        _shard_file(path, array, start).unlink(missing_ok=True)
        array[start : start + len(values)] = values


def check_rows(path: Path, rows: slice) -> None:
    """Read one shard of an unfinished array, and raise if it is missing or damaged."""
    with _damage_reported(path):
        array = zarr.open_array(path, mode="r")
        _check_present(_shard_file(path, array, rows.start))
        array[rows]


class ShardWriter:
    """It takes an array's rows in order, in blocks of any size, and writes each shard once."""

    def __init__(self, path: Path, shape: tuple[int, ...], dtype: Any) -> None:
        self.path, self.rows, self.written, self.held = path, shape[0], 0, 0
        self.buffer = np.empty((create_array(path, shape, dtype), *shape[1:]), dtype)

    def append(self, values: Array) -> None:
        while len(values):
            count = min(len(values), len(self.buffer) - self.held)
            self.buffer[self.held : self.held + count], values = values[:count], values[count:]
            self.held += count
            if self.held == len(self.buffer) or self.written + self.held == self.rows:
                write_shard(self.path, self.written, self.buffer[: self.held])
                self.written, self.held = self.written + self.held, 0


def array_names(path: Path) -> list[str]:
    """List the arrays of any Zarr store. One that is itself an array has the name ""."""
    if path.is_dir() and not any((path / name).is_file() for name in _DESCRIPTIONS):
        raise InputError(
            f"{path} is a folder with no zarr.json, so it is not a Zarr store. Name a file of "
            "arrays or a table. If it was a store, restore it from a copy."
        )
    with _damage_reported(path):
        node = zarr.open(path, mode="r")
        _check_version(path, node.attrs)
        if isinstance(node, zarr.Array):
            return [""]
        return sorted(name for name, member in node.members(None) if isinstance(member, zarr.Array))


def add_array(path: Path, source: Rows) -> None:
    """Copy an array into a store, one shard at a time."""
    step = create_array(path, source.shape, source.dtype)
    for rows in spans(source.shape[0], step):
        write_shard(path, rows.start, source[rows])


def write_store(
    path: Path, kind: str, arrays: Mapping[str, Array], attributes: Mapping[str, Any] | None = None
) -> None:
    with replacing(path) as draft:
        create_group(draft, kind, attributes)
        for name, values in arrays.items():
            add_array(draft / name, np.asarray(values))


@contextmanager
def _damage_reported(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    # Each codec has its own kind of error.
    except Exception as error:
        raise InputError(
            f"{path} is missing or damaged ({type(error).__name__}: {error}). {_REMAKE}"
        ) from error


def _check_present(file: Path) -> None:
    if not (file.is_file() and file.stat().st_size):
        raise InputError(
            f"{file} is missing or empty, and Zarr would read it as zeros. {_REMAKE} "
            "If it does hold zeros, write it with write_empty_chunks=True."
        )


def _check_version(path: Path, attributes: Mapping[str, Any]) -> None:
    version = attributes.get("humanprior", {}).get("version", VERSION)
    if version > VERSION:
        raise InputError(
            f"{path} has format version {version}, and this humanprior reads up to {VERSION}. "
            "Upgrade humanprior."
        )


class StoredArray:
    """A Zarr array on disk, ours or a user's, read on demand."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with _damage_reported(path):
            self._array = zarr.open_array(path, mode="r")
            self.attributes: dict[str, Any] = dict(self._array.attrs)
            _check_version(path, self.attributes)
            self.shape: tuple[int, ...] = self._array.shape
            self.dtype = self._array.dtype
            self.chunks: tuple[int, ...] = self._array.chunks
            for file in self._files():
                _check_present(file)

    def _files(self) -> Iterator[Path]:
        unit = self._array.shards or self._array.chunks
        counts = [-(-length // step) for length, step in zip(self.shape, unit, strict=True)]
        for flat in range(math.prod(counts)):
            place = tuple(flat // math.prod(counts[i + 1 :]) % n for i, n in enumerate(counts))
            yield self.path / self._array.metadata.encode_chunk_key(place)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> Array:
        with _damage_reported(self.path):
            values = np.asarray(self._array[rows])
        return np.array(values.tolist(), dtype=str) if values.dtype.kind in "OT" else values


class Store:
    """A group of arrays that this package wrote."""

    def __init__(self, path: Path, kind: str) -> None:
        self.path = path
        with _damage_reported(path):
            self.attributes: dict[str, Any] = dict(zarr.open_group(path, mode="r").attrs)
        _check_version(path, self.attributes)
        if self.attributes.get("humanprior", {}).get("kind") != kind:
            raise InputError(f"{path} is not a humanprior store of {kind}. Check the path.")

    def __contains__(self, name: str) -> bool:
        return (self.path / name).is_dir()

    def __getitem__(self, name: str) -> StoredArray:
        return StoredArray(self.path / name)

    def read(self, name: str) -> Any:
        """Return the whole array, or None if this store has none of that name."""
        return self[name][:] if name in self else None
