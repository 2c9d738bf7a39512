"""The interface that every calibrator shares."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from humanprior.calibrators.estimator import Estimator
from humanprior.calibrators.fit_summary import summarise
from humanprior.calibrators.prediction import Prediction
from humanprior.calibrators.prediction import exact_log_softmax as exact_log_softmax
from humanprior.calibrators.sklearn_hooks import (
    ROUTING_HINT,
    metadata_request,
    refuse_misreading_scorer,
)
from humanprior.core.blocks import join, map_blocks
from humanprior.core.numerics import centre
from humanprior.core.types import Array
from humanprior.crowd.screening import screened
from humanprior.data import targets
from humanprior.data.from_python import make_sample
from humanprior.data.sample import Sample
from humanprior.errors import InputError


class Calibrator(Estimator):
    """The base class of all methods, which map a model's outputs to better probabilities.

    A subclass writes `_fit` and `_forward`. `_forward` treats each row separately in NumPy, and
    returns `Logits` or `Probabilities`. It is traced for torch and ONNX, so it may use only the
    operations in `humanprior.deploy.trace`.

    Attributes
    ----------
    classes_ : array of shape (K,)
        The class names or numbers, in the order of every result's columns.
    target_ : {"votes", "labels"}
        What the calibrator was fitted on.

    Examples
    --------
    >>> import humanprior
    >>> isinstance(humanprior.make_calibrator("hpc"), humanprior.Calibrator)
    True
    """

    # The fields of a `FitSummary`. Older files have none.
    summary_: dict[str, Any] | None = None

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
        sample_weight: Any = None,
        class_mix: Any = None,
        drop_unreliable: bool = False,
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
        votes : array of shape (N, K), or a long table
            Vote counts or shares, or a table with the columns `item` and `label`.
        features : array of shape (N, D), optional
            Embeddings, for the methods that use them.
        classes : sequence of K names, optional
            The class names in column order. By default, a data frame's column names.
        groups : array of shape (N,), optional
            Equal for rows that are copies of one item, so that they share a fold.
        opinions : list of arrays of shape (N, K), optional
            Other models' scores for `Pooled`: logits or probabilities, as the main scores are.
        sample_weight : array of shape (N,), optional
            How much each row counts. A row with a weight of 0 is left out.
        class_mix : "uniform", dict or array of shape (K,), optional
            How common each class is in use. The rows are weighted to have this mix.
        drop_unreliable : bool
            Leave out the annotators whom `consensus` flags. Without it, a warning names them.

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
            votes=votes,
            features=features,
            classes=classes,
            groups=groups,
            opinions=opinions,
            sample_weight=sample_weight,
            class_mix=class_mix,
            screen=lambda found: screened(found, drop_unreliable, "drop_unreliable=True"),
        )
        self.fit_sample(sample).warn_of_unused(sample)
        return self

    def predict_proba(
        self,
        logits: Any = None,
        *,
        probs: Any = None,
        features: Any = None,
        opinions: Sequence[Any] | None = None,
    ) -> Array:
        """Return calibrated probabilities.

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
        array of shape (N, K)
            Float32 for float32 or float16 input, and otherwise float64.

        Examples
        --------
        >>> import humanprior
        >>> logits, labels = [[3.0, 0.0]] * 4, [0, 0, 0, 1]
        >>> calibrator = humanprior.Temperature().fit(logits, labels)
        >>> calibrator.predict_proba([[3.0, 0.0]]).round(2)
        array([[0.75, 0.25]])
        """
        self.check_fitted()
        refuse_misreading_scorer(self.classes_)
        sample = self.sample_to_predict(logits, probs=probs, features=features, opinions=opinions)
        return join(self._probability_blocks(sample))

    def predict_log_proba(
        self,
        logits: Any = None,
        *,
        probs: Any = None,
        features: Any = None,
        opinions: Sequence[Any] | None = None,
    ) -> Array:
        """Return log-probabilities, which keep values too small for a probability to hold.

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
        array of shape (N, K)
            Natural logarithms, in float64.

        Examples
        --------
        >>> import humanprior
        >>> logits, labels = [[3.0, 0.0]] * 4, [0, 0, 0, 1]
        >>> calibrator = humanprior.Temperature().fit(logits, labels)
        >>> calibrator.predict_log_proba([[3.0, 0.0]]).round(2)
        array([[-0.29, -1.39]])
        """
        self.check_fitted()
        refuse_misreading_scorer(self.classes_)
        sample = self.sample_to_predict(logits, probs=probs, features=features, opinions=opinions)
        return self._log_probs(sample)

    def predict(
        self,
        logits: Any = None,
        *,
        probs: Any = None,
        features: Any = None,
        opinions: Sequence[Any] | None = None,
    ) -> Array:
        """Return the most probable class of each row.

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
        array of shape (N,)
            Values from `classes_`.

        Examples
        --------
        >>> import humanprior
        >>> logits, labels = [[3.0, 0.0]] * 4, [0, 0, 0, 1]
        >>> calibrator = humanprior.Temperature().fit(logits, labels)
        >>> calibrator.predict([[3.0, 0.0], [0.0, 1.0]]).tolist()
        [0, 1]
        """
        blocks = self._probability_blocks(
            self.checked_sample(logits, probs=probs, features=features, opinions=opinions)
        )
        predicted: Array = self.classes_[join(block.argmax(axis=1) for block in blocks)]
        return predicted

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
        if self.n_embedding_ and features is None:
            raise InputError(f"This calibrator needs features, and got none. {ROUTING_HINT}")
        weighting = {"sample_weight": sample_weight, "class_mix": class_mix}
        sample = self.checked_sample(
            logits, labels, votes=votes, features=features, opinions=opinions, **weighting
        )
        target = self.target_ if self.target_ in sample.targets else sample.targets[0]
        rows, columns, shares = targets.entries(sample.distribution(target), slice(0, len(sample)))
        weights = shares if sample.weights is None else shares * sample.weights[rows]
        return float(np.average(self._log_probs(sample)[rows, columns], weights=weights))

    def get_metadata_routing(self) -> Any:
        return metadata_request(self)

    def _log_probs(self, sample: Sample) -> Array:
        return join(
            map_blocks(lambda z, rows: self.block_log_probs(z, sample, rows), sample.logits)
        )

    def _keep_summary(self, sample: Sample) -> None:
        self.summary_ = vars(summarise(sample, self.block_probs))

    def _forward(self, centred: Array, features: Any) -> Prediction:
        """The method's formula, for logits whose rows have a maximum of 0."""
        raise NotImplementedError

    def prediction(self, centred: Array, features: Any) -> Prediction:
        """Apply the formula to centred logits. Features that the fit did not use are dropped."""
        return self._forward(centred, features if self.n_embedding_ or self.n_opinions_ else None)

    @property
    def input_widths(self) -> dict[str, int]:
        """The name and the count of columns of each input that an export takes."""
        n_classes = len(self.classes_)
        features = {"features": self.n_embedding_} if self.n_embedding_ else {}
        opinions = {f"opinion{i + 1}": n_classes for i in range(self.n_opinions_)}
        return {"logits": n_classes, **features, **opinions}

    def prediction_from(self, logits: Array, *others: Array) -> Prediction:
        """From the inputs of `input_widths`. The formula gets the opinions, then the features."""
        beside = [*others[1:], others[0]] if self.n_embedding_ else list(others)
        joined = np.concatenate(beside, axis=1) if len(beside) > 1 else next(iter(beside), None)
        return self._forward(centre(logits), joined)

    def block_probs(self, logits: Array, sample: Sample, rows: slice) -> Array:
        """The probabilities of one block, where `logits` is `sample.logits[rows]`."""
        probs = self._predict_block(logits, sample, rows).probs()
        return probs.astype(logits.dtype, copy=False)

    def block_log_probs(self, logits: Array, sample: Sample, rows: slice) -> Array:
        """The float64 log-probabilities of one block, where `logits` is `sample.logits[rows]`."""
        return self._predict_block(logits.astype(np.float64), sample, rows).log_probs()

    def _predict_block(self, logits: Array, sample: Sample, rows: slice) -> Prediction:
        features = [sample.features] if self.n_embedding_ and sample.features is not None else []
        others = (*features, *sample.opinions[: self.n_opinions_])
        return self.prediction_from(logits, *(values[rows] for values in others))

    def _probability_blocks(self, sample: Sample) -> Iterator[Array]:
        return map_blocks(lambda z, rows: self.block_probs(z, sample, rows), sample.logits, scale=2)
