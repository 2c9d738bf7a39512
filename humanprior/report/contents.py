"""Put the report's sections in order, and cut them down to what goes on the page."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from humanprior.report.advice import Shipped
from humanprior.report.document import Element, Links, Picture, ReportTable, Section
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
from humanprior.study.experiments.results import Results

# Each section in its order, with the result without which it is left out.
Contents = Sequence[tuple[Callable[[Results], Section], str]]
CONTENTS: Contents = (
    (evaluate.section, "evaluate"),
    (reliability.section, "evaluate"),
    (trade_off.section, "evaluate"),
    (prior.section, "evaluate"),
    (shift.section, "shift"),
    (conformal.section, "conformal"),
    (timing.section, "timing"),
    (examples.section, "examples"),
    (consensus.section, "consensus"),
)
# Only the first screen is on the page, and the main table is a file.
BRIEF: Contents = [(lambda results: replace(evaluate.section(results), on_page=False), "evaluate")]


def sections_of(
    results: Results, shipped: Shipped | None = None, contents: Contents = CONTENTS
) -> list[Section]:
    """Build the first screen, and a section for each result that the study has."""
    others = [build(results) for build, name in contents if results.by_name.get(name)]
    return [recommendation.section(results, shipped), *others]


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
