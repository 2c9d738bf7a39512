"""What is known when a file is read, and what reading it gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from humanprior.core.types import Array
from humanprior.data.class_numbers import Numbering, class_number, is_gap
from humanprior.data.names import Classes, fold
from humanprior.data.parts import Part
from humanprior.data.questions import ONLY
from humanprior.reader.formats.table import Column, Table

# In fewer rows, a pattern in a column's values may be chance.
MIN_ROWS = 10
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

    @property
    def numbering(self) -> Numbering:
        return Numbering(self.first_label, self.class_numbers)


@dataclass(frozen=True)
class ClassesAndIds:
    """What the files read so far say of the classes and the items."""

    options: Options = Options()
    classes: Classes = Classes()
    # Whether the user listed the classes.
    listed: bool = False
    rows: int | None = None
    source: str = "the other input"
    # The columns that could be the items' ids, the likeliest first, and all of that file's.
    keys: Sequence[Column] = ()
    columns: Sequence[Column] = ()
    # Whether the items have no order that a file could follow.
    needs_ids: bool = False
    # Whether an item may lack its label.
    partial: bool = False
    # The model's class for each item.
    predicted: Callable[[], Array | None] = lambda: None
    # The question that is being read, among all `questions`. Before that, these are a calibrator's,
    # or None if a table may not be parted into questions.
    question: str = ONLY
    questions: Sequence[str] | None = None
    multi_label: bool = False
    # Each file's table and selector, so that it is parsed once for all questions.
    tables: dict[str, tuple[Table, str | None]] = field(default_factory=dict)

    def abstains(self, text: str) -> bool:
        return fold(text) in map(fold, self.options.abstain)

    def heads_a_class(self, column: Column) -> bool:
        """Where the classes have no names, their numbers head them."""
        name, classes = column.name or "", self.classes
        is_number = not classes.names and name.isdecimal() and int(name) < (classes.count or 0)
        return is_number or classes.index(name) >= 0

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
        """Return roughly each row's class, or a negative number."""
        most = 100 + 5 * (self.classes.count or _MAX_CLASSES)
        if (column.is_fraction and not self.classes.names) or len(column.coded.texts) > most:
            return np.full(len(column), NO_CLASS)
        return column.coded.spread([self._class_of(text) for text in column.coded.texts])

    def spells_out(self, column: Column) -> bool:
        """Whether it gives classes by name, and not by number or as true and false."""
        if not (column.is_text and self.classes.names):
            return False
        return bool((self.classes.find(column.coded.texts[:_MAX_CLASSES]) >= 0).any())


@dataclass(frozen=True)
class Reading:
    """A file's part, and in a few phrases how it was read."""

    part: Part
    told: Sequence[str]
    # The count of its items and their possible ids, for the files that follow.
    rows: int
    keys: Sequence[Column]
