"""A user's table, before its columns have a meaning."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from humanprior.core.blocks import map_threads, spans
from humanprior.core.types import Array
from humanprior.data.class_numbers import GAPS
from humanprior.data.coded import Coded
from humanprior.io.tables import undefuse
from humanprior.reader.formats.numbers import NUMBER, to_numbers

HEAD = 200


@dataclass(frozen=True, eq=False)
class Column:
    """`cells` is a NumPy array, or an Arrow array of text. `position` counts from 0 in the file."""

    cells: Any
    name: str | None = None
    position: int = 0
    # The column of lists or objects that this is one place of.
    group: str | None = None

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
    def head(self) -> "Column":
        """The first rows, which tell most kinds of column apart at little cost."""
        return self if len(self) <= HEAD else replace(self, cells=self.cells[:HEAD])

    @cached_property
    def floats(self) -> Array | None:
        """The numbers, if every cell is a plain one."""
        if isinstance(self.cells, np.ndarray):
            return self.cells if self.is_typed else None
        try:
            is_worth_trying = self.head is self or self.head.floats is not None
            return np.from_dlpack(self.cells.cast("double")) if is_worth_trying else None
        except ValueError:
            return None

    @cached_property
    def _filled(self) -> list[str]:
        texts = self.head.coded.texts
        return [texts[code] for code in self.head.coded.codes if texts[code].lower() not in GAPS]

    @cached_property
    def is_text(self) -> bool:
        """Mostly not numbers. A column of numbers with a typo is an error, not text."""
        if self.head.floats is not None:
            return False
        texts = self._filled or [t for t in self.coded.texts if t.lower() not in GAPS]
        return 2 * sum(bool(NUMBER.fullmatch(text)) for text in texts) < len(texts)

    @cached_property
    def is_whole(self) -> bool:
        """Whether it holds numbers such as ids, counts and labels: 0, 1, 2..., or gaps."""
        if (numbers := self.head.floats) is None:
            whole = (re.fullmatch(r"\d+([.,]0*([eE]\+00)?)?", text) for text in self._filled)
            return not self.is_text and all(whole)
        known = numbers[~np.isnan(numbers)]
        return bool(((known >= -1) & (known < np.inf) & (known == np.floor(known))).all())

    @property
    def is_fraction(self) -> bool:
        return not self.is_text and not self.is_whole

    @property
    def is_blank(self) -> bool:
        if self.head.floats is not None:
            return bool(np.isnan(self.head.floats).all()) and self.coded.texts == [""]
        return all(column.coded.texts == [""] for column in (self.head, self))

    @property
    def is_distinct(self) -> bool:
        return all(
            len(c.coded.texts) == len(c) and "" not in c.coded.texts for c in (self.head, self)
        )

    def take(self, rows: Array) -> "Column":
        return replace(self, cells=self.cells.take(rows))


def _side_by_side(columns: list[Any]) -> Array:
    """As numpy.column_stack, but a few columns at a time, which stay in the cache."""
    values = np.empty((len(columns[0]), len(columns)), np.result_type(*{c.dtype for c in columns}))

    def fill(part: slice) -> None:
        values[:, part] = np.array(columns[part]).T

    map_threads(fill, spans(len(columns), 32))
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
        return replace(self, columns=columns + self.columns, matrix=None)

    def numbers(self, columns: Sequence[Column], empty: float | None = None) -> Array:
        """Rows × columns. An empty cell is an error unless `empty` gives its value."""
        if all(c.floats is not None and (c.is_typed or self.decimal != "comma") for c in columns):
            values = _side_by_side([column.floats for column in columns])
            return values if empty is None else np.nan_to_num(values, nan=empty)
        texts = [c.coded.spread(np.array(c.coded.texts, np.dtypes.StringDType())) for c in columns]
        return to_numbers(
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
