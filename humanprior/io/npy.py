"""Read and write NumPy files, with no pickle and no trust in the shape that a header claims."""

import math
import tokenize
from pathlib import Path
from typing import IO, Any

import numpy as np

from humanprior.core.errors import InputError
from humanprior.core.types import Array
from humanprior.io.ownership import Kind, replacing_own

PRIOR_MATRIX = Kind("prior matrix")


def write_header(file: IO[bytes], shape: tuple[int, ...], dtype: Any) -> None:
    """Begin a .npy file, so that its rows can follow a block at a time."""
    described = {"descr": dtype.str, "fortran_order": False, "shape": tuple(map(int, shape))}
    np.lib.format.write_array_header_1_0(file, described)


def save_prior_matrix(path: Path, matrix: Array) -> None:
    """Write a prior as a plain array, which any NumPy program can read."""
    with replacing_own(path, PRIOR_MATRIX) as draft, draft.open("wb") as file:
        # np.save and tofile write past Python's file, and can miss that the disk is full.
        write_header(file, matrix.shape, matrix.dtype)
        file.write(np.ascontiguousarray(matrix).data)


def read_header(file: IO[bytes], total_bytes: int, name: str) -> tuple[tuple[int, ...], Any]:
    """Return an array's shape and dtype, after checking that the file can hold it."""
    try:
        major, _ = np.lib.format.read_magic(file)
        read = (
            np.lib.format.read_array_header_1_0
            if major == 1
            else np.lib.format.read_array_header_2_0
        )
        shape, _, dtype = read(file)
    except (ValueError, SyntaxError, TypeError, OverflowError, tokenize.TokenError) as error:
        raise InputError(f"{name} is not a NumPy array file. Save it with numpy.save.") from error
    if dtype.hasobject or dtype.names or dtype.shape or not dtype.itemsize:
        raise InputError(
            f"{name} holds Python objects or records, and pickles are never loaded. "
            "Save a plain array of numbers or text, such as array.astype(float) or .astype(str)."
        )
    needed, present = math.prod(shape) * dtype.itemsize, total_bytes - file.tell()
    if min(shape, default=1) < 1 or needed > present:
        raise InputError(
            f"{name} claims shape {shape}, which takes {needed:,} bytes, and has {present:,}. "
            "It is empty, cut short or damaged; save or copy it again."
        )
    return shape, dtype


class NpyOnDisk:
    """An array that is mapped anew for each read, so that its pages do not add up in memory."""

    chunks = None

    def __init__(self, path: Path, shape: tuple[int, ...], dtype: Any) -> None:
        self.path, self.shape, self.dtype = path, shape, dtype

    def __getitem__(self, rows: slice) -> Array:
        return np.array(np.load(self.path, mmap_mode="r")[rows])
