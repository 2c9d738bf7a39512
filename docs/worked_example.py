"""The worked image of docs/methods.md, from the stored tables of the cifar10 study."""

import textwrap
from pathlib import Path

import pandas as pd

from humanprior.core.errors import InputError
from humanprior.io.tables import Tables, read_tables
from humanprior.report.document import ReportTable, TableColumn
from humanprior.report.formats import to_markdown

_NEEDED = ("about", "examples", "prior", "scores")
_WIDTH = 100


def worked_example(folder: Path) -> str:
    """The Markdown inside the page's example markers, from a study's `tables` folder."""
    tables = read_tables(folder / "evaluate") | read_tables(folder / "examples")
    if missing := [name for name in _NEEDED if name not in tables]:
        raise InputError(f"{folder} lacks the tables {', '.join(missing)}. Run: make docs")

    # The study stores the image with the median gain of each class. The middle one is typical.
    medians = tables["examples"].query("kind == 'classes'")
    gains = medians.groupby("row")["gain"].first().sort_values(kind="stable")
    row = gains.index[len(gains) // 2]
    image = medians[medians["row"] == row].set_index("class")

    about, fit, predicted = tables["about"].iloc[0], _first_fit(tables), image["model"].idxmax()
    entries = tables["prior"]
    entries = entries[(entries["seed"] == fit["seed"]) & (entries["true_class"] == predicted)]
    prior_row = entries.set_index("reported_class")["share"]
    confused = prior_row.drop(predicted).idxmax()

    before = (
        f"Take row {row} of the CIFAR-10 test set, counted from 0, whose label is "
        f"{image['true_class'].iloc[0]}. The model is {about['featured']}. The prior, "
        f"α = {fit['alpha']:.2f} and β = {fit['beta']:.2f} all come from "
        f"{about['calibration_rows']:,} other images."
    )
    change = (
        f"The last column explains the change. People who see an image of the class {predicted} "
        f"answer {confused} {prior_row[confused]:.1%} of the time, which is their most common "
        f"mistake on it. So after β has softened the model's output, the prior moves about "
        f"α × {prior_row[confused]:.1%} = {fit['alpha'] * prior_row[confused]:.1%} of the "
        f"probability of {predicted} to {confused}."
    )
    rule = (
        "The image is a typical one, chosen by a rule. An image's gain is how far the correction "
        "lowers its NLL against the votes. We take the scored image with the "
        f"median gain in each class, and show number {len(gains) // 2 + 1} of those {len(gains)}, "
        f"counted from the lowest gain. Its gain is {gains[row]:.2f} nats; "
        f"{(gains < 0).sum()} of the {len(gains)} get worse."
    )
    first, *rest = (textwrap.fill(text, _WIDTH) + "\n" for text in (before, change, rule))
    return "\n".join([first, _table(image, predicted, prior_row), *rest])


def _first_fit(tables: Tables) -> pd.Series:
    """The scores of the fit that the study's examples come from: the first seed's `hpc`."""
    scores, backbone = tables["scores"], tables["about"].iloc[0]["featured"]
    return scores[(scores["backbone"] == backbone) & (scores["method"] == "hpc")].iloc[0]


def _table(image: pd.DataFrame, predicted: str, prior_row: pd.Series) -> str:
    shares = image[["model", "hpc", "target"]].assign(prior=prior_row)
    shares.loc[f"the other {len(prior_row) - len(image)} classes"] = 1 - shares.sum()
    titles = {
        "model": "Model",
        "hpc": "Corrected by hpc",
        "target": "People's votes",
        "prior": f"The prior's row for {predicted}",
    }
    columns = [
        TableColumn("class", "Class"),
        *(TableColumn(k, title, ".1%") for k, title in titles.items()),
    ]
    return to_markdown(ReportTable("example", "", shares.reset_index(), columns))
