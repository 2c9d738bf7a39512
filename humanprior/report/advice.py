"""The recommendation in words, as the report, the bundle's card and the terminal give it."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from humanprior.experiments.recommend import recommend
from humanprior.experiments.results import Results
from humanprior.metrics.scores import SUFFIX
from humanprior.report import facts
from humanprior.report.document import ReportTable, TableColumn
from humanprior.report.folder import CALIBRATOR
from humanprior.study.keys import UNCALIBRATED

_NOTABLE_DROP = 0.005
_OPTIMISM = "The recommendation was picked on these rows, so its figures are slightly optimistic."
SIMULATED = (
    "The votes are simulated and model-labelled: small models gave them, not people. These "
    "figures show how the tool works, and say nothing about people."
)


@dataclass(frozen=True)
class Shipped:
    """This says where the refitted calibrator is. `scores` is the flag for the model's scores."""

    folder: Path
    scores: str = "logits"
    has_model: bool = False

    @property
    def path(self) -> Path:
        return self.folder if self.has_model else self.folder / CALIBRATOR

    @property
    def command(self) -> str:
        if self.has_model:
            words = ["predict", str(self.path), "new-images"]
        else:
            words = ["apply", str(self.path), f"--{self.scores}", f"new-{self.scores}.csv"]
        return shlex.join(["humanprior", *words, "--out", "calibrated.csv"])


def headline(results: Results) -> str:
    about, choice = results.about, recommend(results.evaluation)
    aim = {"votes": f"the votes of {facts.voters(results)}", "labels": "the true labels"}
    reason = (
        f"It ties with the best, {choice.best}, and is simpler."
        if choice.method != choice.best
        else "It is the simplest of several that tie for the best."
        if len(choice.tied) > 1
        else "It is the best of the methods that need only this model's scores."
    )
    return f"To match {about.featured} to {aim[about.target]}, use {choice.method}. {reason}"


def doubts(results: Results) -> list[str]:
    """Return reasons not to follow the recommendation."""
    about, method = results.about, recommend(results.evaluation).method
    from_raw = facts.gains(results, about.target, UNCALIBRATED, about.featured).loc[method]
    if from_raw["high"] < 0:
        return ["But the raw model is clearly better here, so keep it until you know why."]
    if from_raw["low"] <= 0:
        return ["But it is not clearly better than the raw model, which you may as well keep."]
    accuracy = facts.means(results, about.featured).get("accuracy")
    if accuracy is not None and (drop := accuracy[UNCALIBRATED] - accuracy[method]) > _NOTABLE_DROP:
        return [
            f"But it lowers accuracy by {100 * drop:.1f} points. If that matters, choose another "
            "row of the main table; temperature scaling never changes an answer."
        ]
    return []


def caveats(results: Results) -> list[str]:
    about, choice = results.about, recommend(results.evaluation)
    loss = facts.means(results, about.featured)[facts.NLL[about.target]]
    found = doubts(results)
    if other := choice.with_second_model:
        found.append(
            f"With a second model to run, {other} reaches a lower NLL: {loss[other]:.3f} against "
            f"{loss[choice.method]:.3f}."
        )
    return [*found, _OPTIMISM]


def rule(results: Results) -> str:
    tied = recommend(results.evaluation).tied
    return (
        "The recommendation is the simplest method that ties with the best, among those that need "
        "only the model's own scores. A method ties if its gain over temperature scaling lies "
        "within the paired 95% interval of the best gain."
        + f" These tie, simplest first: {'; '.join(tied)}."
        * (len(tied) > 1)
    )


def before_and_after(results: Results) -> ReportTable:
    about, method = results.about, recommend(results.evaluation).method
    means, suffix = facts.means(results, about.featured), SUFFIX[about.target]
    truth = "the share of votes" if about.target == "votes" else "being right"
    wanted = {
        f"nll{suffix}": (f"Surprise at the {about.target} (NLL; lower is better)", ".3f"),
        f"ece{suffix}": (f"Gap between confidence and {truth} (ECE)", ".1%"),
        f"brier{suffix}": ("Squared error of the probabilities (Brier)", ".3f"),
        "accuracy": ("Top answer is right", ".1%"),
    }
    rows = [
        (words, *(format(means.loc[key, metric], spec) for key in (UNCALIBRATED, method)))
        for metric, (words, spec) in wanted.items()
        if metric in means
    ]
    keys = ["figure", "before", "after"]
    caption = (
        f"Means over {about.seeds} runs. Each fits on {about.calibration_rows:,} rows, and scores "
        f"{about.scored_rows:,} others."
    )
    columns = [TableColumn(key, key.title()) for key in keys]
    return ReportTable("before-after", caption, pd.DataFrame(rows, columns=keys), columns)
