"""What conformal sets and review thresholds share: each wraps a calibrator, and decides by it."""

import copy
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.estimator import Estimator
from humanprior.calibrators.prediction import Logits, Prediction
from humanprior.core.blocks import join, map_blocks
from humanprior.core.errors import InputError, unknown
from humanprior.core.findings import collecting, tell, warn
from humanprior.core.types import Array, Target
from humanprior.data.sample import Sample
from humanprior.decisions.classes import ClassMisses
from humanprior.priors.prior import Prior

# Takes one block's float64 probabilities and its rows, and returns a decision for each row.
Decide = Callable[[Array, slice], Array]


class Decision(Estimator):
    """A rule that is set on rows which its calibrator has not seen.

    It stands in for that calibrator: it gives the same probabilities, and has its fitted values.
    """

    # What the decision is called in a table of predictions.
    output: ClassVar[str]
    calibrator: Calibrator | None
    per_class: bool
    # One number, or an array with one for each class.
    threshold_: Any
    worst_class_: dict[str, Any] | None

    def __getattr__(self, name: str) -> Any:
        calibrator = vars(self).get("calibrator")
        if name.endswith("_") and not name.startswith("_") and hasattr(calibrator, name):
            return getattr(calibrator, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def fit_sample(self, sample: Sample) -> Self:
        """Set the rule on checked input, and keep what was found about it and its calibrator."""
        with self.fitting(sample):
            with collecting() as own:
                if self.calibrator is not None:
                    self._check_calibrator(self.calibrator, sample)
                    # The threshold holds only for this fit, and the caller may fit theirs again.
                    self.calibrator = copy.deepcopy(self.calibrator)
                misses = self._fit(sample)
                self.worst_class_ = misses.worst(self.columns_)
                self.warn_of_far_class(misses)
            inherited = self.calibrator.findings_ if self.calibrator else []
            found = [*sample.findings, *inherited, *own]
            self.findings_ = list(dict.fromkeys(found))
            tell(own)
        return self

    def refuse_seen_rows(self, sample: Sample, harm: str) -> None:
        if self.calibrator is not None:
            self.calibrator.refuse_seen_rows(sample, harm)

    def _check_calibrator(self, calibrator: Calibrator, sample: Sample) -> None:
        calibrator.check_fits(sample)
        if np.array_equal(self.columns_, calibrator.columns_):
            self.classes_ = calibrator.classes_
        self.n_embedding_ = calibrator.n_embedding_
        self.n_opinions_ = calibrator.n_opinions_
        calibrator.refuse_seen_rows(sample, self._harm_of_seen_rows())

    def check_settings(self) -> None:
        if self.per_class not in (True, False):
            raise unknown("value of per_class:", self.per_class, ("true", "false"))

    def warn_of_far_class(self, misses: ClassMisses) -> None:
        """Warn if a class is failed far more often than the rule's setting would suggest."""
        allowed = self._allowed_misses()
        if allowed is None or not (far := misses.far_off(allowed, self.columns_)):
            return
        advice = (
            "The promise for each class holds only for rows like those that set the thresholds."
            if self.per_class
            else "The promise is an average over all classes. To make it hold within each, use "
            "--per-class (per_class=True)."
        )
        warn(
            "worst-class",
            f"One class fares far worse than was asked: {self.class_in_words(far)}. {advice}",
        )

    def prediction(self, centred: Array, features: Any) -> Prediction:
        if self.calibrator is None:
            return Logits(centred)
        return self.calibrator.prediction(centred, features)

    def fitted_prior(self) -> Prior | None:
        return None if self.calibrator is None else self.calibrator.fitted_prior()

    def exact_probs(self, logits: Array, sample: Sample, rows: slice) -> Array:
        """Return one block's probabilities in float64, where sure rows do not all round to 1."""
        return np.exp(self.block_log_probs(logits, sample, rows))

    def decisions(self, sample: Sample) -> Array:
        """Return the decision for every row."""
        decide = self.decider(sample)
        return join(
            map_blocks(
                lambda z, rows: decide(self.exact_probs(z, sample, rows), rows), sample.logits
            )
        )

    def summary(self, sample: Sample) -> dict[str, float]:
        """Measure the decisions on rows with labels or votes."""
        raise NotImplementedError

    def class_misses(self, sample: Sample, target: Target) -> ClassMisses:
        """Measure how often the decisions fail each true class."""
        raise NotImplementedError

    def class_in_words(self, found: dict[str, Any]) -> str:
        """Say, in a clause, how one class of `ClassMisses` fares."""
        raise NotImplementedError

    def _allowed_misses(self) -> float | None:
        raise NotImplementedError

    def _fit(self, sample: Sample) -> ClassMisses:
        """Set the threshold, and return how it does on these rows."""
        raise NotImplementedError

    def decider(self, sample: Sample) -> Decide:
        """Return what decides on a block of this sample's probabilities."""
        raise NotImplementedError

    def _harm_of_seen_rows(self) -> str:
        raise NotImplementedError


def worst_class_in_words(decision: Decision, worst: dict[str, Any]) -> str:
    """Say which class the decision fails most often."""
    return f"The worst class on these rows: {decision.class_in_words(worst)}."


def calibrator_of(fitted: Any, name: str = "This calibrator") -> Calibrator:
    """Return a fitted calibrator, or the one that a decision wraps."""
    calibrator = fitted.calibrator if isinstance(fitted, Decision) else fitted
    if calibrator is None and fitted is not None:
        raise InputError(f"{name} holds conformal sets over the raw model, and no calibrator.")
    if not isinstance(calibrator, Calibrator):
        raise InputError(f"calibrator is a {type(fitted).__name__}. Give a fitted calibrator.")
    calibrator.check_fitted()
    return calibrator
