"""CIFAR-10 (Krizhevsky 2009), with the CIFAR-10H votes (Peterson et al. 2019)."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from humanprior.core.errors import InputError
from humanprior.core.types import Array
from humanprior.data.checks import check_votes
from humanprior.data.sample import Sample, no_scores
from humanprior.io.download import RemoteFile
from humanprior.io.settings import Count
from humanprior.paper.datasets import cifar_n
from humanprior.reader.datasets import Dataset, Folders, ImageStore

NAMES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")

ARCHIVE = RemoteFile(
    "cifar-10-binary.tar.gz",
    "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
    "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
)
TEST, *TRAIN = (
    RemoteFile(f"cifar-10-batches-bin/{name}.bin", None, sha256, ARCHIVE)
    for name, sha256 in {
        "test_batch": "8e2eb146ae340b09e24670f29cabc6326dba54da8789dab6768acf480273f65b",
        "data_batch_1": "cee916563c9f80d84e3cc88e17fdc0941787f1244f00a67874d45b261883ada5",
        "data_batch_2": "a591ca11fa1708a91ee40f54b3da4784ccd871ecf2137de63f51ada8b3fa57ed",
        "data_batch_3": "bbe8596564c0f86427f876058170b84dac6670ddf06d79402899d93ceea26f67",
        "data_batch_4": "014e562d6e23c72197cc727519169a60359f5eccd8945ad5a09d710285ff4e48",
        "data_batch_5": "755304fc0b379caeae8c14f0dac912fbc7d6cd469eb67a1029a08a39453a9add",
    }.items()
)
VOTES = RemoteFile(
    "cifar10h-counts.npy",
    "https://raw.githubusercontent.com/jcpeterson/cifar-10h/48da312b193b82e6939ec20f23d1f09cbdd849c8"
    "/data/cifar10h-counts.npy",
    "9b36b4550349af56c79083356312eb4af856cc5fd3caf1f669d40b9d0bbb69ff",
)


def read_records(path: Path, label_bytes: int) -> tuple[Array, Array]:
    """Read the labels (N × label_bytes) and the N×32×32×3 pixels of a CIFAR binary file."""
    raw, length = np.fromfile(path, np.uint8), label_bytes + 3072
    if not raw.size or raw.size % length:
        raise InputError(f"{path} is not made of {length}-byte records. Use the binary version.")
    records = raw.reshape(-1, length)
    pixels = records[:, label_bytes:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    return records[:, :label_bytes].astype(np.int64), pixels


class Cifar10(Dataset):
    kind: Literal["cifar10"]
    train_images: Annotated[int, Field(ge=1, le=50_000)] = 5000
    test_images: Count | None = None
    train_votes: Literal["cifar10n"] | None = None

    def _batches(self) -> list[RemoteFile]:
        return TRAIN[: -(-self.train_images // 10_000)]

    def sources(self) -> list[RemoteFile]:
        return [TEST, *self._batches(), VOTES, *cifar_n.sources(self.train_votes)]

    def load(self, folders: Folders) -> tuple[Sample, ImageStore]:
        test, train = slice(self.test_images), slice(self.train_images)
        labels, pixels = read_records(folders.downloads / TEST.name, 1)
        batches = [read_records(folders.downloads / batch.name, 1) for batch in self._batches()]
        train_labels, train_pixels = (np.concatenate(part) for part in zip(*batches, strict=True))
        images = {"test_pixels": pixels[test], "train_pixels": train_pixels[train]}
        images["train_labels"] = train_labels[train, 0]
        votes = check_votes(np.load(folders.downloads / VOTES.name)[test], len(NAMES))
        sample = Sample(no_scores(votes.shape[0]), labels[test, 0], votes, classes=NAMES)
        return cifar_n.with_votes(sample, folders.downloads, self.train_votes), ImageStore(images)
