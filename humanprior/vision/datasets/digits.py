"""scikit-learn's handwritten digits, which need no download."""

from typing import Annotated, Literal

import numpy as np
from PIL import Image
from pydantic import Field

from humanprior.study.sources.base import Dataset, Folders, Prepared
from humanprior.vision.datasets.panel import simulated_answers

NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


class Digits(Dataset):
    kind: Literal["digits"]
    train_images: Annotated[int, Field(ge=20, le=1500)] = 300
    # How many simulated annotators vote on each test image.
    annotators: Annotated[int, Field(ge=0, le=100)] = 0

    def load(self, folders: Folders) -> Prepared:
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
        images |= {"classes": np.array(NAMES), "train_labels": labels[train]}
        targets = {"labels": labels[test]}
        if self.annotators:
            answers = simulated_answers(digits.images / 16, labels, train, test, self.annotators)
            targets["votes"] = answers.counts().toarray()
            targets |= {f"answer_{name}": values for name, values in answers.arrays().items()}
        return Prepared(images, targets, simulated_votes=self.annotators > 0)
