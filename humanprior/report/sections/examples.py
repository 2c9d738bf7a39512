"""Single items, with the model's, hpc's and the target's bars."""

import io
from typing import Any

import numpy as np
from matplotlib.image import imread

from humanprior.report import facts
from humanprior.report.document import Element, Picture, Section
from humanprior.report.drawing import BLACK, BLUE, GREY, legend_below, short
from humanprior.study.experiments import examples
from humanprior.study.experiments.results import Results
from humanprior.study.keys import HPC

_READINGS = {
    "gains": "The items whose NLL hpc lowers most from the raw model's.",
    "failures": "The items whose NLL hpc raises most.",
}
_ACROSS = 5


def _ending(name: str, length: int = 22) -> str:
    """Shorten an id from the front, since paths differ at their ends."""
    return short(name[::-1], length)[::-1]


def _picture(results: Results, kind: str) -> Picture:
    own = results.need(examples.ExampleTables)
    items = list(own.examples.query("kind == @kind").groupby("row", sort=False))
    thumbnails = {} if own.thumbnails is None else dict(own.thumbnails.itertuples(index=False))
    target = facts.voters(results) if results.about.target == "votes" else "label"
    series = {"model": ("raw model", GREY), "hpc": ("hpc", BLUE), "target": (target, BLACK)}
    lines, per_line = -(-len(items) // _ACROSS), 2 if thumbnails else 1

    def draw(figure: Any) -> None:
        grid = figure.add_gridspec(
            lines * per_line, _ACROSS, height_ratios=[0.8, 1][-per_line:] * lines
        )
        for i, (row, bars) in enumerate(items):
            line, column = divmod(i, _ACROSS)
            axes = top = figure.add_subplot(grid[(line + 1) * per_line - 1, column])
            for offset, (key, (label, colour)) in enumerate(series.items()):
                axes.barh(
                    np.arange(len(bars)) + 0.2 * offset, bars[key], 0.19, color=colour, label=label
                )
            for place, name in enumerate(bars["class"]):
                axes.text(0.02, place - 0.12, short(name, 22), size=8, va="bottom")
            axes.set(xlim=(0, 1), ylim=(len(bars) - 0.4, -0.55), xticks=[0, 0.5, 1], yticks=[])
            axes.tick_params(labelsize=7)
            if thumbnails:
                top = figure.add_subplot(grid[line * per_line, column])
                top.imshow(imread(io.BytesIO(thumbnails[row])), interpolation="nearest")
                top.axis("off")
            first = bars.iloc[0]
            outcome = f"{short(first['true_class'], 14)}, gain {first['gain']:+z.2f}"
            top.set_title(f"{_ending(first['id'])}\n{outcome}", size=8.5)
        legend_below(figure)

    height = 0.4 + lines * (2.8 if thumbnails else 1.9)
    return Picture(f"examples-{kind}", _READINGS[kind], draw, (9, height))


def section(results: Results) -> Section:
    has_images = results.need(examples.ExampleTables).thumbnails is not None
    note = "" if has_images else " The images themselves need the pipeline."
    intro = (
        f"{results.about.featured}, first seed. A title gives the item, its "
        f"{facts.own_class(results)}, and the fall in the target's NLL.{note}"
    )
    blocks: list[Element] = [_picture(results, kind) for kind in _READINGS]
    return Section("Examples", [intro, *blocks], on_page=facts.recommended(results) == HPC)
