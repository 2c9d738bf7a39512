"""Open a file of any format that is read, and name those that are not."""

import re
from collections.abc import Collection
from pathlib import Path

from humanprior.errors import InputError
from humanprior.reader.formats.arrays import FORMATS, read_arrays
from humanprior.reader.formats.excel import read_workbook
from humanprior.reader.formats.json_files import read_json
from humanprior.reader.formats.parquet import parts_in, read_parquet
from humanprior.reader.formats.table import Grid, Table
from humanprior.reader.formats.text import read_csv, read_text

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


def ending_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_file(name: str, usual_keys: Collection[str]) -> tuple[Grid | Table, str | None]:
    """The content, and what is left of the selector once it has picked an array or a sheet."""
    path, selector = split_name(name)
    ending = ending_of(path)
    for endings, (kind, tool) in _NOT_READ.items():
        if ending in endings.split():
            raise InputError(f"{path} is {kind}, so it is not read. Convert it with {tool}.")
    try:
        if path.is_dir() and not any(
            (path / x).exists() for x in ("zarr.json", ".zgroup", ".zarray")
        ):
            if not parts_in(path):
                raise InputError(
                    f"{path} is a folder with no Zarr store or Parquet parts in it. Name a file of "
                    "scores, labels or votes. Images go through the pipeline (humanprior init)."
                )
            return read_parquet(path), selector
        if path.suffix.lower() in FORMATS or path.is_dir():
            return read_arrays(path, selector, usual_keys)
        if ending in (".parquet", ".pq"):
            return read_parquet(path), selector
        if ending in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
            sheet = re.fullmatch(r"sheet=([^,]*),?(.*)", selector or "")
            return read_workbook(path, sheet and sheet[1]), (
                sheet[2] or None
            ) if sheet else selector
        text = read_text(path)
        is_json = ending in (".json", ".jsonl", ".ndjson") or re.match(r'\s*(\[\s*)*\{\s*"', text)
        return (read_json if is_json else read_csv)(text, str(path)), selector
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
