"""CIFAR-10N and CIFAR-100N (Wei et al. 2022): crowd workers' labels for the training images."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from humanprior.core.errors import InputError
from humanprior.data.sample import Sample
from humanprior.io.download import RemoteFile
from humanprior.reader.datasets import Folders, ImageStore
from humanprior.vision.own_images import OwnImages

_FOLDER = "https://raw.githubusercontent.com/UCSC-REAL/cifar-10-100n/49df7d8a69e355470c77c1c2f2424916325a394b/data"
SOURCES = {
    name: RemoteFile(file, f"{_FOLDER}/{file}", sha256)
    for name, file, sha256 in [
        (
            "cifar10n",
            "CIFAR-10_human.pt",
            "873e69c39cb9b5e97fb6bae2d60bb59b38a5cbc31d2b868f7903dcb2b9dd2310",
        ),
        (
            "cifar100n",
            "CIFAR-100_human.pt",
            "bd2d80409754d420292d622e15e25248ba21e37d27429efac49c8da723f44394",
        ),
    ]
}
_ANSWERS = ("random_label1", "random_label2", "random_label3", "noisy_label")


def sources(name: str | None) -> list[RemoteFile]:
    return [SOURCES[name]] if name else []


def with_votes(sample: Sample, downloads: Path, name: str | None) -> Sample:
    """Add the crowd's votes for each training image, and its true label, if a set is named.

    The files are pickled NumPy arrays, so only the names that rebuild an array are allowed.
    """
    if name is None:
        return sample
    import torch

    rebuild = np.empty(0).__reduce__()[0]
    allowed = [
        np.ndarray,
        np.dtype,
        np.dtypes.Int64DType,
        rebuild,
        (rebuild, "numpy.core.multiarray._reconstruct"),
    ]
    with torch.serialization.safe_globals(allowed):  # type: ignore[arg-type]
        content = torch.load(downloads / SOURCES[name].name, weights_only=True)
    labels, n_classes = content["clean_label"], sample.n_classes
    if labels.max() + 1 != n_classes:
        raise InputError(f"{name} has {labels.max() + 1} classes, and the images have {n_classes}.")
    one_hot = np.eye(n_classes, dtype=np.uint8)
    votes: Any = np.sum(
        [one_hot[content[key]] for key in _ANSWERS if key in content], axis=0, dtype=np.uint8
    )
    return replace(sample, train_votes=votes, train_vote_labels=labels)


class ImagesWithVotes(OwnImages):
    """Class folders of CIFAR's images may take the crowd's votes too."""

    train_votes: Literal["cifar10n", "cifar100n"] | None = None

    def sources(self) -> list[RemoteFile]:
        return [*super().sources(), *sources(self.train_votes)]

    def load(self, folders: Folders) -> tuple[Sample, ImageStore]:
        sample, images = super().load(folders)
        return with_votes(sample, folders.downloads, self.train_votes), images
