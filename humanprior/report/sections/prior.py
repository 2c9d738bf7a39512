"""The prior itself."""

from typing import Any

import numpy as np

from humanprior.io.tables import Tables
from humanprior.report import facts
from humanprior.report.document import Block, Picture, Section
from humanprior.report.drawing import heat_map


def picture(tables: Tables) -> Picture:
    about, entries = facts.about(tables), tables["prior"]
    names = list(entries["true_class"].unique())
    shares = 100 * entries["share"].to_numpy().reshape(len(names), len(names))
    np.fill_diagonal(shares, np.nan)

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        spec = ".1f" if len(names) <= 12 else ".0f"
        image = heat_map(axes, shares, names, names, spec, cmap="Blues", vmin=0)
        axes.set(xlabel="Reported as", ylabel="True class")
        figure.colorbar(image, label="Per cent")

    some = f" It shows the classes of the most confused pairs, {len(names)} of {about.classes:,}."
    reading = (
        f"The {about.main_prior} prior of the first seed: how often a row's class is taken for a "
        "column's. The diagonal is left blank so that the confusions show."
    )
    inches = (6.5, 5) if len(names) <= 12 else (9, 7.2)
    return Picture("prior", reading + some * (len(names) < about.classes), draw, inches)


def section(tables: Tables) -> Section:
    blocks: list[Block] = [picture(tables)]
    return Section("The prior", blocks)
