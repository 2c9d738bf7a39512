"""What to expect of the shipped calibrator and its decisions, on clean and damaged rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from humanprior.calibrators.base import Calibrator
from humanprior.core.types import Array, Target
from humanprior.data.sample import Sample
from humanprior.decisions.base import Decision, calibrator_of, decisions_of
from humanprior.decisions.review import error_rate
from humanprior.metrics.evaluation import log_probs, score_sample
from humanprior.metrics.scores import SUFFIX
from humanprior.study.damage import Copies
from humanprior.study.experiments.base import ResultTables
from humanprior.study.keys import temperature_on
from humanprior.study.tuning import Tuned

# What is shipped, and what would be with `ship.damage: false`.
SHIPPED, CLEAN_ONLY = "shipped", "without damage"
CLEAN, DAMAGED = "clean", "damaged"
_PUBLISHED_SEVERITIES = 5


@dataclass(frozen=True)
class RehearsalTables(ResultTables):
    """Each row is a setup in one condition. The damaged row with no severity is of 1 to 5."""

    rehearsal: pd.DataFrame

    def figures(self, condition: str, setup: str = SHIPPED) -> "pd.Series[Any]":
        """Return the figures that a setup has, on all clean rows or on all damaged ones."""
        table = self.rehearsal[~(self.rehearsal["severity"] > 0)]
        rows = table[(table["condition"] == condition) & (table["setup"] == setup)]
        return rows.drop(columns=["setup", "condition", "severity"]).mean().dropna()

    @property
    def has_damage(self) -> bool:
        return bool((self.rehearsal["condition"] == DAMAGED).any())


def _figures(fitted: Calibrator | Decision, sample: Sample, target: Target) -> dict[str, Any]:
    """NLL is against the study's target, and the other figures against that of the promises."""
    calibrator, decisions = calibrator_of(fitted), decisions_of(fitted)
    nll = score_sample(sample, calibrator).summary()["nll" + SUFFIX[target]]
    target = decisions[0].target_ if decisions else target
    predicted = log_probs(sample, calibrator).argmax(axis=1)
    found = {"nll": nll, "error": error_rate(sample, target, predicted, np.ones(len(sample), bool))}
    for decision in decisions:
        own = decision.summary(sample)
        found |= {name: own[name] for name in ("reviewed", "set_size") if name in own}
        for name in ("kept_error", "coverage"):
            found |= {name: own[key]} if (key := name + SUFFIX[target]) in own else {}
    return found


def _conditions(
    clean: Sample, rows: Array, copies: Copies | None
) -> Iterator[tuple[str, float, Sample]]:
    yield CLEAN, 0, clean.take(rows)
    if copies is not None:
        damaged = copies.of(rows).sample(clean)
        published = copies.where(copies.severity <= _PUBLISHED_SEVERITIES)
        yield DAMAGED, np.nan, published.of(rows).sample(clean)
        yield from ((DAMAGED, level, own) for level, own in damaged.by_severity().items())


def score(
    tuned: Tuned, setups: Mapping[str, Calibrator | Decision], rows: Array, copies: Copies | None
) -> RehearsalTables:
    """Score each setup, and a temperature, on rows that none of them has seen."""
    study, baseline = tuned.study, temperature_on(tuned.study.target)
    setups = {**setups, baseline: tuned.fitted[study.featured][study.first_seed][baseline]}
    clean = study.sample if copies is None else study.with_own_features
    table = [
        {"setup": setup, "condition": condition, "severity": severity}
        | {"rows": int(sample.is_rated(study.target).sum())}
        | _figures(fitted, sample, study.target)
        for condition, severity, sample in _conditions(clean, rows, copies)
        if (sample.true_classes() >= 0).any()
        for setup, fitted in setups.items()
    ]
    return RehearsalTables(pd.DataFrame(table))
