"""The one method to ship, chosen from the tables of `evaluate`."""

from dataclasses import dataclass

import pandas as pd

from humanprior.experiments.evaluate import EvaluationTables
from humanprior.study.keys import MethodKey, temperature_on

# Roughly by how much is fitted. A method that is not listed comes last.
SIMPLEST_FIRST = (
    *("temperature", "human-smoothing", "hpc", "hpc-geometric", "hpc-product", "hpc+ts"),
    *("hpc-no-votes", "hpc-entropy-gate", "hpc-disagreement-gate", "bcts", "vector"),
    *("hpc-learned-alpha", "hpc-adaptive", "dirichlet", "matrix", "histogram", "isotonic", "auto"),
)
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


def _complexity(method: str) -> int:
    return SIMPLEST_FIRST.index(method) if method in SIMPLEST_FIRST else len(SIMPLEST_FIRST)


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
    needs_more = rows["features"] | rows["method"].isin(["pooled", "rival"])
    alone, best = rows[~needs_more], rows[~needs_more].iloc[0]
    tied = alone[alone["gain"] >= min(best["gain"] - _NEGLIGIBLE, best["low"])]
    order = tied.assign(
        complexity=tied["method"].map(_complexity),
        other_prior=~tied["prior"].isin(["", result.facts.main_prior]),
    ).sort_values(["complexity", "other_prior"], kind="stable")
    ahead = rows.index[needs_more & (rows["gain"] > best["gain"])]
    return Recommendation(
        order.index[0], alone.index[0], tuple(order.index), next(iter(ahead), None)
    )
