"""The first screen: what to use, how, and what to expect of it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from humanprior.report import advice, facts
from humanprior.report.document import Callout, Code, Element, Picture, Section
from humanprior.report.drawing import look, short
from humanprior.report.sections import rehearsal
from humanprior.study.experiments.results import Results
from humanprior.study.keys import UNCALIBRATED


def _picture(results: Results) -> Picture:
    about, choice = results.about, results.recommendation
    loss = facts.means(results, about.featured)[facts.NLL[about.target]]
    loss = loss[facts.contenders(results)].sort_values(ascending=False)

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        bars = axes.barh(range(len(loss)), loss, color=[look(key)["color"] for key in loss.index])
        values, chosen = (
            axes.bar_label(bars, fmt="%.3f", padding=3),
            loss.index.get_loc(choice.method),
        )
        names = ["raw model" if key == UNCALIBRATED else short(key, 28) for key in loss.index]
        axes.set_yticks(range(len(loss)), names)
        bars[chosen].set(edgecolor="black", linewidth=1.8)
        for text in (axes.get_yticklabels()[chosen], values[chosen]):
            text.set_fontweight("bold")
        axes.invert_yaxis()
        axes.margins(x=0.18)
        axes.set(xlabel=f"NLL against {'simulated ' * about.simulated_votes}{about.target}")

    reading = "Shorter is better. The recommended method has a black outline, and its name in bold."
    return Picture("recommendation", reading, draw, (4.8, 2.1))


def _how(shipped: advice.Shipped) -> Element:
    if shipped.folder.is_absolute():
        shipped = replace(shipped, folder=Path(shipped.folder.name))
    title = f"It is in {shipped.path}. To use it on new data"
    return Code(title, shipped.command, folded=False)


def section(results: Results, shipped: advice.Shipped | None = None) -> Section:
    blocks: list[Element] = [
        *[Callout(advice.SIMULATED, is_warning=True)] * results.about.simulated_votes,
        *(Callout(text, is_warning=True) for text in results.findings),
        Callout(advice.headline(results)),
        *filter(None, [" ".join(advice.caveats(results))]),
        *([_how(shipped)] if shipped else []),
        advice.before_and_after(results),
        # A ranking by the labels says nothing of a method that aims at people.
        *([_picture(results)] if results.assumed_share is None else []),
        *rehearsal.blocks(results),
    ]
    return Section("Recommendation", blocks)
