"""The one method to ship, chosen from the tables of `evaluate`, and the doubts about it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from humanprior.calibrators.registry import METHODS
from humanprior.core.findings import Finding
from humanprior.metrics.scores import SUFFIX
from humanprior.study.experiments.evaluate import EvaluationTables
from humanprior.study.keys import CONSTANT, HPC_NO_VOTES, HPC_SHIFT_AWARE, UNCALIBRATED, MethodKey

# The share of the best NLL that a simpler method may cost.
SMALL = 0.01
# A bootstrap knows only the rows that it has, and fewer than these may well hold no hard one.
ROWS_TO_SHOW = 100
# The NLL of one surprising row, whose answer was given 5%. A lead that it would undo is no lead.
_SURPRISE = 3.0
# Two fits of one formula differ by less.
_ROUNDING = 1e-9

# These are never recommended, so `compare --quick` can leave them out.
ONLY_FOR_PAPER = [name for name, method in METHODS.items() if method.only_for_paper]

Reason = Literal["best", "simplest", "safest", "raw", "override", "promise", "damage", "people"]


@dataclass(frozen=True)
class Recommendation:
    """The recommendation holds for the study's target and its featured backbone."""

    method: MethodKey
    reason: Reason
    # Of the candidates: the lowest NLL, and all that are shown to be close to it, simplest first.
    best: MethodKey
    tied: tuple[MethodKey, ...]
    # The best row that needs a second model, if it is below `best`.
    with_second_model: MethodKey | None
    # The best row that costs too much accuracy, if it is clearly below `best`.
    less_accurate: MethodKey | None

    @property
    def shipped(self) -> MethodKey:
        """Name the whole. A blend for damage has `method` as its part for clean images."""
        return HPC_SHIFT_AWARE if self.reason == "damage" else self.method


def paired_gains(result: EvaluationTables, reference: str) -> pd.DataFrame:
    """Return each method's relative fall in NLL from the reference, with its 95% interval."""
    return result.pairs[result.pairs["reference"] == reference].set_index("method")


def _losses(result: EvaluationTables) -> pd.Series:
    """Return each method's mean NLL against the study's target, on the featured backbone."""
    about, summary = result.facts, result.summary
    is_nll = summary["metric"] == "nll" + SUFFIX[about.target]
    return summary[is_nll & (summary["backbone"] == about.featured)].set_index("method")["mean"]


def _rows(result: EvaluationTables) -> pd.DataFrame:
    """Return the methods on the study's target and the plain ensemble, with NLL. Best first."""
    about = result.facts
    rows = result.methods.set_index("label")
    rows = rows[(rows["target"] == about.target) | (rows.index == "ensemble")]
    rows.loc[UNCALIBRATED] = {"method": "", "target": about.target, "prior": "", "features": False}
    ensembles = [name for name, method in METHODS.items() if method.second_model]
    rows = rows.assign(
        nll=_losses(result),
        needs_more=rows["features"] | rows["method"].isin([*ensembles, "rival"]),
        complexity=rows["method"].map({name: x.complexity for name, x in METHODS.items()}),
        other_prior=~rows["prior"].isin(["", about.main_prior]),
    )
    return rows.dropna(subset="nll").sort_values("nll", kind="stable")


def _too_inaccurate(result: EvaluationTables) -> pd.Index:
    """Return the methods that are shown to lose more accuracy than `max_accuracy_drop`."""
    drops = result.accuracy_drops
    return pd.Index(drops["method"][drops["at_least"] > drops["limit"] + _ROUNDING])


def _candidates(result: EvaluationTables, alone: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that may be shipped, or else the raw model's."""
    is_as_good = alone["nll"] <= alone["nll"][UNCALIBRATED] + _ROUNDING
    kept = alone[is_as_good & ~alone.index.isin(_too_inaccurate(result))]
    # The constant throws the model's ranking away, so neither simplicity nor luck may choose it.
    is_constant = kept["method"] == CONSTANT
    from_next = paired_gains(result, kept.index[~is_constant][0])["low"].reindex(kept.index)
    is_shown = (from_next > 0) & (result.facts.scored_rows >= ROWS_TO_SHOW)
    fitted = kept[~is_constant | is_shown].drop(index=UNCALIBRATED)
    return fitted if len(fitted) else kept.loc[[UNCALIBRATED]]


def recommend(
    result: EvaluationTables, override: MethodKey | None = None, reason: Reason = "override"
) -> Recommendation:
    """Choose the simplest candidate that is shown to be within 1% of the best.

    Where the rows cannot tell the best from `auto`, choose `auto`: it cross-validates, and so is
    the least likely to fail on new rows. An override, which has its own `reason`, beats both.
    """
    rows, scored = _rows(result), result.facts.scored_rows
    # hpc-no-votes is fitted on labels but does not aim at them, so its score cannot choose it.
    alone = rows[~rows["needs_more"] & ~rows["method"].isin([*ONLY_FOR_PAPER, HPC_NO_VOTES])]
    candidates = _candidates(result, alone)
    best, lowest = candidates.index[0], candidates["nll"].iloc[0]
    at_worst = paired_gains(result, best)["low"].reindex(candidates.index)
    is_tied = ((at_worst > -SMALL) & (scored >= ROWS_TO_SHOW)) | (candidates.index == best)
    tied = candidates[is_tied].sort_values(["complexity", "other_prior"], kind="stable").index
    safest = candidates.index[
        (candidates["method"] == "auto") & (candidates["nll"] < lowest + _SURPRISE / scored)
    ]
    if override is not None:
        method = override
    elif best == UNCALIBRATED:
        method, reason = best, "raw"
    elif len(safest) and safest[0] not in tied:
        method, reason = safest[0], "safest"
    else:
        method, reason = tied[0], "best" if tied[0] == best else "simplest"
    ahead = rows.index[rows["needs_more"] & (rows["nll"] < lowest)]
    costly = alone.index[
        alone.index.isin(_too_inaccurate(result)) & (alone["nll"] < (1 - SMALL) * lowest)
    ]
    return Recommendation(
        method, reason, best, tuple(tied), next(iter(ahead), None), next(iter(costly), None)
    )


def _beside_constant(result: EvaluationTables) -> Iterator[Finding]:
    """Say so if no calibration of the model clearly beats ignoring it."""
    rows, gains = _rows(result), paired_gains(result, CONSTANT)
    if gains.empty:
        return
    own = rows.index[~rows["needs_more"] & ~rows["method"].isin([CONSTANT, *ONLY_FOR_PAPER])]
    best, loss = gains.loc[own].nlargest(1, "gain").iloc[0], rows["nll"]
    if best["gain"] >= SMALL and best["low"] > 0:
        return
    verdict = (
        "The model adds nothing that these rows can show"
        if best["gain"] < SMALL
        else "These rows cannot show that the model adds anything"
    )
    yield Finding(
        "model-adds-nothing",
        f"{verdict}. At its best it has an NLL of {loss[best.name]:.3f}, and a constant, which "
        f"ignores it and always gives the class shares, has {_losses(result)[CONSTANT]:.3f}.",
    )


def _beside_raw(result: EvaluationTables, method: MethodKey) -> Iterator[Finding]:
    """Say so if the method does not clearly beat the raw model."""
    from_raw, loss = paired_gains(result, UNCALIBRATED).loc[method], _losses(result)
    figures = f"an NLL of {loss[method]:.3f} against {loss[UNCALIBRATED]:.3f}"
    if from_raw["high"] < 0:
        text = f"The raw model is clearly better than {method}, which has {figures}."
        yield Finding("worse-than-raw", text)
    elif from_raw["low"] <= 0 and method != UNCALIBRATED:
        yield Finding(
            "no-clear-gain",
            f"With {figures}, {method} is not clearly better than the raw model, which you may "
            "as well keep.",
        )


def doubts(result: EvaluationTables, method: MethodKey) -> Iterator[Finding]:
    """Give every reason not to rely on the recommended method."""
    yield from _beside_constant(result)
    if (scored := result.facts.scored_rows) < ROWS_TO_SHOW:
        yield Finding(
            "few-scored-rows",
            f"Only {scored} rows are scored in each run. That is too few to rank the methods, and "
            "every figure is rough.",
        )
    # Labels cannot judge a method that aims at people.
    if result.assumed_share(method) is None:
        yield from _beside_raw(result, method)
    cost = result.accuracy_drops.set_index("method").loc[method]
    if cost["drop"] > cost["limit"]:
        noise = "The excess may be noise. " if cost["at_least"] <= cost["limit"] else ""
        yield Finding(
            "accuracy-drop",
            f"On the scored rows, {method} lowers accuracy by {100 * cost['drop']:.2f} points, "
            f"where tune.max_accuracy_drop allows {100 * cost['limit']:.2f}. {noise}"
            "With `ship.method: temperature`, no answer changes.",
        )
