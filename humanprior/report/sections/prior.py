"""The prior itself."""

from typing import Any

import numpy as np

from humanprior.report import facts
from humanprior.report.document import Picture, ReportTable, Section, TableColumn
from humanprior.report.drawing import heat_map
from humanprior.study.experiments.results import Results
from humanprior.study.keys import HPC, with_prior


def _picture(results: Results) -> Picture:
    about, entries = results.about, results.evaluation.prior
    entries = entries[entries["seed"] == entries["seed"].iloc[0]]
    names = list(entries["true_class"].unique())
    shares = 100 * entries["share"].to_numpy().reshape(len(names), len(names))
    np.fill_diagonal(shares, np.nan)

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        spec = ".1f" if len(names) <= 12 else ".0f"
        image = heat_map(axes, shares, names, names, spec, cmap="Blues", vmin=0)
        axes.set(xlabel="Reported as", ylabel=facts.own_class(results).capitalize())
        figure.colorbar(image, label="Per cent")

    reading = (
        f"The {about.main_prior} prior of the first seed: how often a row's class is taken for a "
        "column's. The diagonal is left blank so that the confusions show."
    )
    if len(names) < about.classes:
        reading += (
            f" It shows the classes of the most confused pairs, {len(names)} of {about.classes:,}."
        )
    inches = (6.5, 5) if len(names) <= 12 else (9, 7.2)
    return Picture("prior", reading, draw, inches)


def section(results: Results) -> Section:
    about, methods = results.about, results.evaluation.methods
    keys = [HPC, *(with_prior(HPC, name) for name in methods["prior"])]
    plain = methods[methods["label"].isin(keys)].set_index("prior")["label"]
    data = (
        results.evaluation.prior_similarity.drop(columns="seed")
        .groupby("prior", sort=False)
        .mean()
        .reset_index()
    )
    data = data.assign(method=lambda rows: rows["prior"].map(plain))
    data = data.join(facts.gains(results, about.target)[["gain", "low", "high"]], on="method")
    columns = [
        TableColumn("prior", "Prior"),
        TableColumn("off_diagonal_correlation", "Correlation off the diagonal", ".2f"),
        TableColumn("correlation", "Correlation", ".3f", on_page=False),
        TableColumn("frobenius", "Frobenius distance", ".2f", on_page=False),
        TableColumn("kl", "KL", ".3f", on_page=False),
        TableColumn("top5_overlap", "Top-5 overlap", ".2f", on_page=False),
        TableColumn("gain", f"Gain of hpc on {about.target}", "+.1%", interval=("low", "high")),
    ]
    caption = (
        f"Each prior against the {about.main_prior} prior. The diagonal alone puts the full "
        "correlation near 1, so judge by the correlation off it."
    )
    table = ReportTable("priors", caption, data, columns, data["prior"] != about.main_prior)
    is_used = methods["label"][methods["prior"] != ""].eq(facts.recommended(results)).any()
    return Section("Priors", [_picture(results), table], on_page=bool(is_used))
