"""Read a split's images through the image store, a shard at a time."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image

from humanprior.core.types import Array
from humanprior.errors import InputError
from humanprior.io.store import Store
from humanprior.vision.containers import Entry, decode, read_entries

# Decoding is put off, so that it can run on other threads, beside the network.
Decode = Callable[[], Image.Image]


@dataclass(frozen=True)
class Opened:
    """An image that is read but not decoded. `content` and `treatment` settle its pixels."""

    decode: Decode
    content: bytes | Array
    treatment: str

    @classmethod
    def of_pixels(cls, pixels: Array) -> "Opened":
        treatment = f"pixels {pixels.shape} {pixels.dtype}"
        return cls(partial(Image.fromarray, pixels), pixels, treatment)

    def __call__(self) -> Image.Image:
        return self.decode()

    def key(self, salt: bytes) -> bytes:
        """Not the store's CRC-32, which two of 77,000 images share as likely as not."""
        content = self.content if isinstance(self.content, bytes) else self.content.tobytes()
        digest = hashlib.sha256(salt + f"{self.treatment}\n".encode())
        digest.update(content)
        return digest.digest()


class Images(Protocol):
    def __len__(self) -> int: ...

    def open(self, rows: slice) -> list[Opened]: ...


@dataclass(frozen=True)
class StoredPixels:
    store: Path
    split: str

    def __len__(self) -> int:
        return len(Store(self.store, "images")[f"{self.split}_pixels"])

    def open(self, rows: slice) -> list[Opened]:
        pixels = Store(self.store, "images")[f"{self.split}_pixels"][rows]
        return [Opened.of_pixels(image) for image in pixels]


@dataclass(frozen=True)
class IndexedFiles:
    """The store holds only where each encoded image lies."""

    store: Path
    split: str
    containers: tuple[Path, ...]
    as_stored: bool

    def __len__(self) -> int:
        return len(Store(self.store, "images")[f"{self.split}_places"])

    def open(self, rows: slice) -> list[Opened]:
        store = Store(self.store, "images")
        names, places = (store[f"{self.split}_{array}"][rows] for array in ("files", "places"))
        decoders: dict[int, Opened] = {}
        for index, container in enumerate(self.containers):
            inside = np.flatnonzero(places[:, 0] == index)
            entries = [Entry(str(names[i]), int(places[i, 1]), int(places[i, 2])) for i in inside]
            for i, content in zip(inside, read_entries(container, entries), strict=True):
                read = partial(decode, content, str(container / names[i]), self.as_stored)
                decoders[int(i)] = Opened(read, content, f"file as_stored={self.as_stored}")
        return [decoders[i] for i in range(len(names))]


@dataclass(frozen=True)
class Chosen:
    """Some images of a source, at ascending `indices`."""

    source: Images
    indices: Array

    def __len__(self) -> int:
        return len(self.indices)

    def open(self, rows: slice) -> list[Opened]:
        wanted = self.indices[rows]
        decoders = []
        for near in np.split(wanted, np.flatnonzero(np.diff(wanted // 512)) + 1):
            opened = self.source.open(slice(int(near[0]), int(near[-1]) + 1))
            decoders += [opened[index] for index in near - near[0]]
        return decoders


def locate(place: str, store: Path, inputs: Path) -> Path:
    """A store names files as `inputs/...` or `downloads/...`, so that a project can move."""
    root, _, rest = place.partition("/")
    return ({"inputs": inputs, "downloads": store.with_name("downloads")}[root] / rest).absolute()


def has_split(store: Path, split: str) -> bool:
    return any(f"{split}_{array}" in Store(store, "images") for array in ("pixels", "places"))


def open_split(store: Path, split: str, inputs: Path) -> Images:
    if not has_split(store, split):
        raise InputError(f"This needs {split} images, and study.data has none. Add them.")
    opened = Store(store, "images")
    if f"{split}_pixels" in opened:
        return StoredPixels(store.absolute(), split)
    containers = tuple(locate(place, store, inputs) for place in opened.attributes["containers"])
    return IndexedFiles(store.absolute(), split, containers, opened.attributes["as_stored"])


def class_prompts(store: Store) -> Array:
    """The text of each class. Older stores hold it under `classes`."""
    return store["prompts" if "prompts" in store else "classes"][:]
