"""The recommendation in words, as the report, the bundle's card and the terminal give it."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from humanprior.calibrators.methods.no_votes import assumption
from humanprior.metrics.scores import SUFFIX
from humanprior.report import facts
from humanprior.report.document import ReportTable, TableColumn
from humanprior.report.folder import CALIBRATOR
from humanprior.study.experiments.results import Results
from humanprior.study.keys import UNCALIBRATED
from humanprior.study.recommend import (
    SMALL,
)

_OPTIMISM = "The recommendation was picked on these rows, so its figures are slightly optimistic."
_LABELS_CANNOT_JUDGE = (
    "The figures are measured against the labels. A calibrator that matches people is meant to be "
    "less sure of a label, so a higher NLL or ECE there is no fault."
)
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
    about, choice = results.about, results.recommendation
    aim = {"votes": f"the votes of {facts.voters(results)}", "labels": "the true labels"}
    reason = {
        "best": "It is the best of the methods for everyday use that need only this model's scores "
        "and keep its accuracy.",
        "simplest": f"It is shown to be within {SMALL:.0%} of the best, {choice.best}, and is "
        "simpler.",
        "safest": f"These rows cannot tell it from the best, {choice.best}, and it is the safest.",
        "raw": "No method that keeps its accuracy is shown to improve on it, so the shipped "
        "calibrator changes nothing.",
        "override": "You chose it, with ship.method.",
        "promise": "The rows that set a promise may not choose the method, so the tables did not.",
        "people": "No other method can aim at people with labels alone.",
        "damage": "The more damaged an image looks, the more it gives way to hpc-shift-aware, "
        "which is fitted on damaged copies.",
    }[choice.reason]
    if (share := results.assumed_share) is not None:
        unchecked = "" if about.has_votes else " Without votes, the match cannot be checked."
        return (
            f"To aim at matching {about.featured} to people, use {choice.method}. "
            f"{assumption(share)}{unchecked} {reason}"
        )
    method = "the model as it is" if choice.method == UNCALIBRATED else choice.method
    return f"To match {about.featured} to {aim[about.target]}, use {method}. {reason}"


def finding_lines(results: Results) -> list[str]:
    """Return the findings as the terminal prints them."""
    return [f"Finding: {text}" for text in results.findings]


def caveats(results: Results) -> list[str]:
    """Return what qualifies a sound recommendation. What is wrong with one is a finding."""
    if results.assumed_share is not None:
        return [_LABELS_CANNOT_JUDGE]
    about, choice = results.about, results.recommendation
    loss = facts.means(results, about.featured)[facts.NLL[about.target]]
    better = {
        "With a second model to run": choice.with_second_model,
        "At more cost in accuracy than tune.max_accuracy_drop allows": choice.less_accurate,
    }
    found = [
        f"{price}, {other} reaches a lower NLL: {loss[other]:.3f} against "
        f"{loss[choice.method]:.3f}."
        for price, other in better.items()
        if other and loss[other] < loss[choice.method]
    ]
    return found if results.override else [*found, _OPTIMISM]


def rule(results: Results) -> str:
    if results.assumed_share is not None:
        return f"This table did not choose the method. {_LABELS_CANNOT_JUDGE}"
    tied = results.recommendation.tied
    close = f" These are within {SMALL:.0%}, simplest first: {'; '.join(tied)}." if tied[1:] else ""
    return (
        "The candidates need only the model's own scores, keep its accuracy, and are no worse than "
        "the raw model. Research variants are not among them. "
        "The simplest is recommended whose paired 95% interval shows it to be "
        f"within {SMALL:.0%} of the best NLL. Where the rows cannot tell auto from the best, auto "
        "is recommended, as the safest." + close
    )


def before_and_after(results: Results) -> ReportTable:
    about, method = results.about, results.recommendation.method
    means, suffix = facts.means(results, about.featured), SUFFIX[about.target]
    truth = "the share of votes" if about.target == "votes" else "being right"
    hint = "; lower is better" if results.assumed_share is None else ""
    wanted = {
        f"nll{suffix}": (f"Surprise at the {about.target} (NLL{hint})", ".3f"),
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
