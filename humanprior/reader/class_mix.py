"""A file that states how common each class is."""

from typing import Any

from humanprior.data.checks import check_classes
from humanprior.data.weights import UNIFORM
from humanprior.errors import InputError
from humanprior.reader.formats.files import open_file
from humanprior.reader.formats.table import Grid
from humanprior.reader.roles.header import below_header
from humanprior.reader.roles.known import Known
from humanprior.reader.roles.selectors import select


def read_class_mix(name: str, known: Known) -> Any:
    """Shares by class name where the file has names, and else in class order."""
    if name == UNIFORM:
        return name
    content, selector = open_file(name, ("class_mix",))
    table = (below_header(content, known) if isinstance(content, Grid) else content).as_columns()
    columns = select(table, selector).columns or table.columns
    if len(table) == 1:
        names, shares = [c.name for c in columns], table.numbers(columns, None)[0]
        return dict(zip(check_classes(names), shares, strict=True)) if all(names) else shares
    if len(columns) > 2:
        raise InputError(
            f"{table.source} has {len(columns)} columns. Give a column of classes and a column of "
            f"shares, or pick them: {table.source}::CLASS,SHARE"
        )
    shares = table.numbers(columns[-1:], None)[:, 0]
    if len(columns) == 1:
        return shares
    return dict(zip(check_classes(columns[0].coded.array().tolist()), shares, strict=True))
