"""A report as plain data, before it becomes HTML or Markdown. All strings are text, not markup.

Sections are built whole, and `on_page` marks the parts that bear on the user's decision. A report
shows those, and writes every table whole as a file. The manual publishes whole sections.
"""

import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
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
    on_page: bool = True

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
    # For the whole table, or for each row of `data`.
    on_page: "bool | pd.Series[bool]" = True
    # The index of the row that stands out.
    marked: Hashable = None

    def excerpt(self) -> "ReportTable":
        """Return the rows and the columns that are for the page."""
        rows = self.data[pd.Series(self.on_page, self.data.index)].head(SHOWN_ROWS)
        columns = [column for column in self.columns if column.on_page]
        return replace(self, data=rows, columns=columns, on_page=True)

    def cells(self) -> list[list[tuple[str, Any]]]:
        """Return the text and the value of each cell."""
        rows = self.data.to_dict("records")
        return [[(column.text(row), row[column.key]) for column in self.columns] for row in rows]


@dataclass(frozen=True)
class Picture:
    """`draw` fills a matplotlib figure. `reading` is the line on how to read it."""

    name: str
    reading: str
    draw: Callable[[Any], None]
    inches: tuple[float, float] = (9, 3.6)
    on_page: bool = True


@dataclass(frozen=True)
class Code:
    title: str
    text: str
    folded: bool = True


@dataclass(frozen=True)
class Callout:
    text: str
    is_warning: bool = False


@dataclass(frozen=True)
class Links:
    """This is a line of text that ends in links to the report's own files, by their labels."""

    text: str
    paths: dict[str, str]


Element = str | ReportTable | Picture | Code | Callout | Links


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Element] = field(default_factory=list)
    on_page: bool = True

    @property
    def tables(self) -> list[ReportTable]:
        return [block for block in self.blocks if isinstance(block, ReportTable)]

    @property
    def anchor(self) -> str:
        return "-".join("".join(c if c.isalnum() else " " for c in self.title.lower()).split())
