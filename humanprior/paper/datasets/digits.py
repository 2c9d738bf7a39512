"""scikit-learn's handwritten digits, which need no download, and a panel of simulated annotators.

The annotators are small classifiers that each see a degraded copy of the images. Their votes are
model-labelled. They show how the tool works, and say nothing about people.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from PIL import Image
from pydantic import Field

from humanprior.core.types import Array
from humanprior.data.sample import Sample, no_scores
from humanprior.data.targets import Answers
from humanprior.reader.datasets import Dataset, Folders, ImageStore

NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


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
    """Return the model-labelled answers of `count` simulated annotators on the `test` rows.

    Each annotator learns from the `train` rows of its own view. `images` is N×H×W, with values from
    0 to 1.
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


class Digits(Dataset):
    kind: Literal["digits"]
    train_images: Annotated[int, Field(ge=20, le=1500)] = 300
    # How many simulated annotators vote on each test image.
    annotators: Annotated[int, Field(ge=0, le=100)] = 0

    def load(self, folders: Folders) -> tuple[Sample, ImageStore]:
        """Split the digits by class into training and test images, and let the panel vote."""
        from sklearn.datasets import load_digits
        from sklearn.model_selection import train_test_split

        digits = load_digits()
        # 32 px RGB, the size that the corruption strengths are set for.
        grey = (digits.images * 255 / 16).round().astype(np.uint8)
        large = (
            Image.fromarray(image).resize((32, 32), Image.Resampling.BILINEAR) for image in grey
        )
        pixels = np.stack([np.asarray(image.convert("RGB")) for image in large])
        train, test = train_test_split(
            np.arange(len(grey)),
            train_size=self.train_images,
            stratify=digits.target,
            random_state=0,
        )
        labels = digits.target.astype(np.int64)
        images = {"test_pixels": pixels[test], "train_pixels": pixels[train]}
        images["train_labels"] = labels[train]
        sample = Sample(no_scores(len(test)), labels[test], classes=NAMES)
        if self.annotators:
            answers = simulated_answers(digits.images / 16, labels, train, test, self.annotators)
            sample = replace(sample, votes=answers.counts(), answers=answers, simulated_votes=True)
        return sample, ImageStore(images)
