"""Find a table's item ids, and join files on them."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from humanprior.core.names import fold
from humanprior.core.types import Array
from humanprior.errors import InputError, listing, warn
from humanprior.io.reading import vocabulary
from humanprior.io.reading.files import ArrayFile
from humanprior.io.reading.table import Column, Options, Table, word


@dataclass(frozen=True)
class Ids:
    """A weak id is a data frame's index, which may have been reset since, and proves no order."""

    source: str
    name: str
    values: Array
    weak: bool = False


def is_index(column: Column) -> bool:
    """pandas and R write their index under no name, and read it back as "Unnamed: 0"."""
    if column.name is None:
        counting = column.position == 0 and len(column.cells) >= 20 and column.is_whole
        return counting and column.texts().tolist() == [str(i) for i in range(len(column.cells))]
    return bool(re.fullmatch(r"|unnamed: \d+( \d+)?|index|level 0", word(column.name))) and (
        column.is_text or column.is_whole
    )


def find_ids(
    table: Table, options: Options, repeats: bool = False
) -> tuple[Ids | None, list[Column]]:
    """The ids, and the columns that are neither ids nor an index."""
    rest = [c for c in table.columns if not is_index(c) or len(table.columns) == 1]
    indices = [c for c in table.columns if all(c is not other for other in rest)]
    usual = [
        c for w in vocabulary.IDS for c in rest if c.is_called([w]) and (c.is_text or c.is_whole)
    ]
    first = rest[0] if rest else None
    # Without a usual name, text that differs in every row of the first column is an id.
    unnamed = (
        [first]
        if first
        and len(rest) > 1
        and first.is_text
        and not first.is_called(vocabulary.LABELS)
        and first.is_distinct
        else []
    )
    asked = [
        c for c in table.columns if options.id_column and c.is_called([word(options.id_column)])
    ]
    asked += indices * (options.id_column == "index")
    candidates = [
        *asked,
        *(c for c in usual if repeats or c.is_text or c.is_distinct or c.position == 0),
        *unnamed,
        *indices,
    ]
    if not candidates:
        return None, rest
    column = candidates[0]
    weak = not asked and is_index(column) and column.is_whole
    ids = (
        None
        if options.id_column == "none"
        else Ids(table.source, column.name or "id", column.texts(), weak)
    )
    return ids, [c for c in rest if c is not column]


def ids_beside(content: ArrayFile, source: str, options: Options) -> Ids | None:
    if content.ids is None or options.id_column == "none":
        return None
    if len(content.ids) != content.values.shape[0]:
        raise InputError(f"{source} has {len(content.ids)} ids for {content.values.shape[0]} rows.")
    return Ids(source, "id", Column(0, None, content.ids).texts())


def check_distinct(ids: Ids) -> None:
    values, counts = np.unique(ids.values, return_counts=True)
    if counts.max() > 1 or values[0] == "":
        odd = listing(map(repr, values[(counts > 1) | (values == "")].tolist()))
        raise InputError(
            f"{ids.source} has empty or repeated ids in {ids.name!r}: {odd}. Give each row its "
            "own, name another column (--id-column NAME), or match rows by order "
            "(--id-column none)."
        )


def _loose(text: str) -> str:
    """Spreadsheets drop leading zeros and add decimals, and Windows turns slashes."""
    return fold(re.sub(r"^0*(\d+)([.,]0*)?$", r"\1", text).replace("\\", "/").removeprefix("./"))


def _tails(text: str) -> list[str]:
    """A path without its first folders, with and without its ending."""
    parts = _loose(text).split("/")
    tails = ["/".join(parts[i:]) for i in range(len(parts))]
    return tails + [re.sub(r"\.[a-z]{3,4}$", "", tail) for tail in tails]


def _lookup(items: list[str], keys: Callable[[str], Iterable[str]]) -> dict[str, int]:
    found: dict[str, int] = {}
    for row, item in enumerate(items):
        for key in set(keys(item)):
            found[key] = -1 if key in found else row
    return found


def match(items: Ids, others: Ids) -> Array:
    """For each of `others`, its row among `items` or -1. Only an unambiguous match counts."""
    distinct, inverse = np.unique(others.values, return_inverse=True)
    own, theirs = items.values.tolist(), distinct.tolist()
    exact = {item: row for row, item in enumerate(own)}
    rows = np.array([exact.get(text, -1) for text in theirs])
    if (rows < 0).any():
        whole, tails, taken = (
            _lookup(own, lambda x: [_loose(x)]),
            _lookup(own, _tails),
            set(rows.tolist()),
        )
        for i in np.flatnonzero(rows < 0):
            options = [
                tails.get(_loose(theirs[i]), -1),
                *(whole.get(tail, -1) for tail in _tails(theirs[i])),
            ]
            rows[i] = next((row for row in options if row >= 0 and row not in taken), -1)
        # Two different ids that fit one item are not that item.
        rows[np.bincount(rows + 1)[rows + 1] > 1] = -1
    if (rows < 0).all():
        raise InputError(
            f"No id of {others.source} ({listing(theirs, 3)}) is in {items.source} "
            f"({listing(own, 3)}). "
            "Name the shared column (--id-column NAME), or match rows by order (--id-column none)."
        )
    if (rows < 0).any():
        warn(
            f"{np.count_nonzero(rows < 0)} ids of {others.source} are not in {items.source}, and "
            f"are ignored: {listing(distinct[rows < 0])}."
        )
    return rows[inverse]


def rows_for(items: Ids | None, others: Ids | None, options: Options) -> Array | None:
    """For each item, its row in the other file or -1. None where the rows go by order."""
    if others is None:
        return None
    if items is not None and np.array_equal(items.values, others.values):
        return None
    if items is None or items.weak or others.weak:
        reference = items or Ids("the scores", "row", np.arange(len(others.values)).astype(str))
        if np.array_equal(reference.values, others.values) or set(reference.values) != set(
            others.values
        ):
            return None
        if options.id_column is None:
            raise InputError(
                f"{others.source} numbers its rows in another order than {reference.source}. Join "
                f"on those numbers (--id-column {'index' if others.weak else others.name}), or "
                "match rows by order (--id-column none)."
            )
        items = reference
    check_distinct(items)
    check_distinct(others)
    found, rows = match(items, others), np.full(len(items.values), -1)
    rows[found[found >= 0]] = np.flatnonzero(found >= 0)
    return rows
