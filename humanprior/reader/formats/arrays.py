"""Array files: .npy, .npz, safetensors, torch and Zarr. Nothing is unpickled or unpacked."""

import json
import math
import zipfile
import zlib
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from humanprior.core.errors import InputError, listing, require, unknown
from humanprior.data.checks import as_array
from humanprior.data.coded import text_of
from humanprior.io.npy import NpyOnDisk, read_header
from humanprior.reader.formats.table import MAX_BYTES, Column, Table, check_bytes, check_shape

# Larger arrays stay on disk where their format allows.
IN_MEMORY_BYTES = 2**27
# Deflate cannot do better than about a thousandfold.
_MAX_RATIO = 1100
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, TypeError, RuntimeError, OSError)

# By key, a function that loads that array. A file with one nameless array has the key "".
Loaders = Mapping[str, Callable[[], Any]]


def _npy(path: Path) -> Loaders:
    size = path.stat().st_size
    with path.open("rb") as file:
        shape, dtype = read_header(file, size, str(path))
    check_shape(shape, dtype.itemsize, str(path), read_whole=False)
    return {"": lambda: NpyOnDisk(path, shape, dtype) if size > IN_MEMORY_BYTES else np.load(path)}


def _check_unpacked_size(path: Path, members: Collection[zipfile.ZipInfo]) -> None:
    size = sum(member.file_size for member in members)
    if size > _MAX_RATIO * path.stat().st_size:
        raise InputError(
            f"{path} claims to unpack to {size:,} bytes, which it cannot. It is damaged."
        )
    check_bytes(size, MAX_BYTES, str(path))


def _npz(path: Path) -> Loaders:
    def load(member: zipfile.ZipInfo) -> Any:
        _check_unpacked_size(path, [member])
        with zipfile.ZipFile(path) as archive, archive.open(member) as file:
            shape, dtype = read_header(file, member.file_size, f"{member.filename} in {path}")
            check_shape(shape, dtype.itemsize, str(path))
            file.seek(0)
            return np.lib.format.read_array(file)

    with zipfile.ZipFile(path) as archive:
        return {m.filename.removesuffix(".npy"): partial(load, m) for m in archive.infolist()}


def _safetensors(path: Path) -> Loaders:
    from safetensors import safe_open

    def load(key: str) -> Any:
        with safe_open(path, "numpy") as file:
            described = file.get_slice(key)
            check_shape(described.get_shape(), 4, str(path))
            if described.get_dtype() != "BF16":
                return file.get_tensor(key)
        # NumPy has no bfloat16, which is the upper half of a float32.
        with path.open("rb") as raw:
            length = int.from_bytes(raw.read(8), "little")
            entry = json.loads(raw.read(length))[key]
            halves = np.fromfile(
                raw, "<u2", math.prod(entry["shape"]), offset=entry["data_offsets"][0]
            )
        return (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])

    with safe_open(path, "numpy") as file:
        return {key: partial(load, key) for key in file.keys()}  # noqa: SIM118


def _torch(path: Path) -> Loaders:
    torch = require("torch", "torch")
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _check_unpacked_size(path, archive.infolist())
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise InputError(
            f"{path} is damaged or holds more than tensors, and pickles are never loaded. "
            "Save a tensor, or a dict of tensors, with torch.save."
        ) from error

    def load(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            check_shape(value.shape, value.element_size(), str(path))
        elif not isinstance(value, list) or not all(
            isinstance(x, str | int | float) for x in value
        ):
            raise InputError(
                f"{path} holds a {type(value).__name__} there. Save one tensor; join batches with "
                "torch.cat."
            )
        return as_array(value, str(path))

    named = content if isinstance(content, dict) else {"": content}
    return {str(key): partial(load, value) for key, value in named.items()}


def _zarr(path: Path) -> Loaders:
    from humanprior.io.store import StoredArray, array_names

    def load(key: str) -> Any:
        array = StoredArray(path / key)
        name, item_bytes = str(array.path), array.dtype.itemsize
        check_shape(array.shape, item_bytes, name, read_whole=False)
        check_bytes(array.chunks[0] * math.prod(array.shape[1:]) * item_bytes, MAX_BYTES, name)
        return array if math.prod(array.shape) * item_bytes > IN_MEMORY_BYTES else array[:]

    return {key: partial(load, key) for key in array_names(path)}


FORMATS: dict[str, Callable[[Path], Loaders]] = {
    ".npy": _npy,
    ".npz": _npz,
    ".safetensors": _safetensors,
    ".pt": _torch,
    ".pth": _torch,
    ".zarr": _zarr,
}


def read_arrays(
    path: Path, key: str | None, usual_keys: Collection[str]
) -> tuple[Table, str | None]:
    """The array at `key`, else the only one, else that with a usual key; and any key left over."""
    from safetensors import SafetensorError

    try:
        loaders = FORMATS[".zarr" if path.is_dir() else path.suffix.lower()](path)
        if set(loaders) == {""}:
            return Table(str(path), [], loaders[""]()), key
        if key is None:
            usual = [name for name in loaders if name.lower() in usual_keys]
            if len(loaders) != 1 and len(usual) != 1:
                raise InputError(
                    f"{path} holds the arrays {listing(loaders, 12) or '(none)'}. Pick one: "
                    f"{path}::KEY."
                )
            [key] = usual or loaders
        elif key not in loaders:
            raise unknown(f"key in {path}:", key, loaders)
        matrix = loaders[key]()
        # Beside `test_logits`, the ids may be `test_ids`.
        own = f"{key.partition('_')[0]}_ids"
        beside = (own if own in loaders else "ids", "classes")
        ids, classes = (
            loaders[k]()[:].ravel() if k in {*loaders} - {key} else None for k in beside
        )
        if ids is not None and len(ids) != matrix.shape[0]:
            raise InputError(f"{path} has {len(ids)} ids for {matrix.shape[0]} rows.")
        names = None if classes is None else [*map(text_of, classes.tolist())]
        return Table(str(path), [] if ids is None else [Column(ids, "ids")], matrix, names), None
    except InputError:
        raise
    except (*_DAMAGED, SafetensorError) as error:
        raise InputError(
            f"{path} is damaged, or not a {path.suffix} file ({error}). Save or copy it again."
        ) from error
