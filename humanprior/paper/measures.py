"""Our figure for each of the paper's claims, read from the results.

A measure raises NotRunError where the study lacks an experiment, a method or a target that it
needs. A missing column is a fault in the code, and its KeyError is left to stop the run.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from humanprior.core.types import Target
from humanprior.metrics.scores import SUFFIX
from humanprior.metrics.significance import seed_interval
from humanprior.paper import theory
from humanprior.study.experiments import conformal, shift, timing
from humanprior.study.experiments.results import NotRunError, Results
from humanprior.study.keys import HPC, UNCALIBRATED, MethodKey, temperature_on, with_prior


@dataclass(frozen=True)
class Evidence(Results):
    """Claims are judged on the results. Some need the main prior to be the plain human one."""

    has_human_prior: bool = False


class Measured(NamedTuple):
    value: float
    low: float = np.nan
    high: float = np.nan
    text: str = ""


def _need(condition: object, what: str) -> None:
    if not condition:
        raise NotRunError(f"This needs {what}.")


def _where(table: pd.DataFrame | None, **wanted: Any) -> pd.DataFrame:
    if table is None:
        raise NotRunError("This study has no such table.")
    rows = table[np.logical_and.reduce([table[key] == value for key, value in wanted.items()])]
    _need(len(rows), f"rows with {wanted}")
    return rows


def _over_seeds(values: pd.Series) -> Measured:
    finite = values[np.isfinite(values)]
    _need(len(finite), "a seed that has the figure")
    return Measured(finite.mean(), *seed_interval(finite.to_numpy()))


def _need_target_of(found: Evidence, metric: str) -> None:
    target = "votes" if metric.endswith(SUFFIX["votes"]) else "labels"
    _need(target in found.about.targets, target)


def _by_seed(rows: pd.DataFrame, metric: str, method: MethodKey) -> pd.Series:
    return _where(rows, method=method).groupby("seed")[metric].mean()


def _overall(found: Evidence, metric: str, method: MethodKey) -> pd.Series:
    _need_target_of(found, metric)
    return _by_seed(_where(found.evaluation.scores, backbone=found.about.overall), metric, method)


def _need_human_prior(found: Evidence) -> None:
    _need(found.has_human_prior and found.about.target == "votes", "the human prior, on votes")


def gain(
    found: Evidence, target: Target, method: MethodKey = HPC, reference: MethodKey | None = None
) -> Measured:
    _need(found.about.target == target, f"{target} as the target")
    wanted = {"against": target, "method": method, "reference": reference or found.baseline}
    row = _where(found.evaluation.gains, backbone=found.about.overall, **wanted).iloc[0]
    return Measured(row["gain"], row["low"], row["high"])


def fall(found: Evidence, metric: str, method: MethodKey, reference: MethodKey) -> Measured:
    return _over_seeds(1 - _overall(found, metric, method) / _overall(found, metric, reference))


def accuracy_change(found: Evidence, method: MethodKey, absolute: bool) -> Measured:
    lost = _overall(found, "accuracy", UNCALIBRATED) - _overall(found, "accuracy", method)
    return _over_seeds(lost.abs() if absolute else lost)


def proxy_recovery(found: Evidence, reference: MethodKey) -> Measured:
    _need_human_prior(found)
    before, proxy, human = (
        _overall(found, "nll_human", method)
        for method in (reference, with_prior(HPC, found.about.proxy_prior), HPC)
    )
    return _over_seeds((before - proxy) / (before - human))


def prior_correlation(found: Evidence, prior: str) -> Measured:
    _need_human_prior(found)
    rows = _where(found.evaluation.prior_similarity, prior=prior)
    return _over_seeds(rows["off_diagonal_correlation"])


def confusion(found: Evidence, true_class: str, reported_class: str) -> Measured:
    _need_human_prior(found)
    rows = _where(found.evaluation.prior, true_class=true_class, reported_class=reported_class)
    return _over_seeds(rows["share"])


def severity_gain(
    found: Evidence,
    reference: MethodKey,
    over_lowest: bool = False,
    lowest: int = 1,
    highest: int = 5,
) -> Measured:
    _need_target_of(found, "nll_human")

    def at(severity: int) -> pd.Series:
        rows = _where(found.need(shift.ShiftTables).shift, severity=severity)
        return 1 - _by_seed(rows, "nll_human", HPC) / _by_seed(rows, "nll_human", reference)

    return _over_seeds(at(highest) - at(lowest) if over_lowest else at(highest))


def coverage_shortfall(found: Evidence, highest: int = 5) -> Measured:
    every = found.need(shift.ShiftTables).shift_conformal
    _need(len(every), "corrupted images that set no threshold")
    rows = _where(every, method=HPC, target="labels", severity=highest)
    return _over_seeds((rows["request"] - rows["coverage"]).groupby(rows["seed"]).mean())


def group_gap_fall(found: Evidence) -> Measured:
    _need_target_of(found, "ece")

    def gaps(method: MethodKey) -> pd.Series:
        errors = _where(found.evaluation.groups, method=method).groupby("seed")["ece"]
        return errors.max() - errors.min()

    return _over_seeds(1 - gaps(HPC) / gaps(UNCALIBRATED))


def overhead(found: Evidence) -> Measured:
    table = found.need(timing.TimingTables).timing
    _need(table["forward_ms"].notna().any(), "the model, to time its forward pass")
    rows = _where(table, backbone=found.about.featured, classes=found.about.classes)
    return Measured(rows["overhead"].max())


def milliseconds(found: Evidence, classes: int, batch: int) -> Measured:
    rows = _where(found.need(timing.TimingTables).timing, classes=classes, batch=batch)
    return Measured(rows["correction_ms"].iloc[0])


def set_change(found: Evidence, figure: str, score: str, lower_is_better: bool) -> Measured:
    table = found.need(conformal.ConformalTables).conformal
    rows = _where(table, target="labels", request=table["request"].max())
    if figure == "coherence":
        _need((rows["judge"] != "").all(), "a second prior to judge by")
        _need((rows["set_size"] > 1 + 1e-9).any(), "a set of two classes")
    ours, plain = (
        _where(rows, method=method, score=kind).set_index("seed")[figure]
        for method, kind in ((HPC, score), (temperature_on("labels"), "lac"))
    )
    return _over_seeds(1 - ours / plain if lower_is_better else ours / plain - 1)


def bound_slack(found: Evidence) -> Measured:
    rows = _where(found.need(theory.TheoryTables).theorem_1, fitted=True)
    return _over_seeds(1 - rows["ece"] / rows["bound"])


def annotations_needed(found: Evidence, classes: int, epsilon: float, delta: float) -> Measured:
    return Measured(2 * classes**2 * math.log(2 * classes / delta) / epsilon**2)


def resampled_error(found: Evidence, annotations: int) -> Measured:
    _need(found.about.classes == 10, "ten classes")
    rows = _where(found.need(theory.TheoryTables).theorem_2, annotations=annotations)
    return Measured(rows["quantile_error"].iloc[0])


def lemma(found: Evidence, statement: str) -> Measured:
    rows = _where(found.need(theory.TheoryTables).lemmas, statement=statement)
    kept = rows[rows["failures"] == 0]["rule"]
    text = f"unrefuted for: {', '.join(kept)}" if len(kept) else "refuted for every rule"
    return Measured(len(kept) / len(rows), text=text)
