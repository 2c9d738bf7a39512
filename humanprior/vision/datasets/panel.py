"""Simulated annotators for the digits: small classifiers that each see a degraded copy.

Their votes are model-labelled. They show how the tool works, and say nothing about people.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from humanprior.core.answers import Answers
from humanprior.core.types import Array


def _noisy(images: Array, rng: np.random.Generator) -> Array:
    return images + rng.normal(0, 0.25, images.shape)


def _blurred(images: Array, rng: np.random.Generator) -> Array:
    from scipy.ndimage import gaussian_filter

    return gaussian_filter(images, (0, 1, 1)) + rng.normal(0, 0.05, images.shape)


def _patchy(images: Array, rng: np.random.Generator) -> Array:
    return images * (rng.random(images.shape) > 0.25)


def _half_size(images: Array, rng: np.random.Generator) -> Array:
    return images[:, rng.integers(2) :: 2, rng.integers(2) :: 2]


_VIEWS: tuple[Callable[[Array, np.random.Generator], Array], ...] = (
    _noisy,
    _blurred,
    _patchy,
    _half_size,
)


def _classifier(index: int) -> Any:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.svm import SVC

    return (SVC(), KNeighborsClassifier(3), LinearDiscriminantAnalysis("lsqr", 0.1))[index % 3]


def simulated_answers(
    images: Array, labels: Array, train: Array, test: Array, count: int
) -> Answers:
    """Each annotator learns from the `train` rows of its own view, and answers on the `test` rows.

    `images` is N×H×W, with values from 0 to 1.
    """
    said = []
    for index in range(count):
        view = _VIEWS[index % len(_VIEWS)](images, np.random.default_rng(index))
        pixels = view.reshape(len(images), -1)
        said.append(_classifier(index).fit(pixels[train], labels[train]).predict(pixels[test]))
    items, names = (
        np.tile(np.arange(len(test)), count),
        [f"simulated {i + 1}" for i in range(count)],
    )
    shape = len(test), int(labels.max()) + 1
    return Answers(
        shape, items, np.concatenate(said), np.ones(len(items)), np.repeat(names, len(test))
    )
