"""Scores, features and vote counts: tables with one numeric column for each class or dimension."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from humanprior.core.checks import SUM_TOLERANCE, check_classes
from humanprior.core.names import column_order, find_classes, is_numbered, numbered
from humanprior.core.types import Array
from humanprior.errors import InputError, listing, unknown, warn
from humanprior.io.reading import vocabulary
from humanprior.io.reading.files import ArrayFile
from humanprior.io.reading.ids import Ids, find_ids, ids_beside
from humanprior.io.reading.table import Column, Options, Table, word


@dataclass(frozen=True)
class Matrix:
    source: str
    values: Any
    ids: Ids | None = None
    names: tuple[str, ...] | None = None

    def in_order_of(self, classes: Sequence[str] | None) -> "Matrix":
        """Columns by name where both sides have names, and else by position."""
        order = column_order(self.names, classes, self.source) if self.names and classes else None
        if order is None:
            return self
        return replace(
            self, values=np.asarray(self.values[:])[:, order], names=tuple(classes or ())
        )


def settle_header(table: Table, rows: int | None) -> Table:
    """A first row such as 0, 1, 2 is a header if the row count says so, or its form does."""
    if not table.doubtful_header or len(table) < 2:
        return table
    rest = table.without_first_row()
    fractions = not all(column.is_whole for column in rest.columns)
    unlike = not any(
        cell.lstrip("-").isdecimal() for c in rest.columns for cell in c.cells[:200].tolist()
    )
    if len(rest) == rows or (rows is None and (unlike or len(table.columns) > 3)):
        warn(
            f"The first row of {table.source} is read as a header of class numbers. If it is "
            "data, add --header no."
        )
        return rest
    if rows is None and fractions:
        raise InputError(
            f"The first row of {table.source} could be a header or data. Say which: --header yes "
            "or --header no."
        )
    return table


def _split_prefix(column: Column, role: str) -> re.Match[str] | None:
    """A hyphen parts only a whole word from the name, so that "x-ray" stays as it is."""
    pattern = rf"({vocabulary.PREFIXES[role]})(?:[_.:]+|(?<=\w\w)[ -]+|(?=\d+$))(.+)"
    return re.fullmatch(pattern, column.name or "", re.IGNORECASE)


def class_columns(
    columns: list[Column], role: str, classes: Sequence[str] | None, picked: bool
) -> list[Column]:
    """The role's columns under their class names: `prob_cat` becomes `cat`."""
    if lists := list(dict.fromkeys(filter(None, (column.list_name for column in columns)))):
        usual = [name for name in lists if name.lower() in vocabulary.KEYS[role]]
        if len(chosen := usual or lists) == 1:
            return [replace(c, name=None) for c in columns if c.list_name == chosen[0]]
        raise InputError(
            f"There are several columns of lists: {listing(lists)}. Pick one: FILE::COLUMN."
        )
    columns = columns if picked else _without_notes(columns, classes)
    if classes and (find_classes([column.name or "" for column in columns], classes) >= 0).all():
        return columns
    matches = [(column, match) for column in columns if (match := _split_prefix(column, role))]
    # Columns may be passed over only if another role's prefix explains them.
    claimed = all(any(_split_prefix(c, other) for other in vocabulary.PREFIXES) for c in columns)
    if len({match[1].lower() for _, match in matches}) != 1 or not claimed:
        return columns
    return [replace(column, name=match[2]) for column, match in matches]


def _without_notes(columns: list[Column], classes: Sequence[str] | None) -> list[Column]:
    """Without the labels, predictions and remarks that often sit beside the numbers."""
    is_class = find_classes([column.name or "" for column in columns], classes or ()) >= 0

    def is_note(column: Column) -> bool:
        summary = vocabulary.SUMMARIES.fullmatch(word(column.name or ""))
        return (
            column.is_text
            or bool(summary)
            or (column.is_called(vocabulary.NOTES) and column.is_whole)
        )

    return [
        column
        for column, keep in zip(columns, is_class, strict=True)
        if keep or not is_note(column)
    ]


def _names_of(columns: list[Column], source: str) -> tuple[list[Column], tuple[str, ...] | None]:
    """Columns named 0 to K - 1 are put in that order, and count as nameless."""
    if any(not column.name for column in columns):
        return columns, None
    if is_numbered([str(column.name) for column in columns]):
        return sorted(columns, key=lambda column: int(column.name or 0)), None
    try:
        return columns, check_classes([column.name for column in columns])
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _refuse_stray_whole_numbers(table: Table, columns: list[Column], role: str) -> None:
    if (
        role == "logits"
        and len(columns) == 2
        and all(re.fullmatch(r"-?\d+", x) for c in columns for x in c.texts()[:200])
    ):
        raise InputError(
            f"{table.source} looks like one column with decimal commas. Save it with semicolons, "
            f"or pick {table.source}::0:2."
        )
    whole = [column.is_whole and len(np.unique(column.cells[:200])) > 1 for column in columns]
    if role in ("logits", "probs") and len(table) >= 10 and any(whole) and not all(whole):
        # Rounding can leave a rare class with only 0 and 1.
        suspects = [
            c
            for c, w in zip(columns, whole, strict=True)
            if w and (role == "logits" or table.numbers([c]).max() > 1)
        ]
        if suspects:
            others = [c.position for c, w in zip(columns, whole, strict=True) if not w]
            raise InputError(
                f"In {table.source}, {suspects[0].title} holds whole numbers, like labels, ids or "
                f"votes, beside the {role}. Pick the columns, as in "
                f"{table.source}::{others[0]}:{others[-1] + 1}."
            )


def read_matrix(
    content: ArrayFile | Table,
    selector: str | None,
    source: str,
    role: str,
    classes: Sequence[str] | None,
    options: Options,
) -> Matrix:
    if isinstance(content, ArrayFile):
        named = content.classes is not None and role != "features"
        names = check_classes(content.classes, content.values.shape[-1]) if named else None
        names = None if names == numbered(len(names or ())) else names
        return Matrix(source, content.values, ids_beside(content, source, options), names)
    ids, offered = find_ids(content, options)
    picked = selector is not None
    columns = class_columns(
        offered if selector is None else content.select(selector), role, classes, picked
    )
    if not picked:
        _refuse_stray_whole_numbers(content, columns, role)
        # Probabilities must sum to 1, but nothing would show that a class of logits was dropped.
        for column in offered if role == "logits" and not classes else ():
            if (
                vocabulary.SUMMARIES.fullmatch(word(column.name or ""))
                and not column.is_whole
                and not column.is_text
            ):
                raise InputError(
                    f"In {source}, {column.title} could be a class or a summary. List the classes "
                    "(--classes), or pick the columns with FILE::COLUMNS."
                )
    if not columns:
        raise InputError(f"{source} has no columns of numbers. Check the file, and its separator.")
    columns, names = (
        (columns, None) if role == "features" or len(columns) == 1 else _names_of(columns, source)
    )
    return Matrix(source, content.numbers(columns, 0 if role == "votes" else None), ids, names)


def two_columns(
    matrix: Matrix, role: str, classes: Sequence[str] | None, positive: str | None
) -> Matrix:
    """One score for each row, as the scores of both classes."""
    if positive is None or tuple(matrix.values.shape[1:]) not in ((), (1,)):
        return matrix
    index = int(find_classes([positive], classes or ())[0])
    if index < 0 and positive not in ("0", "1"):
        raise unknown("--positive-class", positive, [*(classes or ()), "0", "1"])
    score = np.asarray(matrix.values[:]).reshape(-1, 1)
    if score.dtype.kind not in "fiub":
        return matrix
    score = score.astype(np.result_type(score, np.float32))
    score = (
        score / 100 if role == "probs" and 2 < score.max() <= 100 and score.min() >= 0 else score
    )
    both = np.hstack([1 - score if role == "probs" else np.zeros_like(score), score])
    if role == "logits" and len(score) >= 30 and 0 <= score.min() <= score.max() <= 1:
        raise InputError(
            f"{matrix.source} was given as logits, but lies in 0..1. Pass it as --probs."
        )
    return replace(
        matrix, values=both if (int(positive) if index < 0 else index) else both[:, ::-1]
    )


def as_fractions(probs: Any) -> Any:
    """Percentages as fractions, and rows that rounding alone keeps from 1 renormalised."""
    if (
        not isinstance(probs, np.ndarray)
        or probs.ndim != 2
        or probs.dtype.kind not in "fiu"
        or not probs.min() >= 0
    ):
        return probs
    totals: Array = probs.sum(axis=1, keepdims=True, dtype=float)
    whole = 100 if 50 < np.median(totals) < 150 else 1
    if whole == 1 and np.abs(totals - 1).max() <= SUM_TOLERANCE:
        return probs
    for decimals in range(1, 7):
        if np.allclose(
            probs[:1000] / whole, (probs[:1000] / whole).round(decimals), rtol=0, atol=1e-7
        ):
            if (
                np.abs(totals / whole - 1).max()
                <= min(0.5, probs.shape[1] * 0.5 * 10.0**-decimals) + 1e-6
            ):
                return probs / totals
            break
    return probs / whole
