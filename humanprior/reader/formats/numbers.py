"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Callable

import numpy as np

from humanprior.core.types import Array
from humanprior.errors import InputError

NUMBER = re.compile(
    r"[-+−]?(([0-9][0-9.,]*|[.,][0-9]+)(e[-+−]?[0-9]+)?|inf|infinity|nan)\s?%?", re.IGNORECASE
)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")


def _decimal_mark(cells: Array, place: Callable[[int, int], str]) -> str:
    commas, points = (np.strings.find(cells, mark) >= 0 for mark in ",.")
    if not commas.any():
        return "."
    row, column = np.argwhere(commas)[0]
    if points.any() or all(_GROUPED.fullmatch(text) for text in cells[commas][:1000].tolist()):
        raise InputError(
            f"{place(row, column)}: the comma in {cells[row, column]!r} could mark decimals or "
            "thousands. Say which mark is the decimal one: --decimal comma or --decimal point."
        )
    return ","


def to_numbers(
    cells: Array, decimal: str | None, empty: float | None, place: Callable[[int, int], str]
) -> Array:
    """2-D text cells as floats. `decimal` is "comma", "point", or None to tell from the cells."""
    mark = {"comma": ",", "point": "."}.get(decimal or "") or _decimal_mark(cells, place)
    text, other = cells, "." if mark == "," else ","
    if decimal is not None:
        for row, column in np.argwhere(np.strings.find(cells, other) >= 0):
            if not _GROUPED.fullmatch(cells[row, column].partition(mark)[0]):
                raise InputError(
                    f"{place(row, column)}: {cells[row, column]!r} does not fit --decimal "
                    f"{decimal}."
                )
        text = np.strings.replace(text, other, "")
    percent = np.strings.endswith(text, "%")
    # Python would read 1_0 as 10.
    for old, new in ((",", "."), ("−", "-"), ("_", "x")):
        if (np.strings.find(text, old) >= 0).any():
            text = np.strings.replace(text, old, new)
    if empty is not None:
        text = np.where(text == "", str(empty), text)
    if percent.any():
        text = np.strings.rstrip(text, "%")
    try:
        return text.astype(np.float64) / np.where(percent, 100, 1)
    except ValueError:
        row, column = next(index for index, cell in np.ndenumerate(text) if not _is_float(cell))
        what = (
            f"{cells[row, column][:40]!r} is not a number"
            if cells[row, column]
            else "the cell is empty"
        )
        raise InputError(
            f"{place(row, column)}: {what}. Fix the cell, or pick other columns with FILE::COLUMNS."
        ) from None


def _is_float(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
