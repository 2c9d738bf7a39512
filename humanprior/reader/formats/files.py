"""Open a file of any format that is read, and name those that are not."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from humanprior.core.errors import InputError, listing, unknown
from humanprior.data.coded import text_of
from humanprior.reader.formats.arrays import FORMATS, read_arrays
from humanprior.reader.formats.nested import read_cvat, read_json
from humanprior.reader.formats.table import (
    HEAD,
    MAX_BYTES,
    Column,
    Grid,
    Table,
    check_bytes,
    check_shape,
)
from humanprior.reader.formats.text import padded_columns, read_csv, read_text

_PARQUET = (".parquet", ".pq")
_NOT_READ = {
    ".pkl .pickle .joblib": (
        "a pickle, and pickles are never loaded",
        "numpy.save or DataFrame.to_parquet",
    ),
    ".mat": ("a MATLAB file", "MATLAB's writematrix, or numpy.save of scipy.io.loadmat(FILE)[KEY]"),
    ".h5 .hdf5 .hdf .nc": ("an HDF5 file", "numpy.save of h5py.File(FILE)[KEY][:]"),
    ".rds .rdata .rda": ("an R data file", "R's write.csv"),
    ".arrow .feather": ("an Arrow file", "DataFrame.to_parquet of pandas.read_feather(FILE)"),
    ".db .sqlite .sqlite3 .duckdb": ("a database", "its export of one table to CSV"),
    ".zip .tar .tgz .7z .bz2 .xz .zst": (
        "an archive, and only gzip is unpacked",
        "an unpacking tool",
    ),
}


def split_name(name: str) -> tuple[Path, str | None]:
    """The path and the selector of `FILE` or `FILE::SELECTOR`."""
    file, separator, selector = name.partition("::")
    if not Path(file).exists():
        raise InputError(f"{file} does not exist. Check the path.")
    return Path(file), selector if separator else None


def leading(key: str, selector: str | None) -> tuple[str | None, str | None]:
    """Return the value of a `key=` that begins the selector, and the rest of the selector."""
    found = re.fullmatch(rf"{key}=([^,]*),?(.*)", selector or "")
    return (found[1], found[2] or None) if found else (None, selector)


def _is_zarr(path: Path) -> bool:
    return any((path / name).exists() for name in ("zarr.json", ".zgroup", ".zarray"))


def files_in(name: str) -> list[str]:
    """List the files of a folder, each with its selector. A Zarr or Parquet folder is one file."""
    path, selector = split_name(name)
    found = [] if _is_zarr(path) else _shown_in(path)
    if all(file.suffix in _PARQUET for file in found):
        return [name]
    return [f"{file}::{selector}" if selector else str(file) for file in found]


def ending_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _shown_in(folder: Path) -> list[Path]:
    """In the order of their numbers, so that part 10 follows part 9."""
    found = [path for path in folder.rglob("*") if path.is_file()]
    shown = [p for p in found if not any(x[0] in "._~" for x in p.relative_to(folder).parts)]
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


def _read_parquet(path: Path) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    parts = [p for p in _shown_in(path) if p.suffix in _PARQUET] if path.is_dir() else [path]
    if not parts:
        raise InputError(
            f"{path} is a folder with no Zarr store or Parquet parts in it. Name a file of "
            "scores, labels or votes. Images go through the pipeline (humanprior init)."
        )
    try:
        described = [pq.read_metadata(part) for part in parts]
        groups = [part.row_group(i) for part in described for i in range(part.num_row_groups)]
        cells = sum(g.column(i).num_values for g in groups for i in range(g.num_columns))
        check_shape((sum(x.num_rows for x in described), described[0].num_columns), 8, str(path))
        check_bytes(8 * cells, MAX_BYTES, str(path))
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


def _read_workbook(path: Path, sheet: str | None) -> Grid:
    """The named sheet, or the only one of any length."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(
            f"{path} is damaged or locked, or no workbook ({error}). Save it again."
        ) from error
    longest = max((found.height for found in sheets.values()), default=0)
    filled = [name for name, found in sheets.items() if 5 * found.height >= longest]
    if sheet is None and len(filled) != 1:
        options = listing((f"{path}::sheet={name}" for name in filled), 8)
        raise InputError(f"{path} has several sheets. Pick one: {options}.")
    if (sheet := sheet or filled[0]) not in sheets:
        raise unknown(f"sheet in {path}:", sheet, sheets)
    source, prefix = str(path), f"sheet={sheet}," if len(sheets) > 1 else ""
    cells = (
        [text_of(x).strip() for x in row] for row in sheets[sheet].to_python(skip_empty_area=False)
    )
    rows = [(line, row) for line, row in enumerate(cells, 1) if any(row)]
    margin = min((next(i for i, cell in enumerate(row) if cell) for _, row in rows), default=0)
    rows = [(line, row[margin:]) for line, row in rows]

    def body(skip: int, width: int) -> Table:
        columns = padded_columns(iter(rows[skip:]), width, source)
        return Table(source, columns, place=lambda row: f"row {rows[skip + row][0]}")

    return Grid(source, [row for _, row in rows[:HEAD]], body, prefix)


def open_file(name: str, usual_keys: Collection[str]) -> tuple[Grid | Table, str | None]:
    """The content, and what is left of the selector once it has picked an array or a sheet."""
    path, selector = split_name(name)
    ending = ending_of(path)
    for endings, (kind, tool) in _NOT_READ.items():
        if ending in endings.split():
            raise InputError(f"{path} is {kind}, so it is not read. Convert it with {tool}.")
    try:
        if _is_zarr(path) or (path.suffix.lower() in FORMATS and not path.is_dir()):
            return read_arrays(path, selector, usual_keys)
        if ending in _PARQUET or path.is_dir():
            return _read_parquet(path), selector
        if ending in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
            sheet, selector = leading("sheet", selector)
            return _read_workbook(path, sheet), selector
        encoding, selector = leading("encoding", selector)
        text = read_text(path, encoding)
        is_json = ending in (".json", ".jsonl", ".ndjson") or re.match(r'\s*(\[\s*)*\{\s*"', text)
        is_xml = ending == ".xml" or re.match(r"(?i)\s*<(\?xml|!doctype|html|annotations)", text)
        content = (read_json if is_json else read_cvat if is_xml else read_csv)(text, str(path))
        return replace(content, prefix=f"encoding={encoding}," if encoding else ""), selector
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
