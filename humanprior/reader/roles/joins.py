"""Join two files on the pair of columns whose values match. Ids are compared as text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from humanprior.core.errors import InputError, listing
from humanprior.core.findings import warn
from humanprior.core.types import Array
from humanprior.data.coded import Coded, match
from humanprior.data.names import numbered
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.roles import headings
from humanprior.reader.roles.headings import is_called, is_list_place, rank, word
from humanprior.reader.roles.known import Known, Options
from humanprior.reader.roles.selectors import Selection, which_column

_FILE_NAME = re.compile(r"\.[A-Za-z]\w{1,3}($|\?)|\w/\w")
# A nameless column that counts 0, 1, 2... for fewer rows could be labels.
_MIN_COUNTED_ROWS = 20
LONG_HINT = " If it has a row for each vote, add --votes-layout long."
_BY_ORDER = "or match rows by order (--id-column none)"


def is_index(column: Column) -> bool:
    """pandas and R write their index under no name, and read it back as "Unnamed: 0"."""
    if column.name is not None:
        return is_called(column, headings.INDEX) and not column.is_fraction
    if column.position > 0 or len(column) < _MIN_COUNTED_ROWS or column.floats is None:
        return False
    return np.array_equal(column.floats, np.arange(len(column)))


def is_asked(column: Column, options: Options) -> bool:
    if options.id_column == "index":
        return is_index(column)
    return word(column.name or "") == word(options.id_column) if options.id_column else False


def is_weak(column: Column, options: Options) -> bool:
    """A data frame's index may have been reset since, and proves no order."""
    return is_index(column) and column.is_whole and not is_asked(column, options)


def looks_like_files(column: Column) -> bool:
    return column.is_text and all(map(_FILE_NAME.search, filter(None, column.coded.texts)))


def _is_unlike_scores(values: Array) -> bool:
    """A class may be called "id" too. Its scores are sometimes negative, or never above 1."""
    return bool((values > 1).any() and not (values < 0).any())


def could_be_id(column: Column) -> bool:
    """Whether it looks like ids before another file is there to match it."""
    if column.is_fraction:
        return is_called(column, headings.ID) and _is_unlike_scores(column.rough)
    is_usual = is_called(column, *headings.ITEM) and (column.is_text or column.position == 0)
    return is_usual or column.is_varied or is_index(column)


def is_plainly_id(column: Column, options: Options) -> bool:
    """Whether its rows must not silently go by order."""
    if is_weak(column, options) or is_asked(column, options):
        return is_asked(column, options)
    if column.is_fraction or is_called(column, *headings.ITEM):
        return not column.is_fraction or could_be_id(column)
    if not (column.is_text and column.is_distinct):
        return False
    has_spaces = any(" " in text for text in column.coded.texts)
    return column.position == 0 or not has_spaces or looks_like_files(column)


@dataclass(frozen=True)
class Link:
    """A file's `column` of ids. `found` has, for each of its distinct ids, that of `key` or -1."""

    column: Column
    key: Column
    found: Array

    @classmethod
    def exact(cls, column: Column, key: Column, known: Known) -> "Link":
        if (column, key) not in known.links:
            found = match(key.coded.texts, column.coded.texts, loosely=False)
            known.links[column, key] = cls(column, key, found)
        return known.links[column, key]

    @cached_property
    def loosened(self) -> "Link":
        """With its leftovers matched by other spellings, such as a path for a file name."""
        left = np.flatnonzero(self.found < 0)
        if not len(left):
            return self
        keys, own = self.key.coded.texts, self.column.coded.texts
        free = np.delete(np.arange(len(keys)), self.found[self.found >= 0])
        found = self.found.copy()
        more = match([keys[i] for i in free], [own[i] for i in left])
        found[left[more >= 0]] = free[more[more >= 0]]
        return replace(self, found=found)

    def codes(self) -> Array:
        """`found` for each row."""
        return self.column.coded.spread(self.found)


class _Strength(NamedTuple):
    """Compared in this order. Text counts before numbers, which may be counters."""

    names_each_item: bool
    text_matches: bool
    overlap: float
    is_usual: bool
    has_the_same_heading: bool
    usualness: int


def _strength(link: Link, known: Known, is_stated: bool) -> _Strength | None:
    """None where the match could be chance, as between two columns of small numbers."""
    column, key, shared = link.column, link.key, int(np.count_nonzero(link.found >= 0))
    fewer, more = sorted((len(link.found), len(key.coded.texts)))
    same_heading, is_text = word(column.key) == word(key.key), column.is_text or key.is_text
    is_usual = is_stated or same_heading or is_plainly_id(column, known.options)
    # Class numbers are a subset of row numbers too, but there are few of them.
    is_subset = shared >= 0.9 * fewer > (known.classes.count or 0) + 1 and column.is_distinct
    is_most = 2 * shared >= more or is_subset
    if not shared or not (is_usual or is_most or (is_text and key.is_distinct)):
        return None
    overlap = round(shared / (fewer + more - shared), 1)
    text_matches, usualness = is_text and 2 * shared >= fewer, -rank(column, *headings.ITEM)
    names_each_item = key.is_varied and is_most
    return _Strength(names_each_item, text_matches, overlap, is_usual, same_heading, usualness)


def _ranked(links: list[Link], known: Known, is_stated: bool) -> list[tuple[_Strength, Link]]:
    found = [(own, link) for link in links if (own := _strength(link, known, is_stated))]
    return sorted(found, key=lambda pair: pair[0], reverse=True)


def _refuse_rivals(table: Table, ranked: Sequence[tuple[_Strength, Link]]) -> None:
    """Another column that matches as well as the best does, and joins other rows."""
    strength, best = ranked[0]
    # Any table may call its own counter "id", so that heading settles nothing.
    is_generic = word(best.column.key) == "id" and best.column.is_whole
    for own, rival in ranked[1:]:
        is_other_id = own.overlap == strength.overlap and is_called(rival.column, ".* id")
        is_close = own.text_matches and own.overlap > strength.overlap - 0.3
        is_tied = own == strength or is_close or (is_generic and is_other_id)
        if rival.key is best.key and is_tied and not np.array_equal(best.codes(), rival.codes()):
            raise which_column(table, "the ids", [best.column, rival.column], "item=")


def find_link(
    table: Table, candidates: Sequence[Column], known: Known, is_stated: bool
) -> Link | None:
    """The pair of columns that share the most ids. None where the rows go by order."""
    options = known.options
    keys = [key for key in known.keys if not is_weak(key, options)]
    columns = [c for c in candidates if is_stated or not is_weak(c, options)]
    pairs = [(c, key) for c in columns for key in keys if not c.is_fraction or could_be_id(c)]
    links = [Link.exact(*pair, known) for pair in pairs]
    # Where text matches, only its own leftovers are worth the slower search.
    links = [link for own, link in _ranked(links, known, is_stated) if own.text_matches] or links
    ranked = _ranked([link.loosened for link in links], known, is_stated)
    if not ranked and table.source != known.source:
        decimals = [key for key in (*keys, *known.decimals) if key.is_fraction]
        pairs = [(c, key) for c in columns if c.is_fraction for key in decimals if key.is_distinct]
        links = [Link.exact(*pair, known).loosened for pair in pairs]
        ranked = _ranked([x for x in links if np.mean(x.found >= 0) > 0.5], known, is_stated)
    own_ids = [c for c in columns if is_stated or is_plainly_id(c, options)]
    their_ids = [key for key in keys if is_plainly_id(key, options)]
    if ranked:
        strength, best = ranked[0]
        # Numbers that happen to match do not make up for names that should, and do not.
        names_should_match = own_ids and their_ids and their_ids[0].is_text
        if strength.text_matches or strength.is_usual or not names_should_match:
            _refuse_rivals(table, ranked)
            return best
    if own_ids and their_ids:
        raise InputError(
            f"No id of {table.source} ({listing(own_ids[0].coded.texts, 3)}) is in {known.source} "
            f"({listing(their_ids[0].coded.texts, 3)}). Name the shared column (--id-column NAME), "
            f"{_BY_ORDER}."
        )
    return None


def _refuse_repeats(source: str, column: Column, repeated: Array) -> None:
    if repeated.any():
        odd = listing(map(repr, column.coded.take(repeated).texts))
        raise InputError(
            f"{source} has empty or repeated ids in {column.title}: {odd}. Give each row its own, "
            f"name another column (--id-column NAME), {_BY_ORDER}."
        )


def linked_rows(table: Table, link: Link, known: Known, repeats: bool = False) -> Array | None:
    """For each row, its item or -1. None where both files list the same ids in the same order."""
    items, codes = link.key.coded, link.codes()
    if not repeats and np.array_equal(codes, items.codes):
        return None
    _refuse_repeats(known.source, link.key, items.spread(np.bincount(items.codes) > 1))
    if not repeats:
        is_repeated = np.bincount(codes + 1)[codes + 1] > 1
        _refuse_repeats(table.source, link.column, is_repeated & (codes >= 0))
    if strangers := [link.column.coded.texts[i] or "''" for i in np.flatnonzero(link.found < 0)]:
        warn(
            "unknown-ids",
            f"{len(strangers)} ids of {table.source} are not in {known.source}, and are ignored: "
            f"{listing(strangers)}.",
        )
    return np.where(codes >= 0, np.argsort(items.codes)[codes], -1)


def refuse_other_values(table: Table, link: Link, rows: Array, cells: Coded) -> None:
    """An id may repeat only with the same value."""
    last = np.zeros(rows.max() + 2, int)
    last[rows] = cells.codes
    _refuse_repeats(table.source, link.column, (rows >= 0) & (last[rows] != cells.codes))


def _row_numbers(known: Known, first: int = 0) -> Column:
    return Column(first + np.arange(known.rows or 0), "index")


def _link_by_numbers(table: Table, candidates: Sequence[Column], known: Known) -> Link | None:
    """Find a column that has the other file's row numbers, in another order."""
    key = next((key for key in known.keys if key.is_whole), _row_numbers(known))
    for column in candidates if len(table) == known.rows else ():
        link = Link.exact(column, key, known) if column.is_whole and column.is_distinct else None
        if link and (link.found >= 0).all() and not np.array_equal(link.codes(), key.coded.codes):
            return link
    return None


class LateIds(Exception):
    """A later file shows that a column of fractions in the first file is its ids."""


@dataclass(frozen=True)
class Ids:
    """The columns that could name a file's items, the likeliest first, and the one that joins."""

    table: Table
    known: Known
    candidates: list[Column]
    link: Link | None
    is_stated: bool

    @classmethod
    def among(
        cls, table: Table, columns: Sequence[Column], chosen: Selection, known: Known, repeats: bool
    ) -> "Ids":
        """With `repeats`, an item may have several rows."""
        options, is_stated = known.options, "item" in chosen.roles
        if is_stated or (options.id_column == "none" and not repeats):
            found = chosen.roles.get("item", [])
        else:
            found = [c for c in columns if repeats or c.is_fraction or could_be_id(c)]
            found = [c for c in found if not (c.is_blank or is_list_place(c))]
            found = [c for c in columns if is_asked(c, options)] or found
            found.sort(key=lambda c: _doubts(c, options, repeats))
        link = find_link(table, found, known, is_stated)
        if link and link.key in known.decimals:
            raise LateIds(link.key)
        return cls(table, known, found, link, is_stated)

    def plain(self) -> list[Column]:
        """Return the columns that hold no values, whichever of them joins."""
        options, joining = self.known.options, [self.link.column] if self.link else []
        own = (c for c in self.candidates if self.is_stated or is_plainly_id(c, options))
        return [*joining, *own]

    def role(self, values: Sequence[Column]) -> list[Column]:
        """Return the `item` role of a file with a row for each item, whose `values` are found."""
        known, plain, taken = self.known, self.plain(), set(values)
        if self.link or self.is_stated:
            return plain[:1] if self.link else plain
        own = [c for c in self.candidates if c not in taken and (c in plain or could_be_id(c))]
        if link := _link_by_numbers(self.table, own, known):
            if is_asked(link.column, known.options):
                return [link.column]
            name = "index" if is_index(link.column) else link.column.key
            raise InputError(
                f"{self.table.source} numbers its rows in another order than {known.source}. Join "
                f"on those numbers (--id-column {name}), {_BY_ORDER}."
            )
        # Until a file has ids, any of these may be the one that a later file has too.
        return own if lacks_ids(known) else [c for c in own if c in plain][:1]


def _doubts(column: Column, options: Options, repeats: bool) -> tuple[int, ...]:
    """Sort by these. A fold may be headed "id", so a value for each row beats a heading."""
    if column.is_fraction and not could_be_id(column):
        return (2,)
    is_coarse = not (repeats or column.is_varied)
    return is_weak(column, options), is_coarse, rank(column, *headings.ITEM), not column.is_text


def lacks_ids(known: Known) -> bool:
    return all(is_weak(key, known.options) for key in known.keys)


def link_of(table: Table, ids: Sequence[Column], known: Known) -> Link | None:
    """Join on a map's `item` role. None where the rows go by order."""
    return find_link(table, ids, known, is_stated=True) or _link_by_numbers(table, ids, known)


def rows_of_items(
    table: Table, link: Link | None, known: Known, hint: str = "", repeats: bool = False
) -> tuple[Array | None, str]:
    """Return each row's item, and in words how they were matched."""
    if known.rows is None:
        return None, ""
    if link:
        return linked_rows(table, link, known, repeats), f"joined on {link.column.title}"
    if known.needs_ids:
        raise InputError(
            f"{table.source} does not say which item each row is for. Add a column of ids, such "
            "as the images' paths."
        )
    if len(table) != known.rows:
        raise InputError(
            f"{table.source} has {len(table)} rows, but {known.source} has {known.rows}. Give one "
            f"row for each item, in the same order, or an id column in both.{hint}"
        )
    return None, "rows matched by order"


def link_to_row_numbers(table: Table, item: Column, known: Known) -> Link:
    """A long table's items are the other file's index or row numbers, where that has no ids."""
    texts = item.coded.texts
    if not item.is_whole or known.needs_ids:
        raise InputError(
            f"{table.source} names its items in {item.title} ({listing(texts, 3)}), but the other "
            "files have no such ids. Add an id column to the scores or the labels."
        )
    indices = [key for key in known.keys if is_index(key)]
    key = next((key for key in indices if tuple(key.coded.array()) != numbered(len(key))), None)
    if key is None and "0" not in texts and str(known.rows) not in texts:
        raise InputError(
            f"The items of {table.source} could be row numbers from 0 or from 1. Add an id "
            "column to the scores, or a row with an empty label for item 0 or the last item."
        )
    key = key or _row_numbers(known, first=0 if "0" in texts else 1)
    return Link(item, key, match(key.coded.texts, texts))
