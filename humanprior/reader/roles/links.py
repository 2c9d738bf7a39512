"""Join two files on the pair of columns whose values match."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from humanprior.core.types import Array
from humanprior.data.coded import match
from humanprior.data.names import numbered
from humanprior.errors import InputError, listing, warn
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.roles import headings
from humanprior.reader.roles.headings import is_called, rank, word
from humanprior.reader.roles.ids import is_asked, is_index, is_plainly_id, is_weak
from humanprior.reader.roles.known import Known
from humanprior.reader.roles.selectors import Selection, which_column

_BY_ORDER = "or match rows by order (--id-column none)"


@dataclass(frozen=True)
class Link:
    """A file's `column` of ids. `found` has, for each of its distinct ids, that of `key` or -1."""

    column: Column
    key: Column
    found: Array

    @classmethod
    def exact(cls, column: Column, key: Column) -> "Link":
        return cls(column, key, match(key.coded.texts, column.coded.texts, loosely=False))

    def loosened(self) -> "Link":
        """With its leftovers matched by other spellings, such as a path for a file name."""
        left = np.flatnonzero(self.found < 0)
        if not len(left):
            return self
        keys, own = self.key.coded.texts, self.column.coded.texts
        free, found = (
            np.delete(np.arange(len(keys)), self.found[self.found >= 0]),
            self.found.copy(),
        )
        more = match([keys[i] for i in free], [own[i] for i in left])
        found[left[more >= 0]] = free[more[more >= 0]]
        return replace(self, found=found)

    def codes(self) -> Array:
        """`found` for each row."""
        return self.column.coded.spread(self.found)


class _Strength(NamedTuple):
    """Compared in this order. Text counts before numbers, which may be counters."""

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
    return _Strength(text_matches, overlap, is_usual, same_heading, usualness)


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
        is_tied = rival.key is best.key and (own == strength or (is_generic and is_other_id))
        if is_tied and not np.array_equal(best.codes(), rival.codes()):
            raise which_column(table, "the ids", [best.column, rival.column], "item=")


def find_link(
    table: Table, candidates: Sequence[Column], chosen: Selection, known: Known
) -> Link | None:
    """The pair of columns that share the most ids. None where the rows go by order."""
    is_stated, options = "item" in chosen.roles, known.options
    keys = [key for key in known.keys if not is_weak(key, options)]
    columns = [c for c in candidates if is_stated or not is_weak(c, options)]
    links = [Link.exact(column, key) for column in columns for key in keys]
    # Where text matches, only its own leftovers are worth the slower search.
    links = [link for own, link in _ranked(links, known, is_stated) if own.text_matches] or links
    ranked = _ranked([link.loosened() for link in links], known, is_stated)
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


def id_column(link: Link | None, candidates: Sequence[Column]) -> Column | None:
    return link.column if link else next(iter(candidates), None)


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
            f"{len(strangers)} ids of {table.source} are not in {known.source}, and are ignored: "
            f"{listing(strangers)}."
        )
    return np.where(codes >= 0, np.argsort(items.codes)[codes], -1)


def _row_numbers(known: Known, first: int = 0) -> Column:
    return Column(first + np.arange(known.rows or 0), "index")


def _link_by_numbers(table: Table, candidates: Sequence[Column], known: Known) -> Link | None:
    """The other file's row numbers in another order. Only the user knows if they mean that."""
    key = next((key for key in known.keys if key.is_whole), _row_numbers(known))
    for column in candidates:
        link = Link.exact(column, key)
        has_every_row = (link.found >= 0).all() and len(link.found) == len(table) == known.rows
        if has_every_row and not np.array_equal(link.codes(), key.coded.codes):
            if is_asked(column, known.options):
                return link
            name = "index" if is_index(column) else column.key
            raise InputError(
                f"{table.source} numbers its rows in another order than {known.source}. Join on "
                f"those numbers (--id-column {name}), {_BY_ORDER}."
            )
    return None


def rows_of_items(
    table: Table, link: Link | None, candidates: Sequence[Column], known: Known, hint: str = ""
) -> tuple[Array | None, str]:
    """For a file with a row for each item: each row's item, and in words how they were matched."""
    if known.rows is None:
        return None, f"ids in {candidates[0].title}" if candidates else ""
    link = link or _link_by_numbers(table, candidates, known)
    if link:
        return linked_rows(table, link, known), f"joined on {link.column.title}"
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
            f"{table.source} names its items ({listing(texts, 3)}), but the other files have no "
            "such ids. Add an id column to the scores or the labels."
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
