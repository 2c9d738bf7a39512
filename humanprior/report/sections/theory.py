"""The paper's bounds and lemmas."""

from typing import Any

from humanprior.io.tables import Tables
from humanprior.report.document import Block, Column, Picture, Section, Table
from humanprior.report.drawing import BLACK, BLUE, SKY, panels, plain_log


def _theorem_1(axes: Any, tables: Tables) -> None:
    rows = tables["theorem_1"].query("not fitted").groupby("alpha").mean()
    axes.plot(rows["bound"], "--", color=BLACK, label="bound")
    axes.plot(rows["ece"], "o-", color=BLUE, label="measured")
    axes.set(title="Theorem 1", xlabel="α", ylabel="ECE against labels")


def _theorem_2(axes: Any, tables: Tables) -> None:
    rows = tables["theorem_2"].set_index("annotations")
    axes.plot(rows["bound"], "--", color=BLACK, label="bound")
    axes.plot(rows["quantile_error"], "o-", color=BLUE, label="99th percentile")
    axes.plot(rows["mean_error"], ".-", color=SKY, label="mean")
    axes.set(title="Theorem 2", xlabel="Votes drawn", ylabel="Frobenius error of the prior")
    plain_log(axes, "x")


def _lemma_table(tables: Tables) -> Table:
    columns = [
        Column("statement", "Statement"),
        Column("rule", "Rule"),
        Column("failures", "Cases that break it", ",d"),
        Column("counter_example", "The worst counter-example"),
    ]
    caption = (
        f"Each statement on {tables['lemmas']['cases'][0]:,} small cases for each rule, with three "
        "classes and a diagonally dominant prior. A search can refute a statement and cannot "
        "prove one."
    )
    return Table(
        "lemmas", caption, tables["lemmas"].sort_values("statement", kind="stable"), columns
    )


def section(tables: Tables) -> Section:
    drawers = [
        draw
        for name, draw in {"theorem_1": _theorem_1, "theorem_2": _theorem_2}.items()
        if name in tables
    ]

    def draw(figure: Any) -> None:
        for axes, drawer in zip(panels(figure, len(drawers)), drawers, strict=True):
            drawer(axes, tables)
            plain_log(axes, "y")
            axes.legend()

    reading = (
        "The paper's bound, dashed, over what is measured, on a log scale. The wider the gap, "
        "the less the bound says."
    )
    blocks: list[Block] = [Picture("bounds", reading, draw, (9 if len(drawers) > 1 else 5.5, 3.3))]
    if len(drawers) < 2:
        blocks.append(
            "Theorem 2 needs votes." if "theorem_1" in tables else "Theorem 1 needs labels."
        )
    return Section("Theory", [*blocks, _lemma_table(tables)])
