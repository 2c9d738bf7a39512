"""Look-ups in the result tables that several sections share."""

import pandas as pd

from humanprior.core.types import Target
from humanprior.report.document import TableColumn
from humanprior.study.experiments import shift
from humanprior.study.experiments.results import Results
from humanprior.study.keys import HEADLINE, HPC, UNCALIBRATED, MethodKey, temperature_on
from humanprior.study.recommend import ONLY_FOR_PAPER

NLL: dict[Target, str] = {"votes": "nll_human", "labels": "nll"}

STACKING = (
    "A method with features is stacking: it needs a second model's forward pass, and it changes "
    "predictions."
)

_METRICS = {
    "accuracy": ("Accuracy", ".2%"),
    "nll_human": ("NLL, votes", ".4f"),
    "nll": ("NLL, labels", ".4f"),
    "ece_human": ("ECE, votes", ".2%"),
    "ece": ("ECE, labels", ".2%"),
    "ece_debiased": ("Debiased ECE, labels", ".2%"),
    "ece_classwise": ("Class-wise ECE", ".2%"),
    "rps": ("RPS, labels", ".4f"),
    "rps_human": ("RPS, votes", ".4f"),
    "grade_error": ("Error of the expected grade, labels", ".3f"),
    "grade_error_human": ("Error of the expected grade, votes", ".3f"),
    "brier": ("Brier, labels", ".4f"),
    "brier_human": ("Brier, votes", ".4f"),
    "kl_human": ("KL to votes", ".4f"),
    "aurc": ("AURC", ".4f"),
    "alpha": ("α", ".2f"),
    "beta": ("β", ".3g"),
    "floored": ("Zeros floored", ",.0f"),
}


def contenders(results: Results) -> list[MethodKey]:
    """Return the few rows that a reader needs to check the recommendation."""
    choice = results.recommendation
    rows = [UNCALIBRATED, results.baseline, HPC, choice.method, choice.best]
    return list(dict.fromkeys(filter(None, [*rows, choice.with_second_model])))


def recommended(results: Results) -> MethodKey:
    return results.recommendation.method


def worth_showing(results: Results, labels: pd.Series) -> pd.Series:
    """Say which of these methods a user might choose, or needs as a yardstick.

    The rest only check the paper, aim at the other target, or repeat a method with another prior.
    """
    about, methods = results.about, results.evaluation.methods.set_index("label")
    for_paper = methods["method"].isin(ONLY_FOR_PAPER)
    aside = ~methods["target"].isin(["", about.target])
    aside |= ~methods["prior"].isin(["", about.main_prior]) & methods["method"].eq(HPC)
    aside &= ~methods.index.isin([*contenders(results), temperature_on("labels")])
    return ~labels.isin(methods.index[for_paper | aside]) | labels.eq(recommended(results))


def absent(results: Results, rows: pd.DataFrame) -> str:
    """Return a sentence to end a caption with, if the recommended method has none of the rows."""
    is_there = rows["method"].eq(recommended(results)).any()
    return "" if is_there else " This was not measured for the recommended method."


def drawn(results: Results, table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of the headline methods and of the recommended one."""
    return table[table["method"].isin([*HEADLINE, results.recommendation.method])]


def voters(results: Results) -> str:
    return "the simulated annotators" if results.about.simulated_votes else "people"


def own_class(results: Results) -> str:
    """Name the class that an item is filed under. Without labels, nobody knows the true one."""
    return "true class" if results.about.has_labels else "most voted class"


def title_of(metric: str) -> str:
    return _METRICS[metric][0]


def metric_columns(data: pd.DataFrame, *metrics: str) -> list[TableColumn]:
    """Return columns for those of the metrics that the table has, with ± where it has their sd."""
    return [
        TableColumn(name, *_METRICS[name], spread=f"{name}_sd" if f"{name}_sd" in data else None)
        for name in metrics
        if name in data
    ]


def means(results: Results, backbone: str | None = None, statistic: str = "mean") -> pd.DataFrame:
    """Return a table of methods × metrics, for one backbone or by default over all."""
    summary = results.evaluation.summary
    rows = summary[summary["backbone"] == (backbone or results.about.overall)]
    return rows.pivot(index="method", columns="metric", values=statistic).loc[
        rows["method"].unique()
    ]


def gains(
    results: Results,
    target: Target,
    reference: MethodKey | None = None,
    backbone: str | None = None,
) -> pd.DataFrame:
    """Return each method's relative fall in NLL, by default from temperature on that target."""
    rows = results.evaluation.gains.set_index(["backbone", "against", "reference"])
    wanted = (backbone or results.about.overall, target, reference or temperature_on(target))
    return rows[rows.index == wanted].set_index("method")


def shift_gains(
    results: Results,
    backbone: str,
    target: Target,
    reference: MethodKey | None = None,
    clean: bool = False,
) -> pd.DataFrame:
    rows = results.need(shift.ShiftTables).shift_gains.set_index(
        ["backbone", "against", "reference", "clean"]
    )
    return rows[
        rows.index == (backbone, target, reference or temperature_on(target), clean)
    ].set_index("method")
