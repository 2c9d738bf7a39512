"""What a role's reader is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from humanprior.core.align import Part
from humanprior.core.class_numbers import class_number, is_gap
from humanprior.core.names import Classes, fold
from humanprior.core.types import Array
from humanprior.io.formats.table import Column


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
    # The model's class for each item.
    predicted: Callable[[], Array | None] = lambda: None

    def abstains(self, text: str) -> bool:
        return fold(text) in map(fold, self.options.abstain)

    def classes_in(self, column: Column) -> Array:
        """Roughly each row's class: -1 for no answer, and -2 for a value that is no class."""
        classes, top = self.classes, self.classes.count or 1000
        if column.is_fraction and not classes.names:
            return np.full(len(column), -2)

        def index(text: str) -> int:
            if (found := classes.index(text)) >= 0:
                return found
            if is_gap(text, classes) or self.abstains(text):
                return -1
            number = class_number(text) if top == 2 or not text.isalpha() else None
            return (
                int(number) if number is not None and 0 <= number <= top and number % 1 == 0 else -2
            )

        return column.coded.spread([index(text) for text in column.coded.texts])

    def holds_classes(self, column: Column) -> bool:
        """Names must be mostly classes, or few; numbers, which fit by chance, nearly all."""
        found = self.classes_in(column.head)
        if (found == -1).all():
            found = self.classes_in(column)
        share = np.sum(found >= 0) / max(1, np.sum(found != -1))
        return bool(share >= (0.2 if column.is_text else 0.95))


@dataclass(frozen=True)
class Reading:
    """A file's part, in a few words how it was read, and the columns that went into it."""

    part: Part
    told: str
    used: Sequence[Column | None] = ()
    # The count of items and their possible ids, for the files that follow.
    rows: int = 0
    keys: Sequence[Column] = ()
    # Columns of logits whose values are unlike the others', by their index.
    strays: Sequence[int] = ()
