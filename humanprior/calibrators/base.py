"""The interface that every calibrator shares."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from humanprior.calibrators.estimator import Estimator
from humanprior.core.blocks import join, map_blocks
from humanprior.core.numerics import MASKED_BELOW, centre, log_softmax, softmax
from humanprior.core.sample import Sample, make_sample
from humanprior.core.types import Array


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
        sample = self._sample_to_predict(logits, probs=probs, features=features)
        return join(self._probability_blocks(sample))

    def predict_log_proba(
        self, logits: Any = None, *, probs: Any = None, features: Any = None
    ) -> Array:
        """(N, K) float64 log-probabilities, which keep what would underflow as a probability."""
        sample = self._sample_to_predict(logits, probs=probs, features=features)
        return join(map_blocks(lambda z, rows: self._log_probs(z, sample, rows), sample.logits))

    def predict(self, logits: Any = None, *, probs: Any = None, features: Any = None) -> Array:
        """(N,) the most probable class, from `classes_`."""
        blocks = self._probability_blocks(self._sample(logits, probs=probs, features=features))
        predicted: Array = self.classes_[join(block.argmax(axis=1) for block in blocks)]
        return predicted

    def score(self, logits: Any, labels: Any, *, features: Any = None) -> float:
        """The mean log-likelihood of the labels. Higher is better, as model selection expects."""
        sample = self._sample(logits, labels, features=features)
        log_probs = join(
            map_blocks(lambda z, rows: self._log_probs(z, sample, rows), sample.logits)
        )
        return float(log_probs[np.arange(len(sample)), sample.labels].mean())

    def _forward(self, centred: Array, features: Any) -> Array:
        """From logits with a row maximum of 0: new logits, or else probabilities."""
        raise NotImplementedError

    @property
    def _gives_logits(self) -> bool:
        return True

    def _features_at(self, sample: Sample, rows: slice) -> Array | None:
        return sample.features[rows] if self.n_embedding_ and sample.features is not None else None

    def _probabilities(self, logits: Array, features: Any) -> Array:
        output = self._forward(centre(logits), features)
        return softmax(output) if self._gives_logits else output

    def _block_of(self, logits: Array, sample: Sample, rows: slice) -> Array:
        probs = self._probabilities(logits, self._features_at(sample, rows))
        return probs.astype(logits.dtype, copy=False)

    def _probability_blocks(self, sample: Sample) -> Iterator[Array]:
        return map_blocks(lambda z, rows: self._block_of(z, sample, rows), sample.logits, scale=2)

    def _log_probs(self, logits: Array, sample: Sample, rows: slice) -> Array:
        output = self._forward(centre(logits.astype(np.float64)), self._features_at(sample, rows))
        if self._gives_logits:
            return exact_log_softmax(output)
        with np.errstate(divide="ignore"):
            log_probs: Array = np.log(output)
        return log_probs


def exact_log_softmax(logits: Array) -> Array:
    """Float64 log-softmax, with masked classes back at -inf."""
    log_probs = log_softmax(logits.astype(np.float64, copy=False))
    log_probs[log_probs < MASKED_BELOW] = -np.inf
    return log_probs
