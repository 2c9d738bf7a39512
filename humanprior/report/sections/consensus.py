"""How many votes are needed, and which annotators are unreliable."""

from typing import Any

import pandas as pd

from humanprior.report.document import Callout, Element, Picture, ReportTable, Section, TableColumn
from humanprior.report.drawing import BLUE, GREEN, GREY, panels, plain_log
from humanprior.study.experiments import consensus
from humanprior.study.experiments.consensus import EVENLY, IN_ROUNDS, MAJORITY
from humanprior.study.experiments.results import Results
from humanprior.study.from_sample import BACKBONE

# A calibrator has enough votes once its NLL is within this share of that with all of them.
_CLOSE_ENOUGH = 0.01
_LOOKS = {MAJORITY: (GREY, "x"), EVENLY: (BLUE, "o"), IN_ROUNDS: (GREEN, "s")}
_SHOWN_VOTES = 10


def _truth(results: Results) -> str:
    has_labels = "labels" in results.about.targets
    return "the true labels" if has_labels else "the majority of the other half of the votes"


def _for_labels(points: pd.DataFrame, truth: str) -> str:
    every = points[points["method"] == MAJORITY].iloc[-1]
    ours = points[points["method"] != MAJORITY].sort_values(["votes_per_item", "accuracy"])
    goal = (
        f"the majority of all the votes, {every['votes_per_item']:.3g} an item, agrees with "
        f"{truth} on {every['accuracy']:.1%}"
    )
    enough = ours[ours["accuracy"] >= every["accuracy"]]
    if enough.empty:
        best = ours.loc[ours["accuracy"].idxmax()]
        return (
            f"For labels, the model saves no votes here: {goal}, and the best consensus on "
            f"{best['accuracy']:.1%}."
        )
    first = enough.iloc[0]
    how = "where they help most" if first["method"] == IN_ROUNDS else "evenly"
    spent = f"{first['votes_per_item']:.3g} votes an item, asked {how}, reach"
    return (
        f"For labels, {goal}. With the model, "
        f"{spent if first['votes_per_item'] else 'no votes at all are needed to reach'} "
        f"{first['accuracy']:.1%}."
    )


def _by_budget(rows: pd.DataFrame) -> pd.DataFrame:
    """Return means over the seeds, for the budgets that all of them could afford."""
    every = rows[rows["is_all"]]
    fewer = (
        rows[rows["votes"] < every["votes"].min()].groupby("votes", as_index=False)["nll"].mean()
    )
    return pd.concat([fewer, every[["votes", "nll"]].mean().to_frame().T], ignore_index=True)


def _for_a_calibrator(curve: pd.DataFrame) -> str:
    every = curve.iloc[-1]
    needed = curve["votes"][
        (curve["nll"] > (1 + _CLOSE_ENOUGH) * every["nll"]).shift(fill_value=True)
    ]
    if needed.iloc[-1] == every["votes"]:
        return (
            f"For fitting hpc, each smaller number that was tried had an NLL over "
            f"{_CLOSE_ENOUGH:.0%} above that of all {every['votes']:,.0f} calibration votes."
        )
    return (
        f"For fitting hpc, {needed.iloc[-1]:,.0f} votes come within {_CLOSE_ENOUGH:.0%} of the NLL "
        f"that all {every['votes']:,.0f} votes on the calibration rows give."
    )


def label_picture(results: Results) -> Picture:
    points = results.need(consensus.ConsensusTables).label_budget
    assert points is not None
    every = points[points["method"] == MAJORITY].iloc[-1]

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        for method, (colour, marker) in _LOOKS.items():
            rows = points[(points["method"] == method) & (points["votes_per_item"] <= _SHOWN_VOTES)]
            line = rows["votes_per_item"], 100 * rows["accuracy"]
            axes.plot(*line, color=colour, marker=marker, label=method)
        name = f"majority of all votes ({every['votes_per_item']:.3g} an item)"
        axes.axhline(100 * every["accuracy"], color="black", linestyle=":", linewidth=1, label=name)
        axes.set(xlabel="Votes spent on an item, on average", ylabel="Right labels, per cent")
        axes.legend(loc="lower right")

    whose = "the model" if results.about.featured == BACKBONE else results.about.featured
    reading = (
        "Higher and further left is better. A consensus combines the model's scores with the "
        f"votes, so 0 votes show {whose} alone. The {every['items']:,} items "
        f"are scored against {_truth(results)}, which no method sees."
    )
    return Picture("votes-for-labels", reading, draw, (6, 3.6))


def _calibrator_picture(curve: pd.DataFrame) -> Picture:
    def draw(figure: Any) -> None:
        (axes,) = panels(figure, 1)
        axes.plot(curve["votes"], curve["nll"], color=BLUE, marker="o")
        plain_log(axes, "x")
        axes.set(xlabel="Votes to fit on, in all", ylabel="NLL of hpc against votes")

    reading = (
        "Lower is better. The votes are spread over as many calibration rows as they will go, no "
        "labels are used, and the NLL is a mean over the seeds' scored rows."
    )
    return Picture("votes-for-calibrator", reading, draw, (6, 3), on_page=False)


def _annotators(rows: pd.DataFrame) -> ReportTable:
    columns = [
        TableColumn("annotator", "Annotator"),
        TableColumn("answers", "Answers", ",d"),
        TableColumn("skill", "Right answers", ".0%", interval=("skill_low", "skill_high")),
        TableColumn("reason", "Flag"),
    ]
    caption = (
        f"{rows['unreliable'].sum()} of {len(rows):,} annotators whose votes are used are flagged "
        "for random clicking or a habit. The flagged come first, and then the least skilled. "
        "Intervals are at 95%, and assume that most of the crowd does not make the same mistake."
    )
    ordered = rows.sort_values(["unreliable", "skill"], ascending=[False, True])
    return ReportTable("annotators", caption, ordered, columns, ordered["unreliable"])


def section(results: Results) -> Section:
    found = results.need(consensus.ConsensusTables)
    curve = _by_budget(found.calibrator_budget)
    blocks: list[Element] = []
    if (points := found.label_budget) is None:
        answer = "For labels, the answer needs true labels, or six votes an item to hold some out."
    else:
        answer = _for_labels(points, _truth(results))
        columns = [
            TableColumn("method", "Method"),
            TableColumn("votes_per_item", "Votes an item", ".2f"),
            TableColumn("accuracy", "Right labels", ".1%"),
            TableColumn("confidence", "Mean confidence", ".1%"),
        ]
        table = ReportTable(
            "votes-for-labels", "The figures behind it.", points, columns, on_page=False
        )
        blocks += [label_picture(results), table]
    blocks.append(_calibrator_picture(curve))
    if found.annotators is not None:
        blocks.append(_annotators(found.annotators))
    sentence = f"How many votes do you need? {answer} {_for_a_calibrator(curve)}"
    return Section("Votes", [Callout(sentence), *blocks])
