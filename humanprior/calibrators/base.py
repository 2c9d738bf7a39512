"""The interface that every calibrator shares."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from humanprior.calibrators.estimator import Estimator
from humanprior.calibrators.prediction import Prediction
from humanprior.calibrators.prediction import exact_log_softmax as exact_log_softmax
from humanprior.core.blocks import join, map_blocks
from humanprior.core.numerics import centre
from humanprior.core.sample import Sample, make_sample
from humanprior.core.types import Array
from humanprior.errors import InputError


class Calibrator(Estimator):
    """Maps a classifier's outputs to better probabilities.

    A subclass writes `_fit` and `_forward`. `_forward` is plain NumPy, row by row, and is traced
    for torch and ONNX, so it may use only the operations in `humanprior.deploy.trace`.
    """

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
    ) -> Self:
        """Fit on held-out rows that the classifier was not trained on.

        Parameters
        ----------
        logits, probs : (N, K), one of the two
        labels : (N,) class indices or names
        votes : (N, K) counts or shares, or a long table with the columns `item` and `label`
        features : (N, D) embeddings, for the methods that use them
        classes : K names; by default a data frame's column names
        groups : (N,) equal for rows that are copies of one item, which then share a fold
        """
        sample = make_sample(
            logits,
            labels,
            probs=probs,
            votes=votes,
            features=features,
            classes=classes,
            groups=groups,
        )
        return self.fit_sample(sample)

    def predict_proba(
        self, logits: Any = None, *, probs: Any = None, features: Any = None
    ) -> Array:
        """(N, K) probabilities, in float32 for float32 or float16 input and else in float64."""
        sample = self.sample_to_predict(logits, probs=probs, features=features)
        return join(self._probability_blocks(sample))

    def predict_log_proba(
        self, logits: Any = None, *, probs: Any = None, features: Any = None
    ) -> Array:
        """(N, K) float64 log-probabilities, which keep what would underflow as a probability."""
        sample = self.sample_to_predict(logits, probs=probs, features=features)
        return join(
            map_blocks(lambda z, rows: self.block_log_probs(z, sample, rows), sample.logits)
        )

    def predict(self, logits: Any = None, *, probs: Any = None, features: Any = None) -> Array:
        """(N,) the most probable class, from `classes_`."""
        blocks = self._probability_blocks(
            self.checked_sample(logits, probs=probs, features=features)
        )
        predicted: Array = self.classes_[join(block.argmax(axis=1) for block in blocks)]
        return predicted

    def score(self, logits: Any, labels: Any, *, features: Any = None) -> float:
        """The mean log-likelihood of the labels. Higher is better, as model selection expects."""
        if labels is None:
            raise InputError(
                "score needs labels, and got None. To score against votes, use humanprior.evaluate."
            )
        sample = self.checked_sample(logits, labels, features=features)
        log_probs = join(
            map_blocks(lambda z, rows: self.block_log_probs(z, sample, rows), sample.logits)
        )
        return float(log_probs[np.arange(len(sample)), sample.labels].mean())

    def _forward(self, centred: Array, features: Any) -> Prediction:
        """The method's formula, for logits whose rows have a maximum of 0."""
        raise NotImplementedError

    def prediction(self, centred: Array, features: Any) -> Prediction:
        """Apply the formula to centred logits. Features that the fit did not use are dropped."""
        return self._forward(centred, features if self.n_embedding_ else None)

    def block_probs(self, logits: Array, sample: Sample, rows: slice) -> Array:
        """The probabilities of one block, where `logits` is `sample.logits[rows]`."""
        probs = self._predict_block(logits, sample, rows).probs()
        return probs.astype(logits.dtype, copy=False)

    def block_log_probs(self, logits: Array, sample: Sample, rows: slice) -> Array:
        """The float64 log-probabilities of one block, where `logits` is `sample.logits[rows]`."""
        return self._predict_block(logits.astype(np.float64), sample, rows).log_probs()

    def _predict_block(self, logits: Array, sample: Sample, rows: slice) -> Prediction:
        features = sample.features if self.n_embedding_ else None
        return self._forward(centre(logits), None if features is None else features[rows])

    def _probability_blocks(self, sample: Sample) -> Iterator[Array]:
        return map_blocks(lambda z, rows: self.block_probs(z, sample, rows), sample.logits, scale=2)
