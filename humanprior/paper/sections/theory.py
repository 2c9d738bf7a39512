"""The paper's bounds and lemmas."""

from typing import Any

import pandas as pd

from humanprior.paper import theory
from humanprior.report.document import Element, Picture, ReportTable, Section, TableColumn
from humanprior.report.drawing import BLACK, BLUE, SKY, panels, plain_log
from humanprior.study.experiments.results import Results


def _theorem_1(axes: Any, table: pd.DataFrame) -> None:
    rows = table.query("not fitted").groupby("alpha").mean()
    axes.plot(rows["bound"], "--", color=BLACK, label="bound")
    axes.plot(rows["ece"], "o-", color=BLUE, label="measured")
    axes.set(title="Theorem 1", xlabel="α", ylabel="ECE against labels")


def _theorem_2(axes: Any, table: pd.DataFrame) -> None:
    rows = table.set_index("annotations")
    axes.plot(rows["bound"], "--", color=BLACK, label="bound")
    axes.plot(rows["quantile_error"], "o-", color=BLUE, label="99th percentile")
    axes.plot(rows["mean_error"], ".-", color=SKY, label="mean")
    axes.set(title="Theorem 2", xlabel="Votes drawn", ylabel="Frobenius error of the prior")
    plain_log(axes, "x")


def _lemma_table(lemmas: pd.DataFrame) -> ReportTable:
    columns = [
        TableColumn("statement", "Statement"),
        TableColumn("rule", "Rule"),
        TableColumn("failures", "Cases that break it", ",d"),
        TableColumn("counter_example", "The worst counter-example"),
    ]
    caption = (
        f"Each statement on {lemmas['cases'][0]:,} small cases for each rule, with three "
        "classes and a diagonally dominant prior. A search can refute a statement and cannot "
        "prove one."
    )
    return ReportTable("lemmas", caption, lemmas.sort_values("statement", kind="stable"), columns)


def section(results: Results) -> Section:
    own = results.need(theory.TheoryTables)
    theorems = ((_theorem_1, own.theorem_1), (_theorem_2, own.theorem_2))
    drawers = [(drawer, table) for drawer, table in theorems if table is not None]

    def draw(figure: Any) -> None:
        for axes, (drawer, table) in zip(panels(figure, len(drawers)), drawers, strict=True):
            drawer(axes, table)
            plain_log(axes, "y")
            axes.legend()

    reading = (
        "The paper's bound, dashed, over what is measured, on a log scale. The wider the gap, "
        "the less the bound says."
    )
    blocks: list[Element] = [
        Picture("bounds", reading, draw, (9 if len(drawers) > 1 else 5.5, 3.3))
    ]
    return Section("Theory", [*blocks, _lemma_table(own.lemmas)], on_page=False)
