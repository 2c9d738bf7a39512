"""Put the report's sections in order, and cut them down to what goes on the page."""

from dataclasses import replace

import pandas as pd

from humanprior.paper.sections import claims, sweeps, theory
from humanprior.report.advice import Shipped
from humanprior.report.document import Element, Links, Picture, ReportTable, Section, TableColumn
from humanprior.report.sections import (
    conformal,
    consensus,
    evaluate,
    examples,
    prior,
    recommendation,
    reliability,
    shift,
    timing,
    trade_off,
)
from humanprior.study.experiments import registry
from humanprior.study.experiments.base import ResultTables
from humanprior.study.experiments.results import Results

# Each section, with the result without which it is left out. An experiment with no line
# here has its plain tables shown after these.
_PLACED = (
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
    (consensus.section, "consensus"),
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
    """Show the tables of an experiment that has no section of its own."""
    tables: list[Element] = [
        ReportTable(f"{experiment}-{name}", f"{_title(name)}.", data, _columns(data))
        for name, data in result.by_name().items()
    ]
    return Section(_title(experiment), tables)


def sections_of(
    results: Results, shipped: Shipped | None = None, is_brief: bool = False
) -> list[Section]:
    """Build a section for each result that the study has, or only the first screen."""
    sections = [recommendation.section(results, shipped)]
    if is_brief:
        return [*sections, replace(evaluate.section(results), on_page=False)]
    sections += [build(results) for build, name in _PLACED if results.by_name.get(name)]
    placed = {name for _, name in _PLACED}
    for name in registry.EXPERIMENTS:
        if name not in placed and (result := results.by_name.get(name)):
            sections.append(plain_section(name, result))
    if results.by_name.get("claims"):
        # Simulated votes are a demonstration, and no test of the paper.
        is_a_test = not results.about.simulated_votes
        sections.append(replace(claims.section(results), on_page=is_a_test))
    return sections


def _shown(block: Element) -> list[Element]:
    if isinstance(block, Picture):
        return [block] if block.on_page else []
    if not isinstance(block, ReportTable):
        return [block]
    excerpt = block.excerpt()
    if excerpt.data.empty:
        return []
    if len(excerpt.data) == len(block.data):
        return [excerpt]
    text = f"These are {len(excerpt.data)} of the {len(block.data):,} rows in"
    return [excerpt, Links(text, {f"{block.name}.csv": f"tables/{block.name}.csv"})]


def page_of(sections: list[Section]) -> list[Section]:
    """Return the parts that are marked for the page, and then links to every whole table."""
    page, files = [], []
    for section in sections:
        if section.on_page and (blocks := [x for block in section.blocks for x in _shown(block)]):
            page.append(Section(section.title, blocks))
        if paths := {table.name: f"tables/{table.name}.csv" for table in section.tables}:
            files.append(Links(f"{section.title}:", paths))
    intro = (
        "Each file has all of a table's rows and columns, unrounded. Beside it, the same name "
        "ends in .md for Markdown and in .tex for LaTeX."
    )
    return [*page, Section("Every table", [intro, *files])]
