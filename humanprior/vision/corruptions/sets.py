"""Corrupted copies of the test images, made or streamed as they are needed."""

import zlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from humanprior.core.errors import InputError
from humanprior.core.types import Array
from humanprior.io.store import Store
from humanprior.vision.corruptions import kinds
from humanprior.vision.corruptions.settings import FITTED, SCORED, FittedShift, ScoredShift
from humanprior.vision.images import Chosen, Decode, Images, Opened, locate, open_split


def corrupt(
    image: Image.Image, name: str, severity: int, seed: int, index: int, px: int = 224
) -> Image.Image:
    """Corrupt an image. The same arguments give the same pixels, in any shard or process.

    `px` is the size that the network will see. A larger image is first shrunk to that short side,
    or the network's own resizing would undo most corruptions.
    """
    image = image.convert("RGB")
    if (scale := px / min(image.size)) < 1:
        image = image.resize((round(scale * image.width), round(scale * image.height)))
    rng = np.random.default_rng([seed, zlib.crc32(name.encode()), severity, index])
    values = (SCORED | FITTED)[name][severity - 1]
    values = values if isinstance(values, tuple) else (values,)
    return kinds.to_image(getattr(kinds, name)(np.asarray(image) / 255, rng, *values))


@dataclass(frozen=True)
class Corrupted:
    """Image i gets one of `choices`, each a type and a severity, drawn by its index."""

    source: Images
    choices: tuple[tuple[str, int], ...]
    seed: int
    px: int

    def __len__(self) -> int:
        return len(self.source)

    def _decode(self, clean: Decode, index: int) -> Image.Image:
        choice = np.random.default_rng([self.seed, index]).integers(len(self.choices))
        return corrupt(clean(), *self.choices[choice], self.seed, index, self.px)

    def open(self, rows: slice) -> list[Opened]:
        return [
            Opened(
                partial(self._decode, clean, index),
                clean.content,
                f"{clean.treatment}, corrupted by {self.choices} {self.seed} {index} {self.px}",
            )
            for index, clean in enumerate(self.source.open(rows), rows.start)
        ]


@dataclass(frozen=True)
class ArchivedPixels:
    """Raw 32×32×3 images that lie one after another in a file."""

    path: Path
    start: int
    count: int

    def __len__(self) -> int:
        return self.count

    def open(self, rows: slice) -> list[Opened]:
        size = 32 * 32 * 3
        raw = np.fromfile(
            self.path,
            np.uint8,
            size * (rows.stop - rows.start),
            offset=self.start + size * rows.start,
        )
        return [Opened.of_pixels(image) for image in raw.reshape(-1, 32, 32, 3)]


def shifted_sets(
    store: Path, inputs: Path, scored: ScoredShift, settings: FittedShift, rows: Array, px: int
) -> tuple[dict[str, Images], str]:
    """Return the corrupted sets by name, and whether they are official or regenerated.

    The scored sets hold the test images at `rows`. The sets `fit0`, `fit1` and so on hold all.
    """
    clean = open_split(store, "test", inputs)
    official = Store(store, "images").attributes.get("official_corruptions")

    def whole_set(name: str, severity: int) -> Images:
        if official is None:
            return Corrupted(clean, ((name, severity),), settings.seed, px)
        if name not in official["starts"]:
            raise InputError(f"{official['archive']} has no {name}.npy. Use the official archive.")
        start = official["starts"][name] + (severity - 1) * official["images"] * 32 * 32 * 3
        return ArchivedPixels(locate(official["archive"], store, inputs), start, len(clean))

    sets: dict[str, Images] = {
        f"{name}-{severity}": Chosen(whole_set(name, severity), rows)
        for name in scored.corruptions
        if name not in settings.leave_out
        for severity in scored.severities
    }
    choices = tuple(
        (name, severity) for name in settings.kinds(scored=False) for severity in range(1, 6)
    )
    for copy in range(settings.fit_copies):
        sets[f"fit{copy}"] = Corrupted(clean, choices, settings.seed + 1 + copy, px)
    return sets, "regenerated" if official is None else "CIFAR-10-C"
