"""A linear head for a backbone that has none for these classes, fitted on training images."""

import warnings
from dataclasses import dataclass

import numpy as np

from humanprior.core.types import Array, Rows

_INVERSE_PENALTIES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)


def fit_probe(features: Array, labels: Array) -> Array:
    """Fit logistic regression, and return its weights with the bias last, as (D + 1) × K.

    Its penalty is chosen on a fifth of the training images. Every class must occur in `labels`.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss

    mean, spread = features.mean(axis=0), features.std(axis=0) + 1e-6
    inputs = (features - mean) / spread
    # Every fifth image of each class, but never its first.
    order = np.argsort(labels, kind="stable")
    place = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    held = (place % 5 == 1)[np.argsort(order)]
    model, best = LogisticRegression(max_iter=300, warm_start=True), (np.inf, 0.01)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        for inverse in _INVERSE_PENALTIES if held.any() else ():
            probs = (
                model.set_params(C=inverse)
                .fit(inputs[~held], labels[~held])
                .predict_proba(inputs[held])
            )
            loss = log_loss(
                labels[held],
                probs.astype(float) / probs.sum(axis=1, keepdims=True, dtype=float),
                labels=model.classes_,
            )
            if loss >= best[0]:
                break
            best = loss, inverse
    model.set_params(C=best[1], max_iter=2000).fit(inputs, labels)
    weights = model.coef_.T / spread[:, None]
    head = np.vstack([weights, model.intercept_ - mean @ weights]).astype(np.float32)
    # For two classes there is one column, the second class's log-odds.
    return np.hstack([-head / 2, head / 2]) if head.shape[1] == 1 else head


@dataclass(frozen=True)
class ProbeLogits:
    """The probe's logits are computed as rows are read."""

    features: Rows
    head: Array
    dtype = np.dtype(np.float32)

    @property
    def shape(self) -> tuple[int, int]:
        return self.features.shape[0], self.head.shape[1]

    def __getitem__(self, rows: slice) -> Array:
        return self.features[rows] @ self.head[:-1] + self.head[-1]
