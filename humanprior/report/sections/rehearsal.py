"""What to expect of the bundle, on clean and on damaged rows. The card shows the same."""

from typing import Any

import pandas as pd

from humanprior.report.document import Element, Picture, ReportTable, TableColumn
from humanprior.report.drawing import legend_below, look, panels
from humanprior.study.experiments.rehearsal import (
    CLEAN,
    CLEAN_ONLY,
    DAMAGED,
    SHIPPED,
    RehearsalTables,
)
from humanprior.study.experiments.results import Results

_FIGURES = {
    "nll": ("NLL", ".3f"),
    "error": ("Errors, of all items", ".1%"),
    "reviewed": ("Sent to review", ".1%"),
    "kept_error": ("Errors with no review", ".1%"),
    "coverage": ("Coverage of the sets", ".1%"),
    "set_size": ("Classes in a set", ".2f"),
}
_EVIDENCE = (
    "The damaged figures are evidence, and no guarantee for every shift. They average over kinds "
    "of noise, blur, weather and compression that the fit had not seen. One kind alone, or a "
    "change that does not look like damage, can break a promise."
)


def _table(own: RehearsalTables) -> ReportTable:
    wanted = {"Clean": (CLEAN, SHIPPED)}
    caption = f"What is shipped, scored on {own.figures(CLEAN)['rows']:,.0f} unseen rows"
    if own.has_damage:
        wanted["Damaged"] = (DAMAGED, SHIPPED)
        wanted |= {f"{x.title()}, if off": (x, CLEAN_ONLY) for x in (CLEAN, DAMAGED)}
        caption += (
            f", and on {own.figures(DAMAGED)['rows']:,.0f} damaged copies at severities 1 to 5. "
            "“If off” is what ship.damage: false would give"
        )
    found = pd.DataFrame({title: own.figures(*place) for title, place in wanted.items()})
    rows = [
        [words, *("" if pd.isna(x) else format(x, spec) for x in found.loc[name])]
        for name, (words, spec) in _FIGURES.items()
        if name in found.index
    ]
    titles = ["Figure", *wanted]
    columns = [TableColumn(title, title) for title in titles]
    return ReportTable("expected", f"{caption}.", pd.DataFrame(rows, columns=titles), columns)


def _picture(results: Results, own: RehearsalTables) -> Picture:
    table, choice = own.rehearsal.dropna(subset="severity"), results.recommendation
    names = [x for x in _FIGURES if x in table and (x != "error" or "kept_error" not in table)]
    methods = {SHIPPED: choice.shipped, CLEAN_ONLY: choice.method}

    def draw(figure: Any) -> None:
        for axes, name in zip(panels(figure, len(names)), names, strict=True):
            for setup, rows in table.dropna(subset=name).groupby("setup", sort=False):
                style = look(methods.get(str(setup), str(setup))) | {"label": setup}
                # Where nothing is blended, both setups have one method, and so one colour.
                line = "--" if setup == CLEAN_ONLY else "-"
                axes.plot(rows["severity"], rows[name], linestyle=line, **style)
            words, spec = _FIGURES[name]
            axes.set(title=words, xlabel="Severity", xticks=table["severity"].unique())
            if spec.endswith("%"):
                axes.yaxis.set_major_formatter("{x:.0%}")
        legend_below(figure)

    reading = (
        "Severity 0 is clean. Each point averages over the kinds of damage that were held out."
    )
    return Picture("expected-by-severity", reading, draw, (max(4.8, 2.1 * len(names)), 2.6))


def blocks(results: Results, with_picture: bool = True) -> list[Element]:
    """Return nothing for a study that has neither a promise nor damaged copies."""
    if (own := results.get(RehearsalTables)) is None:
        return []
    if not own.has_damage:
        return [_table(own)]
    return [_table(own), *([_picture(results, own)] if with_picture else []), _EVIDENCE]
