"""The .npy files that we write, and how they are told from a user's."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from humanprior.core.types import Array
from humanprior.errors import InputError
from humanprior.io.npy import read_header
from humanprior.io.ownership import Kind, replacing_own

# The mark is this much padding, where NumPy pads to 128 bytes. The format allows only spaces
# there, so a comment could trouble readers in other languages.
_HEADER_BYTES = 448


def header(shape: tuple[int, ...], dtype: Any) -> bytes:
    text = repr({"descr": dtype.str, "fortran_order": False, "shape": tuple(map(int, shape))})
    padded = f"{text[:-1]}, }}".ljust(_HEADER_BYTES - 11).encode() + b"\n"
    return np.lib.format.magic(1, 0) + len(padded).to_bytes(2, "little") + padded


def same_values(old: Array, new: Array) -> bool:
    """Equal, but for the last digits in which two machines may differ."""
    if old.shape != new.shape or old.dtype.kind != new.dtype.kind:
        return False
    close = old.dtype.kind == "f" and np.allclose(old, new, rtol=1e-6, atol=1e-12)
    return bool(close or np.array_equal(old, new))


def holds(path: Path, shape: tuple[int, ...], blocks: Iterable[Array]) -> bool:
    """Whether a file holds these rows. It stops at the first block that differs."""
    start = 0
    for block in blocks:
        old = np.load(path, mmap_mode="r")
        if old.shape != shape or not same_values(old[start : start + len(block)], block):
            return False
        start += len(block)
    return True


def kind(dtype_kind: str, unmarked: Callable[[Path], bool]) -> Kind:
    """Our arrays of one kind of dtype. `unmarked` judges those without the mark, as the first
    release wrote them."""

    def is_ours(path: Path) -> bool:
        with path.open("rb") as file:
            try:
                shape, dtype = read_header(file, path.stat().st_size, str(path))
            except InputError:
                return False
            is_flags = len(shape) == 1 and dtype.kind == "b"
            if not (len(shape) == 2 or is_flags) or dtype.kind != dtype_kind:
                return False
            file.seek(0)
            return file.read(_HEADER_BYTES) == header(shape, dtype) or unmarked(path)

    return Kind("a .npy file", is_ours)


def _starts_with_probabilities(path: Path) -> bool:
    row = np.load(path, mmap_mode="r")[0]
    return bool(row.min() >= 0 and abs(row.sum(dtype=float) - 1) < 1e-3)


# For the check before the work, when the new values are not known yet.
MAYBE_PROBABILITIES = kind("f", _starts_with_probabilities)


def save(path: Path, matrix: Array) -> None:
    ours = kind(matrix.dtype.kind, lambda old: holds(old, matrix.shape, [matrix]))
    with replacing_own(path, ours) as draft, draft.open("wb") as file:
        file.write(header(matrix.shape, matrix.dtype))
        file.write(np.ascontiguousarray(matrix).data)
