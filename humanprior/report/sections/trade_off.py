"""Who gains: each class and each group. And how far the ranking moves."""

from typing import Any

import pandas as pd

from humanprior.report import facts
from humanprior.report.document import Element, Picture, ReportTable, Section, TableColumn
from humanprior.report.drawing import look, short
from humanprior.study.experiments.results import Results
from humanprior.study.keys import (
    HPC,
    UNCALIBRATED,
)

_SHOWN_CLASSES = 20


def _classes(results: Results) -> list[Element]:
    temperature = results.baseline
    losses = results.evaluation.classes.pivot(index="class", columns="method", values="nll")
    data = losses[[UNCALIBRATED, temperature, HPC]].assign(fall=losses[temperature] - losses[HPC])
    data = data.dropna().sort_values("fall", ascending=False).reset_index()
    half = _SHOWN_CLASSES // 2
    shown = data if len(data) <= _SHOWN_CLASSES else pd.concat([data.head(half), data.tail(half)])

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        winners = [HPC if fall >= 0 else temperature for fall in shown["fall"]]
        axes.barh(range(len(shown)), shown["fall"], color=[look(x)["color"] for x in winners])
        axes.set_yticks(range(len(shown)), [short(name, 24) for name in shown["class"]])
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set(xlabel=f"Fall in NLL from {temperature} to hpc", ylim=(len(shown) - 0.4, -0.6))
        axes.locator_params(axis="x", nbins=6)

    some = f" These are the best and worst {half} of {len(data):,} classes." * (
        len(shown) < len(data)
    )
    columns = [
        TableColumn("class", "Class"),
        *(TableColumn(m, m, ".4f") for m in data.columns[1:4]),
        TableColumn("fall", "Fall", "+.4f"),
    ]
    return [
        Picture(
            "class-gains",
            f"By {facts.own_class(results)}. Bars to the right are classes that hpc helps.{some}",
            draw,
            (6.5, 1 + 0.22 * len(shown)),
            on_page=facts.recommended(results) == HPC,
        ),
        ReportTable("classes", "The target's NLL by class.", data, columns, on_page=False),
    ]


def _groups_table(results: Results, groups: pd.DataFrame) -> ReportTable:
    metric = "ece" if "ece" in groups else "ece_human"
    errors = groups.pivot_table(metric, "group", "method", sort=False)
    data = pd.DataFrame(
        {"worst_group": errors.idxmax(), "worst": errors.max(), "gap": errors.max() - errors.min()}
    )
    columns = [
        TableColumn("method", "Method"),
        TableColumn("worst_group", "Worst group"),
        TableColumn("worst", "Its ECE", ".2%"),
        TableColumn("gap", "Gap to the best group", ".2%"),
    ]
    return ReportTable(
        "group-gaps",
        f"{facts.title_of(metric)}, in {len(errors)} groups of classes."
        + facts.absent(results, groups),
        data.reset_index(),
        columns,
    )


def section(results: Results) -> Section:
    blocks = _classes(results)
    if (groups := results.evaluation.groups) is not None:
        data = (
            groups.drop(columns="seed")
            .groupby(["group", "method"], sort=False)
            .mean()
            .reset_index()
        )
        columns = [
            TableColumn("group", "Group"),
            TableColumn("method", "Method"),
            *facts.metric_columns(data, "accuracy", "nll_human", "nll", "ece"),
        ]
        blocks += [
            _groups_table(results, groups),
            ReportTable("groups", "Each group.", data, columns, on_page=False),
        ]
    columns = [
        TableColumn("method", "Method"),
        TableColumn("top1_flips", "Top-1 flips", ".2%"),
        TableColumn("top5_flips", "Top-5 flips", ".1%"),
        TableColumn("ranking_unchanged", "Ranking unchanged", ".1%"),
        TableColumn("kendall_tau", "Kendall's τ", ".3f"),
        TableColumn("rank_displacement", "Mean rank displacement", ".2f"),
    ]
    caption = (
        "How far each method reorders the model's classes, for the first seed. A top-5 flip "
        "changes the set of the five best."
    )
    ranking = ReportTable("ranking", caption, results.evaluation.ranking, columns, on_page=False)
    return Section("Targets, classes and groups", [*blocks, ranking])
