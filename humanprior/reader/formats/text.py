"""CSV and its relatives. Arrow parses the rows; this finds the separator."""

import csv
import functools
import gzip
import itertools
import json
import re
import shlex
import zlib
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from humanprior.core.errors import InputError
from humanprior.reader.formats.table import (
    HEAD,
    MAX_TEXT_BYTES,
    NUMBER,
    Column,
    Grid,
    Table,
    check_bytes,
    check_shape,
)

# Rarer marks come first: a file with semicolons may well have decimal commas too.
_DELIMITERS = "\t;|,"
MAX_TITLE_ROWS = 10
_WIDE = 20
_PLAIN_FRACTION = re.compile(r"-?\d+\.\d+(e[-+]?\d+)?(?<!\.\d{3})")

# A row's last line, and its cells.
Row = tuple[int, list[str]]


def read_text(path: Path, encoding: str | None = None) -> str:
    """Read a file as Unicode, or in the encoding that the user names."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            raw = file.read(MAX_TEXT_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file ({error}). Copy it again.") from error
    check_bytes(len(raw), MAX_TEXT_BYTES, str(path))
    try:
        text = raw.decode(encoding or json.detect_encoding(raw))
    except LookupError as error:
        raise InputError(f"{path}: {error}. Name one such as cp1252 or shift_jis.") from error
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding or 'Unicode'} text ({error}). Save it as UTF-8 (in Excel, "
            f"'CSV UTF-8'), or name its encoding, as in {shlex.quote(f'{path}::encoding=cp1252')}"
        ) from error
    if "\0" in text:
        raise InputError(
            f"{path} is not a text file. Give it its own ending, such as .npy or .csv.gz, or save "
            "it as CSV."
        )
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.lstrip("\ufeff").rstrip("\x1a")


def _lines(text: str) -> Iterator[re.Match[str]]:
    return re.finditer(r".+\n?|\n", text)


def _rows(text: str, delimiter: str | None, source: str, strict: bool = False) -> Iterator[Row]:
    """Rows that are not blank. A delimiter of None stands for runs of spaces."""
    lines = (line[0] for line in _lines(text))
    if delimiter is None:
        lines, delimiter = (line.strip() for line in lines), " "
    csv.field_size_limit(MAX_TEXT_BYTES)
    reader, last = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 0
    try:
        for row in reader:
            check_shape((1, len(row) or 1), 0, f"Line {reader.line_num} of {source}")
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
            last = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{source}, line {last + 1}: {error}. Check its quotation marks."
        ) from error


def usual_width(head: Sequence[list[str]]) -> int:
    """The commonest count of cells, after any titles."""
    widths = Counter(map(len, head[min(MAX_TITLE_ROWS, len(head) // 2) :]))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _head(text: str, delimiter: str | None, source: str) -> list[Row]:
    """Enough rows to see the layout: fewer, where they are very long."""
    count = min(HEAD, max(30, 2**18 // (1 + max(map(len, text[: 2**18].split("\n"))))))
    return list(itertools.islice(_rows(text, delimiter, source), count))


def _delimiter(text: str, source: str) -> str | None:
    """The one that gives most rows the same width, and leaves the fewest quotation marks."""
    scores = {}
    for delimiter in (mark for mark in _DELIMITERS if mark in text[: 2**20]):
        head = [cells for _, cells in _head(text, delimiter, source)]
        if (width := usual_width(head)) > 1:
            alike = sum(len(cells) == width for cells in head) / len(head)
            scores[delimiter] = alike, -sum("".join(cells).count('"') for cells in head)
    if scores:
        return max(scores, key=scores.__getitem__)
    # Numbers as numpy.savetxt and R write them, perhaps after a file's name or a quoted id.
    first, *rest = (_head(text, None, source) or [(0, [""])])[-1][1]
    is_id = re.search(r"[./]", first) or f'\n"{first}" ' in text
    is_spaced = rest and all(map(NUMBER.fullmatch, rest)) and (is_id or NUMBER.fullmatch(first))
    return None if is_spaced else ","


def _arrow_input(text: str, start: int, source: str) -> Any:
    """Arrow's threads let go of their input late. If Python owned it, they could abort the exit."""
    import pyarrow as pa

    if text.isascii() and len(text) == Path(source).stat().st_size and source[-3:] != ".gz":
        file = pa.OSFile(source)  # The text is the file as it is, and a copy of it would be slow.
        file.seek(start)
        return file
    with pa.BufferOutputStream() as copy:
        copy.write(text[start:].encode())
        return pa.BufferReader(copy.getvalue())


def _regular_columns(
    body: Any, delimiter: str, floats: list[bool], is_quoted: bool
) -> list[Column]:
    """No columns where the rows differ in width, or where one of `floats` has other text."""
    import pyarrow as pa
    from pyarrow import csv as arrow

    types = {str(i): pa.float64() if is_float else pa.string() for i, is_float in enumerate(floats)}
    try:
        table = arrow.read_csv(
            body,
            arrow.ReadOptions(
                column_names=list(types), block_size=2**22 if len(floats) < 5000 else 2**25
            ),
            arrow.ParseOptions(delimiter=delimiter, newlines_in_values=is_quoted),
            arrow.ConvertOptions(column_types=types, null_values=[], check_utf8=False),
        )
    except pa.ArrowInvalid:
        return []
    whole = (cells.combine_chunks() for cells in table.columns)
    return [Column(np.from_dlpack(x) if floats[i] else x, None, i) for i, x in enumerate(whole)]


def padded_columns(rows: Iterator[Row], width: int, source: str) -> list[Column]:
    kept = []
    for line, cells in rows:
        if any(cells[width:]):
            raise InputError(
                f"{source}, line {line}: {len(cells)} cells, where other rows have {width}. "
                "Quote any text that holds the separator."
            )
        kept.append(cells[:width] + [""] * (width - len(cells)))
    return [Column.of(cells, None, i) for i, cells in enumerate(zip(*kept, strict=True))]


def _quick_columns(
    text: str, source: str, lines_above: int, delimiter: str, row: list[str], width: int
) -> list[Column]:
    """Through Arrow, or no columns if the file is too untidy for it. `row` is any row of data."""
    mark = re.escape(delimiter)
    has_space_before_quotes = re.search(f'{mark} +"[^{mark}\n]', text[: 2**16])
    if has_space_before_quotes or not delimiter.isascii():
        return []
    above = "".join(line[0] for line in itertools.islice(_lines(text), lines_above))
    body, is_quoted = functools.partial(_arrow_input, text, len(above), source), '"' in text
    as_text = [False] * width
    # Most of a wide table is scores, and these parse fastest straight to numbers.
    # Its outer columns stay text, since as a number the id 12.10 would be 12.1.
    if width == len(row) > _WIDE:
        inner = [bool(_PLAIN_FRACTION.fullmatch(cell)) for cell in row[3:-3]]
        floats = [*as_text[:3], *inner, *as_text[-3:]]
        if columns := _regular_columns(body(), delimiter, floats, is_quoted):
            return columns
    return _regular_columns(body(), delimiter, as_text, is_quoted)


def _has_line_breaks(table: Table, text: str, skipped: int) -> bool:
    if (
        '"' not in text
        or not table.columns
        or len(table) >= text.count("\n") + (text[-1] != "\n") - skipped
    ):
        return False
    return any("\n" in cell for c in table.columns if c.floats is None for cell in c.coded.texts)


def read_csv(text: str, source: str) -> Grid:
    if stated := re.match(r'"?sep=([^\n"])"?\n', text):
        delimiter: str | None = stated[1]
        text = text[stated.end() - 1 :]
    else:
        delimiter = _delimiter(text, source)
    head = _head(text, delimiter, source)

    def rows(skip: int) -> Iterator[Row]:
        return itertools.islice(_rows(text, delimiter, source), skip, None)

    def body(skip: int, width: int) -> Table:
        lines_above = head[skip - 1][0] if skip else 0
        quick = delimiter and _quick_columns(
            text, source, lines_above, delimiter, head[-1][1], width
        )
        columns = quick or padded_columns(rows(skip), width, source)
        table = Table(
            source, columns, place=lambda row: f"line {next(rows(skip + row), (row,))[0]}"
        )
        if _has_line_breaks(table, text, lines_above):
            # A quotation mark that is never closed would swallow the rows below it.
            deque(_rows(text, delimiter, source, strict=True), 0)
        return table

    return Grid(source, [cells for _, cells in head], body)
