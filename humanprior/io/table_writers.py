"""Write a table, given as blocks of named columns, to CSV, TSV or Parquet."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from humanprior.core.types import Array
from humanprior.errors import unknown
from humanprior.io import own_tables
from humanprior.io.ownership import Kind, check_output, replacing_own
from humanprior.io.spreadsheet import defuse

Columns = dict[str, Array]


def delimiter_of(path: Path) -> str:
    return "\t" if path.suffix.lower() == ".tsv" else ","


def _array(values: Array | list[str]) -> Any:
    """Numbers or texts for Arrow. `pyarrow.array` imports pandas, which doubles a small `apply`."""
    import pyarrow as pa

    if isinstance(values, list):
        encoded = [text.encode() for text in values]
        ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
        kind, parts = pa.string(), [ends, b"".join(encoded)]
    else:
        native = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
        kind, parts = pa.from_numpy_dtype(native.dtype), [native]
    return pa.Array.from_buffers(kind, len(values), [None, *map(pa.py_buffer, parts)])


def _cells(values: Array, delimiter: str) -> Any:
    """A column as Arrow text, quoted as Python's csv module would."""
    import pyarrow.compute as pc

    if values.dtype.kind in "fiu":
        texts = _array(values).cast("string")
        # The shortest text that gives a float back, as in 0.25 and 1.0, never 0.250 or 1.
        is_whole = (values == 0) | (values == 1)
        if values.dtype.kind != "f" or not is_whole.any():
            return texts
        endings = _array(["", ".0"]).take(_array(is_whole.view(np.uint8)))
        return pc.binary_join_element_wise(texts, endings, _array([""])[0])
    texts = _array(list(map(defuse, values.astype(str).tolist())))
    quote, nothing = _array(['"', ""])
    doubled = pc.replace_substring(texts, '"', '""')
    quoted = pc.binary_join_element_wise(quote, doubled, quote, nothing)
    return pc.if_else(pc.match_substring_regex(texts, f'[{delimiter}"\r\n]'), quoted, texts)


def _lines(columns: Sequence[Array], delimiter: str) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    separator, line_end, nothing = _array([delimiter, "\r\n", ""])
    rows = pc.binary_join_element_wise(*(_cells(x, delimiter) for x in columns), separator)
    lines = pc.binary_join_element_wise(rows, nothing, line_end)
    every = pa.ListArray.from_arrays(_array(np.array([0, len(lines)], np.int32)), lines)
    return pc.binary_join(every, nothing)[0].as_buffer()


def write_csv(path: Path, kind: Kind, blocks: Iterable[Columns]) -> None:
    delimiter = delimiter_of(path)
    with replacing_own(path, kind) as draft, draft.open("wb") as file:
        for index, columns in enumerate(blocks):
            if index == 0:
                csv.writer(heading := io.StringIO(), delimiter=delimiter).writerow(
                    map(defuse, columns)
                )
                file.write(heading.getvalue().encode())
            file.write(_lines(list(columns.values()), delimiter))


def write_parquet(path: Path, kind: Kind, blocks: Iterable[Columns], rows: int, name: str) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = map(pa.table, blocks)
    waiting = [next(tables)]
    mark = own_tables.parquet_mark(rows, waiting[0].num_columns, name)
    schema = waiting[0].schema.with_metadata(mark)
    with replacing_own(path, kind) as draft, pq.ParquetWriter(draft, schema) as writer:
        for table in tables:
            # Many small row groups would bloat the file's index.
            if sum(part.nbytes for part in waiting) > 2**26:
                writer.write_table(pa.concat_tables(waiting))
                waiting = []
            waiting.append(table)
        writer.write_table(pa.concat_tables(waiting))


@dataclass(frozen=True)
class TableFile:
    """A table with fixed `headings`. `name` says what it lists, and `number` heads a float."""

    path: Path
    name: str
    headings: Sequence[str]
    number: str

    @property
    def _is_parquet(self) -> bool:
        return self.path.suffix.lower() == ".parquet"

    @property
    def _kind(self) -> Kind:
        if self._is_parquet:
            return own_tables.parquet_kind(lambda _: False, self.name)
        return own_tables.headed_kind(
            self.name, self.headings, self.number, delimiter_of(self.path)
        )

    def check(self) -> None:
        """Refuse before the work."""
        endings = (".csv", ".tsv", ".parquet")
        if self.path.suffix.lower() not in endings:
            raise unknown(f"ending of {self.path}:", self.path.suffix, endings)
        check_output(self.path, self._kind)

    def write(self, blocks: Iterable[Sequence[Array]], rows: int) -> None:
        """Each block has one array for each heading."""
        named = (dict(zip(self.headings, block, strict=True)) for block in blocks)
        if self._is_parquet:
            write_parquet(self.path, self._kind, named, rows, self.name)
        else:
            write_csv(self.path, self._kind, named)
