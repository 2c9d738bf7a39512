"""Put the report's sections in order, and show plain tables for an experiment that has none."""

import importlib
import importlib.util

import pandas as pd

from humanprior.experiments import registry
from humanprior.experiments.base import ResultTables
from humanprior.experiments.results import Results
from humanprior.report.advice import Shipped
from humanprior.report.document import Element, ReportTable, Section, TableColumn
from humanprior.report.sections import (
    claims,
    conformal,
    evaluate,
    examples,
    prior,
    recommendation,
    reliability,
    shift,
    summary,
    sweeps,
    theory,
    timing,
    trade_off,
)

# Each section, with the result without which it is left out. A new experiment needs no line
# here: its section follows these.
_PLACED = (
    (summary.section, "evaluate"),
    (evaluate.section, "evaluate"),
    (reliability.section, "evaluate"),
    (trade_off.section, "evaluate"),
    (prior.section, "evaluate"),
    (shift.section, "shift"),
    (sweeps.section, "sweeps"),
    (conformal.section, "conformal"),
    (timing.section, "timing"),
    (examples.section, "examples"),
    (theory.section, "theory"),
)


# By NumPy's letter for the kind of a column. Other columns are shown as text.
_SPECS = {"f": ".4g", "i": "d", "u": "d"}


def _title(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _columns(data: pd.DataFrame) -> list[TableColumn]:
    return [
        TableColumn(key, _title(key), _SPECS.get(data[key].dtype.kind, "")) for key in data.columns
    ]


def plain_section(experiment: str, result: ResultTables) -> Section:
    tables: list[Element] = [
        ReportTable(f"{experiment}-{name}", f"{_title(name)}.", data, _columns(data))
        for name, data in result.by_name().items()
    ]
    return Section(_title(experiment), tables)


def sections_of(results: Results, shipped: Shipped | None = None) -> list[Section]:
    """Build a section for each result that the study has."""
    sections = [recommendation.section(results, shipped)]
    sections += [build(results) for build, name in _PLACED if results.by_name.get(name)]
    placed = {name for _, name in _PLACED}
    for name in registry.EXPERIMENTS:
        if name not in placed and (result := results.by_name.get(name)):
            module = f"humanprior.report.sections.{name}"
            if importlib.util.find_spec(module):
                sections.append(importlib.import_module(module).section(results))
            else:
                sections.append(plain_section(name, result))
    if results.by_name.get("claims"):
        sections.append(claims.section(results))
    return sections
