"""Reliability diagrams against labels and against votes."""

from typing import Any

from humanprior.report import facts
from humanprior.report.document import Picture, Section
from humanprior.report.drawing import OUTCOME, legend_below, look, panels
from humanprior.study.experiments.results import Results

_FEWEST_ROWS = 10


def _picture(results: Results) -> Picture:
    bins, targets = facts.drawn(results, results.evaluation.reliability), results.about.targets

    def draw(figure: Any) -> None:
        for axes, target in zip(panels(figure, len(targets)), targets, strict=True):
            axes.plot([0, 1], [0, 1], "k:", linewidth=1)
            shown = bins[(bins["against"] == target) & (bins["rows"] >= _FEWEST_ROWS)]
            for method, rows in shown.groupby("method", sort=False):
                style, error = look(str(method)), 1.96 * rows["standard_error"]
                axes.plot(rows["confidence"], rows["outcome"], **style)
                band = (rows["outcome"] - error, rows["outcome"] + error)
                axes.fill_between(
                    rows["confidence"], *band, color=style["color"], alpha=0.1, linewidth=0
                )
            axes.set(title=f"Against {target}", xlabel="Confidence", ylabel=OUTCOME[target])
            axes.set(xlim=(0, 1.02), ylim=(0, 1.02))
        legend_below(figure, 3 * len(targets))

    reading = (
        f"{results.about.featured}, first seed. A line below the diagonal is overconfident, "
        "and one above it underconfident. Bands are 95% intervals; bins with fewer than "
        f"{_FEWEST_ROWS} rows are left out."
    )
    return Picture("reliability", reading, draw, (9 if len(targets) > 1 else 5.5, 4.2))


def section(results: Results) -> Section:
    return Section("Reliability", [_picture(results)])
