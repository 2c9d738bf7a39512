"""The confidence below which an item goes to a person."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.core.blocks import join, map_blocks
from humanprior.core.types import Array, Target
from humanprior.data import checks, targets
from humanprior.data.sample import Sample
from humanprior.decisions.base import Decide, Decision
from humanprior.decisions.guarantee import fewest_rows, guaranteed_threshold
from humanprior.errors import InputError, warn
from humanprior.metrics.scores import SUFFIX

# With fewer rows on either side, a budget's threshold is a rough guess.
_ROWS_ON_EACH_SIDE = 10


class ReviewThreshold(Decision):
    """Send an item to a person when the calibrator's highest probability is below a threshold.

    Parameters
    ----------
    calibrator : Calibrator
        A fitted calibrator.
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

    Attributes
    ----------
    threshold_ : float
        The lowest probability that needs no review. It is infinite if every item needs one.
    reviewed_, error_ : float
        On the rows of the fit, the share that is reviewed, and the error rate among the rest. The
        latter is None if no row is left.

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
    calibrator: Calibrator

    def __init__(
        self,
        calibrator: Calibrator,
        *,
        max_error: float | None = None,
        review_share: float | None = None,
        confidence: float = 0.95,
        target: str | None = None,
        seed: int = 0,
    ) -> None:
        self.calibrator = calibrator
        self.max_error = max_error
        self.review_share = review_share
        self.confidence = confidence
        self.target = target
        self.seed = seed

    def fit(
        self,
        logits: Any = None,
        labels: Any = None,
        *,
        probs: Any = None,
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
        values = {"probs": probs, "votes": votes, "features": features, "opinions": opinions}
        return self.fit_sample(
            self.calibrator.checked_sample(logits, labels, classes, groups=groups, **values)
        )

    def predict_review(
        self,
        logits: Any = None,
        *,
        probs: Any = None,
        features: Any = None,
        opinions: Sequence[Any] | None = None,
    ) -> Array:
        """Return which rows a person should look at.

        Parameters
        ----------
        logits : array of shape (N, K)
            The model's logits, for N rows and K classes.
        probs : array of shape (N, K)
            The model's probabilities. Give these or `logits`, and not both.
        features : array of shape (N, D), optional
            Embeddings, for the methods that use them.
        opinions : list of arrays of shape (N, K), optional
            Other models' scores for `Pooled`: logits or probabilities, as the main scores are.

        Returns
        -------
        boolean array of shape (N,)
            True where the calibrator's highest probability is below `threshold_`.

        Examples
        --------
        >>> import humanprior
        >>> calibrator = humanprior.Temperature().fit([[3.0, 0.0]] * 4, [0, 0, 0, 1])
        >>> logits, labels = [[9.0, 0.0]] * 80 + [[1.0, 0.0]] * 20, [0] * 90 + [1] * 10
        >>> rule = humanprior.ReviewThreshold(calibrator, review_share=0.2).fit(logits, labels)
        >>> rule.predict_review([[10.0, 0.0], [0.5, 0.0]]).tolist()
        [False, True]
        """
        sample = self.checked_sample(logits, probs=probs, features=features, opinions=opinions)
        return self.decisions(sample)

    def check_settings(self) -> None:
        if not isinstance(self.calibrator, Calibrator):
            raise InputError("A review threshold needs a fitted calibrator (--calibrator).")
        if (self.max_error is None) == (self.review_share is None):
            raise InputError(
                "Give either max_error (--max-error) or review_share (--review-share), not both."
            )
        goal = "review_share" if self.max_error is None else "max_error"
        for name in (goal, "confidence"):
            checks.check_number(name, getattr(self, name), 0, 1, open_low=True)
            if getattr(self, name) == 1:
                raise InputError(f"{name} is 1. Give a fraction between 0 and 1.")
        checks.check_count("seed", self.seed, 0)

    def _decider(self, sample: Sample) -> Decide:
        return lambda probs, rows: probs.max(axis=1) < self.threshold_

    def _top_classes(self, sample: Sample) -> tuple[Array, Array]:
        """Return each row's highest probability, and its class."""

        def work(logits: Array, rows: slice) -> tuple[Array, Array]:
            probs = self.exact_probs(logits, sample, rows)
            return probs.max(axis=1), probs.argmax(axis=1)

        confidences, predicted = zip(*map_blocks(work, sample.logits), strict=True)
        return join(confidences), join(predicted)

    def _harm_of_seen_rows(self) -> str:
        return "new rows may have more errors than these suggest. Set the threshold on other rows."

    def _fit(self, sample: Sample) -> None:
        confidences, predicted = self._top_classes(sample)
        if self.max_error is not None:
            self.threshold_ = self._for_error(self.max_error, sample, confidences, predicted)
        elif self.review_share is not None:
            self.threshold_ = _for_budget(self.review_share, confidences)
        review = confidences < self.threshold_
        self.reviewed_ = float(review.mean())
        self.error_ = _error_rate(sample, self.target_, predicted, ~review)

    def _for_error(
        self, max_error: float, sample: Sample, confidences: Array, predicted: Array
    ) -> float:
        target, rng = sample.distribution(self.target_), np.random.default_rng(self.seed)
        rows = rng.permutation(np.flatnonzero(targets.has_votes(target)))
        if sample.groups is not None:
            rows = rows[np.unique(sample.groups[rows], return_index=True)[1]]
        goal = f"an error rate of at most {100 * max_error:g}% with {100 * self.confidence:g}%"
        if len(rows) < (needed := fewest_rows(max_error, self.confidence)):
            warn(
                f"{len(rows):,} rows are too few to promise {goal} confidence, so every item goes "
                f"to review. That takes {needed:,} rows with no error, and in practice several "
                "times as many."
            )
            return math.inf
        wrong = targets.draw_one(target[rows], rng) != predicted[rows]
        found = guaranteed_threshold(confidences[rows], wrong, max_error, self.confidence, rng)
        if found == math.inf:
            warn(
                f"No threshold gives {goal} confidence, so every item goes to review. Either "
                f"{len(rows):,} rows are too few, or even the surest disagree with the "
                f"{self.target_} too often. Give more rows, or allow more errors."
            )
        return found

    def summary(self, sample: Sample) -> dict[str, float]:
        """The share that is reviewed, and the error rate of the rest against each target."""
        confidences, predicted = self._top_classes(sample)
        review = confidences < self.threshold_
        found = {"reviewed": float(np.average(review, weights=sample.weights))}
        for target in sample.targets:
            if (error := _error_rate(sample, target, predicted, ~review)) is not None:
                found["kept_error" + SUFFIX[target]] = error
        return found


def _for_budget(share: float, confidences: Array) -> float:
    """Rows that tie with the threshold are not reviewed, so the budget is kept."""
    count = min(int(share * len(confidences) + 1e-9), len(confidences) - 1)
    if min(count, len(confidences) - count) < _ROWS_ON_EACH_SIDE:
        warn(
            f"{len(confidences):,} rows are too few to place a review share of {share:g}, so the "
            "share of new rows may be far from it. Give more rows."
        )
    return float(np.partition(confidences, count)[count])


def _error_rate(sample: Sample, target: Target, predicted: Array, kept: Array) -> float | None:
    rows, columns, shares = targets.entries(sample.distribution(target), slice(0, len(sample)))
    shares = shares * (kept if sample.weights is None else kept * sample.weights)[rows]
    return float(shares @ (columns != predicted[rows]) / shares.sum()) if shares.any() else None


def threshold_in_words(rule: ReviewThreshold) -> str:
    if rule.threshold_ == math.inf:
        return "Every item goes to review."
    text = f"An item goes to review if its highest probability is below {rule.threshold_:.6g}."
    text += f"\nThat is {rule.reviewed_:.1%} of these rows."
    if rule.error_ is not None:
        text += f" The rest disagree with {rule.error_:.2%} of their {rule.target_}."
    if rule.max_error is not None:
        text += (
            f"\nWith {100 * rule.confidence:g}% confidence, that rate is at most "
            f"{100 * rule.max_error:g}% on new rows like these."
        )
    return text
