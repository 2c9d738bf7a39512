"""All that a study's experiments found."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import pandas as pd

from humanprior.core.findings import Finding
from humanprior.study.experiments import evaluate
from humanprior.study.experiments.base import ResultTables
from humanprior.study.keys import MethodKey, temperature_on

R = TypeVar("R", bound=ResultTables)


class NotRunError(Exception):
    """The study lacks the experiment, method or target that was asked for."""


@dataclass(frozen=True)
class Results:
    """Tables are kept by the experiment's name. Any but `evaluate` may be absent or None."""

    by_name: Mapping[str, ResultTables | None]

    def get(self, kind: type[R]) -> R | None:
        return next((found for found in self.by_name.values() if isinstance(found, kind)), None)

    def need(self, kind: type[R]) -> R:
        if (found := self.get(kind)) is None:
            raise NotRunError(f"This study has no result of {kind.__module__}.")
        return found

    def plus(self, name: str, result: ResultTables | None) -> "Results":
        return Results({**self.by_name, name: result})

    def overridden(self, method: str | None) -> "Results":
        """Return the results with the user's own choice of a row, if any, as the recommendation."""
        chosen = None if method is None else pd.DataFrame({"method": [method]})
        return self.plus("evaluate", replace(self.evaluation, override=chosen))

    def with_warnings(self, texts: Iterable[str]) -> "Results":
        """Return the results with the shipped fit's warnings among their findings."""
        found = [*self.evaluation.found, *(Finding("fit", text) for text in texts)]
        table = evaluate.findings_table(found)
        return self.plus("evaluate", replace(self.evaluation, findings=table))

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
