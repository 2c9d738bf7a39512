"""Limits on input, checked before anything of that size is allocated."""

import math
from collections.abc import Sequence

from humanprior.errors import InputError

MAX_ROWS = 100_000_000
MAX_COLUMNS = 200_000
# For formats that are read whole. .npy and Zarr are read by slabs, at any size.
MAX_BYTES = 2**33
MAX_TEXT_BYTES = 2**30


def check_shape(shape: Sequence[int], item_bytes: int, name: str, read_whole: bool = True) -> None:
    if len(shape) not in (1, 2) or 0 in shape:
        raise InputError(
            f"{name} has shape {tuple(shape)}. Give a column or a table of rows, not empty."
        )
    if shape[0] > MAX_ROWS or math.prod(shape[1:]) > MAX_COLUMNS:
        raise InputError(
            f"{name} claims shape {tuple(shape)}. The limits are {MAX_ROWS:,} rows and "
            f"{MAX_COLUMNS:,} columns; check the file, and that it is not transposed."
        )
    if read_whole:
        check_bytes(math.prod(shape) * item_bytes, MAX_BYTES, name)


def check_bytes(size: int, limit: int, name: str) -> None:
    if size > limit:
        raise InputError(
            f"{name} would take {size / 2**30:,.1f} GiB at once, and the limit is "
            f"{limit / 2**30:g}. "
            "Save it as .npy, or as Zarr with small chunks: those are read a part at a time."
        )
