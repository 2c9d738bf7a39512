"""Which items go to a person.

The plain rule reviews an item whose highest probability is low. The rule for each class reviews an
item if any class other than the predicted one reaches its own threshold. So a rare class with a low
threshold sends to review the items that might belong to it, and few others.
"""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self, cast

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.core.blocks import join, map_blocks
from humanprior.core.errors import InputError, listing
from humanprior.core.findings import warn
from humanprior.core.types import Array, Target
from humanprior.data import checks, targets
from humanprior.data.sample import Sample
from humanprior.decisions.base import Decide, Decision, OtherRows, rounding_at
from humanprior.decisions.classes import ClassMisses, short_of_rows, split_by_class
from humanprior.decisions.error_ranking import warn_if_temperature_ranks_better
from humanprior.decisions.guarantee import (
    ErrorCurve,
    class_thresholds,
    fewest_rows,
    fewest_rows_of_a_class,
    guaranteed_threshold,
    guided_threshold,
)
from humanprior.metrics.scores import SUFFIX

# With fewer rows on either side, a budget's threshold is a rough guess.
_ROWS_ON_EACH_SIDE = 10
# The share of the limit that damaged copies may use. Damage of other kinds slips through more.
_MARGIN_FOR_DAMAGE = 0.8


@dataclass(repr=False, eq=False)
class ReviewThreshold(Decision):
    """Send an item to a person when the calibrator's highest probability is below a threshold.

    Parameters
    ----------
    calibrator : Calibrator, ConformalSets or ReviewThreshold
        A fitted calibrator, which `fit` copies. Sets that come with it are kept, and an earlier
        threshold is replaced. The attribute `calibrator` is always the plain calibrator.
    max_error : float, optional
        The highest error rate among the items that are not reviewed.
    review_share : float, optional
        The share of items that people can review. Give this or `max_error`, and not both.
    confidence : float
        The probability, over the rows given to `fit`, that `max_error` holds on new rows like them.
    target : {"votes", "labels"}, optional
        With "votes", an error is a random person's disagreement. By default, votes are used where
        there are any.
    seed : int
        The seed of the random draws.
    per_class : bool
        Whether `max_error` limits, for every true class at once, the share of its items that are
        decided wrongly with no review.

    Attributes
    ----------
    threshold_ : float, or with `per_class` an array of shape (K,)
        The lowest probability that needs no review. It is infinite if every item needs one. With
        `per_class`, an item is reviewed if a class that is not predicted reaches its value here.
        Those values are in the order of the calibrator's `columns_`.
    reviewed_, error_ : float
        On the rows of the fit, the share that is reviewed, and the error rate among the rest. The
        latter is None if no row is left.
    worst_class_ : dict
        On those rows, the `class` that is most often decided wrongly with no review, that share
        (`missed`), and its count of `rows`.
    findings_ : list of str
        The warnings about these rows, the calibrator and the threshold.

    Examples
    --------
    >>> import humanprior
    >>> calibrator = humanprior.Temperature().fit([[3.0, 0.0]] * 4, [0, 0, 0, 1])
    >>> logits, labels = [[9.0, 0.0]] * 800 + [[1.0, 0.0]] * 200, [0] * 900 + [1] * 100
    >>> rule = humanprior.ReviewThreshold(calibrator, max_error=0.02).fit(logits, labels)
    >>> rule.predict_review([[10.0, 0.0], [0.5, 0.0]]).tolist()
    [False, True]
    """

    stored_as = "review-threshold"
    output = "review"

    # It may be given as a decision, and always reads as a calibrator.
    calibrator: Any
    _: KW_ONLY
    max_error: float | None = None
    review_share: float | None = None
    confidence: float = 0.95
    target: str | None = None
    seed: int = 0
    per_class: bool = False

    def fit(
        self,
        logits: Any = None,
        labels: Any = None,
        *,
        probs: Any = None,
        verdicts: Any = None,
        votes: Any = None,
        features: Any = None,
        classes: Sequence[Any] | None = None,
        groups: Any = None,
        opinions: Sequence[Any] | None = None,
    ) -> Self:
        """Set the threshold, on rows that neither the model nor the calibrator has seen.

        Parameters
        ----------
        logits : array of shape (N, K)
            The model's logits, for N rows and K classes.
        labels : array of shape (N,)
            Each row's true class, as an index or a name.
        probs : array of shape (N, K)
            The model's probabilities. Give these or `logits`, and not both.
        verdicts : array of shape (N,) or (N, J)
            The hard answers of J judges, in place of the model's scores.
        votes : array of shape (N, K), or a long table
            Vote counts or shares, or a table with the columns `item` and `label`.
        features : array of shape (N, D), optional
            Embeddings, for the methods that use them.
        classes : sequence of K names, optional
            The class names in column order. By default, a data frame's column names.
        groups : array of shape (N,), optional
            Equal for rows that are copies of one item. The guarantee counts one row of each.
        opinions : list of arrays of shape (N, K), optional
            Other models' scores for `Pooled`: logits or probabilities, as the main scores are.

        Returns
        -------
        self
            The threshold, ready to predict.

        Examples
        --------
        >>> import humanprior
        >>> calibrator = humanprior.Temperature().fit([[3.0, 0.0]] * 4, [0, 0, 0, 1])
        >>> logits, labels = [[9.0, 0.0]] * 80 + [[1.0, 0.0]] * 20, [0] * 90 + [1] * 10
        >>> humanprior.ReviewThreshold(calibrator, review_share=0.2).fit(logits, labels).error_
        0.0
        """
        self.check_settings()
        values = {"probs": probs, "verdicts": verdicts, "votes": votes, "features": features}
        values |= {"opinions": opinions, "groups": groups}
        return self.fit_sample(self.calibrator.checked_sample(logits, labels, classes, **values))

    def check_settings(self) -> None:
        if not isinstance(self.calibrator, Calibrator):
            raise InputError("A review threshold needs a fitted calibrator (--calibrator).")
        if (self.max_error is None) == (self.review_share is None):
            raise InputError(
                "Give either max_error (--max-error) or review_share (--review-share), not both."
            )
        super().check_settings()
        if self.per_class and self.max_error is None:
            raise InputError(
                "per_class (--per-class) limits each class's errors, and a review share promises "
                "nothing about errors. Give max_error (--max-error) in its place."
            )
        goal = "review_share" if self.max_error is None else "max_error"
        for name in (goal, "confidence"):
            checks.check_number(name, getattr(self, name), 0, 1, open_low=True)
            if getattr(self, name) == 1:
                raise InputError(f"{name} is 1. Give a fraction between 0 and 1.")
        checks.check_count("seed", self.seed, 0)

    def decide(self, probs: Array, features: Array | None) -> Array:
        if self.per_class:
            return (_rivals(probs) >= self.threshold_ - rounding_at(self.threshold_)).any(axis=1)
        return self._sureness(probs, features) < self.threshold_

    def _sureness(self, probs: Array, features: Array | None) -> Array:
        return self.calibrator.sureness(probs.max(axis=1, keepdims=True), features)[:, 0]

    def _sureness_and_top_classes(self, sample: Sample) -> tuple[Array, Array]:
        return self._with_top_classes(
            sample, lambda probs, rows: self._sureness(probs, self.block_features(sample, rows))
        )

    def _with_top_classes(self, sample: Sample, measure: Decide) -> tuple[Array, Array]:
        """Return what `measure` gives for each row's probabilities, and each row's top class."""

        def work(logits: Array, rows: slice) -> tuple[Array, Array]:
            probs = self.exact_probs(logits, sample, rows)
            return measure(probs, rows), probs.argmax(axis=1)

        measured, predicted = zip(*map_blocks(work, sample.logits), strict=True)
        return join(measured), join(predicted)

    def _harm_of_seen_rows(self) -> str:
        return "new rows may have more errors than these suggest. Set the threshold on other rows."

    def _fit(self, sample: Sample, others: OtherRows) -> ClassMisses:
        if self.review_share is not None:
            found = _for_budget(self.review_share, self._sureness_and_top_classes(sample)[0])
        else:
            found = self._for_limit(sample, others)
        # Rows that tie with it must be kept however they round.
        self.threshold_ = found if self.per_class else found - float(rounding_at(found))
        review, predicted = self._with_top_classes(sample, self.decider(sample))
        if review.any() and not self.per_class and others.damaged is None:
            warn_if_temperature_ranks_better(self.calibrator, sample, self.target_)
        self.reviewed_ = float(review.mean())
        self.error_ = error_rate(sample, self.target_, predicted, ~review)
        return _class_misses(sample, self.target_, predicted, ~review)

    def _for_limit(self, sample: Sample, others: OtherRows) -> Any:
        """Return the stricter of the thresholds for the rows and for any damaged copies."""
        limit, damaged = cast(float, self.max_error), others.damaged
        if self.per_class:
            each = [self._for_each_class(limit, x) for x in (sample, damaged) if x is not None]
            return np.min(each, axis=0)
        found = self._for_error(limit, sample, others.of_fit)
        return found if damaged is None else max(found, self._for_damage(limit, damaged))

    def _error_curve(self, sample: Sample) -> ErrorCurve:
        sureness, predicted = self._sureness_and_top_classes(sample)
        wanted = sample.distribution(self.target_)
        rows, columns, shares = targets.entries(wanted, slice(0, len(sample)))
        levels, level_of = np.unique(-sureness[rows], return_inverse=True)
        counts = (shares, shares * (columns != predicted[rows]))
        return ErrorCurve(-levels, *(np.bincount(level_of, x).cumsum() for x in counts))

    def _independent_rows(self, sample: Sample, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return one row of each item that has a target, and its label or one of its votes."""
        target = sample.distribution(self.target_)
        rows = rng.permutation(np.flatnonzero(targets.has_votes(target)))
        if sample.groups is not None:
            rows = rows[np.unique(sample.groups[rows], return_index=True)[1]]
        return rows, targets.draw_one(target[rows], rng)

    def _for_error(self, max_error: float, sample: Sample, of_fit: Sample | None) -> float:
        confidences, predicted = self._sureness_and_top_classes(sample)
        rng = np.random.default_rng(self.seed)
        rows, answers = self._independent_rows(sample, rng)
        goal = f"an error rate of at most {100 * max_error:g}% with {100 * self.confidence:g}%"
        if len(rows) < (needed := fewest_rows(max_error, self.confidence)):
            warn(
                "few-rows",
                f"{len(rows):,} rows are too few to promise {goal} confidence, so every item goes "
                f"to review. That takes {needed:,} rows with no error, and in practice several "
                "times as many.",
            )
            return math.inf
        wrong = answers != predicted[rows]
        tested = confidences[rows], wrong, max_error, self.confidence
        if of_fit is None:
            found = guaranteed_threshold(*tested, rng)
        else:
            found = guided_threshold(*tested, self._error_curve(of_fit))
        if found == math.inf:
            warn(
                "no-threshold",
                f"No threshold gives {goal} confidence, so every item goes to review. Either "
                f"{len(rows):,} rows are too few, or even the surest disagree with the "
                f"{self.target_} too often. Give more rows, or allow more errors.",
            )
        return found

    def _for_damage(self, max_error: float, damaged: Sample) -> float:
        """Return the laxest threshold at which the copies' error rate is well within the limit.

        The copies only stand in for real damage, so no test on them could give a guarantee.
        """
        levels, kept, wrong = self._error_curve(damaged)
        # With votes, even the surest copy has a share of an error.
        passes = (wrong < 1) | (wrong <= _MARGIN_FOR_DAMAGE * max_error * kept)
        count = np.flatnonzero(passes).max(initial=-1) + 1
        edges = np.concatenate([[1], levels, [0]])
        return float(edges[count : count + 2].mean())

    def _for_each_class(self, max_error: float, sample: Sample) -> Array:
        rows, answers = self._independent_rows(sample, np.random.default_rng(self.seed))
        answer_of = np.full(len(sample), -1)
        answer_of[rows] = answers

        def wrong_rows(logits: Array, span: slice) -> tuple[Array, Array]:
            probs, own = self.exact_probs(logits, sample, span), answer_of[span]
            is_wrong = (own >= 0) & (own != probs.argmax(axis=1))
            return _rivals(probs[is_wrong]), own[is_wrong]

        rivals, classes = map(join, zip(*map_blocks(wrong_rows, sample.logits), strict=True))
        counts = np.bincount(answers, minlength=sample.n_classes)
        errors = split_by_class(rivals, classes, sample.n_classes)
        found = class_thresholds(errors, counts, max_error, self.confidence)
        needed = fewest_rows_of_a_class(max_error, self.confidence, sample.n_classes)
        is_short = counts < needed
        if is_short.any():
            which = "item that is not predicted as that class" if is_short.sum() == 1 else "item"
            warn(
                "few-rows",
                f"Too few rows to promise at most {100 * max_error:g}% of errors within each class "
                f"with {100 * self.confidence:g}% confidence: a class needs {needed:,}, and "
                f"{short_of_rows(counts, is_short, self.columns_)}. To keep the promise, every "
                f"{which} goes to review. Give more rows of such a class, or allow more errors.",
            )
        return found

    def _allowed_misses(self) -> float | None:
        return self.max_error

    def _rule_and_promise(self) -> list[str]:
        if not self.per_class and self.threshold_ == math.inf:
            return ["Every item goes to review."]
        lines = [_rule_in_words(self), f"That is {self.reviewed_:.1%} of these rows."]
        if self.error_ is not None:
            lines[-1] += f" The rest disagree with {self.error_:.2%} of their {self.target_}."
        if self.max_error is not None:
            limit = f"at most {100 * self.max_error:g}%"
            promise = (
                f"{limit} of each true class is decided wrongly with no review,"
                if self.per_class
                else f"that rate is {limit}"
            )
            lines.append(
                f"With {100 * self.confidence:g}% confidence, {promise} on new rows like these."
            )
        return lines

    def class_in_words(self, found: dict[str, Any]) -> str:
        return (
            f"{found['missed']:.1%} of class {found['class']!r} (rows: {found['rows']:,}) is "
            "decided wrongly with no review"
        )

    def class_misses(self, sample: Sample, target: Target) -> ClassMisses:
        review, predicted = self._with_top_classes(sample, self.decider(sample))
        return _class_misses(sample, target, predicted, ~review)

    def summary(self, sample: Sample) -> dict[str, float]:
        """The share reviewed, the error rate of the rest, and the worst class's share missed."""
        review, predicted = self._with_top_classes(sample, self.decider(sample))
        found = {"reviewed": float(np.average(review, weights=sample.weights))}
        for target in sample.targets:
            if (error := error_rate(sample, target, predicted, ~review)) is not None:
                found["kept_error" + SUFFIX[target]] = error
            missed = _class_misses(sample, target, predicted, ~review).missed
            found["worst_class_missed" + SUFFIX[target]] = float(missed.max(initial=0))
        return found


def _rivals(probs: Array) -> Array:
    """Return the probabilities with -1 at each row's top class, so that it reaches no threshold."""
    return np.where(np.arange(probs.shape[1]) == probs.argmax(axis=1, keepdims=True), -1.0, probs)


def _for_budget(share: float, confidences: Array) -> float:
    """Rows that tie with the threshold are not reviewed, so the budget is kept."""
    count = min(int(share * len(confidences) + 1e-9), len(confidences) - 1)
    if min(count, len(confidences) - count) < _ROWS_ON_EACH_SIDE:
        warn(
            "few-rows",
            f"{len(confidences):,} rows are too few to place a review share of {share:g}, so the "
            "share of new rows may be far from it. Give more rows.",
        )
    return float(np.partition(confidences, count)[count])


def error_rate(sample: Sample, target: Target, predicted: Array, kept: Array) -> float | None:
    """Return the share of the kept rows' labels or votes that differ from the prediction."""
    rows, columns, shares = targets.entries(sample.distribution(target), slice(0, len(sample)))
    shares = shares * (kept if sample.weights is None else kept * sample.weights)[rows]
    return float(shares @ (columns != predicted[rows]) / shares.sum()) if shares.any() else None


def _class_misses(sample: Sample, target: Target, predicted: Array, kept: Array) -> ClassMisses:
    wanted = sample.distribution(target)
    rows, columns, _ = targets.entries(wanted, slice(0, len(sample)))
    return ClassMisses.of(wanted, kept[rows] & (columns != predicted[rows]), sample.weights)


def _rule_in_words(rule: ReviewThreshold) -> str:
    if not rule.per_class:
        measure = rule.calibrator.sureness_in_words
        return f"An item goes to review if {measure} is below {rule.threshold_:.6g}."
    limits = [
        f"{limit:.6g} for {str(name)!r}"
        for name, limit in zip(rule.columns_, rule.threshold_, strict=True)
        if limit < math.inf
    ]
    if not limits:
        return "No item goes to review."
    return (
        "An item goes to review if a class other than the predicted one has a probability of at "
        f"least: {listing(limits, 20)}."
    )
