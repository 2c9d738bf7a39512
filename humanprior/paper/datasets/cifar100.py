"""CIFAR-100 (Krizhevsky 2009), with its superclasses as groups."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from humanprior.data.sample import Sample, no_scores
from humanprior.io.download import RemoteFile
from humanprior.paper.datasets import cifar_n
from humanprior.paper.datasets.cifar10 import read_records
from humanprior.reader.datasets import Dataset, Folders, ImageStore

ARCHIVE = RemoteFile(
    "cifar-100-binary.tar.gz",
    "https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz",
    "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec",
)
# The lists of names have no published hash, so they come from the verified archive alone.
TEST, TRAIN, FINE, COARSE = (
    RemoteFile(f"cifar-100-binary/{name}", None, sha256, ARCHIVE)
    for name, sha256 in {
        "test.bin": "d8b1e6b7b3bee4020055f0699b111f60b1af1e262aeb93a0b659061746f8224a",
        "train.bin": "f31298fc616915fa142368359df1c4ca2ae984d6915ca468b998a5ec6aeebf29",
        "fine_label_names.txt": None,
        "coarse_label_names.txt": None,
    }.items()
)


class Cifar100(Dataset):
    kind: Literal["cifar100"]
    train_images: Annotated[int, Field(ge=1, le=50_000)] = 5000
    train_votes: Literal["cifar100n"] | None = None

    def sources(self) -> list[RemoteFile]:
        return [TEST, TRAIN, FINE, COARSE, *cifar_n.sources(self.train_votes)]

    def load(self, folders: Folders) -> tuple[Sample, ImageStore]:
        fine, coarse = (
            np.array((folders.downloads / s.name).read_text().split()) for s in (FINE, COARSE)
        )
        # Each record has the coarse label first, then the fine one.
        labels, pixels = read_records(folders.downloads / TEST.name, 2)
        train_labels, train_pixels = (
            x[: self.train_images] for x in read_records(folders.downloads / TRAIN.name, 2)
        )
        group_of = np.zeros(len(fine), np.int64)
        group_of[labels[:, 1]] = labels[:, 0]
        images = {"test_pixels": pixels, "train_pixels": train_pixels}
        images["train_labels"] = train_labels[:, 1]
        sample = Sample(
            no_scores(len(labels)),
            labels[:, 1],
            classes=tuple(fine.tolist()),
            class_groups=coarse[group_of],
        )
        return cifar_n.with_votes(sample, folders.downloads, self.train_votes), ImageStore(images)
