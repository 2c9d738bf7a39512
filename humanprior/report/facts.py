"""Look-ups in the result tables that several sections share."""

from typing import Any

import pandas as pd

from humanprior.io.tables import Tables
from humanprior.report.document import Column

NLL = {"votes": "nll_human", "labels": "nll"}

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
    "brier": ("Brier, labels", ".4f"),
    "brier_human": ("Brier, votes", ".4f"),
    "kl_human": ("KL to votes", ".4f"),
    "aurc": ("AURC", ".4f"),
    "alpha": ("α", ".2f"),
    "beta": ("β", ".3g"),
    "floored": ("Zeros floored", ",.0f"),
}


def about(tables: Tables) -> Any:
    return next(tables["about"].itertuples())


def targets(tables: Tables) -> list[str]:
    return [target for target in NLL if getattr(about(tables), f"has_{target}")]


def title_of(metric: str) -> str:
    return _METRICS[metric][0]


def metric_columns(data: pd.DataFrame, *metrics: str) -> list[Column]:
    """Columns for those of the metrics that the table has, with ± where it has their sd."""
    return [
        Column(name, *_METRICS[name], spread=f"{name}_sd" if f"{name}_sd" in data else None)
        for name in metrics
        if name in data
    ]


def means(tables: Tables, backbone: str | None = None, statistic: str = "mean") -> pd.DataFrame:
    """Methods × metrics, for one backbone or by default over all."""
    summary = tables["summary"]
    rows = summary[summary["backbone"] == (backbone or about(tables).overall)]
    return rows.pivot(index="method", columns="metric", values=statistic).loc[
        rows["method"].unique()
    ]


def gains(
    tables: Tables, target: str, reference: str | None = None, backbone: str | None = None
) -> pd.DataFrame:
    """By method: the relative fall in NLL, by default from temperature on the same target."""
    rows = tables["gains"].set_index(["backbone", "against", "reference"])
    wanted = (backbone or about(tables).overall, target, reference or f"temperature on {target}")
    return rows[rows.index == wanted].set_index("method")


def shift_gains(
    tables: Tables, backbone: str, target: str, reference: str | None = None, clean: bool = False
) -> pd.DataFrame:
    rows = tables["shift_gains"].set_index(["backbone", "against", "reference", "clean"])
    return rows[
        rows.index == (backbone, target, reference or f"temperature on {target}", clean)
    ].set_index("method")
