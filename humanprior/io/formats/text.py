"""CSV and its relatives. Arrow parses the rows; this finds the separator."""

import csv
import gzip
import itertools
import json
import re
import zlib
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from humanprior.errors import InputError, warn
from humanprior.io.formats import limits
from humanprior.io.formats.numbers import NUMBER
from humanprior.io.formats.table import HEAD, Column, Grid, Table

# Rarer marks come first: a file with semicolons may well have decimal commas too.
_DELIMITERS = "\t;|,"
MAX_TITLE_ROWS = 10

# A row's last line, and its cells.
Row = tuple[int, list[str]]


def read_text(path: Path) -> str:
    from bs4.dammit import UnicodeDammit

    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            raw = file.read(limits.MAX_TEXT_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file ({error}). Copy it again.") from error
    limits.check_bytes(len(raw), limits.MAX_TEXT_BYTES, str(path))
    # Encodings are tried in this order. Libraries that guess misread short UTF-8 files.
    decoded = UnicodeDammit(raw, [json.detect_encoding(raw), "cp1252", "latin-1"])
    text = decoded.unicode_markup or ""
    if "\0" in text:
        raise InputError(
            f"{path} is not a text file. Give it its own ending, such as .npy or .csv.gz, or save it "
            "as CSV."
        )
    if not (decoded.original_encoding or "utf").startswith("utf"):
        warn(
            f"{path} is not UTF-8, so it is read as Windows-1252. If names look wrong, save it as UTF-8."
        )
    text = (
        text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        if "\r" in text
        else text
    )
    return text.lstrip("\ufeff").rstrip("\x1a")


def _lines(text: str) -> Iterator[re.Match[str]]:
    return re.finditer(r".+\n?|\n", text)


def _rows(text: str, delimiter: str | None, source: str, strict: bool = False) -> Iterator[Row]:
    """Rows that are not blank. A delimiter of None stands for runs of spaces."""
    lines = (line[0] for line in _lines(text))
    if delimiter is None:
        yield from ((n, line.split()) for n, line in enumerate(lines, 1) if line.strip())
        return
    csv.field_size_limit(limits.MAX_TEXT_BYTES)
    reader, last = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 0
    try:
        for row in reader:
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
    # Numbers as numpy.savetxt writes them, perhaps after a file's name.
    first, *rest = (_head(text, None, source) or [(0, [""])])[-1][1]
    is_spaced = (
        rest
        and all(map(NUMBER.fullmatch, rest))
        and (NUMBER.fullmatch(first) or re.search(r"[./]", first))
    )
    return None if is_spaced else ","


def _regular_columns(text: str, delimiter: str, width: int) -> list[Column] | None:
    """None where the rows differ in width, which Arrow does not read."""
    import pyarrow as pa
    from pyarrow import csv as arrow

    names = [str(i) for i in range(width)]
    try:
        table = arrow.read_csv(
            pa.BufferReader(text.encode()),
            arrow.ReadOptions(column_names=names, block_size=2**24),
            arrow.ParseOptions(delimiter=delimiter, newlines_in_values='"' in text),
            arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    return [Column(cells.combine_chunks(), None, i) for i, cells in enumerate(table.columns)]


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


def _has_line_breaks(columns: list[Column]) -> bool:
    return any("\n" in text for c in columns if c.floats is None for text in c.coded.texts)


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
        start = (
            next(itertools.islice(_lines(text), head[skip - 1][0] - 1, None)).end() if skip else 0
        )
        is_plain = delimiter and delimiter.isascii() and f'{delimiter} "' not in text[: 2**16]
        columns = _regular_columns(text[start:], str(delimiter), width) if is_plain else None
        columns = columns or padded_columns(rows(skip), width, source)
        if (
            '"' in text
            and columns
            and len(columns[0]) < text.count("\n", start, len(text.rstrip())) + 1
            and _has_line_breaks(columns)
        ):
            # A quotation mark that is never closed would swallow the rows below it.
            deque(_rows(text, delimiter, source, strict=True), 0)
        return Table(source, columns, place=lambda row: f"line {next(rows(skip + row), ('?',))[0]}")

    return Grid(source, [cells for _, cells in head], body)
