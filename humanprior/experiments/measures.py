"""Our figure for each of the paper's claims, read from the result tables.

A measure raises LookupError where the study lacks what it needs.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from humanprior.io.tables import Tables
from humanprior.metrics.significance import seed_interval


class Measured(NamedTuple):
    value: float
    low: float = np.nan
    high: float = np.nan
    text: str = ""


def _where(table: pd.DataFrame, **wanted: Any) -> pd.DataFrame:
    rows = table[np.logical_and.reduce([table[key] == value for key, value in wanted.items()])]
    if rows.empty:
        raise LookupError(wanted)
    return rows


def _over_seeds(values: pd.Series) -> Measured:
    finite = values[np.isfinite(values)]
    if finite.empty:
        raise LookupError("no seed has this figure")
    return Measured(finite.mean(), *seed_interval(finite.to_numpy()))


def _by_seed(tables: Tables, metric: str) -> pd.DataFrame:
    rows = _where(tables["scores"], backbone=tables["about"]["overall"][0])
    return rows.pivot_table(metric, "seed", "method")


def _need_human_prior(tables: Tables) -> None:
    _where(tables["about"], main_prior_kind="human", target="votes")


def gain(
    tables: Tables, target: str, method: str = "hpc", reference: str | None = None
) -> Measured:
    _where(tables["about"], target=target)
    wanted = {
        "against": target,
        "method": method,
        "reference": reference or f"temperature on {target}",
    }
    row = _where(tables["gains"], backbone=tables["about"]["overall"][0], **wanted).iloc[0]
    return Measured(row["gain"], row["low"], row["high"])


def fall(tables: Tables, metric: str, method: str, reference: str) -> Measured:
    values = _by_seed(tables, metric)
    return _over_seeds(1 - values[method] / values[reference])


def accuracy_change(tables: Tables, method: str, absolute: bool) -> Measured:
    values = _by_seed(tables, "accuracy")
    lost = values["uncalibrated"] - values[method]
    return _over_seeds(lost.abs() if absolute else lost)


def proxy_recovery(tables: Tables, reference: str) -> Measured:
    _need_human_prior(tables)
    values = _by_seed(tables, "nll_human")
    proxy = values[f"hpc, {tables['about']['proxy_prior'][0]} prior"]
    return _over_seeds((values[reference] - proxy) / (values[reference] - values["hpc"]))


def prior_correlation(tables: Tables, prior: str) -> Measured:
    _need_human_prior(tables)
    return _over_seeds(_where(tables["prior_similarity"], prior=prior)["off_diagonal_correlation"])


def confusion(tables: Tables, true_class: str, reported_class: str) -> Measured:
    _need_human_prior(tables)
    return _over_seeds(
        _where(tables["prior"], true_class=true_class, reported_class=reported_class)["share"]
    )


def severity_gain(tables: Tables, reference: str, over_lowest: bool = False) -> Measured:
    def at(severity: int) -> pd.Series:
        values = _where(tables["shift"], severity=severity).pivot_table(
            "nll_human", "seed", "method"
        )
        return 1 - values["hpc"] / values[reference]

    return _over_seeds(at(5) - at(1) if over_lowest else at(5))


def coverage_shortfall(tables: Tables) -> Measured:
    rows = _where(tables["shift_conformal"], method="hpc", target="labels", severity=5)
    return _over_seeds((rows["request"] - rows["coverage"]).groupby(rows["seed"]).mean())


def group_gap_fall(tables: Tables) -> Measured:
    errors = tables["groups"].groupby(["seed", "method"])["ece"]
    gaps = (errors.max() - errors.min()).unstack()
    return _over_seeds(1 - gaps["hpc"] / gaps["uncalibrated"])


def overhead(tables: Tables) -> Measured:
    _where(tables["timing"], backbone=tables["about"]["featured"][0])
    return Measured(
        _where(tables["timing"], classes=tables["about"]["classes"][0])["overhead"].max()
    )


def milliseconds(tables: Tables, classes: int, batch: int) -> Measured:
    return Measured(_where(tables["timing"], classes=classes, batch=batch)["correction_ms"].iloc[0])


def set_change(tables: Tables, figure: str, score: str, lower_is_better: bool) -> Measured:
    rows = _where(
        tables["conformal"], target="labels", request=tables["conformal"]["request"].max()
    )
    ours, plain = (
        _where(rows, method=method, score=kind).set_index("seed")[figure]
        for method, kind in (("hpc", score), ("temperature on labels", "lac"))
    )
    return _over_seeds(1 - ours / plain if lower_is_better else ours / plain - 1)


def bound_slack(tables: Tables) -> Measured:
    rows = _where(tables["theorem_1"], fitted=True)
    return _over_seeds(1 - rows["ece"] / rows["bound"])


def annotations_needed(tables: Tables, classes: int, epsilon: float, delta: float) -> Measured:
    return Measured(2 * classes**2 * math.log(2 * classes / delta) / epsilon**2)


def resampled_error(tables: Tables, annotations: int) -> Measured:
    _where(tables["about"], classes=10)
    return Measured(_where(tables["theorem_2"], annotations=annotations)["quantile_error"].iloc[0])


def lemma(tables: Tables, statement: str) -> Measured:
    rows = _where(tables["lemmas"], statement=statement)
    kept = rows[rows["failures"] == 0]["rule"]
    text = f"unrefuted for: {', '.join(kept)}" if len(kept) else "refuted for every rule"
    return Measured(len(kept) / len(rows), text=text)
