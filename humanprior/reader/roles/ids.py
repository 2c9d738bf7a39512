"""Which of a file's columns could be its ids, before another file is there to match them."""

import re
from collections.abc import Sequence

import numpy as np

from humanprior.reader.formats.table import Column
from humanprior.reader.roles import headings
from humanprior.reader.roles.headings import is_called, is_list_place, rank, word
from humanprior.reader.roles.known import Options
from humanprior.reader.roles.selectors import Selection

_FILE_NAME = re.compile(r"\.[A-Za-z]\w{1,3}($|\?)|\w/\w")
# A nameless column that counts 0, 1, 2... for fewer rows could be labels.
_MIN_COUNTED_ROWS = 20
# Ids with a few repeats are still ids, so that the repeats are reported.
_MOSTLY_DISTINCT = 0.8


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
    return column.is_text and all(map(_FILE_NAME.search, filter(None, column.head.coded.texts)))


def _could_be_id(column: Column, repeats: bool) -> bool:
    if column.is_fraction or column.is_blank or is_list_place(column):
        return False
    rows = len(column.head)
    is_usual = is_called(column, *headings.ITEM) and (column.is_text or column.position == 0)
    is_varied = rows > 2 and len(column.head.coded.texts) >= _MOSTLY_DISTINCT * rows
    return repeats or is_usual or is_varied or is_index(column)


def possible_ids(
    columns: Sequence[Column], chosen: Selection, options: Options, repeats: bool = False
) -> list[Column]:
    """The columns that could be ids, the likeliest first."""
    if "item" in chosen.roles or (options.id_column == "none" and not repeats):
        return chosen.roles.get("item", [])
    asked = [c for c in columns if is_asked(c, options)]
    found = asked or [c for c in columns if _could_be_id(c, repeats)]
    return sorted(
        found, key=lambda c: (is_weak(c, options), rank(c, *headings.ITEM), not c.is_text)
    )


def is_plainly_id(column: Column, options: Options) -> bool:
    """Whether its rows must not silently go by order."""
    if is_weak(column, options):
        return False
    if is_asked(column, options) or is_called(column, *headings.ITEM):
        return True
    if not (column.is_text and column.is_distinct):
        return False
    has_spaces = any(" " in text for text in column.head.coded.texts)
    return column.position == 0 or not has_spaces or looks_like_files(column)
