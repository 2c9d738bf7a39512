"""How every calibrator is fitted, with the guards against awkward calibration rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from humanprior.calibrators.estimator import Estimator
from humanprior.calibrators.fit_summary import summarise
from humanprior.calibrators.fitting import class_guards
from humanprior.calibrators.fitting.beta import fit_beta
from humanprior.calibrators.fitting.folds import accuracy_drop
from humanprior.calibrators.fitting.judge_weights import (
    as_one_judge,
    fit_judge_weights,
    pooled_judges,
)
from humanprior.calibrators.fitting.problem import Problem
from humanprior.calibrators.prediction import Prediction, Probabilities, levelled
from humanprior.calibrators.sklearn_hooks import (
    ROUTING_HINT,
    metadata_request,
    refuse_unrouted,
    sorted_like_labels,
)
from humanprior.core.errors import InputError
from humanprior.core.findings import collecting, quietly, stop, tell, warn
from humanprior.core.numerics import softmax_centred
from humanprior.core.types import Array
from humanprior.crowd.intake import make_sample
from humanprior.crowd.screening import Dropping
from humanprior.data import targets
from humanprior.data.checks import check_number
from humanprior.data.leakage import Seen, has_seen, remember_sample
from humanprior.data.sample import Sample
from humanprior.priors.prior import was_built_from


class Calibrator(Estimator):
    """The base class of all methods, which map a model's outputs to better probabilities.

    A subclass writes `_fit` and `_forward`. `_forward` treats each row separately in NumPy, and
    returns `Logits` or `Probabilities`. It is traced for torch and ONNX, so it may use only the
    operations in `humanprior.deploy.trace`.

    Attributes
    ----------
    classes_ : array of shape (K,)
        The class names or numbers, in the order of every result's columns. If `fit` got the labels
        as names, they are sorted, as in scikit-learn. Otherwise they are `columns_`.
    columns_ : array of shape (K,)
        The classes in the order of the model's scores. Arrays without names that you give are in
        this order, and so are exports and the command's files.
    target_ : {"votes", "labels"}
        What the calibrator was fitted on.
    judge_weights_ : array of shape (J,) or None
        How much each judge counts, where it was fitted on the verdicts of several.
    findings_ : list of str
        What was found wrong with the fit's rows, and the fit's warnings. They are saved with it.

    Examples
    --------
    >>> import humanprior
    >>> isinstance(humanprior.make_calibrator("hpc"), humanprior.Calibrator)
    True
    """

    # Whether the method can favour one class over another, and so can learn the rows' mix.
    learns_classes: ClassVar[bool] = True
    # Whether taking over the rows' mix is its purpose, which then needs no warning.
    aims_at_mix: ClassVar[bool] = False
    # Whether classes without rows are left to temperature scaling.
    spares_absent_classes = True
    # Whether the rows decide how sure it is, so that they must hold the evidence for that.
    fits_confidence = True
    # Whether the rows decide how much a prior counts, so that it must come from other rows.
    weighs_prior = True
    # Whether `_fit` keeps `max_accuracy_drop` by itself, so that it needs no check.
    enforces_accuracy_limit = False
    # A method that takes this as a setting may lose no more accuracy on the calibration rows.
    max_accuracy_drop: float = 1.0
    # A method that takes this as a setting counts an average row as so many observations.
    mean_count: float = 1.0
    sureness_in_words: ClassVar[str] = "its highest probability"

    # The fields of a `FitSummary`, and hashes of some rows. A trial or inner fit keeps neither.
    summary_: dict[str, Any] | None
    seen_rows_: Seen
    keeps_top_class_: bool
    absent_: Array | None
    absent_beta_: float
    # The share of the model's own probabilities in the result, where the fit alone is too sure.
    model_share_ = 0.0
    judge_weights_: Array | None = None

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
        ordered: bool = False,
        groups: Any = None,
        opinions: Sequence[Any] | None = None,
        sample_weight: Any = None,
        class_mix: Any = None,
        drop_unreliable: Dropping = "random",
    ) -> Self:
        """Fit on labels, votes or both, for rows that the model was not trained on.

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
        groups : array of shape (N,), optional
            Equal for rows that are copies of one item, so that they share a fold.
        opinions : list of arrays of shape (N, K), optional
            Other models' scores for `Pooled`: logits or probabilities, as the main scores are.
        sample_weight : array of shape (N,), optional
            How much each row counts. A row with a weight of 0 is left out.
        class_mix : "uniform", dict or array of shape (K,), optional
            How common each class is in use. The rows are weighted to have this mix.
        drop_unreliable : "random" or bool
            Whom to leave out, of the annotators that `consensus` flags: those who click at random,
            all of them (True) or nobody (False). A warning names them.

        Returns
        -------
        self
            The fitted calibrator.

        Examples
        --------
        >>> import humanprior
        >>> logits, labels = [[3.0, 0.0]] * 4, [0, 0, 0, 1]
        >>> calibrator = humanprior.Temperature().fit(logits, labels)
        >>> round(calibrator.beta_, 2)
        0.37
        """
        sample = make_sample(
            logits,
            labels,
            probs=probs,
            verdicts=verdicts,
            votes=votes,
            features=features,
            classes=classes,
            ordered=ordered,
            groups=groups,
            opinions=opinions,
            sample_weight=sample_weight,
            class_mix=class_mix,
            drop_unreliable=drop_unreliable,
        )
        self.fit_sample(sample).warn_of_unused(sample)
        self.classes_ = sorted_like_labels(self.columns_, labels, sample)
        return self

    def score(
        self,
        logits: Any,
        labels: Any = None,
        *,
        votes: Any = None,
        features: Any = None,
        opinions: Sequence[Any] | None = None,
        sample_weight: Any = None,
        class_mix: Any = None,
    ) -> float:
        """Return the mean log-likelihood of the labels or votes, for model selection.

        Parameters
        ----------
        logits : array of shape (N, K)
            The model's logits, for N rows and K classes.
        labels : array of shape (N,)
            Each row's true class, as an index or a name.
        votes : array of shape (N, K), or a long table
            Vote counts or shares. With labels too, the calibrator's `target_` is scored.
        features : array of shape (N, D), optional
            Embeddings, for the methods that use them.
        opinions : list of arrays of shape (N, K), optional
            Other models' scores for `Pooled`: logits or probabilities, as the main scores are.
        sample_weight : array of shape (N,), optional
            How much each row counts. A row with a weight of 0 is left out.
        class_mix : "uniform", dict or array of shape (K,), optional
            How common each class is in use. The rows are weighted to have this mix.

        Returns
        -------
        float
            In nats. Higher is better.

        Examples
        --------
        >>> import humanprior
        >>> logits, labels = [[3.0, 0.0]] * 4, [0, 0, 0, 1]
        >>> calibrator = humanprior.Temperature().fit(logits, labels)
        >>> round(calibrator.score(logits, labels), 2)
        -0.56
        """
        if labels is None and votes is None:
            raise InputError(f"score needs labels or votes, and got neither. {ROUTING_HINT}")
        self.check_fitted()
        if self.n_embedding_ and features is None:
            raise InputError(f"This calibrator needs features, and got none. {ROUTING_HINT}")
        weighting = {"sample_weight": sample_weight, "class_mix": class_mix}
        sample = self.checked_sample(
            logits, labels, votes=votes, features=features, opinions=opinions, **weighting
        )
        target = self.target_ if self.target_ in sample.targets else sample.targets[0]
        rows, columns, shares = targets.entries(sample.distribution(target), slice(0, len(sample)))
        weights = shares if sample.weights is None else shares * sample.weights[rows]
        return float(np.average(self.log_probs(sample)[rows, columns], weights=weights))

    def sureness(self, confidence: Array, features: Any) -> Array:
        """Return what decisions rank by, in place of these probabilities, which have N rows."""
        return confidence

    def refuse_seen_rows(self, sample: Sample, harm: str) -> None:
        """Stop where this fit, or the prior that it was given, has seen some of these rows."""
        is_left_out = any(finding.code == "prior-left-out" for finding in self.findings_)
        if has_seen(self.seen_rows_, sample):
            stop("seen-rows", f"The calibrator was fitted on some or all of these rows, so {harm}")
        elif not is_left_out and was_built_from(getattr(self, "prior", None), sample):
            stop("seen-rows", f"The prior was built from some or all of these rows, so {harm}")

    def for_logits_alone(self) -> "Calibrator":
        """Return the calibrator whose `summary_` new logits are compared with, without features."""
        return self

    def get_metadata_routing(self) -> Any:
        return metadata_request(self)

    @property
    def method_name(self) -> str:
        """The name that the command and the docs use."""
        return getattr(self, "stored_as", type(self).__name__)

    def check_settings(self) -> None:
        for name, value in self.get_params(deep=False).items():
            if name in ("smoothing", "max_accuracy_drop"):
                check_number(name, value, 0, 1)

    def fit_sample(self, sample: Sample) -> Self:
        """Fit on checked input, for a user: give the warnings, and remember the rows."""
        in_search = vars(self).pop("_search_step", None) == "set_params"
        with self.fitting(sample):
            with collecting() as messages, self._without_seen_prior(sample):
                self._fit_on_pool(sample)
                if note := class_guards.note_on_shares(self.block_probs, sample, self.target_):
                    self._remark("class-shares", note)
                if in_search and (self.target_ == "votes" or self.n_embedding_):
                    refuse_unrouted("votes" if self.target_ == "votes" else "features")
            self.seen_rows_ = remember_sample(sample)
            self.summary_ = vars(summarise(sample, self.block_probs))
            own = [finding.about(self.method_name) for finding in dict.fromkeys(messages)]
            self.findings_ = [*sample.findings, *own]
            tell(own)
        return self

    def _fit_on_pool(self, sample: Sample) -> None:
        """Every method takes several judges as one model."""
        if not (sample.judges and sample.opinions):
            self._fit_with_guards(sample, check_class_mix=True)
            return
        weights = fit_judge_weights(sample, self.target_)
        self._fit_with_guards(as_one_judge(sample, weights), check_class_mix=True)
        self.judge_weights_, self.n_opinions_ = weights, len(weights)

    def can_replace_prior(self, sample: Sample) -> bool:
        """Whether it can fit with no prior given, and not overrate one that it builds itself."""
        return False

    @contextmanager
    def _without_seen_prior(self, sample: Sample) -> Iterator[None]:
        """Set aside a given prior that was built from these rows, since it would fit too well."""
        given = getattr(self, "prior", None)
        if not (self.weighs_prior and was_built_from(given, sample)):
            yield
            return
        cause = "The given prior was built from some or all of these rows, which would overrate it."
        if not self.can_replace_prior(sample):
            stop("seen-rows", f"{cause} Build it from other rows, or use auto.")
            yield
            return
        warn(
            "prior-left-out",
            f"{cause} The fit leaves the given prior out, and goes on as if it had got none. "
            "If those were other rows, give the prior as a plain array (.npy).",
        )
        self.set_params(prior=None)
        try:
            yield
        finally:
            self.set_params(prior=given)

    def fit_inner(self, sample: Sample, *, check_class_mix: bool) -> Self:
        """Fit as a part of another calibrator, which passes the warnings on under its own name."""
        with self.fitting(sample):
            self._fit_with_guards(sample, check_class_mix)
        return self

    def fit_trial(self, sample: Sample, *, check_class_mix: bool = True) -> Self:
        """Fit only to be scored, and so give no warning."""
        with quietly():
            return self.fit_inner(sample, check_class_mix=check_class_mix)

    def _fit_with_guards(self, sample: Sample, check_class_mix: bool) -> None:
        self.summary_, self.seen_rows_, self.keeps_top_class_, self.absent_ = None, {}, False, None
        sample = _counted_rows(sample)
        # With verdicts, grades or a label, the mix is what is to be learnt, however rare a class.
        learns_mix = sample.judges or sample.ordered or sample.is_yes_no
        check_class_mix &= self.learns_classes and not learns_mix
        absent = class_guards.absent_classes(sample, self.target_) if check_class_mix else None
        if absent is not None and self.spares_absent_classes:
            self.absent_ = np.flatnonzero(absent)
            self.absent_beta_ = fit_beta(Problem.of(sample, self.target_).with_pseudo_vote())
            self._fit(class_guards.among_present(sample, absent))
        else:
            self._fit(sample)
        if absent is not None:
            self._remark(
                "absent-classes",
                class_guards.note_on_absent(self.columns_, absent, self.absent_ is not None),
            )

        if self.fits_confidence and (
            share := class_guards.share_for_doubt(
                self.block_probs, sample, self.target_, self.mean_count
            )
        ):
            self.model_share_ = share

        # A method that was spared the absent classes cannot have counted their rows.
        is_enforced = self.absent_ is None and self.enforces_accuracy_limit
        limit = 1.0 if is_enforced else self.max_accuracy_drop
        if limit < 1 and accuracy_drop(self.prediction, sample) > limit + 1e-12:
            self.keeps_top_class_ = True

        # Weights are how a user states the mix.
        is_mix_unstated = check_class_mix and sample.weights is None and not self.aims_at_mix
        if is_mix_unstated and (
            note := class_guards.note_on_mix(self.prediction, sample, self.target_)
        ):
            self._remark("class-mix", note)

    def prediction(self, centred: Array, features: Any) -> Prediction:
        features = features if self.n_embedding_ or self.n_opinions_ else None
        if self.judge_weights_ is not None:
            each, features = self.split_opinions(features)
            centred = pooled_judges(each, self.judge_weights_).astype(centred.dtype)
        if self.absent_ is None:
            prediction = self._forward(centred, features)
        else:
            absent = np.isin(np.arange(centred.shape[1]), self.absent_)
            present = self._forward(class_guards.masking(centred, absent), features)
            prediction = class_guards.with_absent(present, self.absent_beta_ * centred, absent)
        if share := self.model_share_:
            blend = (1 - share) * prediction.probs() + share * softmax_centred(centred)
            prediction = Probabilities(blend)
        return levelled(prediction, centred) if self.keeps_top_class_ else prediction

    def _fit(self, sample: Sample) -> None:
        """Set the fitted values."""
        raise NotImplementedError

    def _forward(self, centred: Array, features: Any) -> Prediction:
        """Apply the method's formula to logits whose rows have a maximum of 0."""
        raise NotImplementedError

    def _remark(self, code: str, note: str) -> None:
        warn(code, note)


def _counted_rows(sample: Sample) -> Sample:
    """Drop rows of weight 0, and scale the rest to a mean of 1, so that only ratios matter."""
    if sample.weights is None:
        return sample
    weights = np.asarray(sample.weights, float)
    counted = np.flatnonzero(weights)
    if not counted.size:
        raise InputError("Every row has a weight of 0. Give some rows a positive weight.")
    sample = replace(sample, weights=weights / weights[counted].mean())
    return sample if len(counted) == len(sample) else sample.take(counted)
