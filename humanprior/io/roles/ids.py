"""Find the column that holds a file's ids: the one whose values match the other file's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from humanprior.core.ids import match
from humanprior.core.names import numbered
from humanprior.core.types import Array
from humanprior.errors import InputError, listing, warn
from humanprior.io.formats.table import Column, Table
from humanprior.io.roles import headings
from humanprior.io.roles.headings import is_called, rank, word
from humanprior.io.roles.known import Known, Options
from humanprior.io.roles.selectors import Selection, two_readings

_BY_ORDER = "or match rows by order (--id-column none)"


@dataclass(frozen=True)
class Link:
    """A file's `column` of ids. `found` has, for each of its distinct ids, that of `key` or -1."""

    column: Column
    key: Column
    found: Array


def is_index(column: Column) -> bool:
    """pandas and R write their index under no name, and read it back as "Unnamed: 0"."""
    if column.name is not None:
        return is_called(column, headings.INDEX) and not column.is_fraction
    counting = column.position == 0 and len(column) >= 20 and column.is_whole
    return counting and np.array_equal(column.floats, np.arange(len(column)))  # type: ignore[arg-type]


def is_asked(column: Column, options: Options) -> bool:
    asked = options.id_column
    return bool(asked) and (
        is_index(column) if asked == "index" else word(column.name or "") == word(asked or "")
    )


def is_weak(column: Column, options: Options) -> bool:
    """A data frame's index may have been reset since, and proves no order."""
    return is_index(column) and column.is_whole and not is_asked(column, options)


def looks_like_files(column: Column) -> bool:
    return (
        all(
            re.search(r"\.[A-Za-z]\w{1,3}($|\?)|\w/\w", text)
            for text in column.head.coded.texts
            if text
        )
        and column.is_text
    )


def possible_ids(
    columns: Sequence[Column], chosen: Selection, options: Options, repeats: bool = False
) -> list[Column]:
    """The columns that could be ids, the likeliest first."""
    if "item" in chosen.roles or (options.id_column == "none" and not repeats):
        return chosen.roles.get("item", [])

    def could_be(c: Column) -> bool:
        if c.is_fraction or c.is_blank or (c.group and c.key.endswith("]")):
            return False
        is_usual = is_called(c, *headings.ITEM) and (c.is_text or c.position == 0)
        return (
            repeats or is_usual or len(c.head.coded.texts) >= 0.8 * len(c.head) > 1.6 or is_index(c)
        )

    found = [c for c in columns if is_asked(c, options)] or [*filter(could_be, columns)]
    return sorted(
        found, key=lambda c: (is_weak(c, options), rank(c, *headings.ITEM), not c.is_text)
    )


def is_plainly_id(column: Column, options: Options) -> bool:
    """Whether its rows must not silently go by order."""
    if is_weak(column, options) or is_asked(column, options) or is_called(column, *headings.ITEM):
        return not is_weak(column, options)
    has_spaces = any(" " in text for text in column.head.coded.texts)
    return (
        column.is_text
        and column.is_distinct
        and (column.position == 0 or not has_spaces or looks_like_files(column))
    )


def _strength(link: Link, known: Known, is_stated: bool) -> tuple[bool, float, bool] | None:
    """None where the match could be chance, as between two columns of small numbers."""
    column, key = link.column, link.key
    shared, sizes = (
        np.count_nonzero(link.found >= 0),
        sorted((len(link.found), len(key.coded.texts))),
    )
    is_usual = (
        is_stated or word(column.key) == word(key.key) or is_plainly_id(column, known.options)
    )
    is_text = column.is_text or key.is_text
    is_most = 2 * shared >= sizes[1] or (
        shared >= 0.9 * sizes[0] > (known.classes.count or 0) + 1 and column.is_distinct
    )
    if not shared or not (is_usual or is_most or (is_text and key.is_distinct)):
        return None
    return is_text and 2 * shared >= sizes[0], round(shared / (sum(sizes) - shared), 1), is_usual


def find_link(
    table: Table, candidates: Sequence[Column], chosen: Selection, known: Known
) -> Link | None:
    """The pair of columns that share the most ids. Text counts before numbers, which may be counters."""
    is_stated = "item" in chosen.roles
    keys = [key for key in known.keys if not is_weak(key, known.options)]
    pairs = [
        (c, key) for c in candidates for key in keys if is_stated or not is_weak(c, known.options)
    ]
    ranked: list[tuple[tuple[bool, float, bool], Link]] = []
    for loosely in (False, True):
        links = (Link(c, key, match(key.coded.texts, c.coded.texts, loosely)) for c, key in pairs)
        ranked = [
            (strength, link) for link in links if (strength := _strength(link, known, is_stated))
        ]
        ranked.sort(key=lambda pair: pair[0], reverse=True)
        if ranked and ranked[0][0][0]:
            # Text matches, so only its own leftovers are worth the slower search.
            pairs = [(link.column, link.key) for strength, link in ranked if strength[0]]
    plain = [[c for c in side if is_plainly_id(c, known.options)] for side in (candidates, keys)]
    if ranked and (ranked[0][0][0] or ranked[0][0][2] or not all(plain) or not plain[1][0].is_text):
        best = ranked[0][1]
        rivals = [x for strength, x in ranked[1:] if strength == ranked[0][0] and x.key is best.key]
        for rival in rivals:
            tied = rank(rival.column, *headings.ITEM) == rank(best.column, *headings.ITEM)
            if tied and not np.array_equal(
                *(x.column.coded.spread(x.found) for x in (best, rival))
            ):
                both = (best.column, rival.column)
                raise two_readings(
                    table, "the ids", [c.title for c in both], [f"item={c.key}" for c in both]
                )
        return best
    if theirs := (candidates if is_stated else plain[0]) if plain[1] else []:
        raise InputError(
            f"No id of {table.source} ({listing(theirs[0].coded.texts, 3)}) is in {known.source} "
            f"({listing(plain[1][0].coded.texts, 3)}). Name the shared column (--id-column NAME), {_BY_ORDER}."
        )
    return None


def _refuse_repeats(source: str, column: Column, repeated: Array) -> None:
    if repeated.any():
        odd = listing(map(repr, column.coded.take(repeated).texts))
        raise InputError(
            f"{source} has empty or repeated ids in {column.title}: {odd}. Give each row its own, name "
            f"another column (--id-column NAME), {_BY_ORDER}."
        )


def linked_rows(table: Table, link: Link, known: Known, repeats: bool = False) -> Array | None:
    """For each row, its item or -1. None where both files list the same ids in the same order."""
    own, theirs = link.key.coded, link.column.coded
    codes = theirs.spread(link.found)
    if not repeats and np.array_equal(codes, own.codes):
        return None
    _refuse_repeats(known.source, link.key, own.spread(np.bincount(own.codes) > 1))
    if not repeats:
        _refuse_repeats(
            table.source, link.column, (codes >= 0) & (np.bincount(codes + 1)[codes + 1] > 1)
        )
    if len(strangers := [theirs.texts[i] or "''" for i in np.flatnonzero(link.found < 0)]):
        warn(
            f"{len(strangers)} ids of {table.source} are not in {known.source}, and are ignored: {listing(strangers)}."
        )
    return np.where(codes >= 0, np.argsort(own.codes)[codes], -1)


def _row_numbers(known: Known, first: int = 0) -> Column:
    return Column(first + np.arange(known.rows or 0), "index")


def rows_of_items(
    table: Table, link: Link | None, candidates: Sequence[Column], known: Known, hint: str = ""
) -> tuple[Array | None, str]:
    """For a file with a row for each item: each row's item, and in words how they were matched."""
    if known.rows is None:
        return None, f"ids in {candidates[0].title}" if candidates else ""
    key = next((k for k in known.keys if k.is_whole), _row_numbers(known))
    for column in candidates if link is None else ():
        found = match(key.coded.texts, column.coded.texts, loosely=False)
        if (
            (found >= 0).all()
            and len(found) == len(table) == known.rows
            and not np.array_equal(column.coded.spread(found), key.coded.codes)
        ):
            if not is_asked(column, known.options):
                raise InputError(
                    f"{table.source} numbers its rows in another order than {known.source}. Join on those "
                    f"numbers (--id-column {'index' if is_index(column) else column.key}), {_BY_ORDER}."
                )
            link = Link(column, key, found)
    if link is not None:
        return linked_rows(table, link, known), f"joined on {link.column.title}"
    if known.needs_ids:
        raise InputError(
            f"{table.source} does not say which image each row is for. Add a column of paths."
        )
    if len(table) != known.rows:
        raise InputError(
            f"{table.source} has {len(table)} rows, but {known.source} has {known.rows}. Give one row "
            f"for each item, in the same order, or an id column in both.{hint}"
        )
    return None, "rows matched by order"


def link_to_row_numbers(table: Table, item: Column, known: Known) -> Link:
    """A long table's items are the other file's index or row numbers, where that has no ids."""
    texts = item.coded.texts
    if not item.is_whole or known.needs_ids:
        raise InputError(
            f"{table.source} names its items ({listing(texts, 3)}), but the other files have no such "
            "ids. Add an id column to the scores or the labels."
        )
    key = next(
        (k for k in known.keys if is_index(k) and tuple(k.coded.array()) != numbered(len(k))), None
    )
    if key is None and "0" not in texts and str(known.rows) not in texts:
        raise InputError(
            f"The items of {table.source} could be row numbers from 0 or from 1. Add an id "
            "column to the scores, or a row with an empty label for item 0 or the last item."
        )
    key = key or _row_numbers(known, int("0" not in texts))
    return Link(item, key, match(key.coded.texts, texts))
