"""Open `FILE` or `FILE::SELECTOR`, in any format, as an array or a table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from humanprior.errors import InputError, listing
from humanprior.io.reading import limits, vocabulary
from humanprior.io.reading.arrays import FORMATS, read_arrays
from humanprior.io.reading.label_studio import read_label_studio
from humanprior.io.reading.table import Column, Options, Table
from humanprior.io.reading.text import read_csv

_REFUSED = {
    ".pkl": "pickles are never loaded",
    ".pickle": "pickles are never loaded",
    ".xlsx": "workbooks are not read",
    ".xls": "workbooks are not read",
}


@dataclass(frozen=True)
class ArrayFile:
    """An array, with the ids and class names that lay beside it."""

    values: Any
    ids: Any = None
    classes: Any = None


def _as_text(values: Any) -> Any:
    return np.char.decode(values[:], "utf-8", "replace") if values.dtype.kind == "S" else values


def split_name(name: str) -> tuple[Path, str | None]:
    file, separator, selector = name.partition("::")
    if not Path(file).exists():
        raise InputError(f"{file} does not exist. Check the path.")
    return Path(file), selector if separator else None


def _read_parquet(path: Path) -> Table:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    def parts(name: str, values: Any) -> list[tuple[str, Any]]:
        """Equally long lists become `name[0]`, `name[1]`... Other nesting is left out."""
        if pa.types.is_nested(values.type):
            if (
                not hasattr(values.type, "value_type")
                or len(pc.list_value_length(values).unique()) > 1
            ):
                return []
            flat = parts(name, pc.list_flatten(values))
            matrix = flat[0][1].reshape(len(values), -1) if len(flat) == 1 else np.empty((0, 0))
            return [(f"{name}[{i}]", column) for i, column in enumerate(matrix.T)]
        if pa.types.is_binary(values.type):
            return []
        if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
            return [(name, values.to_numpy())]
        texts = pc.utf8_trim_whitespace(values.cast(pa.string())).fill_null("")
        return [(name, np.array(texts.to_pylist(), np.dtypes.StringDType()))]

    try:
        with pq.ParquetFile(path) as file:
            described = file.metadata
            groups = [described.row_group(i) for i in range(described.num_row_groups)]
            cells = sum(
                group.column(i).num_values for group in groups for i in range(group.num_columns)
            )
            limits.check_shape((described.num_rows, described.num_columns), 8, str(path))
            limits.check_bytes(8 * cells, limits.MAX_BYTES, str(path))
            table = file.read()
        found = [
            part
            for name, values in zip(table.column_names, table.columns, strict=True)
            for part in parts(name, values)
        ]
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} is damaged, or not a Parquet table of numbers and text ({error})."
        ) from error
    if not found:
        raise InputError(f"{path} has no column of numbers, text or equally long lists.")
    # pandas stores a nameless index last.
    return Table(
        str(path),
        [Column(i, re.sub(r"^__index_level_0__$", "", n), c) for i, (n, c) in enumerate(found)],
    )


def open_file(
    name: str, role: str, classes: Sequence[str], options: Options
) -> tuple[ArrayFile | Table, str | None]:
    """The content, and the selector of columns if one is left to apply."""
    path, selector = split_name(name)
    suffix = path.suffix.lower()
    if suffix in _REFUSED:
        raise InputError(
            f"{path}: {_REFUSED[suffix]}. Save it as CSV, Parquet or {listing(FORMATS, 6)}."
        )
    try:
        if suffix in FORMATS or path.is_dir():
            values, extras = read_arrays(
                path, selector, vocabulary.KEYS.get(role, ()), ("ids", "classes")
            )
            if "columns" not in extras:
                beside = {key: _as_text(value[:].ravel()) for key, value in extras.items()}
                return ArrayFile(_as_text(values), **beside), None
            matrix = np.asarray(values[:]).reshape(values.shape[0], -1)
            return Table(str(path), [Column(i, None, c) for i, c in enumerate(matrix.T)]), selector
        if suffix == ".json":
            return read_label_studio(path, selector, options.id_column), None
        return _read_parquet(path) if suffix in (".parquet", ".pq") else read_csv(
            path, classes, options
        ), selector
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
