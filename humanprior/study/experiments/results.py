"""All that a study's experiments found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from humanprior.core.findings import Finding
from humanprior.io.private import shareable
from humanprior.study.experiments import evaluate
from humanprior.study.experiments.base import ResultTables
from humanprior.study.keys import MethodKey, temperature_on
from humanprior.study.recommend import Reason, Recommendation, doubts, recommend

R = TypeVar("R", bound=ResultTables)


class NotRunError(Exception):
    """The study lacks the experiment, method or target that was asked for."""


@dataclass(frozen=True)
class Results:
    """Tables are kept by the experiment's name. Any but `evaluate` may be absent or None."""

    by_name: Mapping[str, ResultTables | None]
    # The row that is shipped whatever the scores say, and what was found in the last fit.
    override: MethodKey | None = None
    found_in_fit: Sequence[Finding] = ()
    # Why the override is.
    reason: Reason = "override"

    def get(self, kind: type[R]) -> R | None:
        return next((found for found in self.by_name.values() if isinstance(found, kind)), None)

    def need(self, kind: type[R]) -> R:
        if (found := self.get(kind)) is None:
            raise NotRunError(f"This study has no result of {kind.__module__}.")
        return found

    def plus(self, name: str, result: ResultTables | None) -> "Results":
        return replace(self, by_name={**self.by_name, name: result})

    @cached_property
    def recommendation(self) -> Recommendation:
        return recommend(self.evaluation, self.override, self.reason)

    @property
    def assumed_share(self) -> float | None:
        """What the recommended method assumes, if it aims at people and the target is labels."""
        return self.evaluation.assumed_share(self.recommendation.method)

    @property
    def findings(self) -> list[Finding]:
        """The one list that the terminal, the report, the card and the calibrator all carry."""
        doubted = doubts(self.evaluation, self.recommendation.method)
        found = shareable([*self.evaluation.found, *self.found_in_fit, *doubted])
        return list(dict.fromkeys(found))

    @property
    def evaluation(self) -> evaluate.EvaluationTables:
        return self.need(evaluate.EvaluationTables)

    @property
    def about(self) -> evaluate.About:
        return self.evaluation.facts

    @property
    def baseline(self) -> MethodKey:
        """Gains are measured from temperature scaling on the study's target."""
        return temperature_on(self.about.target)
