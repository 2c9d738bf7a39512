"""The first screen: what to use, how, and what to expect of it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from humanprior.report import advice, facts
from humanprior.report.document import Callout, Code, Element, Picture, Section
from humanprior.report.drawing import GREEN, GREY, short
from humanprior.report.sections import rehearsal
from humanprior.study.experiments.results import Results
from humanprior.study.keys import UNCALIBRATED


def _picture(results: Results) -> Picture:
    about, choice = results.about, results.recommendation
    loss = facts.means(results, about.featured)[facts.NLL[about.target]]
    loss = loss[facts.contenders(results)].sort_values(ascending=False)

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        colours = [GREEN if method == choice.method else GREY for method in loss.index]
        axes.bar_label(axes.barh(range(len(loss)), loss, color=colours), fmt="%.3f", padding=3)
        names = ["raw model" if key == UNCALIBRATED else short(key, 28) for key in loss.index]
        axes.set_yticks(range(len(loss)), names)
        axes.get_yticklabels()[loss.index.get_loc(choice.method)].set_fontweight("bold")
        axes.invert_yaxis()
        axes.margins(x=0.18)
        axes.set(xlabel=f"NLL against {'simulated ' * about.simulated_votes}{about.target}")

    reading = "Shorter is better. The recommended method is green, with its name in bold."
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
        _picture(results),
        *rehearsal.blocks(results),
    ]
    return Section("Recommendation", blocks)
