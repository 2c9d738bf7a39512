"""Parquet files, and folders of Parquet parts."""

from pathlib import Path
from typing import Any

import numpy as np

from humanprior.errors import InputError
from humanprior.reader.formats import limits
from humanprior.reader.formats.table import Column, Table


def parts_in(folder: Path) -> list[Path]:
    """In the order of their numbers, so that part 10 follows part 9."""
    found = [p for p in folder.rglob("*") if p.suffix in (".parquet", ".pq") and p.is_file()]
    shown = [p for p in found if not any(x[0] in "._" for x in p.relative_to(folder).parts)]
    return sorted(shown, key=lambda part: (part.parent, len(part.name), part.name))


def _cells(values: Any) -> Any:
    import pyarrow as pa

    if pa.types.is_nested(values.type):
        return values.to_numpy()
    if pa.types.is_floating(values.type) or (
        pa.types.is_integer(values.type) and not values.null_count
    ):
        return values.to_numpy()
    return values.cast(pa.string()).fill_null("").combine_chunks()


def read_parquet(path: Path) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    parts = parts_in(path) if path.is_dir() else [path]
    try:
        described = [pq.read_metadata(part) for part in parts]
        groups = [part.row_group(i) for part in described for i in range(part.num_row_groups)]
        cells = sum(g.column(i).num_values for g in groups for i in range(g.num_columns))
        limits.check_shape(
            (sum(x.num_rows for x in described), described[0].num_columns), 8, str(path)
        )
        limits.check_bytes(8 * cells, limits.MAX_BYTES, str(path))
        table = pq.read_table(parts) if path.is_dir() else pq.ParquetFile(path).read()
        # pandas stores a nameless index last.
        columns = [
            Column(_cells(values), name.replace("__index_level_0__", ""), i)
            for i, (name, values) in enumerate(zip(table.column_names, table.columns, strict=True))
            if not pa.types.is_binary(values.type)
        ]
        if not columns or not np.all([len(column) for column in columns]):
            raise InputError(f"{path} has no rows of numbers or text. Check the file.")
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} is not a Parquet table of numbers and text, or is damaged ({error})."
        ) from error
    return Table(str(path), columns)
