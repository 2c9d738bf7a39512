"""Estimate each class's share among all items, from a model on all and people on a random few.

This is prediction-powered inference (Angelopoulos et al. 2023). A ridge regression predicts
people's answers from the model's output. The estimate is its mean over all items, plus its mean
error on the rated ones. So a poor model widens the interval, and does not bias the estimate.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from humanprior.arrays.questions import for_each_question
from humanprior.arrays.values import align_values, check_one_model
from humanprior.core.blocks import map_blocks, take_rows
from humanprior.core.errors import InputError
from humanprior.core.numerics import softmax
from humanprior.core.types import Array, Rows
from humanprior.crowd.panel import sum_by
from humanprior.data.questions import as_json
from humanprior.data.sample import Sample
from humanprior.decisions.sampling import strata_of
from humanprior.metrics.judges import top_classes
from humanprior.metrics.significance import wilson_interval

_FEWEST_RATED = 10
# In rows' worth of a one-hot input. The strongest comes first, and leaves only the common slope.
_PENALTIES = (np.inf, 100.0, 30.0, 10.0, 3.0, 1.0, 0.3)
# A few rated items may show none of a good model's errors, so one more error is supposed.
_UNSEEN_ERRORS = 1.0


def _outputs(logits: Array) -> Array:
    return softmax(logits.astype(float))


def _inputs(each: Sequence[Array], ordered: bool) -> Array:
    """Join the outputs of all judges and of each. Grades are summed up, so neighbours are alike."""
    return np.hstack([x.cumsum(axis=1) if ordered else x for x in each[1:] or each])


@dataclass(frozen=True)
class _Regression:
    """Predicts `level + slope·outputs + inputs·weights`."""

    level: Array
    slope: float
    weights: Array
    # Each rated item's error, when it is left out of the fit.
    errors: Array

    @classmethod
    def of(cls, outputs: Array, inputs: Array, shares: Array) -> "_Regression":
        """Fit at each penalty, and average the fits by how well they predict left-out items."""
        n, mean = len(shares), inputs.mean(axis=0)
        left, sizes, right = np.linalg.svd(inputs - mean, full_matrices=False)

        def fit(penalty: float, with_slope: bool = True) -> "_Regression":
            kept = sizes**2 / (sizes**2 + penalty)

            def left_out(x: Array) -> Array:
                errors = x - x.mean(axis=0) - left * kept @ (left.T @ x)
                return errors / (1 - 1 / n - left**2 @ kept)[:, None]

            own, wanted = left_out(outputs), left_out(shares)
            across, squares = np.vecdot(own, wanted) * with_slope, np.vecdot(own, own) + 1 / n
            slope = max(across.sum() / squares.sum(), 0)
            slopes = np.maximum((across.sum() - across) / (squares.sum() - squares), 0)
            rest = shares - slope * outputs
            weights = right.T * (sizes / (sizes**2 + penalty)) @ (left.T @ rest)
            level = rest.mean(axis=0) - mean @ weights
            return cls(level, slope, weights, wanted - slopes[:, None] * own)

        fits = [fit(np.inf, with_slope=False), *map(fit, _PENALTIES)]
        losses = np.log([np.sum(x.errors**2) + 1e-12 for x in fits])
        # These are Akaike's weights, with half of the prior on ignoring the model.
        odds = np.exp(n / 2 * (losses.min() - losses)) * [len(_PENALTIES), *[1] * len(_PENALTIES)]
        parts = zip(*(vars(x).values() for x in fits), strict=True)
        level, slope, weights, errors = (np.average(x, axis=0, weights=odds) for x in parts)
        return cls(level, float(slope), weights, errors)

    def predict(self, each: Sequence[Array], ordered: bool) -> Array:
        return self.level + self.slope * each[0] + _inputs(each, ordered) @ self.weights


@dataclass(frozen=True)
class _Rated:
    """The rated items of a sample, with the regression of their answers on the model's output."""

    sample: Sample
    rows: Array
    shares: Array
    regression: _Regression
    residuals: Array

    @classmethod
    def of(cls, sample: Sample, rows: Array) -> "_Rated":
        shares = sample.distribution(sample.choose_target(None))[rows].toarray()
        each = [_outputs(take_rows(z, rows)) for z in (sample.logits, *sample.opinions)]
        regression = _Regression.of(each[0], _inputs(each, sample.ordered), shares)
        residuals = shares - regression.predict(each, sample.ordered)
        return cls(sample, rows, shares, regression, residuals)

    def estimates(self, parts: Array) -> list["_Estimate"]:
        """Estimate the shares within each part of the items. `parts` numbers them from 0."""
        sample, sizes = self.sample, np.bincount(parts)

        def means(work: Any, logits: Rows, counts: Array) -> Array:
            sums = map_blocks(lambda z, x: sum_by(parts[x], work(z), len(sizes), counts[x]), logits)
            return sum(sums) / np.maximum(np.bincount(parts, counts), 1)[:, None]

        every = np.ones(len(sample))
        each = [means(_outputs, z, every) for z in (sample.logits, *sample.opinions)]
        predicted = self.regression.predict(each, sample.ordered)
        judged = every if sample.has_verdict is None else every * sample.has_verdict.any(axis=1)
        own = means(top_classes, sample.logits, judged)
        return [
            _Estimate.of(self, parts[self.rows] == part, size, predicted[part], own[part])
            for part, size in enumerate(sizes)
            if size
        ]


@dataclass(frozen=True)
class _Estimate:
    """The shares of some items: corrected, by the ratings alone, and by the model alone."""

    items: int
    rated: int
    share: Array
    ratings: Array
    model: Array
    # The variances of `share` and of `ratings`.
    variance: Array
    ratings_variance: Array
    # What one more item, on which the model is wholly wrong, would add to `variance`.
    unseen: float

    @classmethod
    def of(
        cls, found: _Rated, which: Array, size: int, predicted: Array, own: Array
    ) -> "_Estimate":
        if not (n := int(which.sum())):
            return cls(int(size), 0, predicted, np.nan * own, own, 0 * own, 0 * own, 1.0)
        errors, shares = found.regression.errors[which], found.shares[which]
        scale = (1 - n / size) / n
        helped, alone = (scale * x.var(axis=0) * n / max(n - 1, 1) for x in (errors, shares))
        share = predicted + found.residuals[which].mean(axis=0)
        return cls(int(size), n, share, shares.mean(axis=0), own, helped, alone, scale / n)

    @classmethod
    def joined(cls, strata: Sequence["_Estimate"]) -> "_Estimate":
        """Weigh each stratum by its items."""
        items, rated = (sum(getattr(x, name) for x in strata) for name in ("items", "rated"))
        weights = np.array([x.items / items for x in strata])
        means = {k: weights @ [vars(x)[k] for x in strata] for k in ("share", "ratings", "model")}
        variances = {
            k: weights**2 @ [vars(x)[k] for x in strata] for k in ("variance", "ratings_variance")
        }
        unseen = max(weights**2 * [x.unseen for x in strata])
        return cls(items, rated, **means, **variances, unseen=unseen)

    def _ends(self, share: Array, variance: Array) -> tuple[Array, Array]:
        """Use Wilson's interval, at the number of single answers that has this variance."""
        from scipy.special import stdtrit

        if self.rated in (0, self.items):
            return (share, share) if self.rated else (0 * share, 0 * share + 1)
        # Nothing is less sure than one answer on each rated item.
        fewest = self.rated / (1 - self.rated / self.items)
        rows = np.maximum(share * (1 - share) / (variance + _UNSEEN_ERRORS * self.unseen), fewest)
        return wilson_interval(share, rows, stdtrit(max(self.rated - 1, 4), 0.975))

    def figures(self) -> dict[str, Any]:
        share = np.maximum(self.share, 0) / np.maximum(self.share, 0).sum()
        arrays = {"share": share, "model_share": self.model, "ratings_share": self.ratings}
        arrays["low"], arrays["high"] = self._ends(share, self.variance)
        alone_ends = self._ends(self.ratings, self.ratings_variance)
        arrays["ratings_low"], arrays["ratings_high"] = alone_ends
        lists = {k: None if np.isnan(v).any() else v.tolist() for k, v in arrays.items()}
        alone, helped = (x.sum() + self.unseen for x in (self.ratings_variance, self.variance))
        # So many rated items would have this variance by themselves.
        left = (1 - self.rated / self.items) * (helped / alone if alone else 1)
        worth = round(self.rated / (left + self.rated / self.items))
        return lists | {"items": self.items, "rated": self.rated, "worth": worth}


def estimate_sample(sample: Sample) -> dict[str, Any]:
    """Return what `estimate` does, for checked input."""
    is_rated = sample.is_rated(sample.targets[0]) if sample.targets else np.zeros(0, bool)
    if (count := np.count_nonzero(is_rated)) < _FEWEST_RATED:
        raise InputError(
            f"Only {count} items are rated. Rate at least {_FEWEST_RATED}, drawn at random, and "
            "give the answers (--votes or --labels)."
        )
    if sample.groups is not None and (lacking := np.count_nonzero(sample.groups < 0)):
        raise InputError(f"{lacking:,} items have no group. Give each item one (--groups).")
    strata, rated = strata_of(sample, is_rated), _Rated.of(sample, np.flatnonzero(is_rated))
    overall = _Estimate.joined(rated.estimates(strata))
    found = {"classes": list(sample.class_names)} | overall.figures()
    if sample.groups is None:
        return found
    names = (sample.group_names[group] for group in np.unique(sample.groups))
    groups = zip(names, rated.estimates(sample.groups), strict=True)
    return found | {"groups": {name: each.figures() for name, each in groups}}


@for_each_question(as_json)
def estimate(
    logits: Any = None,
    labels: Any = None,
    *,
    probs: Any = None,
    verdicts: Any = None,
    votes: Any = None,
    classes: Sequence[Any] | None = None,
    ordered: bool = False,
    multi_label: bool = False,
    groups: Any = None,
) -> dict[str, Any]:
    """Estimate each class's share among all items, from a model on all and people on a few.

    The rated items must be drawn at random, and the model must not have been trained on them.

    Parameters
    ----------
    logits : array of shape (N, K)
        The model's logits, for all N items.
    labels : dict, Series or array of shape (N,)
        The true classes of a few items. In an array, -1 or None means unrated.
    probs : array of shape (N, K)
        The model's probabilities. Give these or `logits`, and not both.
    verdicts : array of shape (N,) or (N, J)
        The hard answers of J judges, in place of the model's scores.
    votes : array of shape (N, K), or a long table
        Vote counts, with none on the unrated items, or a table with the columns `item` and `label`.
        With labels too, the votes are used.
    classes : sequence of K names, optional
        The class names in column order. By default, a data frame's column names, or with verdicts
        people's answers.
    ordered : bool
        Whether the classes are grades, in the order given.
    multi_label : bool
        Whether each column is a yes-or-no question. `PerQuestion` says how to give those, and how
        to give several questions.
    groups : array of shape (N,), optional
        Each item's group, such as the system under test. Each group gets an estimate of its own.

    Returns
    -------
    dict
        For each of the `classes`: its `share` with the 95% interval from `low` to `high`, the
        model's own `model_share`, and `ratings_share` from `ratings_low` to `ratings_high` by the
        ratings alone. Of the `items`, so many were `rated`, and with the model they are `worth` so
        many. `groups` has the same figures for each group. With several questions, `questions` has
        such a dict for each.

    Examples
    --------
    >>> import humanprior
    >>> verdicts = ["pass", "pass", "pass", "fail"] * 250
    >>> labels = dict(enumerate(["pass", "pass", "fail", "fail"] * 25))
    >>> found = humanprior.estimate(verdicts=verdicts, labels=labels)
    >>> found["classes"], found["model_share"], [round(x, 2) for x in found["share"]]
    (['fail', 'pass'], [0.25, 0.75], [0.5, 0.5])
    """
    check_one_model(logits, probs, verdicts)
    values = {"logits": logits, "probs": probs, "verdicts": verdicts}
    values |= {"votes": votes, "labels": labels, "groups": groups}
    return estimate_sample(
        align_values(values, classes, keep_zeros=True, partial=True, ordered=ordered)
    )
