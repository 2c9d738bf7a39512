"""Turn labels and answers into class indices. A name is looked up; a number can be ambiguous."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from humanprior.core.errors import InputError, listing
from humanprior.core.findings import warn
from humanprior.core.types import Array
from humanprior.data.checks import check_labels
from humanprior.data.coded import Coded
from humanprior.data.names import Classes, fold, is_numbered, plain_number, without_shared_words

# What is written where there is no answer. A class may have such a name, and then it is the class.
GAPS = frozenset(("", "na", "<na>", "n/a", "#n/a", "nan", "none", "null", "-", "?", "-1", "-1.0"))


@dataclass(frozen=True)
class Numbering:
    """The user's options for numbered classes, and the evidence used without them."""

    first: int | None = 0
    meaning: Literal["names", "positions"] | None = None
    # Why a position would mean nothing, if it would.
    no_order: str | None = None
    # The model's class for each of the values, computed only if it is needed.
    predicted: Callable[[], Array | None] = lambda: None

    def check_positions(self, source: str) -> None:
        if self.no_order:
            raise InputError(
                f"{source} gives classes by position, and {self.no_order}. Say which order the "
                "positions follow (--classes, or classes=)."
            )


def class_number(text: str) -> float | None:
    text = {"true": "1", "false": "0"}.get(text.lower(), plain_number(text))
    is_number = re.fullmatch(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?", text)
    return float(text.replace(",", ".")) if is_number else None


def is_clear_lead(fewer: int, more: int) -> bool:
    """Whether predictions settle which of two readings is right. A few rows cannot."""
    return more >= 3 * fewer + 5


def means_names(
    as_names: Array, as_positions: Array, source: str, classes: Classes, numbering: Numbering
) -> bool:
    """Decide if the label 2 means the class called "2" or the third class."""
    differ = as_names != as_positions
    if numbering.meaning or not differ.any():
        return numbering.meaning != "positions"
    predicted = numbering.predicted()
    names, positions = (int(np.sum((x == predicted) & differ)) for x in (as_names, as_positions))
    fewer, more = sorted((names, positions))
    is_clear = is_clear_lead(fewer, more)
    shuffled = is_numbered(without_shared_words(classes.names or ()))
    if not shuffled and (names >= positions or not is_clear):
        return True
    doubt = (
        f"The classes are called {listing(classes.names or ())}, so the numbers in {source} are "
        "ambiguous: they could be names or positions."
    )
    fix = "--class-numbers names or --class-numbers positions; in Python, give the names as text."
    if not is_clear:
        raise InputError(f"{doubt} Say which: {fix}")
    warn(
        "class-numbers",
        f"{doubt} They are read as {'names' if names > positions else 'positions'}, which the "
        f"model agrees with {more} times against {fewer}. To say so: {fix}",
    )
    return names > positions


def _from_positions(numbers: Array, source: str, count: int | None, numbering: Numbering) -> Array:
    numbering.check_positions(source)
    if numbering.first and (numbers == 0).any():
        raise InputError(f"{source} has a class 0, but --first-label is 1. Number all files alike.")
    indices = check_labels(numbers - (numbering.first or 0), count, source)
    if numbering.first is None and indices.min() > 0:
        # Predictions can clear these numbers, by agreeing with them as they are.
        predicted = numbering.predicted()
        if predicted is None or np.sum(indices - 1 == predicted) > np.sum(indices == predicted):
            raise InputError(
                f"{source} has no class 0, so it may count from 1. Say which: --first-label 1 or "
                "--first-label 0."
            )
    return indices


def indices_of(
    cells: Coded, source: str, classes: Classes, numbering: Numbering, fix: str = ""
) -> Array:
    """The class of each cell. `fix` is further advice for a name that is no class."""
    found, numbers = classes.find(cells.texts), [class_number(text) for text in cells.texts]
    words = [text for text, number in zip(cells.texts, numbers, strict=True) if number is None]
    if words and not classes.names:
        raise InputError(
            f"{source} holds names such as {words[0]!r}, but the classes have no names. Give them "
            f"in column order (--classes, or classes= in Python).{fix}"
        )
    positions = np.array(numbers, float) - (numbering.first or 0)
    in_range = np.isin(positions, np.arange(classes.count or 0)).all()
    if (found >= 0).all():
        as_names = cells.spread(found)
        are_bare_numbers = in_range and all(text[0].isdecimal() for text in cells.texts)
        if not are_bare_numbers or numbering.no_order:
            return as_names
        as_positions = cells.spread(positions).astype(np.int64)
        by_name = means_names(as_names, as_positions, source, classes, numbering)
        return as_names if by_name else as_positions
    if words or ((found >= 0).any() and not in_range):
        raise classes.no_such(words or cells.texts, source, fix)
    return _from_positions(cells.spread(numbers), source, classes.count, numbering)


def is_gap(text: str, classes: Classes) -> bool:
    return fold(text) in GAPS and classes.index(text) < 0
