"""Join two files on the pair of columns whose values match. Ids are compared as text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from humanprior.core.errors import InputError, listing
from humanprior.core.findings import warn
from humanprior.core.types import Array
from humanprior.data.coded import match
from humanprior.reader import headings
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.headings import is_called, word
from humanprior.reader.known import ClassesAndIds, Options
from humanprior.reader.selectors import which_column

_FILE_NAME = re.compile(r"\.[A-Za-z]\w{1,3}($|\?)|\w/\w+/\w|/\w*\d")
# A nameless column that counts 0, 1, 2... for fewer rows could be labels.
_MIN_COUNTED_ROWS = 20
_BY_ORDER = "or match rows by order (--id-column none)"


class LateIds(Exception):
    """A later file shows that a column of fractions in the first file is its ids."""


def is_index(column: Column) -> bool:
    """pandas and R write their index under no name, and read it back as "Unnamed: 0"."""
    if column.name is not None:
        return is_called(column, headings.INDEX) and not column.is_fraction and not column.group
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


def is_plainly_id(column: Column, options: Options) -> bool:
    """Whether its rows must not silently go by order."""
    if is_weak(column, options) or is_asked(column, options):
        return is_asked(column, options)
    if column.is_fraction:
        # A class may be called "id" too. Its scores are sometimes negative, or never above 1.
        return is_called(column, headings.ID) and column.rough.min() >= 0 and column.rough.max() > 1
    if is_called(column, *headings.ITEM) or looks_like_files(column):
        return not column.is_blank
    if not (column.is_text and column.is_distinct):
        return False
    return column.position == 0 or not any(" " in text for text in column.coded.texts)


def possible_ids(columns: Sequence[Column], options: Options) -> list[Column]:
    """Return the columns that could name the rows, the likeliest first."""

    def doubts(column: Column) -> tuple[bool, ...]:
        # A fold may be headed "id", so a value for each row beats a heading.
        headed = (not is_called(column, pattern) for pattern in headings.ITEM)
        return (
            is_weak(column, options),
            not column.is_varied,
            *headed,
            not column.is_distinct,
            not column.is_text,
        )

    def is_possible(c: Column) -> bool:
        return is_plainly_id(c, options) or is_index(c) or (not c.is_fraction and c.is_varied)

    return sorted((c for c in columns if not c.is_list_place and is_possible(c)), key=doubts)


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
        if not len(left := np.flatnonzero(self.found < 0)):
            return self
        keys, own = self.key.coded.texts, self.column.coded.texts
        free = np.delete(np.arange(len(keys)), self.found[self.found >= 0])
        found, more = self.found.copy(), match([keys[i] for i in free], [own[i] for i in left])
        found[left[more >= 0]] = free[more[more >= 0]]
        return replace(self, found=found)

    @property
    def rows(self) -> Array:
        """For each row, its item or -1."""
        row_of_id = np.full(len(self.key.coded.texts) + 1, -1)
        row_of_id[self.key.coded.codes] = np.arange(len(self.key))
        return self.column.coded.spread(row_of_id[self.found])

    @property
    def is_text(self) -> bool:
        """Text does not match by chance, as small numbers do."""
        return self.column.is_text and bool((self.found >= 0).any())

    @property
    def has_one_heading(self) -> bool:
        """Any table may call its own counter "id", so that heading settles nothing."""
        return word(self.column.name or "id") == word(self.key.key) != "id"

    @property
    def is_headed(self) -> bool:
        return self.has_one_heading or is_called(self.column, *headings.ITEM, headings.ID)

    def is_sound(self, known: ClassesAndIds) -> bool:
        """Whether it matches more than chance would. Class numbers are among row numbers too."""
        shared = np.count_nonzero(self.found >= 0)
        fewer, more = sorted((len(self.found), len(self.key.coded.texts)))
        is_subset = self.column.is_distinct and shared >= 0.9 * fewer > (known.classes.count or 0)
        # With as many rows as items, only a value for each row could name them.
        is_most = 2 * shared >= more and (self.column.is_varied or len(self.column) != known.rows)
        is_named = self.has_one_heading or is_called(self.column, *headings.ITEM)
        return bool(shared and (self.is_text or is_named or is_subset or is_most))


def find_link(
    table: Table, columns: Sequence[Column], known: ClassesAndIds, is_stated: bool = False
) -> Link | None:
    """Find the column that holds the known ids, if one does, and ask if two do."""
    keys = [key for key in known.keys if not is_weak(key, known.options)]
    plain = [key for key in keys if is_plainly_id(key, known.options)]
    if not plain and table.source != known.source and any(c.is_fraction for c in columns):
        keys += [c for c in known.columns if c.is_fraction and not c.is_typed and c.is_distinct]
    pairs = [(c, key) for c in columns for key in keys if key.is_fraction or not c.is_fraction]
    links = [
        Link.exact(*pair) for pair in pairs if is_stated or not is_weak(pair[0], known.options)
    ]
    # Where text matches, only its own leftovers are worth the slower search.
    links = [link.loosened() for link in [x for x in links if x.is_text] or links]
    links = [x for x in links if x.is_sound(known) or (is_stated and (x.found >= 0).any())]
    # Numbers that happen to match do not make up for names that should, and do not.
    if any(key.is_text for key in plain) and any(map(looks_like_files, columns)):
        links = [link for link in links if link.is_text or link.is_headed]
    for fact in ("is_text", "has_one_heading", "is_headed"):
        links = [link for link in links if getattr(link, fact)] or links
    if not (links := [link for link in links if link.key.is_distinct] or links):
        return None
    best = max(links, key=lambda link: np.count_nonzero(link.found >= 0))
    rivals = [x.column for x in links if x.column is not best.column and _differ(x, best)]
    if rivals:
        raise which_column(table, "the ids", [best.column, *rivals], "item=")
    if best.key not in known.keys:
        raise LateIds(best.key)
    return best


def _differ(link: Link, best: Link) -> bool:
    rows = link.rows
    return bool(((rows >= 0) & (rows != best.rows)).any())


def refuse_repeats(source: str, column: Column, repeated: Array) -> None:
    if repeated.any():
        odd = listing(map(repr, column.coded.take(repeated).texts))
        raise InputError(
            f"{source} has empty or repeated ids in {column.title}: {odd}. Give each row its own, "
            f"name other columns (FILE::item=A,B or --id-column NAME), {_BY_ORDER}."
        )


def linked_rows(table: Table, link: Link, known: ClassesAndIds, repeats: bool) -> Array | None:
    """For each row, its item or -1. None where both files list the same ids in the same order."""
    items, rows = link.key.coded, link.rows
    if not repeats and np.array_equal(link.column.coded.spread(link.found), items.codes):
        return None
    refuse_repeats(known.source, link.key, items.spread(np.bincount(items.codes) > 1))
    if not repeats:
        refuse_repeats(
            table.source, link.column, (np.bincount(rows + 1)[rows + 1] > 1) & (rows >= 0)
        )
    if strangers := [link.column.coded.texts[i] or "''" for i in np.flatnonzero(link.found < 0)]:
        warn(
            "unknown-ids",
            f"{len(strangers)} ids of {table.source} are not in {known.source}, and are ignored: "
            f"{listing(strangers)}.",
        )
    return rows


def _no_shared_id(table: Table, column: Column, known: ClassesAndIds) -> InputError:
    theirs = listing(known.keys[0].coded.texts, 3) if known.keys else "it has none"
    return InputError(
        f"No id of {table.source} ({listing(column.coded.texts, 3)}) is in {known.source} "
        f"({theirs}). Give both an id column, name the shared one (--id-column NAME), {_BY_ORDER}."
    )


def link_by_order(table: Table, ids: Sequence[Column], known: ClassesAndIds) -> Link | None:
    """Check that rows whose `ids` match no known ones may go by order, or by their numbers."""
    options = known.options
    own = [column for column in ids if is_plainly_id(column, options)]
    if own and any(is_plainly_id(key, options) for key in known.keys):
        raise _no_shared_id(table, own[0], known)
    if known.needs_ids:
        raise InputError(
            f"{table.source} does not say which item each row is for. Add a column of ids, such "
            "as the images' paths."
        )
    if len(table) != known.rows:
        raise InputError(
            f"{table.source} has {len(table)} rows, but {known.source} has {known.rows}. Give one "
            "row for each item, in the same order, or an id column in both."
        )
    key = next((key for key in known.keys if key.is_whole), Column(np.arange(len(table))))
    for link in (Link.exact(c, key) for c in ids if c.is_whole and c.is_distinct):
        if (link.found >= 0).all() and not np.array_equal(link.rows, np.arange(len(table))):
            if is_asked(link.column, options):
                return link
            name = "index" if is_index(link.column) else link.column.key
            raise InputError(
                f"{table.source} numbers its rows in another order than {known.source}. Join on "
                f"those numbers (--id-column {name}), {_BY_ORDER}."
            )
    return None


def link_to_row_numbers(table: Table, item: Column, known: ClassesAndIds) -> Link:
    """A long table's items are the other file's index or row numbers, where that has no ids."""
    texts, numbers = item.coded.texts, np.arange(known.rows or 0)
    has_ids = any(is_plainly_id(key, known.options) and key.is_whole for key in known.keys)
    if not item.is_whole or known.needs_ids or has_ids:
        raise _no_shared_id(table, item, known)
    for key in known.keys:
        if is_index(key) and not np.array_equal(key.rough, numbers):
            return Link.exact(item, key).loosened()
    if "0" not in texts and str(known.rows) not in texts:
        raise InputError(
            f"The items of {table.source} could be row numbers from 0 or from 1. Add an id "
            "column to the scores, or a row with an empty label for item 0 or the last item."
        )
    return Link.exact(item, Column(numbers if "0" in texts else numbers + 1)).loosened()
