"""What conformal sets and review thresholds share: each wraps a calibrator, and decides by it."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True)
class OtherRows:
    """What a study has beside the rows that set a rule."""

    # Damaged copies of those rows. The rule is made strict enough for them too.
    damaged: Sample | None = None
    # The rows that the calibrator was fitted on. They prove nothing, but show where to look.
    of_fit: Sample | None = None


NO_OTHERS = OtherRows()


class Decision(Estimator):
    """A rule that is set on rows which its calibrator has not seen.

    It stands in for that calibrator: it gives the same probabilities, and has its fitted values.
    Given a decision in place of a calibrator, it takes that one's calibrator, and keeps any
    decision of the other kind as `other`. So one object, and one file, holds both.
    """

    # What the decision is called in a table of predictions.
    output: ClassVar[str]
    calibrator: Calibrator | None
    # A decision of the other kind, over the same calibrator.
    other: "Decision | None" = None
    per_class: bool
    # One number, or an array with one for each class.
    threshold_: Any
    worst_class_: dict[str, Any] | None
    damaged_copies_ = 0

    def __getattr__(self, name: str) -> Any:
        calibrator = vars(self).get("calibrator")
        if name.endswith("_") and not name.startswith("_") and hasattr(calibrator, name):
            return getattr(calibrator, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        # The two are set together, since `other` holds only for the calibrator that it came with.
        if name == "calibrator":
            others = [each for each in decisions_of(value) if each.output != self.output]
            self.other = _alone(others[0]) if others else None
            value = value.calibrator if isinstance(value, Decision) else value
        super().__setattr__(name, value)

    def _setting(self, name: str) -> Any:
        # Clones and files are made from the settings, and must keep the other decision.
        return self.wrapped if name == "calibrator" else super()._setting(name)

    @property
    def wrapped(self) -> Any:
        """The other decision if there is one, and otherwise the calibrator."""
        return self.other or self.calibrator

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        return super().from_stored(fields).set_params(calibrator=fields["calibrator"])

    def predict_review(
        self,
        logits: Any = None,
        *,
        probs: Any = None,
        verdicts: Any = None,
        features: Any = None,
        opinions: Sequence[Any] | None = None,
    ) -> Array:
        """Return which rows a person should look at. It needs a review threshold.

        Parameters
        ----------
        logits : array of shape (N, K)
            The model's logits, for N rows and K classes.
        probs : array of shape (N, K)
            The model's probabilities. Give these or `logits`, and not both.
        verdicts : array of shape (N,) or (N, J)
            The hard answers of J judges, in place of the model's scores.
        features : array of shape (N, D), optional
            Embeddings, for the methods that use them.
        opinions : list of arrays of shape (N, K), optional
            Other models' scores for `Pooled`: logits or probabilities, as the main scores are.

        Returns
        -------
        boolean array of shape (N,)
            True where the calibrator's highest probability is below `threshold_`, or with
            `per_class`, where another class reaches its own.

        Examples
        --------
        >>> import humanprior
        >>> calibrator = humanprior.Temperature().fit([[3.0, 0.0]] * 4, [0, 0, 0, 1])
        >>> logits, labels = [[9.0, 0.0]] * 80 + [[1.0, 0.0]] * 20, [0] * 90 + [1] * 10
        >>> rule = humanprior.ReviewThreshold(calibrator, review_share=0.2).fit(logits, labels)
        >>> rule.predict_review([[10.0, 0.0], [0.5, 0.0]]).tolist()
        [False, True]
        """
        rule = decision_for(self, "review")
        sample = self.checked_sample(
            logits, probs=probs, verdicts=verdicts, features=features, opinions=opinions
        )
        return rule.decisions(sample)

    def predict_sets(
        self,
        logits: Any = None,
        *,
        probs: Any = None,
        verdicts: Any = None,
        features: Any = None,
        opinions: Sequence[Any] | None = None,
    ) -> Array:
        """Return the set of classes for each row. It needs conformal sets.

        Parameters
        ----------
        logits : array of shape (N, K)
            The model's logits, for N rows and K classes.
        probs : array of shape (N, K)
            The model's probabilities. Give these or `logits`, and not both.
        verdicts : array of shape (N,) or (N, J)
            The hard answers of J judges, in place of the model's scores.
        features : array of shape (N, D), optional
            Embeddings, for the methods that use them.
        opinions : list of arrays of shape (N, K), optional
            Other models' scores for `Pooled`: logits or probabilities, as the main scores are.

        Returns
        -------
        boolean array of shape (N, K)
            True for the classes in the set. Each set holds its row's top class.

        Examples
        --------
        >>> import humanprior
        >>> probs, labels = [[0.6, 0.3, 0.1]] * 20, [0] * 12 + [1] * 8
        >>> sets = humanprior.ConformalSets(coverage=0.9)
        >>> sets = sets.conformalize(probs=probs, labels=labels)
        >>> sets.predict_sets(probs=[[0.5, 0.4, 0.1]]).tolist()
        [[True, True, False]]
        """
        sets = decision_for(self, "sets")
        sample = self.sample_to_predict(
            logits, probs=probs, verdicts=verdicts, features=features, opinions=opinions
        )
        return self.by_classes(sets.decisions(sample))

    def fit_sample(self, sample: Sample, others: OtherRows = NO_OTHERS) -> Self:
        """Set the rule on checked input, and keep what was found about it and its calibrator."""
        with self.fitting(sample):
            with collecting() as own:
                if self.other is not None:
                    self.other.check_fitted()
                if self.calibrator is not None:
                    self._check_calibrator(self.calibrator, sample)
                # The threshold holds only for this fit, and the caller may fit theirs again.
                self.calibrator = copy.deepcopy(self.wrapped)
                misses = self._fit(sample, others)
                if others.damaged is not None:
                    self.damaged_copies_ = len(others.damaged)
                self.worst_class_ = misses.worst(self.columns_)
                self.warn_of_far_class(misses)
            inherited = self.wrapped.findings_ if self.wrapped else []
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

    def check_exportable(self) -> None:
        """Refuse a rule that torch and ONNX could not repeat."""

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

    def block_features(self, sample: Sample, rows: slice) -> Array | None:
        """Return one block's features in float64, or None if the calibrator takes none."""
        if not self.n_embedding_ or sample.features is None:
            return None
        return np.asarray(sample.features[rows], np.float64)

    def decider(self, sample: Sample) -> Decide:
        """Return what decides on a block of this sample's probabilities."""
        return lambda probs, rows: self.decide(probs, self.block_features(sample, rows))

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

    def in_words(self) -> list[str]:
        """Say what the rule is, how it did on the rows that set it, and what it promises."""
        lines = self._rule_and_promise()
        if self.damaged_copies_:
            lines.append(
                f"It is also set to hold on {self.damaged_copies_:,} severely damaged copies."
            )
        return lines + (
            [worst_class_in_words(self, self.worst_class_)] if self.worst_class_ else []
        )

    def _rule_and_promise(self) -> list[str]:
        raise NotImplementedError

    def class_in_words(self, found: dict[str, Any]) -> str:
        """Say, in a clause, how one class of `ClassMisses` fares."""
        raise NotImplementedError

    def _allowed_misses(self) -> float | None:
        raise NotImplementedError

    def _fit(self, sample: Sample, others: OtherRows) -> ClassMisses:
        """Set the threshold, and return how it does on these rows."""
        raise NotImplementedError

    def decide(self, probs: Array, features: Array | None) -> Array:
        """Apply the rule to each row. It is traced for torch and ONNX, as a calibrator is."""
        raise NotImplementedError

    def _harm_of_seen_rows(self) -> str:
        raise NotImplementedError


def rounding_at(threshold: Any) -> Any:
    """Return how far from a threshold a float64 value still counts as equal to it.

    A threshold is some row's own value, and NumPy, torch and ONNX each round that row differently.
    The margin shrinks toward 0 and 1, where values crowd together.
    """
    return np.minimum(1e-13, 1e-3 * np.minimum(np.abs(threshold), np.abs(1 - threshold)))


def worst_class_in_words(decision: Decision, worst: dict[str, Any]) -> str:
    """Say which class the decision fails most often."""
    return f"The worst class on these rows: {decision.class_in_words(worst)}."


def _alone(decision: Decision) -> Decision:
    """Return the decision without its other one, and without what was found about that."""
    if decision.other is None:
        return decision
    alone = copy.copy(decision)
    alone.calibrator = decision.calibrator
    kept = decision.calibrator.findings_ if decision.calibrator else []
    stale = set(decision.other.findings_) - set(kept)
    if alone.fitted_values():
        alone.findings_ = [finding for finding in decision.findings_ if finding not in stale]
    return alone


def decisions_of(fitted: Any) -> list[Decision]:
    """Return the decisions that an object holds: any review threshold, and then any sets."""
    if not isinstance(fitted, Decision):
        return []
    held = [fitted] if fitted.other is None else [fitted, fitted.other]
    return sorted(held, key=lambda decision: decision.output)


_LACKING = {
    "review": "no review threshold. Add one with ReviewThreshold, `humanprior threshold` or "
    "ship.max_error",
    "sets": "no conformal sets. Add them with ConformalSets, `humanprior conformalize` or "
    "ship.coverage",
}


def decision_for(fitted: Any, output: str, name: str = "This object") -> Decision:
    """Return the decision that gives "review" or "sets", or say how to add it."""
    for decision in decisions_of(fitted):
        if decision.output == output:
            return decision
    raise InputError(f"{name} has {_LACKING[output]}.")


def calibrator_of(fitted: Any, name: str = "This calibrator") -> Calibrator:
    """Return a fitted calibrator, or the one that a decision wraps."""
    calibrator = fitted.calibrator if isinstance(fitted, Decision) else fitted
    if calibrator is None and fitted is not None:
        raise InputError(f"{name} holds conformal sets over the raw model, and no calibrator.")
    if not isinstance(calibrator, Calibrator):
        raise InputError(f"calibrator is a {type(fitted).__name__}. Give a fitted calibrator.")
    calibrator.check_fitted()
    return calibrator
