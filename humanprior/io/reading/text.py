"""CSV and its relatives, as people really save them."""

import codecs
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from humanprior.core.names import fold, is_numbered
from humanprior.core.types import Array
from humanprior.errors import InputError, warn
from humanprior.io import spreadsheet
from humanprior.io.reading import limits, vocabulary
from humanprior.io.reading.numbers import NUMBER
from humanprior.io.reading.table import Column, Options, Table, word

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# Rarer marks come first: a file with semicolons may well have decimal commas too.
_DELIMITERS = "\t;|,"
_HEAD, _MAX_TITLE_ROWS = 200, 10

Row = tuple[int, list[str]]


def read_text(path: Path) -> str:
    limits.check_bytes(path.stat().st_size, limits.MAX_TEXT_BYTES, str(path))
    raw = path.read_bytes()
    encoding = next((name for mark, name in _MARKS.items() if raw.startswith(mark)), "utf-8")
    if encoding == "utf-8" and b"\0" in raw[:2]:
        encoding = "utf-16-be" if raw[0] == 0 else "utf-16-le"
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError:
        text = raw.decode("cp1252", "replace")
        warn(
            f"{path} is not UTF-8, so it is read as Windows-1252. If names look wrong, save it as "
            "UTF-8."
        )
    if "\0" in text:
        raise InputError(
            f"{path} is not a text file. Save it as CSV, or give it its own ending, such as .npy."
        )
    return re.sub(r"\r\n?", "\n", text.replace("\r\r\n", "\n")).lstrip("\ufeff").rstrip("\x1a")


def _rows(text: str, delimiter: str | None, source: str) -> Iterator[Row]:
    """Rows that are not blank, with their line numbers."""
    if delimiter is None:
        yield from (
            (n, line.split()) for n, line in enumerate(io.StringIO(text), 1) if line.strip()
        )
        return
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(
            f"{source}, line {reader.line_num}: {error}. Check its quotation marks."
        ) from error


def _usual_width(head: Sequence[Row]) -> tuple[int, float]:
    """The commonest width after any titles, and the share of those rows that have it."""
    body = head[min(_MAX_TITLE_ROWS, len(head) // 2) :]
    width, count = max(Counter(len(cells) for _, cells in body).items(), key=lambda x: x[::-1])
    return width, count / len(body)


def _delimiter(text: str, source: str) -> str | None:
    """None stands for runs of spaces, as numpy.savetxt writes."""
    ragged = []
    for delimiter in _DELIMITERS:
        if head := list(itertools.islice(_rows(text, delimiter, source), _HEAD)):
            width, share = _usual_width(head)
            if width > 1 and share >= 0.9:
                return delimiter
            ragged += [delimiter] * (width > 1)
    last = [cells for _, cells in itertools.islice(_rows(text, None, source), _HEAD)][-1:]
    spaced = last and len(last[0]) > 1 and all(map(NUMBER.fullmatch, last[0]))
    return ragged[0] if ragged else None if spaced else ","


def _headings(cells: list[str]) -> int:
    return sum(word(cell) in vocabulary.HEADINGS for cell in cells)


def _is_title(cells: list[str], width: int, below: Sequence[Row], known: set[str]) -> bool:
    """Text above the table: it has the wrong width, or few cells, or the header comes later."""
    filled = [cell for cell in cells if cell]
    if all(NUMBER.fullmatch(cell) or fold(cell) in known for cell in filled):
        return False
    later = (
        _headings(row) for _, row in below[:_MAX_TITLE_ROWS] if not known & set(map(fold, row))
    )
    own = _headings(cells) if len(cells) >= width - 1 else 0
    if (most := max(later, default=0)) or own:
        return most > own and not any(NUMBER.fullmatch(cell) for cell in filled[2:])
    if len(cells) > width:
        return len(filled) != width and not any(map(NUMBER.fullmatch, filled))
    # A header may lack its first cell, above an index.
    widest = max(sum(map(bool, row)) for _, row in below)
    short = len(cells) < width - 1 or (len(filled) == 1 and width > 1)
    return bool(cells[0]) and (short or len(filled) < min(3, widest - (len(cells) < width)))


def _heads_its_column(cell: str, column: list[str], known: set[str], row_has_class: bool) -> bool:
    if not cell or NUMBER.fullmatch(cell) or cell in column:
        return False
    is_class, is_gap = fold(cell) in known, fold(cell) in vocabulary.GAPS
    if 2 * sum(bool(NUMBER.fullmatch(x)) for x in column) > len(column):
        return is_class or not is_gap
    if is_class or is_gap:
        return False
    above_classes = not row_has_class and 2 * sum(fold(x) in known for x in column) > len(column)
    annotator = vocabulary.ONE_ANNOTATOR.fullmatch(word(cell)) and not any(
        vocabulary.ONE_ANNOTATOR.fullmatch(word(x)) for x in column
    )
    return above_classes or bool(annotator) or word(cell) in vocabulary.HEADINGS


def _is_header(first: list[str], below: list[list[str]], known: set[str]) -> bool:
    if not below:
        return not any(NUMBER.fullmatch(cell) or fold(cell) in known for cell in first)
    has_class = any(fold(cell) in known for cell in first)
    for position, cell in enumerate(first):
        column = [row[position] for row in below if position < len(row) and row[position]]
        if _heads_its_column(cell, column, known, has_class):
            return True
    # Whole numbers above fractions, or beside an empty corner, are the classes' numbers.
    names = [cell for cell in first if cell]
    if not all(cell.isdecimal() for cell in names) or len(set(names)) < len(names):
        return False
    corner = not first[0] and all(row[0] for row in below) and is_numbered(names)
    fractions = all(any(not cell.isdecimal() for cell in row[-len(names) :]) for row in below)
    return corner or (len(names) > 2 and fractions and NUMBER.fullmatch(below[0][-1]) is not None)


def _grid(rows: Iterator[Row], width: int, source: str) -> tuple[Array, Array]:
    parts, lines = [], []
    while batch := list(itertools.islice(rows, max(1, 2**18 // width))):
        for line, cells in batch:
            if any(cells[width:]):
                raise InputError(
                    f"{source}, line {line}: {len(cells)} cells, where other rows have {width}. "
                    "Quote any text that holds the separator."
                )
            cells[:] = cells[:width] + [""] * (width - len(cells))
            lines.append(line)
        limits.check_shape((len(lines), width), 16, source)
        parts.append(np.array([cells for _, cells in batch], np.dtypes.StringDType()))
    if not parts:
        raise InputError(f"{source} has no rows of data. Check the file.")
    return np.concatenate(parts), np.array(lines)


def read_csv(path: Path, classes: Sequence[str], options: Options) -> Table:
    source, text, known = str(path), read_text(path), set(map(fold, classes))
    if stated := re.match(r'"?sep=([^\n"])"?\n', text):
        delimiter: str | None = stated[1]
        text = text[stated.end() - 1 :]
    else:
        delimiter = _delimiter(text, source)
    rows = _rows(text, delimiter, source)
    if not (head := list(itertools.islice(rows, _HEAD))):
        raise InputError(f"{source} is empty. Check the file.")
    if delimiter is None and head[0][1][0] == "#":
        del head[0][1][0]
    width = _usual_width(head)[0]
    for _ in range(min(_MAX_TITLE_ROWS, len(head) - 1)):
        if not head[0][1] or _is_title(head[0][1], width, head[1:], known):
            del head[0]
    first = [head[0][1][0].removeprefix("# "), *head[0][1][1:]] if head[0][1] else [""]
    # R leaves out the heading of its row names.
    first = (
        ["", *first] if len(first) == width - 1 and not any(map(NUMBER.fullmatch, first)) else first
    )
    has_header = (
        options.header == "yes"
        if options.header
        else _is_header(first, [c for _, c in head[1:]], known)
    )
    width = max(width, len(first))
    cells, lines = _grid(itertools.chain(head[has_header:], rows), width, source)
    names = [spreadsheet.restore(name) for name in first + [""] * (width - len(first))]
    columns = [
        Column(i, names[i] if has_header else None, _restored(cells[:, i])) for i in range(width)
    ]
    columns = [column for column in columns if column.name or (column.cells != "").any()]
    filled = [cell for cell in first if cell]
    counting = filled == [str(i) for i in range(len(columns))]
    whole = len(set(filled)) == len(columns) > 1 and all(re.fullmatch(r"-?\d+", x) for x in filled)
    above_fractions = whole and not any(replace(c, cells=c.cells[1:]).is_whole for c in columns)
    doubtful = (counting or above_fractions) and not has_header and not options.header
    return Table(source, columns, lines, options.decimal, doubtful)


def _restored(cells: Array) -> Array:
    for row in np.flatnonzero(np.strings.startswith(cells, "'")):
        cells[row] = spreadsheet.restore(cells[row])
    return cells
