"""Fit methods that have many weights, with a ridge penalty that pulls the weights toward zero.

With all weights at zero, such a method equals a simple base, such as temperature scaling.
Cross-validation chooses the penalty, so on little data the result stays near that base.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fitting.folds import (
    Fold,
    Scorer,
    by_predicting,
    held_out_scoring,
    make_folds,
    rows_in_memory,
    usable_rows,
)
from humanprior.calibrators.fitting.objective import Objective, Penalties, Weights
from humanprior.calibrators.prediction import Prediction
from humanprior.core.findings import quietly
from humanprior.core.types import Array, Target
from humanprior.data.checks import check_number
from humanprior.data.sample import Sample

# The penalties tried, strongest first. The search stops once the held-out loss rises.
PATH = (100.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01)


class Penalised(Calibrator):
    """A subclass writes `fit_base` and `predict_with`."""

    # Whether it can fit on more rows than stay in memory, and so ends on all of them.
    streams: ClassVar[bool] = False
    penalty: float | None

    def fit_base(self, sample: Sample, target: Target) -> Objective:
        """Fit all but the weights on these rows, and return the loss that the weights minimise."""
        raise NotImplementedError

    def predict_with(self, weights: Weights, centred: Array, features: Any) -> Prediction:
        """Apply the formula, with the fitted base and any weights."""
        raise NotImplementedError

    def penalty_settings(self, sample: Sample) -> dict[str, float | None]:
        """Return each penalty by name, or None where cross-validation is to choose it."""
        return {"penalty": self.penalty}

    def scorer(self) -> Scorer[Weights]:
        """Return what scores held-out rows, with the fitted base and any weights."""
        return by_predicting(self.predict_with)

    def check_settings(self) -> None:
        super().check_settings()
        for name, value in self.get_params().items():
            if name.endswith("penalty") and value is not None:
                check_number(name, value, 0, open_low=True)

    def _fit(self, whole: Sample) -> None:
        """Choose the penalties, and fit the base and the weights."""
        target = self.target_
        sample, count = (
            rows_in_memory(whole, target) if self.streams else (usable_rows(whole, target), 0)
        )
        settings = self.penalty_settings(sample)
        penalties = {name: value for name, value in settings.items() if value is not None}
        if len(penalties) < len(settings):
            penalties, _ = cross_validate(self, make_folds(sample), target)
        weights = self.fit_base(sample, target).minimise(penalties, None, 1e-8)
        if count > len(sample):
            weights = self.fit_base(whole, target).minimise(penalties, weights, 1e-6)
        self.weights_, self.penalties_ = weights, penalties

    def _forward(self, centred: Array, features: Any) -> Prediction:
        return self.predict_with(self.weights_, centred, features)


def cross_validate(
    method: Penalised, folds: Sequence[Fold], target: Target
) -> tuple[Penalties, Array]:
    """The best penalties, chosen one after another, and each held-out row's loss under them.

    Each fold fits its own clone on its own training rows, so `method` does not change.
    """
    settings = method.penalty_settings(folds[0][0])
    clones = [method.clone() for _ in folds]
    with quietly():
        objectives = [
            c.fit_base(train, target) for c, (train, _) in zip(clones, folds, strict=True)
        ]
    score = held_out_scoring([clone.scorer() for clone in clones], folds, target)

    def attempt(
        penalties: Penalties, starts: Sequence[Weights | None]
    ) -> tuple[Array, list[Weights]]:
        with quietly():
            found = [
                objective.minimise(penalties, start, 3e-6)
                for objective, start in zip(objectives, starts, strict=True)
            ]
        return score(found), found

    best = {name: value or PATH[0] for name, value in settings.items()}
    losses, weights = attempt(best, [None] * len(folds))
    for name in (name for name, value in settings.items() if value is None):
        for value in PATH[1:]:
            new_losses, new_weights = attempt(best | {name: value}, weights)
            # A flat stretch is walked through, since strong penalties all look alike.
            if new_losses.mean() > 1.0002 * losses.mean():
                break
            if new_losses.mean() < losses.mean():
                best[name], losses, weights = value, new_losses, new_weights
    return best, losses
