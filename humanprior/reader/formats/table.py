"""A user's table, before its columns have a meaning. A column's kind rests on all its rows."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from humanprior.core.blocks import map_threads, spans
from humanprior.core.errors import InputError
from humanprior.core.types import Array
from humanprior.data.class_numbers import GAPS
from humanprior.data.coded import Coded
from humanprior.io.tables import undefuse

# So many rows show a text file's separator, titles and header.
HEAD = 200
NUMBER = re.compile(
    r"(?i)[-+−]?(([0-9]+([.,][0-9]{3})*([.,][0-9]*)?|[.,][0-9]+)(e[-+−]?[0-9]+)?|inf(inity)?|nan)"
    r"\s?%?"
)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")
_NUMBER_START = re.compile(r"(?i)[-+−.,0-9]|inf|nan")
_EARLY_MARK = re.compile(r"[.,](?=.*[.,])|%")
# Ids with a few repeats are still ids, so that the repeats are reported.
_MOSTLY_DISTINCT = 0.8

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


def _to_numbers(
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


def _rough_number(text: str) -> float:
    """Read a text that fits `NUMBER`, with its last mark as the decimal one."""
    plain = _EARLY_MARK.sub("", text).replace(",", ".").replace("−", "-")
    return float(plain) / (100 if text[-1] == "%" else 1)


@dataclass(frozen=True, eq=False)
class Column:
    """`cells` is a NumPy array, or an Arrow array of text. `position` counts from 0 in the file."""

    cells: Any
    name: str | None = None
    position: int = 0
    # The column of lists or objects that this is one place of.
    group: str | None = None
    # What stands for no value, in lower case.
    gaps: frozenset[str] = GAPS
    # Whether its values belong to another of the tables that a nested file gives.
    is_borrowed: bool = False

    @classmethod
    def of(cls, values: Sequence[Any], *where: Any) -> "Column":
        """From Python values. Numbers become an array of numbers, with NaN where one is missing."""
        kinds = set(map(type, values)) - {int, type(None)}
        if kinds and all(issubclass(kind, float | np.floating) for kind in kinds):
            return cls(np.array(values, float), *where)
        return cls(np.fromiter(values, object, len(values)), *where)

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def key(self) -> str:
        """How a selector names this column."""
        return self.name or str(self.position)

    @property
    def title(self) -> str:
        return f"column {self.name!r}" if self.name else f"column {self.position}"

    @property
    def is_list_place(self) -> bool:
        """Such as `answers[2]`, which means something only beside the list's other places."""
        return bool(self.group) and self.key.endswith("]")

    @property
    def is_typed(self) -> bool:
        return isinstance(self.cells, np.ndarray) and self.cells.dtype.kind in "fiub"

    @cached_property
    def coded(self) -> Coded:
        if isinstance(self.cells, np.ndarray):
            raw = Coded.of(self.cells)
        else:
            encoded = self.cells.dictionary_encode()
            # to_numpy would import pandas, which takes longer than a small file does.
            raw = Coded(encoded.dictionary.to_pylist(), np.from_dlpack(encoded.indices))
        tidy = [undefuse(text) if "'" in text else text for text in map(str.strip, raw.texts)]
        return raw if tidy == raw.texts else Coded.merged(tidy, raw.codes)

    @cached_property
    def floats(self) -> Array | None:
        """The numbers, if every cell is a plain one."""
        if isinstance(self.cells, np.ndarray):
            return self.cells if self.is_typed else None
        try:
            self.cells[:HEAD].cast("double")  # A long column of text is slow to fail.
            return np.from_dlpack(self.cells.cast("double"))
        except ValueError:
            return None

    @cached_property
    def rough(self) -> Array:
        """Each cell's number, or NaN. It serves to find roles; `Table.numbers` reads strictly."""
        if self.floats is not None:
            return self.floats.astype(float, copy=False)
        if not any(map(_NUMBER_START.match, {text[:3] for text in self.coded.texts})):
            return np.full(len(self), np.nan)
        found = map(NUMBER.fullmatch, self.coded.texts)
        return self.coded.spread([_rough_number(x[0]) if x else np.nan for x in found])

    @cached_property
    def is_filled(self) -> Array:
        return self.coded.spread([text.lower() not in self.gaps for text in self.coded.texts])

    @cached_property
    def is_text(self) -> bool:
        """Mostly not numbers. A column of numbers with a typo is an error, not text."""
        if self.floats is not None:
            return False
        if np.isnan(self.rough).all():
            return any(text.lower() not in self.gaps for text in self.coded.texts)
        return bool(2 * np.isnan(self.rough[self.is_filled]).sum() > self.is_filled.sum())

    @cached_property
    def is_fraction(self) -> bool:
        if self.is_text:
            return False
        return any(((x > np.floor(x)) | np.isinf(x)).any() for x in (self.rough[:9], self.rough))

    @property
    def is_whole(self) -> bool:
        """Whether it holds numbers such as ids, counts and labels, or only gaps."""
        return not self.is_text and not self.is_fraction

    @property
    def is_blank(self) -> bool:
        return (self.floats is None or np.isnan(self.floats[0])) and self.coded.texts == [""]

    @property
    def is_distinct(self) -> bool:
        return len(self.coded.texts) == len(self) and "" not in self.coded.texts

    @property
    def is_varied(self) -> bool:
        return len(self) > 2 and len(self.coded.texts) >= _MOSTLY_DISTINCT * len(self)

    def take(self, rows: Array) -> "Column":
        return replace(self, cells=self.cells.take(rows))


def _combinations(columns: Sequence[Column]) -> Array:
    """Return a number for each row, which is equal where the rows are."""
    codes = columns[0].coded.codes
    for i, column in enumerate(columns[1:]):
        small = np.unique(codes, return_inverse=True)[1] if i else codes
        codes = small.astype(np.int64) * len(column.coded.texts) + column.coded.codes
    return codes


def count_distinct(*columns: Column) -> int:
    """Count the distinct rows of these columns."""
    return 1 + int(np.count_nonzero(np.diff(np.sort(_combinations(columns)))))


def joined(columns: Sequence[Column]) -> Column:
    """Return one column of ids, from those that name an item together."""
    if len(columns) == 1:
        return columns[0]
    texts = map("|".join, zip(*(column.coded.array().tolist() for column in columns), strict=True))
    return Column.of(list(texts), ",".join(column.key for column in columns))


def _side_by_side(columns: list[Any]) -> Array:
    """As numpy.column_stack, but a few columns at a time, which stay in the cache."""
    values = np.empty((len(columns[0]), len(columns)), np.result_type(*{c.dtype for c in columns}))

    def fill(part: slice) -> None:
        values[:, part] = np.array(columns[part]).T

    map_threads(fill, spans(len(columns), 32))
    return values


def rough_numbers(columns: Sequence[Column]) -> Array:
    """Rows × columns, with 0 for a cell that is no finite number."""
    values = _side_by_side([column.rough for column in columns])
    values[~np.isfinite(values)] = 0
    return values


@dataclass(frozen=True)
class Table:
    """Columns; or a `matrix` from an array file, whose only column is then its ids, if any."""

    source: str
    columns: list[Column]
    matrix: Any = None
    # The class names that lay beside the matrix.
    classes: Sequence[str] | None = None
    decimal: str | None = None
    place: Callable[[int], str] = "row {}".format
    # The start of the selector that gave this table, such as its sheet.
    prefix: str = ""
    is_array: bool = False

    def __len__(self) -> int:
        return len(self.columns[0]) if self.matrix is None else self.matrix.shape[0]

    def others(self, *taken: Column | None) -> list[Column]:
        used = set(taken)
        return [column for column in self.columns if column not in used]

    def take(self, rows: Array) -> "Table":
        columns = [column.take(rows) for column in self.columns]
        return replace(self, columns=columns, place=lambda row: self.place(rows[row]))

    def as_columns(self) -> "Table":
        if self.matrix is None:
            return self
        values = np.asarray(self.matrix[:]).reshape(len(self), -1)
        columns = [Column(cells, None, i) for i, cells in enumerate(values.T)]
        return replace(self, columns=columns + self.columns, matrix=None, is_array=True)

    def numbers(self, columns: Sequence[Column], empty: float | None = None) -> Array:
        """Rows × columns. An empty cell is an error unless `empty` gives its value."""
        if all(c.floats is not None and (c.is_typed or self.decimal != "comma") for c in columns):
            values = _side_by_side([column.floats for column in columns])
            return values if empty is None else np.where(np.isnan(values), empty, values)
        texts = [c.coded.spread(np.array(c.coded.texts, np.dtypes.StringDType())) for c in columns]
        return _to_numbers(
            np.column_stack(texts),
            self.decimal,
            empty,
            lambda row, column: f"{self.source}, {self.place(row)}, {columns[column].title}",
        )


@dataclass(frozen=True)
class Grid:
    """A text file or a sheet, whose first rows may be titles or a header."""

    source: str
    # The first rows that are not blank.
    head: list[list[str]]
    # The rows after so many of `head`, as so many nameless columns.
    body: Callable[[int, int], Table]
    prefix: str = ""
