"""Find where the data begins in a text file or a sheet: below any titles, and any header."""

import re
from dataclasses import replace

import numpy as np

from humanprior.core.errors import EmptyError, InputError
from humanprior.core.types import Array
from humanprior.data.class_numbers import GAPS
from humanprior.data.names import fold, is_numbered
from humanprior.io.tables import undefuse
from humanprior.reader import headings
from humanprior.reader.formats.table import NUMBER, Grid, Table
from humanprior.reader.formats.text import MAX_TITLE_ROWS, usual_width
from humanprior.reader.known import MIN_ROWS, ClassesAndIds


def _is_title(cells: list[str], width: int, below: list[list[str]], known: ClassesAndIds) -> bool:
    """Text above the table: it has the wrong width, or few cells, or the header comes later."""
    filled, index = [cell for cell in cells if cell], known.classes.index

    def usual_headings(row: list[str]) -> int:
        return sum(headings.is_called(cell, *headings.ANY) for cell in row[:20])

    if all(NUMBER.fullmatch(cell) or index(cell) >= 0 for cell in filled):
        return False
    rows = (
        row
        for row in below[:MAX_TITLE_ROWS]
        if not any(NUMBER.fullmatch(x) or index(x) >= 0 for x in row)
    )
    own = usual_headings(cells) if len(cells) >= width - 1 else 0
    if (most := max(map(usual_headings, rows), default=0)) or own:
        return most > own and len(filled) < max(width, 3)
    if len(cells) > width:
        return len(filled) != width and not any(map(NUMBER.fullmatch, filled))
    # A header may lack its first cell, above an index.
    widest = max(sum(map(bool, row)) for row in below)
    short = len(cells) < width - 1 or (len(filled) == 1 and width > 1)
    return bool(cells[0]) and (short or len(filled) < min(3, widest - (len(cells) < width)))


def _is_header(first: list[str], below: list[list[str]], known: ClassesAndIds) -> bool:
    """Whether some cell is unlike the column below it."""
    index = known.classes.index
    if not below:
        return not any(NUMBER.fullmatch(cell) or index(cell) >= 0 for cell in first)
    has_class, new_among_repeats = any(index(cell) >= 0 for cell in first), 0
    for position, cell in enumerate(first):
        if not cell or NUMBER.fullmatch(cell):
            continue
        column = [row[position] for row in below if position < len(row) and row[position]]
        is_class, is_gap = index(cell) >= 0, fold(cell) in GAPS or known.abstains(cell)
        if cell in column:
            continue
        if re.fullmatch("review_*", cell) and column and set(column) <= {"True", "False"}:
            return True  # As `apply` writes it, where the other headings may be numbers.
        if 2 * sum(bool(NUMBER.fullmatch(x)) or x[0] in "[{" for x in column) > len(column):
            if cell[0] not in "[{" and (is_class or not is_gap):
                return True
        elif not is_class and not is_gap:
            above_classes = not has_class and 2 * sum(index(x) >= 0 for x in column) > len(column)
            above_ids = (
                len(first) > 1 and len(column) > 9 and all(re.search(r"\d", x) for x in column)
            )
            is_usual = headings.is_called(cell, *headings.ANY, headings.ONE_ANNOTATOR) and not any(
                headings.is_called(x, headings.ONE_ANNOTATOR) for x in column[:20]
            )
            new_among_repeats += 3 * len(set(column)) < len(column)
            if (
                above_classes
                or is_usual
                or new_among_repeats > 2
                or (above_ids and not re.search(r"\d", cell))
            ):
                return True
    if (
        len(set(first)) == len(first) > max(MIN_ROWS, 2 * len(set(below[-1])))
        and len(below[-1]) > 1
    ):
        return not any("." in cell and NUMBER.fullmatch(cell) for cell in first)  # Ids of items.
    # Whole numbers above fractions, or beside an empty corner, are the classes' numbers.
    names = [cell for cell in first if cell]
    if not all(cell.isdecimal() for cell in names) or len(set(names)) < len(names):
        return False
    corner = not first[0] and all(row[0] for row in below) and is_numbered(names)
    fractions = all(any(not cell.isdecimal() for cell in row[-len(names) :]) for row in below)
    return corner or (len(names) > 2 and fractions and NUMBER.fullmatch(below[0][-1]) is not None)


def _numbers_are_a_header(first: list[str], table: Table, known: ClassesAndIds) -> bool:
    """A first row such as 0, 1, 2 is a header if the row count says so, or its form does."""
    names = [cell for cell in first if cell]
    rest = [replace(column, cells=column.cells[1:]) for column in table.columns]
    if (
        len(table) < 2
        or not all(re.fullmatch(r"-?\d+", x) for x in names)
        or len(set(names)) < len(table.columns)
    ):
        return False
    fractions = [column.is_fraction for column in rest]
    if names != [str(i) for i in range(len(names))] and not (len(names) > 1 and all(fractions)):
        return False
    unlike = not any(text.lstrip("-").isdecimal() for c in rest for text in c.coded.texts)
    if len(table) - 1 == known.rows or (known.rows is None and (unlike or len(names) > 3)):
        return True
    if known.rows is None and any(fractions):
        raise InputError(
            f"The first row of {table.source} could be a header or data. Say which: --header yes "
            "or --header no."
        )
    return False


def _blank_rows(table: Table) -> Array:
    blank = np.ones(len(table), bool)
    if any(column.is_typed for column in table.columns):
        return ~blank
    for column in table.columns:
        if column.floats is not None or "" not in column.coded.texts:
            return np.zeros(len(table), bool)
        blank &= column.coded.spread([not text for text in column.coded.texts])
    return blank


def _body(grid: Grid, skip: int, width: int, header: list[str] | None) -> Table:
    """Without blank rows, and without blank columns that have no heading."""
    table = replace(grid.body(skip, width), prefix=grid.prefix)
    names = [*map(undefuse, header or ()), *[""] * width]
    columns = [c if header is None else replace(c, name=names[c.position]) for c in table.columns]
    table = replace(table, columns=[c for c in columns if c.name or not c.is_blank])
    if not table.columns or (blank := _blank_rows(table)).all():
        raise EmptyError(f"{grid.source} has no rows of data. Check the file.")
    if not blank.any():
        return table
    # Lines are counted without blank rows already.
    return replace(table.take(np.flatnonzero(~blank)), place=table.place)


def table_below(grid: Grid, skip: int) -> Table:
    """Read the rows after `skip`. The last of those is the header, if it is as wide as they are."""
    width, last = usual_width(grid.head[skip:]), grid.head[skip - 1] if skip else []
    return _body(grid, skip, width, last if len(last) == width else None)


def below_header(grid: Grid | Table, known: ClassesAndIds) -> Table:
    if isinstance(grid, Table):
        return grid
    if not grid.head:
        raise EmptyError(f"{grid.source} is empty. Check the file.")
    if len(grid.head) > 2 and grid.head[2][0].startswith('{"ImportId"'):
        return _body(grid, 3, len(grid.head[0]), grid.head[0])  # Qualtrics writes three headers.
    # numpy.savetxt puts "# " before its header.
    top, *below = grid.head
    is_comment = top[0] == "#" and len(top) > 1 and len(top) != usual_width(grid.head)
    head = [top[1:] if is_comment else top, *below]
    width, skip = usual_width(head), 0
    while skip < min(MAX_TITLE_ROWS, len(head) - 1) and _is_title(
        head[skip], width, head[skip + 1 :], known
    ):
        skip += 1
    first = [head[skip][0].removeprefix("# "), *head[skip][1:]]
    if len(first) == width - 1 and not any(map(NUMBER.fullmatch, first)):
        first = ["", *first]  # R leaves out the heading of its row names.
    width, stated = max(width, len(first)), known.options.header
    if stated == "no" or not (stated or _is_header(first, head[skip + 1 :], known)):
        table = _body(grid, skip, width, None)
        if stated or not _numbers_are_a_header(first, table, known):
            return table
    return _body(grid, skip + 1, width, first)
