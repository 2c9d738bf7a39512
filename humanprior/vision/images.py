"""Read a split's images from the image store, a shard at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image

from humanprior.core.types import Array
from humanprior.io.store import Store

# Decoding is put off, so that it can run on other threads, beside the network.
Decode = Callable[[], Image.Image]


class Images(Protocol):
    def __len__(self) -> int: ...

    def open(self, rows: slice) -> list[Decode]: ...


@dataclass(frozen=True)
class StoredPixels:
    store: Path
    split: str

    def __len__(self) -> int:
        return len(Store(self.store, "images")[f"{self.split}_pixels"])

    def open(self, rows: slice) -> list[Decode]:
        pixels = Store(self.store, "images")[f"{self.split}_pixels"][rows]
        return [partial(Image.fromarray, image) for image in pixels]


@dataclass(frozen=True)
class Chosen:
    """Some images of a source, at ascending `indices`."""

    source: Images
    indices: Array

    def __len__(self) -> int:
        return len(self.indices)

    def open(self, rows: slice) -> list[Decode]:
        wanted = self.indices[rows]
        decoders = []
        for near in np.split(wanted, np.flatnonzero(np.diff(wanted // 1024)) + 1):
            opened = self.source.open(slice(int(near[0]), int(near[-1]) + 1))
            decoders += [opened[index] for index in near - near[0]]
        return decoders


def open_split(store: Path, split: str) -> Images:
    return StoredPixels(store, split)
