"""Abstaining, and conformal sets."""

from dataclasses import replace
from typing import Any

import pandas as pd

from humanprior.report import facts
from humanprior.report.document import Element, Picture, ReportTable, Section, TableColumn
from humanprior.report.drawing import legend_below, look, panels
from humanprior.study.experiments import conformal, shift
from humanprior.study.experiments.results import Results
from humanprior.study.keys import HPC, UNCALIBRATED

_KEYS = [
    TableColumn("target", "Sets for"),
    TableColumn("method", "Method"),
    TableColumn("score", "Score"),
]
_SET_COLUMNS = [
    TableColumn("coverage", "Covers labels", ".1%"),
    TableColumn("coverage_human", "Covers votes", ".1%"),
    TableColumn("set_size", "Mean size", ".3f"),
    TableColumn("coherence", "Coherence", ".2f", on_page=False),
]


def _risk(results: Results) -> Picture:
    targets, means = results.about.targets, facts.means(results, results.about.featured)

    def draw(figure: Any) -> None:
        for axes, target in zip(panels(figure, len(targets)), targets, strict=True):
            curves = facts.drawn(results, results.evaluation.risk_coverage)
            curves = curves[curves["against"] == target]
            for method, rows in curves.groupby("method", sort=False):
                area = means.loc[method, "aurc_human" if target == "votes" else "aurc"]
                style = look(str(method)) | {"label": f"{method}, AURC {area:.4f}", "markevery": 12}
                axes.plot(100 * rows["coverage"], 100 * rows["risk"], **style)
            axes.set(
                title=f"Against {target}",
                xlabel="Most confident rows kept, per cent",
                ylabel="Error among them, per cent",
            )
            axes.legend(fontsize=8)

    reading = (
        "The error rate when the least confident rows are set aside; lower is better. AURC is "
        "the area under the curve."
    )
    return Picture("risk-coverage", reading, draw, (9 if len(targets) > 1 else 5.5, 3.6))


def _sets(name: str, caption: str, rows: pd.DataFrame, keys: list[TableColumn]) -> ReportTable:
    data = (
        rows.drop(columns="seed")
        .groupby([key.key for key in keys], sort=False)
        .mean(numeric_only=True)
        .reset_index()
    )
    columns = keys + [column for column in _SET_COLUMNS if column.key in data]
    return ReportTable(name, caption, data, columns, on_page=False)


def coherence(results: Results) -> str:
    judge = results.need(conformal.ConformalTables).conformal["judge"].iloc[0]
    if not judge:
        return "Coherence needs a second prior to judge by."
    return f"Coherence is the mean similarity within sets of two or more, judged by {judge}."


def sets_table(results: Results) -> ReportTable:
    rows = results.need(conformal.ConformalTables).conformal
    top = rows["request"].max()
    shown = rows[(rows["request"] == top) & ((rows["score"] == "lac") | (rows["method"] == HPC))]
    caption = f"Conformal sets at {top:.0%}. At equal coverage, smaller sets are better."
    caption += facts.absent(results, shown)
    table = _sets("conformal", caption, shown.sort_values("target", kind="stable"), _KEYS)
    data, methods = table.data, [UNCALIBRATED, results.baseline, facts.recommended(results)]
    return replace(table, on_page=data["score"].eq("lac") & data["method"].isin(methods))


def under_shift(results: Results) -> list[Element]:
    target, every = results.about.target, results.need(shift.ShiftTables).shift_conformal
    rows = every[(every["backbone"] == every["backbone"].iloc[-1]) & (every["target"] == target)]
    titles = {
        "coverage_human" if target == "votes" else "coverage": f"Coverage of {target}",
        "set_size": "Mean set size",
    }

    def draw(figure: Any) -> None:
        both = panels(figure, 2)
        both[0].axhline(rows["request"].iloc[0], color="black", linestyle=":", linewidth=1)
        for axes, (figure_name, title) in zip(both, titles.items(), strict=True):
            for method, found in rows.groupby("method", sort=False):
                axes.plot(found.groupby("severity")[figure_name].mean(), **look(str(method)))
            axes.set(title=title, xlabel="Severity", xticks=rows["severity"].unique())
        legend_below(figure)

    reading = (
        f"LAC sets with thresholds from clean images, under {rows['origin'].iloc[0]} corruptions. "
        "The dotted line is the request; the guarantee needs exchangeable rows, which shift breaks."
    )
    keys = [TableColumn("severity", "Severity", "d"), TableColumn("method", "Method")]
    return [
        Picture("conformal-shift", reading, draw, on_page=False),
        _sets("conformal-shift", "The figures behind it.", rows, keys),
    ]


def section(results: Results) -> Section:
    rows = results.need(conformal.ConformalTables).conformal
    keys = [TableColumn("request", "Request", ".0%"), *_KEYS]
    every = _sets("conformal-all", "Every coverage and score.", rows, keys)
    blocks: list[Element] = [_risk(results), sets_table(results), every]
    if results.get(shift.ShiftTables):
        blocks += under_shift(results)
    return Section("Abstaining and conformal sets", blocks)
