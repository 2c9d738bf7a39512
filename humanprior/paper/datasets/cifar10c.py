"""CIFAR-10 with the official CIFAR-10-C archive (Hendrycks and Dietterich 2019)."""

import io
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Literal

import numpy as np

from humanprior.core.errors import InputError
from humanprior.data.sample import Sample
from humanprior.io.download import RemoteFile
from humanprior.io.npy import read_header
from humanprior.paper.datasets.cifar10 import TEST, Cifar10, read_records
from humanprior.reader.datasets import Folders, ImageStore
from humanprior.vision.containers import list_entries, read_entries

ARCHIVE = RemoteFile(
    "CIFAR-10-C.tar",
    "https://zenodo.org/records/2535967/files/CIFAR-10-C.tar",
    "c72763e101c723b7c507b96205f7e938912a5d587376173b825850cf3cb876a7",
)


class Cifar10C(Cifar10):
    kind: Literal["cifar10-c"]  # type: ignore[assignment]

    def sources(self) -> list[RemoteFile]:
        return [*super().sources(), ARCHIVE]

    def load(self, folders: Folders) -> tuple[Sample, ImageStore]:
        """Load CIFAR-10, and record where each corruption's array begins in the archive.

        Extraction streams its rows from there, so the archive is never unpacked.
        """
        archive = folders.downloads / ARCHIVE.name
        clean = read_records(folders.downloads / TEST.name, 1)[0][:, 0]
        entries = {
            PurePosixPath(e.name).stem: e
            for e in list_entries(archive, "CIFAR-10-C")
            if e.name.endswith(".npy")
        }
        labels = read_entries(archive, [entries.pop("labels")])[0] if "labels" in entries else None
        if labels is None or not np.array_equal(np.load(io.BytesIO(labels)), np.tile(clean, 5)):
            raise InputError(
                f"{archive} does not hold five severities of the test images, in order."
            )
        starts = {}
        with archive.open("rb") as file:
            for name, entry in entries.items():
                file.seek(entry.offset)
                shape, dtype = read_header(file, entry.offset + entry.length, entry.name)
                if shape != (5 * len(clean), 32, 32, 3) or dtype != np.uint8:
                    raise InputError(
                        f"{entry.name} in {archive} has shape {shape} and type {dtype}."
                    )
                starts[name] = file.tell()
        official = {"archive": f"downloads/{ARCHIVE.name}", "images": len(clean), "starts": starts}
        sample, images = super().load(folders)
        return sample, replace(images, attributes={"official_corruptions": official})
