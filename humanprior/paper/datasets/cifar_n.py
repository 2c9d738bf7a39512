"""CIFAR-10N and CIFAR-100N (Wei et al. 2022): crowd workers' labels for the training images."""

from pathlib import Path

import numpy as np

from humanprior.core.errors import InputError
from humanprior.core.types import Array
from humanprior.io.download import RemoteFile
from humanprior.reader.datasets import GITHUB

_FOLDER = f"{GITHUB}/UCSC-REAL/cifar-10-100n/49df7d8a69e355470c77c1c2f2424916325a394b/data"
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


def read_train_votes(downloads: Path, name: str, n_classes: int) -> dict[str, Array]:
    """Count the crowd's votes for each training image, and return them with its true label.

    The files are pickled NumPy arrays, so only the names that rebuild an array are allowed.
    """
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
    labels = content["clean_label"]
    if labels.max() + 1 != n_classes:
        raise InputError(f"{name} has {labels.max() + 1} classes, and the images have {n_classes}.")
    one_hot = np.eye(n_classes, dtype=np.uint8)
    votes = np.sum(
        [one_hot[content[key]] for key in _ANSWERS if key in content], axis=0, dtype=np.uint8
    )
    return {"train_votes": votes, "train_vote_labels": labels}
