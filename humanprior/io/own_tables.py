"""How our tables, in CSV or Parquet, are told from a user's."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from humanprior.io.own_npy import same_values
from humanprior.io.ownership import Kind
from humanprior.io.spreadsheet import defuse

_KEY = b"humanprior"
# Of a CSV file, only this much is looked at, or one row, so that a small `apply` stays quick.
_SAMPLE_CHARACTERS = 2**15


def _is_our_number(text: str) -> bool:
    """A float's shortest text, as Arrow writes it or, in earlier releases, as NumPy does."""
    if not 0 <= (value := float(text)) <= 1.001:
        return False
    as_arrow = (
        partial(np.format_float_scientific, trim="-", exp_digits=1)
        if 0 < value < 1e-6
        else partial(np.format_float_positional, trim="0")
    )
    return any(
        text == str(x) or text == as_arrow(x) for x in (np.float32(value), np.float64(value))
    )


def _is_our_row(headings: list[str], row: list[str]) -> bool:
    """[id], a probability for each class, [top1, top1_prob...], [set] or [review]."""
    cells = list(zip(headings, row, strict=True))
    if re.fullmatch("set_*", headings[-1]) and row[-1].startswith("["):
        json.loads(cells.pop()[1])
    if re.fullmatch("review_*", headings[-1]) and row[-1] in ("True", "False"):
        cells.pop()
    while len(cells) > 3 and re.fullmatch(r"top\d+_prob_*", cells[-1][0]):
        del cells[-2:]
    # A class may be called "id" too.
    starts = (0, 1) if re.fullmatch("id_*", headings[0]) else (0,)
    return any(_are_probabilities([text for _, text in cells[start:]]) for start in starts)


def _are_probabilities(texts: list[str]) -> bool:
    try:
        return all(map(_is_our_number, texts)) and abs(sum(map(float, texts)) - 1) < 1e-5
    except ValueError:
        return False


def _csv_rows(file: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    """The first rows, if writing them again gives the same quotes and line ends."""
    seen: list[str] = []

    def lines() -> Iterator[str]:
        for line in file:
            seen.append(line)
            yield line

    size = 0
    for index, row in enumerate(csv.reader(lines(), delimiter=delimiter)):
        csv.writer(again := io.StringIO(newline=""), delimiter=delimiter).writerow(row)
        if again.getvalue() != "".join(seen):
            raise ValueError("another writer's form")
        yield row
        size += again.tell()
        seen.clear()
        if index and size > _SAMPLE_CHARACTERS:
            return


def csv_kind(delimiter: str) -> Kind:
    """CSV has no room for a mark that every reader skips, so its form has to tell."""

    def is_ours(path: Path) -> bool:
        try:
            with path.open(encoding="utf-8", newline="") as file:
                headings, *rows = _csv_rows(file, delimiter)
            return bool(rows) and all(_is_our_row(headings, row) for row in rows)
        except (ValueError, IndexError, csv.Error):
            return False

    return Kind("a table of predictions", is_ours)


def headed_kind(name: str, headings: Sequence[str], number: str, delimiter: str) -> Kind:
    """Our form, with just these headings, and unrounded floats in the column called `number`."""

    def is_ours(path: Path) -> bool:
        try:
            with path.open(encoding="utf-8", newline="") as file:
                found, *rows = _csv_rows(file, delimiter)
            place = found.index(number)
            return found == list(map(defuse, headings)) and all(
                _is_our_number(row[place]) for row in rows
            )
        except (ValueError, IndexError, csv.Error):
            return False

    return Kind(f"a table of {name} with these columns", is_ours)


def parquet_mark(rows: int, columns: int, name: str) -> dict[bytes, bytes]:
    """With the shape, since pyarrow copies metadata into a table that a user makes from ours."""
    return {_KEY: json.dumps({"kind": name, "shape": [rows, columns]}).encode()}


def parquet_holds(path: Path, rows: int, tables: Iterable[Any]) -> bool:
    """Whether a file holds these Arrow tables. It stops at the first one that differs."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        batches, old = file.iter_batches(1024), file.schema_arrow.empty_table()
        for new in tables:
            if file.metadata.num_rows != rows or old.column_names != new.column_names:
                return False
            while len(old) < len(new):
                old = pa.concat_tables([old, pa.Table.from_batches([next(batches)])])
            pairs = zip(old[: len(new)].columns, new.columns, strict=True)
            if not all(same_values(a.to_numpy(), b.to_numpy()) for a, b in pairs):
                return False
            old = old[len(new) :]
    return True


def parquet_kind(unmarked: Callable[[Path], bool], name: str = "predictions") -> Kind:
    """`unmarked` judges the files with no metadata at all, as the first release wrote them."""

    def is_ours(path: Path) -> bool:
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            described = pq.read_metadata(path)
            notes = dict(described.metadata or {})
            notes.pop(b"ARROW:schema", None)
            if notes:
                return notes == parquet_mark(described.num_rows, described.num_columns, name)
            return unmarked(path)
        except pa.ArrowException:
            return False

    return Kind(f"a table of {name}", is_ours)
