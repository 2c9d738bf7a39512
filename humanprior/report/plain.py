"""An experiment's tables as they are, for an experiment with no section of its own."""

import pandas as pd

from humanprior.experiments.base import ResultTables
from humanprior.report.document import Block, Column, Section, Table

# By NumPy's letter for the kind of a column. Other columns are shown as text.
_SPECS = {"f": ".4g", "i": "d", "u": "d"}


def _title(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _columns(data: pd.DataFrame) -> list[Column]:
    return [Column(key, _title(key), _SPECS.get(data[key].dtype.kind, "")) for key in data.columns]


def plain_section(experiment: str, result: ResultTables) -> Section:
    tables: list[Block] = [
        Table(f"{experiment}-{name}", f"{_title(name)}.", data, _columns(data))
        for name, data in result.by_name().items()
    ]
    return Section(_title(experiment), tables)
