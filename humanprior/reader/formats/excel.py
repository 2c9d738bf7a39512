"""Workbooks: .xlsx, .xlsm, .xlsb, .xls and .ods."""

from pathlib import Path

from humanprior.data.coded import text_of
from humanprior.errors import InputError, listing, unknown
from humanprior.reader.formats.table import HEAD, Grid, Table
from humanprior.reader.formats.text import padded_columns


def read_workbook(path: Path, sheet: str | None) -> Grid:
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
    source = str(path) if len(sheets) == 1 else f"{path} (sheet {sheet})"
    cells = (
        [text_of(x).strip() for x in row] for row in sheets[sheet].to_python(skip_empty_area=False)
    )
    rows = [(line, row) for line, row in enumerate(cells, 1) if any(row)]
    margin = min((next(i for i, cell in enumerate(row) if cell) for _, row in rows), default=0)
    rows = [(line, row[margin:]) for line, row in rows]

    def body(skip: int, width: int) -> Table:
        columns = padded_columns(iter(rows[skip:]), width, source)
        return Table(source, columns, place=lambda row: f"row {rows[skip + row][0]}")

    return Grid(source, [row for _, row in rows[:HEAD]], body)
