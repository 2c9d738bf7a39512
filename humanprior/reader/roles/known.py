"""What a role's reader is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from humanprior.core.types import Array
from humanprior.data.class_numbers import class_number, is_gap
from humanprior.data.names import Classes, fold
from humanprior.data.parts import Part
from humanprior.errors import InputError
from humanprior.reader.formats.table import Column, Table

# In fewer rows, a pattern in a column's values may be chance.
MIN_ROWS = 10
_NO_ANSWER, _NO_CLASS = -1, -2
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
    votes_layout: Literal["counts", "annotators", "long"] | None = None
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
    # Whether the items have no order that a file could follow.
    needs_ids: bool = False
    # Whether an item may lack its label.
    partial: bool = False
    # The model's class for each item.
    predicted: Callable[[], Array | None] = lambda: None

    def abstains(self, text: str) -> bool:
        return fold(text) in map(fold, self.options.abstain)

    def has_fewer_items(self, table: Table) -> bool:
        return self.rows is not None and self.rows < len(table)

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
            return _NO_CLASS
        return int(number)

    def classes_in(self, column: Column) -> Array:
        """Roughly each row's class, or a negative number."""
        if column.is_fraction and not self.classes.names:
            return np.full(len(column), _NO_CLASS)
        return column.coded.spread([self._class_of(text) for text in column.coded.texts])

    def holds_classes(self, column: Column) -> bool:
        """Some names must be classes; of numbers, which fit by chance, nearly all."""
        found = self.classes_in(column.head)
        if (found == _NO_ANSWER).all():
            found = self.classes_in(column)
        share = np.sum(found >= 0) / max(1, np.sum(found != _NO_ANSWER))
        return bool(share >= (0.2 if column.is_text else 0.95))

    def holds_names(self, column: Column) -> bool:
        return column.is_text and self.holds_classes(column)


@dataclass(frozen=True)
class Reading:
    """A file's part, in a few phrases how it was read, and the columns that went into it."""

    part: Part
    told: Sequence[str]
    used: Sequence[Column | None] = ()
    # The count of items and their possible ids, for the files that follow.
    rows: int = 0
    keys: Sequence[Column] = ()
    # Columns of logits whose values are unlike the others', by their index.
    strays: Sequence[int] = ()


def refuse_empty(table: Table, column: Column, what: str, matters: Array | bool) -> None:
    is_empty = column.coded.spread([not text for text in column.coded.texts]) & matters
    if is_empty.any():
        raise InputError(
            f"{table.source}, {table.place(int(is_empty.argmax()))}: the {what} is empty. Fill it "
            "in, or drop that row."
        )
