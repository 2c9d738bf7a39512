"""The recommendation in words, as the report, the bundle's card and the terminal give it."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from humanprior.metrics.scores import SUFFIX
from humanprior.report import facts
from humanprior.report.document import ReportTable, TableColumn
from humanprior.report.folder import CALIBRATOR
from humanprior.study.experiments.results import Results
from humanprior.study.keys import CONSTANT, UNCALIBRATED
from humanprior.study.recommend import (
    ONLY_FOR_PAPER,
    ROWS_TO_SHOW,
    SMALL,
    paired_gains,
    recommend,
)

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
    reason = {
        "best": "It is the best of the methods for everyday use that need only this model's scores "
        "and keep its accuracy.",
        "simplest": f"It is shown to be within {SMALL:.0%} of the best, {choice.best}, and is "
        "simpler.",
        "safest": f"These rows cannot tell it from the best, {choice.best}, and it is the safest.",
        "raw": "No method that keeps its accuracy is shown to improve on it, so the shipped "
        "calibrator changes nothing.",
        "override": "You chose it, with ship.method.",
    }[choice.reason]
    method = "the model as it is" if choice.method == UNCALIBRATED else choice.method
    return f"To match {about.featured} to {aim[about.target]}, use {method}. {reason}"


def _beside_constant(results: Results) -> list[str]:
    """Say so if no calibration of the model clearly beats ignoring it."""
    about, methods = results.about, results.evaluation.methods
    gains = paired_gains(results.evaluation, CONSTANT)
    own = methods["label"][
        (methods["target"] == about.target)
        & ~methods["features"]
        & ~methods["method"].isin([CONSTANT, "pooled", *ONLY_FOR_PAPER])
    ]
    if gains.empty:
        return []
    best = gains.loc[[UNCALIBRATED, *own]].nlargest(1, "gain").iloc[0]
    if best["gain"] >= SMALL and best["low"] > 0:
        return []
    loss = facts.means(results, about.featured)[facts.NLL[about.target]]
    verdict = (
        "The model adds nothing that these rows can show"
        if best["gain"] < SMALL
        else "These rows cannot show that the model adds anything"
    )
    return [
        f"{verdict}. At its best it has an NLL of {loss[best.name]:.3f}, and a constant, which "
        f"ignores it and always gives the class shares, has {loss[CONSTANT]:.3f}."
    ]


def doubts(results: Results) -> list[str]:
    """Return every reason not to rely on the recommendation."""
    about, tables = results.about, results.evaluation
    choice, found = recommend(tables), _beside_constant(results)
    method, loss = choice.method, facts.means(results, about.featured)[facts.NLL[about.target]]
    if about.scored_rows < ROWS_TO_SHOW:
        found.append(
            f"Only {about.scored_rows} rows are scored in each run. That is too few to rank the "
            "methods, and every figure is rough."
        )
    from_raw = paired_gains(tables, UNCALIBRATED).loc[method]
    figures = f"an NLL of {loss[method]:.3f} against {loss[UNCALIBRATED]:.3f}"
    if from_raw["high"] < 0:
        found.append(f"The raw model is clearly better than {method}, which has {figures}.")
    elif from_raw["low"] <= 0 and method != UNCALIBRATED:
        found.append(
            f"With {figures}, {method} is not clearly better than the raw model, which you may "
            "as well keep."
        )
    if tables.accuracy_drops is not None:
        cost = tables.accuracy_drops.set_index("method").loc[method]
        if cost["drop"] > cost["limit"]:
            is_noise = cost["at_least"] <= cost["limit"]
            found.append(
                f"On the scored rows, {method} lowers accuracy by {100 * cost['drop']:.2f} points, "
                f"where tune.max_accuracy_drop allows {100 * cost['limit']:.2f}. "
                + "The excess may be noise. " * bool(is_noise)
                + "With `ship.method: temperature`, no answer changes."
            )
    return found


def findings(results: Results) -> list[str]:
    """Return the one list that the terminal, the report, the card and the calibrator all carry."""
    found = results.evaluation.found
    return list(dict.fromkeys([*found, *doubts(results)]))


def finding_lines(results: Results) -> list[str]:
    """Return the findings as the terminal prints them."""
    return [f"Finding: {text}" for text in findings(results)]


def caveats(results: Results) -> list[str]:
    """Return what qualifies a sound recommendation. What is wrong with one is in `findings`."""
    about, choice = results.about, recommend(results.evaluation)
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
    return [*found, _OPTIMISM]


def rule(results: Results) -> str:
    tied = recommend(results.evaluation).tied
    return (
        "The candidates need only the model's own scores, keep its accuracy, and are no worse than "
        "the raw model. Research variants are not among them. "
        "The simplest is recommended whose paired 95% interval shows it to be "
        f"within {SMALL:.0%} of the best NLL. Where the rows cannot tell auto from the best, auto "
        "is recommended, as the safest."
        + f" These are within {SMALL:.0%}, simplest first: {'; '.join(tied)}."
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
