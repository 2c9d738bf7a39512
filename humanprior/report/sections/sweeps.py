"""Sweeps."""

from typing import Any

from humanprior.io.tables import Tables
from humanprior.report import facts
from humanprior.report.document import Picture, Section
from humanprior.report.drawing import BLUE, panels


def section(tables: Tables) -> Section:
    sweep = tables["alpha_sweep"].groupby("alpha").mean()
    metrics = [name for name in ("nll_human", "nll", "ece", "accuracy") if name in sweep]

    def draw(figure: Any) -> None:
        for axes, metric in zip(panels(figure, len(metrics)), metrics, strict=True):
            axes.plot(sweep.index, sweep[metric], "o-", color=BLUE)
            axes.set(xlabel="α", title=facts.title_of(metric))

    reading = "hpc at each weight α, with β fitted again each time. α = 0 is temperature scaling."
    return Section("Sweeps", [Picture("alpha-sweep", reading, draw, (9, 2.8))])
