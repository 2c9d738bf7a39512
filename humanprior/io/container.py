"""Save a calibrator or a prior as a safetensors file, with a JSON header and a checksum."""

import hashlib
import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from humanprior.core.errors import InputError
from humanprior.core.findings import Finding
from humanprior.core.types import Array
from humanprior.io.migration import VERSION, check_version
from humanprior.io.ownership import Kind, replacing_own
from humanprior.io.private import without_folders

_KEY = "humanprior"
SAVED = Kind("saved object")

PathLike = str | os.PathLike[str]


@runtime_checkable
class Storable(Protocol):
    def to_stored(self) -> tuple[str, dict[str, Any]]:
        """The name of this type in a file, and the values that restore it."""


def _digest(array: Array) -> str:
    described = f"{array.dtype.str}{array.shape}".encode()
    return hashlib.sha256(described + array.tobytes()).hexdigest()[:32]


def _checksum(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _encode(value: Any, tensors: dict[str, Array]) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Finding):
        sentence = without_folders(str(value))
        return {"type": "finding", "fields": {"sentence": sentence, **vars(value)}}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_encode(item, tensors) for item in value]
    if isinstance(value, dict):
        return {"type": "dict", "fields": {k: _encode(v, tensors) for k, v in value.items()}}
    if isinstance(value, Storable):
        name, fields = value.to_stored()
        return _encode(fields, tensors) | {"type": name}
    array = np.ascontiguousarray(value)
    if array.dtype.kind == "U":
        return {"type": "text", "values": array.tolist()}
    # Named by content: an array that is used twice is stored once, and damage shows.
    digest = _digest(array)
    tensors[digest] = array
    return {"type": "array", "name": digest}


def _decode(value: Any, tensors: dict[str, Array], restore: Callable[..., Any]) -> Any:
    if isinstance(value, list):
        return [_decode(item, tensors, restore) for item in value]
    if not isinstance(value, dict):
        return value
    if value["type"] == "array":
        return tensors[value["name"]]
    if value["type"] == "text":
        return np.array(value["values"], dtype=str)
    fields = {k: _decode(v, tensors, restore) for k, v in value["fields"].items()}
    if value["type"] == "dict":
        return fields
    return Finding(**fields) if value["type"] == "finding" else restore(value["type"], fields)


def write(path: PathLike, value: Storable) -> None:
    tensors: dict[str, Array] = {}
    content = _encode(value, tensors)
    header = {"version": VERSION, "content": content, "checksum": _checksum(content)}
    with replacing_own(path, SAVED) as draft:
        draft.write_bytes(save(tensors, {_KEY: json.dumps(header)}))


def holds_ours(path: Path) -> bool:
    """Say whether a file begins as a saved calibrator or prior does, whatever its name."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return f'"__metadata__":{{"{_KEY}"'.encode() in file.read(64)


def read(path: PathLike, restore: Callable[[int, str, dict[str, Any]], Any]) -> Any:
    """`restore` makes each object from the file's version, the object's type and its fields."""
    if not Path(path).is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})[_KEY])
            check_version(header["version"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        intact = all(name == _digest(array) for name, array in tensors.items())
        if not intact or header["checksum"] != _checksum(header["content"]):
            raise ValueError("checksum mismatch")
        return _decode(header["content"], tensors, partial(restore, header["version"]))
    except InputError as error:
        raise InputError(
            f"Cannot load {path}: {error}. Check that it is the right file, or upgrade humanprior."
        ) from error
    except (SafetensorError, OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged, or is not a saved calibrator or prior. "
            "Copy it again, or make it anew with `humanprior fit` or `humanprior prior`."
        ) from error
