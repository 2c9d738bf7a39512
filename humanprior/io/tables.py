"""Write tables to CSV, TSV or Parquet a block at a time, and store a study's result tables.

pandas and Arrow are imported late, since they would double the time of a small `apply`.
"""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from humanprior.core.types import Array
from humanprior.io.atomic import replacing
from humanprior.io.ownership import Kind, replacing_own

if TYPE_CHECKING:
    import pandas as pd

Columns = dict[str, Array]
Tables = dict[str, "pd.DataFrame"]
ENDINGS = (".parquet", ".csv", ".tsv")
# Text that a spreadsheet would run as a formula.
_FORMULA = re.compile(r"'*(?:[=@\t\r]|[+-](?![\d.]+$))")


def _array(values: Array | list[str]) -> Any:
    """Hand numbers or texts to Arrow. This avoids `pyarrow.array`, which imports pandas."""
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
    """Turn a column into Arrow text, quoted as Python's csv module would."""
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


def _write_csv(draft: Path, blocks: Iterable[Columns], delimiter: str) -> None:
    with draft.open("wb") as file:
        for index, columns in enumerate(blocks):
            if index == 0:
                csv.writer(heading := io.StringIO(), delimiter=delimiter).writerow(
                    map(defuse, columns)
                )
                file.write(heading.getvalue().encode())
            file.write(_lines(list(columns.values()), delimiter))


def _write_parquet(draft: Path, blocks: Iterable[Columns]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = map(pa.table, blocks)
    waiting = [next(tables)]
    with pq.ParquetWriter(draft, waiting[0].schema) as writer:
        for table in tables:
            # Many small row groups would bloat the file's index.
            if sum(part.nbytes for part in waiting) > 2**26:
                writer.write_table(pa.concat_tables(waiting))
                waiting = []
            waiting.append(table)
        writer.write_table(pa.concat_tables(waiting))


def write_table(path: Path, kind: Kind, blocks: Iterable[Columns]) -> None:
    """Write blocks of named columns as one table, in the format that the path's ending names."""
    ending = path.suffix.lower()
    with replacing_own(path, kind) as draft:
        if ending == ".parquet":
            _write_parquet(draft, blocks)
        else:
            _write_csv(draft, blocks, "\t" if ending == ".tsv" else ",")


def write_tables(folder: Path, tables: Tables) -> None:
    """Store each result table as a Parquet file, which keeps its types and text exactly."""
    with replacing(folder) as draft:
        draft.mkdir()
        for name, table in tables.items():
            table.to_parquet(draft / f"{name}.parquet", index=False)


def read_tables(folder: Path) -> Tables:
    """Read the tables that `write_tables` stored."""
    import pandas as pd

    return {path.stem: pd.read_parquet(path) for path in sorted(folder.glob("*.parquet"))}


def defuse(text: str) -> str:
    """Put an apostrophe before text that would be a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def undefuse(text: str) -> str:
    """Undo `defuse`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
