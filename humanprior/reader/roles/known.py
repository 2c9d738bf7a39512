"""What is known when a file is read, and what reading it gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from humanprior.core.types import Array
from humanprior.data.class_numbers import class_number, is_gap
from humanprior.data.names import Classes, fold
from humanprior.data.parts import Part
from humanprior.reader.formats.table import Column, Table

# In fewer rows, a pattern in a column's values may be chance.
MIN_ROWS = 10
# The share of a column's cells that must be classes for it to be a column of answers at all.
SOME = 0.2
_NO_ANSWER, NO_CLASS = -1, -2
# Where their count is unknown, a larger number is taken for no class.
_MAX_CLASSES = 1000


@dataclass(frozen=True)
class Options:
    """What settles a file that could be read in two ways. None means: stop and ask."""

    id_column: str | None = None
    header: Literal["yes", "no"] | None = None
    decimal: Literal["point", "comma"] | None = None
    first_label: Literal[0, 1] | None = None
    positive_class: str | None = None
    votes_layout: Literal["counts", "annotators", "long", "items"] | None = None
    class_numbers: Literal["names", "positions"] | None = None
    # Answers that mean "no answer".
    abstain: tuple[str, ...] = ()
    # Annotators whose answers are left out.
    drop_annotator: tuple[str, ...] = ()


@dataclass(frozen=True)
class Known:
    """What the files read so far say of the items and the classes."""

    options: Options = Options()
    classes: Classes = Classes()
    # Whether the user listed the classes.
    listed: bool = False
    rows: int | None = None
    source: str = "the other input"
    # The columns that could be the items' ids, the likeliest first.
    keys: Sequence[Column] = ()
    # Columns of fractions, which are ids only if another file has them too.
    decimals: Sequence[Column] = ()
    # Whether the items have no order that a file could follow.
    needs_ids: bool = False
    # Whether an item may lack its label.
    partial: bool = False
    # The model's class for each item.
    predicted: Callable[[], Array | None] = lambda: None
    # The joins that were tried, by their two columns, since a million ids are slow to match.
    links: dict[tuple[Column, Column], Any] = field(default_factory=dict)

    def abstains(self, text: str) -> bool:
        return fold(text) in map(fold, self.options.abstain)

    def has_fewer_items(self, table: Table) -> bool:
        return self.rows is not None and self.rows < len(table)

    def has_other_rows(self, table: Table) -> bool:
        return self.rows not in (None, len(table)) and self.options.id_column != "none"

    def heads_a_class(self, column: Column) -> bool:
        return self.classes.index(column.name or "") >= 0

    def _class_of(self, text: str) -> int:
        if (index := self.classes.index(text)) >= 0:
            return index
        if is_gap(text, self.classes) or self.abstains(text):
            return _NO_ANSWER
        top = self.classes.count or _MAX_CLASSES
        # True and False are classes only where there are two.
        number = class_number(text) if top == 2 or not text.isalpha() else None
        if number is None or not 0 <= number <= top or number % 1:
            return NO_CLASS
        return int(number)

    def classes_in(self, column: Column) -> Array:
        """Roughly each row's class, or a negative number."""
        most = 100 + 5 * (self.classes.count or _MAX_CLASSES)
        if (column.is_fraction and not self.classes.names) or len(column.coded.texts) > most:
            return np.full(len(column), NO_CLASS)
        return column.coded.spread([self._class_of(text) for text in column.coded.texts])

    def share_of_classes(self, column: Column) -> float:
        """The share of its filled cells that are classes, or of its distinct words if greater."""
        found = self.classes_in(column)
        if not (found >= 0).any():
            return 0.0
        words = np.empty(len(column.coded.texts), int)
        words[column.coded.codes] = found
        views = (found, words) if column.is_text else (found,)
        return max(float(np.sum(x >= 0) / np.sum(x != _NO_ANSWER)) for x in views)

    def holds_classes(self, column: Column) -> bool:
        """Some names must be classes; of numbers, which fit by chance, nearly all."""
        return self.share_of_classes(column) >= (SOME if column.is_text else 0.95)

    def spells_out(self, column: Column) -> bool:
        """Whether it gives classes by name, and not by number or as true and false."""
        return column.is_text and bool(self.classes.find(column.coded.texts).max() >= 0)

    def holds_names(self, column: Column) -> bool:
        return column.is_text and self.holds_classes(column)


@dataclass(frozen=True)
class Reading:
    """A file's part, and in a few phrases how it was read."""

    part: Part
    told: Sequence[str]
    # The count of items and their possible ids, for the files that follow.
    rows: int
    keys: Sequence[Column]
