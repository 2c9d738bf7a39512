"""A user's table, before its columns have a meaning."""

import fnmatch
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from humanprior.core.names import find_classes, fold
from humanprior.core.types import Array
from humanprior.errors import InputError, listing
from humanprior.io.reading.numbers import NUMBER, to_numbers


@dataclass(frozen=True)
class Options:
    """What settles a file that could be read in two ways. None means: stop and ask."""

    id_column: str | None = None
    header: Literal["yes", "no"] | None = None
    decimal: Literal["point", "comma"] | None = None
    first_label: Literal[0, 1] | None = None
    positive_class: str | None = None
    votes_layout: Literal["counts", "annotators", "long"] | None = None


def word(name: str) -> str:
    """A column name as the lists of usual names spell it."""
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", " ", name))


@dataclass(frozen=True)
class Column:
    """`position` counts from 0 in the file. `name` is None where there is no header."""

    position: int
    name: str | None
    cells: Array

    @property
    def title(self) -> str:
        return f"column {self.name!r}" if self.name else f"column {self.position}"

    @property
    def list_name(self) -> str | None:
        """The Parquet column of lists that this is one place of."""
        match = re.fullmatch(r"(.*)\[\d+\]", self.name or "")
        return match[1] if match else None

    @property
    def is_typed(self) -> bool:
        return self.cells.dtype.kind in "fiub"

    def is_called(self, words: Collection[str]) -> bool:
        return self.name is not None and word(self.name) in words

    def texts(self) -> Array:
        """Whole numbers lose their `.0`, and a missing value is empty."""
        if not self.is_typed:
            return np.array(self.cells.tolist(), dtype=str)
        return np.array(["" if x != x else str(x).removesuffix(".0") for x in self.cells.tolist()])

    def _head(self) -> list[str]:
        return [text for text in replace(self, cells=self.cells[:200]).texts().tolist() if text]

    @property
    def is_text(self) -> bool:
        """Mostly not numbers. A column of numbers with a typo is an error, not text."""
        head = self._head()
        return not self.is_typed and 2 * sum(bool(NUMBER.fullmatch(x)) for x in head) < len(head)

    @property
    def is_whole(self) -> bool:
        return all(re.fullmatch(r"\d+([.,]0*(e\+00)?)?", text) for text in self._head())

    @property
    def is_distinct(self) -> bool:
        return len(np.unique(self.texts())) == len(self.cells)


@dataclass(frozen=True)
class Table:
    source: str
    columns: list[Column]
    # The line of each row in a text file.
    lines: Array | None = None
    decimal: str | None = None
    # The first row holds distinct whole numbers, which may be data or the classes' numbers.
    doubtful_header: bool = False

    def __len__(self) -> int:
        return len(self.columns[0].cells)

    def place(self, row: int) -> str:
        return f"row {row}" if self.lines is None else f"line {self.lines[row]}"

    def find(self, words: Sequence[str]) -> Column | None:
        """The column with the earliest of these names."""
        return next((c for w in words for c in self.columns if c.is_called([w])), None)

    def without_first_row(self) -> "Table":
        columns = [Column(c.position, str(c.cells[0]), c.cells[1:]) for c in self.columns]
        lines = None if self.lines is None else self.lines[1:]
        return replace(self, columns=columns, lines=lines, doubtful_header=False)

    def numbers(self, columns: Sequence[Column], empty: float | None = None) -> Array:
        """Rows × columns. An empty cell is an error unless `empty` gives its value."""
        if all(column.is_typed for column in columns):
            values = np.column_stack([column.cells for column in columns])
            return values if empty is None else np.nan_to_num(values, nan=empty)
        cells = np.column_stack(
            [column.cells.astype(np.dtypes.StringDType()) for column in columns]
        )
        return to_numbers(
            cells,
            self.decimal,
            empty,
            lambda r, c: f"{self.source}, {self.place(r)}, {columns[c].title}",
        )

    def select(self, selector: str) -> list[Column]:
        """Names, patterns such as `prob_*`, positions from 0, and ranges such as `11:21`."""
        names = [column.name or "" for column in self.columns]
        by_position = {column.position: column for column in self.columns}
        chosen: list[Column] = []
        for part in [selector] if selector in names else map(str.strip, selector.split(",")):
            if part and (index := find_classes([part], names)[0]) >= 0:
                found = [self.columns[index]]
            elif f"{part}[0]" in names:
                found = [c for c in self.columns if c.list_name == part]
            elif match := re.fullmatch(r"(\d{0,9}):(\d{0,9})|(\d{1,9})", part):
                last = max(by_position) + 1
                start, stop = (
                    (int(match[3]), int(match[3]) + 1)
                    if match[3]
                    else (int(match[1] or 0), int(match[2] or last))
                )
                found = (
                    [c for c in self.columns if start <= c.position < stop] if stop <= last else []
                )
            else:
                found = [
                    c
                    for c in self.columns
                    if c.name and fnmatch.fnmatchcase(c.name.lower(), part.lower())
                ]
            if not found:
                known = f" named {listing(map(repr, names), 12)}" if any(names) else ""
                raise InputError(
                    f"{self.source} has no column {part!r}. It has {max(by_position) + 1}{known}. "
                    "Positions count from 0, and a range such as 1:11 leaves out its end."
                )
            chosen += found
        return chosen
