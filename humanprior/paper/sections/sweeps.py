"""Sweeps and ablations."""

from typing import Any

import pandas as pd

from humanprior.paper import sweeps
from humanprior.report import facts
from humanprior.report.document import Element, Picture, ReportTable, Section, TableColumn
from humanprior.report.drawing import (
    BLUE,
    is_featured,
    legend_below,
    look,
    panels,
    series_look,
    short,
)
from humanprior.study.experiments.results import Results
from humanprior.study.keys import UNCALIBRATED

_SWEEPS = {
    "tau": "τ of a similarity prior",
    "smoothing": "Smoothing ε",
    "gamma": "γ of a gate",
    "prior_temperature": "Prior temperature (Eq. 48)",
    "calibration_share": "Calibration share",
    "few_shot": "Votes for each class, in all",
}
_METRICS = ("nll_human", "nll", "ece", "accuracy")


def _means(rows: pd.DataFrame, *keys: str) -> pd.DataFrame:
    grouped = rows.drop(columns="seed").groupby(list(keys), sort=False)
    return (
        grouped.mean(numeric_only=True)
        .join(grouped.std(numeric_only=True).add_suffix("_sd"))
        .reset_index()
    )


def _alpha_picture(own: sweeps.SweepTables) -> Picture:
    sweep = _means(own.sweeps.query("sweep == 'alpha'"), "series", "value")
    metrics = [name for name in _METRICS if name in sweep]

    def draw(figure: Any) -> None:
        for axes, metric in zip(panels(figure, len(metrics)), metrics, strict=True):
            for i, (rule, rows) in enumerate(sweep.groupby("series", sort=False)):
                axes.plot(rows["value"], rows[metric], **series_look(str(rule), i))
            mixture = sweep.query("series == 'mixture'")[metric]
            reach = max(mixture.max() - mixture.min(), 0.02 * mixture.mean(), 1e-4)
            axes.set(
                xlabel="α",
                title=facts.title_of(metric),
                ylim=(max(0, mixture.min() - 0.6 * reach), mixture.max() + 0.6 * reach),
            )
        legend_below(figure)

    reading = (
        "Each rule at each weight α, with β fitted again each time. For the mixture (hpc), α = 0 "
        "is temperature scaling. The axes follow the mixture, so a rule that is far worse is off "
        "the chart."
    )
    return Picture("alpha-sweep", reading, draw, (9, 3))


def _others(own: sweeps.SweepTables, loss: str) -> Picture:
    found = {
        k: _means(rows, "series", "value")
        for k, rows in own.sweeps.groupby("sweep", sort=False)
        if k in _SWEEPS
    }
    rows_of_panels = -(-len(found) // 3)

    def draw(figure: Any) -> None:
        every = panels(figure, 3, rows_of_panels)
        for axes, (name, sweep) in zip(every, found.items(), strict=False):
            values = sorted(sweep["value"].unique())
            for i, (series, rows) in enumerate(sweep.groupby("series", sort=False)):
                places = [values.index(value) for value in rows["value"]]
                axes.plot(places, rows[loss], **series_look(short(str(series), 22), i))
            axes.set_xticks(range(len(values)), [f"{value:g}" for value in values])
            axes.set(xlabel=_SWEEPS[str(name)])
            best = sweep[loss].min()
            worst = min(sweep[loss].max(), 1.25 * best)
            middle = (best + worst) / 2
            # A range of at least 2%, so that noise does not look like an effect.
            reach = max(0.56 * (worst - best), 0.01 * middle, 1e-4)
            axes.set_ylim(middle - reach, middle + reach)
            axes.ticklabel_format(axis="y", useOffset=False, style="plain")
            axes.legend(
                fontsize=7,
                ncols=2,
                loc="lower left",
                bbox_to_anchor=(0, 1),
                borderaxespad=0,
                columnspacing=0.8,
            )
        for axes in every[len(found) :]:
            axes.remove()
        figure.supylabel(facts.title_of(loss), size=9.5)

    reading = (
        "The target's NLL as one setting changes, with α and β fitted again; lower is better. "
        "Each panel has its own scale, and its values are evenly spaced. A point more than a "
        "quarter above its panel's best is off the chart."
    )
    return Picture("sweeps", reading, draw, (9, 2.8 * rows_of_panels))


def _ablation(own: sweeps.SweepTables, loss: str, name: str) -> ReportTable:
    data = _means(own.sweeps.query("sweep == @name"), "series")
    data["gain"] = 1 - data[loss] / data[loss].iloc[0]
    data = data[["series", "gain", *(c for c in data if c in (*_METRICS, "alpha", f"{loss}_sd"))]]
    columns = [
        TableColumn("series", "Prior"),
        *facts.metric_columns(data, *_METRICS, "alpha"),
        TableColumn("gain", "Gain", "+.1%"),
    ]
    caption = {
        "structure": (
            "Which parts of the prior matter. Gain is from temperature scaling, in the first row."
        ),
        "mismatch": (
            "A prior with its classes shuffled: at the α that suits the right prior, behind each "
            "gate, and refitted."
        ),
    }[name]
    return ReportTable(name, caption, data, columns)


def targets_picture(results: Results) -> Picture:
    means = facts.means(results, results.about.featured)
    swept = results.get(sweeps.SweepTables)

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        if swept:
            path = swept.hpc_by_alpha
            axes.plot(
                path["nll_human"],
                100 * path["ece"],
                color=BLUE,
                linewidth=1,
                alpha=0.5,
                label="hpc, α from 0 to 1",
            )
        for method, row in means.iterrows():
            if is_featured(str(method)) and method != UNCALIBRATED:
                axes.plot(
                    row["nll_human"],
                    100 * row["ece"],
                    linestyle="",
                    markersize=9,
                    **look(str(method)),
                )
        axes.set(xlabel="NLL against votes", ylabel="ECE against labels, per cent", ylim=(0, None))
        legend_below(figure, 3)

    raw = means.loc[UNCALIBRATED]
    reading = (
        f"Left is closer to {facts.voters(results)}, and down is better calibrated for the true "
        "label. The raw model "
        f"is at {raw['nll_human']:.3f} and {raw['ece']:.1%}, and is not drawn."
    )
    return Picture("trade-off", reading, draw, (6.5, 3.8), on_page=False)


def section(results: Results) -> Section:
    about, own = results.about, results.need(sweeps.SweepTables)
    loss = facts.NLL[about.target]
    data = _means(own.sweeps.dropna(subset="value"), "sweep", "series", "value")
    columns = [
        TableColumn("sweep", "Sweep"),
        TableColumn("series", "Series"),
        TableColumn("value", "Value", "g"),
    ]
    blocks: list[Element] = [
        f"All for {about.featured}, as means over seeds.",
        _alpha_picture(own),
        _others(own, loss),
        ReportTable(
            "sweep-values",
            "The figures behind both pictures.",
            data,
            [*columns, *facts.metric_columns(data, *_METRICS, "alpha")],
        ),
        _ablation(own, loss, "structure"),
        _ablation(own, loss, "mismatch"),
    ]
    if own.transfer is not None:
        data = _means(own.transfer, "fitted_on", "used_on")
        columns = [
            TableColumn("fitted_on", "Fitted on"),
            TableColumn("used_on", "Used on"),
            *facts.metric_columns(data, loss, "ece"),
        ]
        blocks.append(
            ReportTable(
                "transfer", "hpc fitted for one backbone and used on another.", data, columns
            )
        )
    return Section("Sweeps and ablations", blocks, on_page=False)
