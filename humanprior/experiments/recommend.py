"""The one method to ship, chosen from the tables of `evaluate`."""

from dataclasses import dataclass

import pandas as pd

from humanprior.calibrators.registry import METHODS
from humanprior.experiments.evaluate import EvaluationTables
from humanprior.study.keys import MethodKey, temperature_on

# Two fits of one formula differ by less, and on many rows even that can be significant.
_NEGLIGIBLE = 1e-4


@dataclass(frozen=True)
class Recommendation:
    """The recommendation holds for the study's target and its featured backbone."""

    method: MethodKey
    # Of the methods that need only the model's own scores: the lowest NLL, and all that tie.
    best: MethodKey
    tied: tuple[MethodKey, ...]
    # The best row that needs a second model, if it is below `best`.
    with_second_model: MethodKey | None


def _rows(result: EvaluationTables) -> pd.DataFrame:
    """Return the methods on the study's target and the plain ensemble, with gains. Best first."""
    about, gains = result.facts, result.gains
    own = gains[
        (gains["backbone"] == about.featured)
        & (gains["against"] == about.target)
        & (gains["reference"] == temperature_on(about.target))
    ]
    rows = result.methods.set_index("label")
    rows = rows[(rows["target"] == about.target) | (rows.index == "ensemble")]
    rows = rows.join(own.set_index("method")[["gain", "low"]]).dropna(subset="gain")
    return rows.sort_values("gain", ascending=False, kind="stable")


def recommend(result: EvaluationTables) -> Recommendation:
    """Choose the simplest method whose gain is within the paired 95% interval of the best."""
    rows = _rows(result)
    ensembles = [name for name, method in METHODS.items() if method.second_model]
    needs_more = rows["features"] | rows["method"].isin([*ensembles, "rival"])
    alone, best = rows[~needs_more], rows[~needs_more].iloc[0]
    tied = alone[alone["gain"] >= min(best["gain"] - _NEGLIGIBLE, best["low"])]
    order = tied.assign(
        complexity=tied["method"].map(
            {name: method.complexity for name, method in METHODS.items()}
        ),
        other_prior=~tied["prior"].isin(["", result.facts.main_prior]),
    ).sort_values(["complexity", "other_prior"], kind="stable")
    ahead = rows.index[needs_more & (rows["gain"] > best["gain"])]
    return Recommendation(
        order.index[0], alone.index[0], tuple(order.index), next(iter(ahead), None)
    )
