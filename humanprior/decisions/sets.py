"""Split conformal prediction sets over any calibrator.

A new row's score is as likely to take any rank among the n rows that set the threshold. So it is at
most the ceil((n + 1)·coverage)-th lowest with at least the probability `coverage`. The same holds
among the rows of one true class, which gives each class its own threshold (Vovk 2012). With votes,
one vote drawn from each row stands for its label.

Adding the top class, or raising one class's threshold, only adds to a set, so the promise stands.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from typing import Any, Self

import numpy as np

from humanprior.calibrators.fitting.with_prior import SMOOTHING
from humanprior.core.blocks import join, map_blocks
from humanprior.core.errors import InputError, unknown
from humanprior.core.findings import stop, warn
from humanprior.core.numerics import one_hot
from humanprior.core.types import Array, Sparse, Target
from humanprior.crowd.intake import make_sample
from humanprior.data import checks, targets
from humanprior.data.sample import Sample
from humanprior.decisions import set_scores
from humanprior.decisions.base import Decide, Decision, OtherRows, rounding_at
from humanprior.decisions.classes import ClassMisses, short_of_rows, split_by_class
from humanprior.metrics.scores import SUFFIX
from humanprior.priors.prior import as_prior, was_built_from

_SCORES: dict[str, Callable[[Any, Array, Array], Array]] = {
    "lac": lambda sets, probs, draws: set_scores.lac(probs),
    "aps": lambda sets, probs, draws: set_scores.aps(probs, draws),
    "raps": lambda sets, probs, draws: set_scores.raps(
        probs, draws, sets.raps_penalty, sets.raps_free_ranks
    ),
    "prior": lambda sets, probs, draws: set_scores.linked(probs, sets.prior_, sets.alpha),
}
SCORES = tuple(_SCORES)


def conformal_rank(n: int, coverage: float) -> int:
    """ceil((n + 1)·coverage), in exact fractions, since in floats 100 × 0.07 exceeds 7."""
    return math.ceil((n + 1) * Fraction(str(coverage)))


def _conformal_threshold(scores: Array, coverage: float) -> float:
    return float(np.sort(np.append(scores, np.inf))[conformal_rank(len(scores), coverage) - 1])


@dataclass(repr=False, eq=False)
class ConformalSets(Decision):
    """Sets of classes that hold the label, or a person's vote, with a chosen probability.

    Parameters
    ----------
    calibrator : Calibrator, ReviewThreshold or ConformalSets, optional
        A fitted calibrator, which `conformalize` copies. By default the model is used as it is.
        A threshold that comes with it is kept, and earlier sets are replaced. The attribute
        `calibrator` is always the plain calibrator.
    coverage : float
        The probability that a set holds the target.
    score : {"lac", "aps", "raps", "prior"}
        How classes are ranked. "prior" favours those that are confused with the top class.
    target : {"votes", "labels"}, optional
        "votes" draws one vote for each item (Stutz et al. 2023). By default, votes are used where
        there are any.
    prior : Prior or array of shape (K, K), optional
        The prior of the "prior" score. By default, the calibrator's.
    alpha : float
        The exponent on the prior in the "prior" score.
    randomised : bool
        Whether APS and RAPS decide on the last class by a random draw. If not, coverage can
        exceed the request. Sets that use draws cannot be exported to torch or ONNX.
    raps_penalty : float
        What RAPS adds to the score for each further rank.
    raps_free_ranks : int
        How many top ranks have no such penalty.
    seed : int
        The seed of the random draws.
    per_class : bool
        Whether the coverage holds within each true class, and not only on average over them.

    Attributes
    ----------
    threshold_ : float, or array of shape (K,)
        The highest score in a set. It is infinite if there are too few rows for the coverage.
        It is an array, in the order of the model's scores, with `per_class`, or if a class fell
        far short and got its own.
    worst_class_ : dict
        On the rows of the fit, the `class` that its sets leave out most often, the share `missed`,
        and its count of `rows`.
    findings_ : list of str
        The warnings about these rows, the calibrator and the sets.

    Examples
    --------
    >>> import humanprior
    >>> probs, labels = [[0.6, 0.3, 0.1]] * 20, [0] * 12 + [1] * 8
    >>> sets = humanprior.ConformalSets(coverage=0.9)
    >>> sets = sets.conformalize(probs=probs, labels=labels)
    >>> sets.predict_sets(probs=[[0.5, 0.4, 0.1]]).tolist()
    [[True, True, False]]
    """

    stored_as = "conformal-sets"
    output = "sets"

    # It may be given as a decision, and always reads as a calibrator or None.
    calibrator: Any = None
    _: KW_ONLY
    coverage: float = 0.9
    score: str = "lac"
    target: str | None = None
    prior: Any = None
    alpha: float = 0.5
    randomised: bool = True
    raps_penalty: float = 0.01
    raps_free_ranks: int = 2
    seed: int = 0
    per_class: bool = False

    def conformalize(
        self,
        logits: Any = None,
        labels: Any = None,
        *,
        probs: Any = None,
        verdicts: Any = None,
        votes: Any = None,
        features: Any = None,
        classes: Sequence[Any] | None = None,
        ordered: bool = False,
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
        ordered : bool
            Whether the classes are grades, in the order given.
        opinions : list of arrays of shape (N, K), optional
            Other models' scores for `Pooled`: logits or probabilities, as the main scores are.

        Returns
        -------
        self
            The sets, ready to predict.

        Examples
        --------
        >>> import humanprior
        >>> probs, labels = [[0.6, 0.3, 0.1]] * 20, [0] * 12 + [1] * 8
        >>> sets = humanprior.ConformalSets(coverage=0.9)
        >>> sets = sets.conformalize(probs=probs, labels=labels)
        >>> round(sets.threshold_, 2)
        0.7
        """
        read: Callable[..., Sample] = (
            self.calibrator.checked_sample if self.calibrator else make_sample
        )
        return self.fit_sample(
            read(
                logits,
                labels,
                probs=probs,
                verdicts=verdicts,
                votes=votes,
                features=features,
                classes=classes,
                ordered=ordered,
                opinions=opinions,
            )
        )

    def check_settings(self) -> None:
        super().check_settings()
        checks.check_number("coverage", self.coverage, 0, 1, open_low=True)
        checks.check_number("alpha", self.alpha, 0, 1)
        checks.check_number("raps_penalty", self.raps_penalty, 0)
        checks.check_count("raps_free_ranks", self.raps_free_ranks, 0)
        checks.check_count("seed", self.seed, 0)
        if self.randomised not in (True, False):
            raise unknown("value of randomised:", self.randomised, ("true", "false"))
        if self.score not in SCORES:
            raise unknown("score", self.score, SCORES)

    def check_exportable(self) -> None:
        if self.randomised and self.score in ("aps", "raps"):
            raise InputError(
                f"These sets use the score {self.score!r} with random draws, which an export "
                "cannot repeat. Conformalize again with --set randomised=false "
                "(randomised=False), or with the score 'lac'."
            )

    def _harm_of_seen_rows(self) -> str:
        return (
            f"the sets may cover less than {self.coverage:g} of new rows. "
            "Conformalize on other rows."
        )

    def _fit(self, sample: Sample, others: OtherRows) -> ClassMisses:
        if self.score == "prior":
            prior = self.fitted_prior() if self.prior is None else self.prior
            if prior is None:
                raise InputError('The "prior" score needs a prior. Give one (--prior).')
            if was_built_from(self.prior, sample):
                cause = "The prior was built from some or all of these rows"
                stop("seen-rows", f"{cause}, so {self._harm_of_seen_rows()}")
            self.prior_ = as_prior(prior, sample.n_classes, sample.classes).smooth(SMOOTHING)
        target = sample.distribution(self.target_)
        self.threshold_, voted = self._threshold_on(sample)
        if not self.per_class:
            self._lift_far_classes(target, voted, sample.weights)
        for copies in () if others.damaged is None else others.damaged.by_severity().values():
            self.threshold_ = np.maximum(self.threshold_, self._threshold_on(copies)[0])
        limits = np.broadcast_to(self.threshold_, sample.n_classes)[target.indices]
        return ClassMisses.of(target, voted > limits, sample.weights)

    def _threshold_on(self, sample: Sample) -> tuple[Any, Array]:
        """Return the threshold for these rows, and the score of each of their labels or votes."""
        target, rng = sample.distribution(self.target_), np.random.default_rng([self.seed, 0])
        known, answers = targets.has_votes(target), np.zeros(len(sample), np.int64)
        answers[known] = targets.draw_one(target[known], rng)
        scores_of = self._scores_of(sample, rng)

        def own_scores(logits: Array, span: slice) -> tuple[Array, Array, Array]:
            probs = self.exact_probs(logits, sample, span)
            scores = scores_of(probs, span)
            rows, columns, _ = targets.entries(target, span)
            is_top = probs.argmax(axis=1)[rows] == columns
            return scores[np.arange(len(scores)), answers[span]], scores[rows, columns], is_top

        drawn, voted, is_top = map(join, zip(*map_blocks(own_scores, sample.logits), strict=True))
        # The top class is in every set, whatever the threshold.
        voted[is_top] = 0
        if self.per_class:
            return self._for_each_class(drawn[known], answers[known]), voted
        if (threshold := _conformal_threshold(drawn[known], self.coverage)) == math.inf:
            warn(
                "few-rows",
                f"{known.sum()} rows are too few for a coverage of {self.coverage:g}, "
                "so every set holds all classes.",
            )
        return threshold, voted

    def _lift_far_classes(self, target: Sparse, voted: Array, weights: Array | None) -> None:
        """Give its own threshold to each class that the common one leaves far short."""
        misses = ClassMisses.of(target, voted > self.threshold_, weights)
        allowed = self._allowed_misses()
        # A needless threshold costs little, so it takes less evidence than a warning does.
        is_far = misses.are_far_off(allowed, beyond=allowed)
        if not is_far.any():
            return
        self.threshold_ = np.full(len(self.columns_), self.threshold_)
        shares = (target if weights is None else targets.scale_rows(target, weights)).data
        for one, rows in zip(misses.classes[is_far], misses.rows[is_far], strict=True):
            own, level = target.indices == one, min(self.coverage * (rows + 1) / rows, 1)
            self.threshold_[one] = np.quantile(
                voted[own], level, weights=shares[own], method="inverted_cdf"
            )

    def _for_each_class(self, scores: Array, answers: Array) -> Array:
        by_class = split_by_class(scores, answers, len(self.columns_))
        found = np.array([_conformal_threshold(own, self.coverage) for own in by_class])
        if self.coverage == 1:
            warn(
                "full-coverage",
                "No count of rows is enough for a coverage of 1, so every set holds all classes.",
            )
        elif np.isinf(found).any():
            coverage = Fraction(str(self.coverage))
            counts = np.bincount(answers, minlength=len(found))
            warn(
                "few-rows",
                f"Too few rows for a coverage of {self.coverage:g} within each class: a class "
                f"needs {math.ceil(coverage / (1 - coverage)):,}, and "
                f"{short_of_rows(counts, np.isinf(found), self.columns_)}. Every set holds such "
                "a class, which keeps the promise. For smaller sets, give more of its rows.",
            )
        return found

    def _allowed_misses(self) -> float:
        return 1 - self.coverage

    def _rule_and_promise(self) -> list[str]:
        answer = {"labels": "the label", "votes": "a person's vote"}[self.target_]
        where = " Within each true class, the same holds." if self.per_class else ""
        share = f"at least {100 * self.coverage:g}%"
        return [f"On new rows like these, {share} of the sets hold {answer}.{where}"]

    def class_in_words(self, found: dict[str, Any]) -> str:
        return (
            f"the sets cover {1 - found['missed']:.1%} of class {found['class']!r} "
            f"(rows: {found['rows']:,})"
        )

    def _draws_of(
        self, sample: Sample, rng: np.random.Generator
    ) -> Callable[[Array, slice], Array]:
        by_position = rng.random((len(sample), 1))

        def work(probs: Array, rows: slice) -> Array:
            # The row's own digits join the draw, or rows sent one at a time would all share one.
            draws = (by_position[rows] + 997 * probs.max(axis=1, keepdims=True)) % 1
            return draws * bool(self.randomised)

        return work

    def _scores_of(
        self, sample: Sample, rng: np.random.Generator
    ) -> Callable[[Array, slice], Array]:
        draws_of = self._draws_of(sample, rng)
        return lambda probs, rows: self._scores(
            probs, self.block_features(sample, rows), draws_of(probs, rows)
        )

    def _scores(self, probs: Array, features: Array | None, draws: Any) -> Array:
        scores = _SCORES[self.score](self, probs, draws)
        scores = set_scores.without_holes(scores) if self.ordered_ else scores
        if self.score != "lac" or self.calibrator is None:
            return scores
        # This score is the chance that a class is wrong, and damage makes that less sure too.
        return self.calibrator.sureness(scores, features)

    def decider(self, sample: Sample) -> Decide:
        draws_of = self._draws_of(sample, np.random.default_rng([self.seed, 1]))
        return lambda probs, rows: self.decide(
            probs, self.block_features(sample, rows), draws_of(probs, rows)
        )

    def decide(self, probs: Array, features: Array | None, draws: Any = 0.0) -> Array:
        is_top = one_hot(probs.argmax(axis=1, keepdims=True), probs.shape[1])
        limit = self.threshold_ + rounding_at(self.threshold_)
        sets = is_top | (self._scores(probs, features, draws) <= limit)
        if not self.ordered_:
            return sets
        # A grade with a threshold of its own could still leave a hole.
        return set_scores.without_holes(1 - sets.astype(probs.dtype)) < 0.5

    def class_misses(self, sample: Sample, target: Target) -> ClassMisses:
        return self._measure(sample, None)[1][target]

    def summary(self, sample: Sample, similarity: Array | None = None) -> dict[str, float]:
        """Coverage, overall and of the worst class; size; and coherence under `similarity`."""
        figures, misses = self._measure(sample, similarity)
        for target, found in misses.items():
            figures["worst_class_coverage" + SUFFIX[target]] = float(1 - found.missed.max())
        return figures

    def _measure(
        self, sample: Sample, similarity: Array | None
    ) -> tuple[dict[str, float], dict[Target, ClassMisses]]:
        decide = self.decider(sample)
        wanted: dict[Target, Sparse] = {t: sample.distribution(t) for t in sample.targets}

        def totals(logits: Array, span: slice) -> tuple[dict[str, Any], dict[Target, Array]]:
            sets = decide(self.exact_probs(logits, sample, span), span)
            sizes = sets.sum(axis=1)
            counts = np.ones(len(sets)) if sample.weights is None else sample.weights[span]
            found = {"set_size": (counts @ sizes, counts.sum())}
            covered = {}
            for name, target in wanted.items():
                rows, columns, shares = targets.entries(target, span)
                shares, covered[name] = shares * counts[rows], sets[rows, columns]
                found["coverage" + SUFFIX[name]] = (shares @ covered[name], shares.sum())
            if similarity is not None:
                found["coherence"] = (pair_similarities(sets, similarity).sum(), (sizes > 1).sum())
            return found, covered

        parts, covered = zip(*map_blocks(totals, sample.logits), strict=True)
        sums = {name: np.sum([part[name] for part in parts], axis=0) for name in parts[0]}
        figures = {name: float(total / count) for name, (total, count) in sums.items() if count}
        return figures, {
            name: ClassMisses.of(target, ~join(part[name] for part in covered), sample.weights)
            for name, target in wanted.items()
            if "coverage" + SUFFIX[name] in figures
        }


def pair_similarities(sets: Array, similarity: Array) -> Array:
    """For each set of two or more classes, the mean similarity of its pairs."""
    members = sets[sets.sum(axis=1) > 1].astype(float)
    sizes = members.sum(axis=1)
    pairs = np.vecdot(members @ similarity, members) - members @ similarity.diagonal()
    return pairs / (sizes * (sizes - 1))
