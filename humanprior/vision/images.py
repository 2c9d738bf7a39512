"""The image store: read a split's images a shard at a time, and index those that stay in files.

For each split, a store holds either the pixels or the place of each encoded image.
"""

import hashlib
import itertools
import zlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image
from tqdm import tqdm

from humanprior.core.blocks import map_threads, spans
from humanprior.core.errors import InputError
from humanprior.core.types import Array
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
        """Hash all that settles the pixels, so that outputs can be reused under this key.

        The store's CRC-32 would not do: two of 77,000 images share one as likely as not.
        """
        content = self.content if isinstance(self.content, bytes) else self.content.tobytes()
        digest = hashlib.sha256(salt + f"{self.treatment}\n".encode())
        digest.update(content)
        return digest.digest()


class Images(Protocol):
    """A source of images reads any run of its rows, and leaves their decoding for later."""

    def __len__(self) -> int: ...

    def open(self, rows: slice) -> list[Opened]: ...


@dataclass(frozen=True)
class StoredPixels:
    """The store holds these images' pixels."""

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
    white: float | None = None

    def __len__(self) -> int:
        return len(Store(self.store, "images")[f"{self.split}_places"])

    def open(self, rows: slice) -> list[Opened]:
        store = Store(self.store, "images")
        names, places = (store[f"{self.split}_{array}"][rows] for array in ("files", "places"))
        key = f"{self.split}_checksums"
        checksums = store[key][rows] if key in store else None
        decoders: dict[int, Opened] = {}
        for index, container in enumerate(self.containers):
            inside = np.flatnonzero(places[:, 0] == index)
            entries = [Entry(str(names[i]), int(places[i, 1]), int(places[i, 2])) for i in inside]
            for i, content in zip(inside, read_entries(container, entries), strict=True):
                # DVC files the outputs under the store, so they must come from its images.
                if checksums is not None and zlib.crc32(content) != checksums[i]:
                    raise InputError(
                        f"{container / names[i]} changed after prepare ran. Run `dvc repro` again."
                    )
                how = self.as_stored, self.white
                read = partial(decode, content, str(container / names[i]), *how)
                decoders[int(i)] = Opened(read, content, f"file {how}")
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
    """Find a file that a store names as `inputs/...` or `downloads/...`, so that it can move."""
    root, _, rest = place.partition("/")
    return ({"inputs": inputs, "downloads": store.with_name("downloads")}[root] / rest).absolute()


def has_split(store: Path, split: str) -> bool:
    return any(f"{split}_{array}" in Store(store, "images") for array in ("pixels", "places"))


def open_split(store: Path, split: str, inputs: Path) -> Images:
    """Open the training or the test images of a store, whichever way it holds them."""
    if not has_split(store, split):
        raise InputError(f"This needs {split} images, and study.data has none. Add them.")
    opened = Store(store, "images")
    if f"{split}_pixels" in opened:
        return StoredPixels(store.absolute(), split)
    containers = tuple(locate(place, store, inputs) for place in opened.attributes["containers"])
    how = opened.attributes["as_stored"], opened.attributes.get("white")
    return IndexedFiles(store.absolute(), split, containers, *how)


def class_prompts(store: Store) -> Array:
    """Return the name of each class."""
    return store["prompts"][:]


def index_arrays(split: str, parts: Sequence[Sequence[Entry]]) -> dict[str, Array]:
    """Build the arrays that `IndexedFiles` reads. `parts` has each container's entries."""
    places = [(i, e.offset, e.length) for i, part in enumerate(parts) for e in part]
    names = [entry.name for part in parts for entry in part]
    return {f"{split}_files": np.array(names), f"{split}_places": np.array(places, np.int64)}


def checked_images(
    container: Path, entries: Sequence[Entry], white: float | None
) -> tuple[Array, Array, dict[Entry, str]]:
    """Decode every image. Return the files' checksums, their pixels' hashes, and what is broken."""

    def check(pair: tuple[Entry, bytes | None]) -> tuple[int, bytes, str]:
        entry, content = pair
        try:
            content = read_entries(container, [entry])[0] if content is None else content
            image = decode(content, str(container / entry.name), white=white)
        except InputError as error:
            return 0, b"", str(error)
        pixels = hashlib.sha256(str(image.size).encode())
        pixels.update(image.tobytes())
        return zlib.crc32(content), pixels.digest(), ""

    found = []
    for rows in tqdm(spans(len(entries), 128), "Checking images", leave=False, disable=None):
        # An archive is fast only from front to back.
        contents = [] if container.is_dir() else read_entries(container, entries[rows])
        found += map_threads(check, list(itertools.zip_longest(entries[rows], contents)))
    checksums, hashes, texts = zip(*found, strict=True)
    problems = {entry: text for entry, text in zip(entries, texts, strict=True) if text}
    return np.array(checksums, np.uint32), np.array(hashes, "S16"), problems


def refuse_broken(problems: Collection[str], fix: str) -> None:
    if problems:
        more = [f"There are {len(problems) - 20} more."] if len(problems) > 20 else []
        raise InputError("\n".join([*itertools.islice(problems, 20), *more, fix]))
