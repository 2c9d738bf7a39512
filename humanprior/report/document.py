"""A report as plain data, before it becomes HTML or Markdown. All strings are text, not markup."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

# More rows than this are left to the table's CSV file.
SHOWN_ROWS = 50


@dataclass(frozen=True)
class TableColumn:
    """`spec` formats the value. `spread` adds ± another column, and `interval` two more."""

    key: str
    title: str
    spec: str = ""
    spread: str | None = None
    interval: tuple[str, str] | None = None

    def text(self, row: Any) -> str:
        if pd.isna(row[self.key]):
            return ""
        text = self._number(row[self.key])
        if self.spread and pd.notna(row[self.spread]):
            text += f" ± {self._number(row[self.spread])}"
        if self.interval and pd.notna(row[self.interval[0]]):
            text += f" [{', '.join(self._number(row[end]) for end in self.interval)}]"
        return text

    def _number(self, value: Any) -> str:
        # "z" turns a rounded -0.0 into 0.0.
        return format(value, re.sub(r"^(\+?)(?=,?\.)", r"\1z", self.spec))


@dataclass(frozen=True)
class ReportTable:
    name: str
    caption: str
    data: pd.DataFrame
    columns: list[TableColumn]
    folded: bool = False
    limit: int = SHOWN_ROWS
    # By position: the row that stands out on the page, and those that it hides until asked.
    marked: int | None = None
    tucked: frozenset[int] = frozenset()

    def cells(self, limit: int | None = None) -> list[list[tuple[str, Any]]]:
        """Return the text and the value of each cell."""
        rows = self.data.head(limit or len(self.data)).to_dict("records")
        return [[(column.text(row), row[column.key]) for column in self.columns] for row in rows]


@dataclass(frozen=True)
class Picture:
    """`draw` fills a matplotlib figure. `reading` is the line on how to read it."""

    name: str
    reading: str
    draw: Callable[[Any], None]
    inches: tuple[float, float] = (9, 3.6)


@dataclass(frozen=True)
class Code:
    title: str
    text: str
    folded: bool = True


@dataclass(frozen=True)
class Callout:
    text: str
    is_warning: bool = False


Element = str | ReportTable | Picture | Code | Callout


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Element] = field(default_factory=list)

    @property
    def anchor(self) -> str:
        return "-".join("".join(c if c.isalnum() else " " for c in self.title.lower()).split())
