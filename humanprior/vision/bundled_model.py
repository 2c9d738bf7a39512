"""The `model` folder of a bundle: from images to the scores that its calibrator takes."""

import contextlib
import itertools
import json
import os
import threading
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from safetensors import SafetensorError
from safetensors.numpy import load_file
from tqdm import tqdm

from humanprior.core.blocks import evenly_spaced, spans
from humanprior.core.errors import InputError, listing
from humanprior.core.probe import ProbeLogits
from humanprior.core.types import Array
from humanprior.io import store
from humanprior.io.settings import validate
from humanprior.vision.containers import Entry, as_bytes, as_viewed, decode, read_entries
from humanprior.vision.extract.device import is_native
from humanprior.vision.extract.precision import SAMPLE, objection
from humanprior.vision.extract.runner import Runner
from humanprior.vision.images import Decode
from humanprior.vision.models.network import Network
from humanprior.vision.models.pixels import choose_device
from humanprior.vision.specs import (
    INPUTS,
    NETWORK,
    PROBE,
    SCORING,
    Extraction,
    read_scoring,
    read_spec,
)

# So many encoded files are read at once.
_ROWS = 256


class BundledModel:
    """A bundle's network, with the probe or the choice of outputs that the study gave it."""

    def __init__(self, folder: Path, device: str, trust_remote_code: bool) -> None:
        folder = folder.absolute()
        settings = validate(Extraction, {"device": device}, "predict")
        found = choose_device(device)
        try:
            self.scoring = read_scoring(folder / SCORING, found.type == "cuda")
            spec = read_spec(folder / NETWORK)
            if (is_factory := spec.library == "file") and not trust_remote_code:
                raise InputError(
                    f"This bundle's model, {spec.architecture}, is Python code that loading would "
                    f"run. Read the files in {folder / INPUTS}. If you trust them, add "
                    "--trust-remote-code, or trust_remote_code=True in Python."
                )
            # A factory may open inputs/FILE, as it could in the project.
            with contextlib.chdir(folder) if is_factory else contextlib.nullcontext():
                network = Network.load(folder / NETWORK, folder / INPUTS)
            self.probe = load_file(folder / PROBE)["probe"] if network.spec.probe else None
        except (OSError, json.JSONDecodeError, KeyError, SafetensorError) as error:
            raise InputError(
                f"Cannot load the model in {folder}: {error}. Copy the whole bundle again."
            ) from error
        self.network = network
        asked = self.scoring.precision
        # Emulating the study's precision would be slower than float32, and less exact.
        is_fast = asked != "float32" and is_native(found, "bfloat16" if asked == "auto" else asked)
        self.settings = settings.model_copy(update={"precision": asked if is_fast else "float32"})
        self.runner = Runner(network, self.settings)
        self._first_images: list[Decode] = []
        self._choosing = threading.Lock()

    def _choose_precision(self, images: Iterable[Decode]) -> None:
        """Where the study left it to us, make its check on the first images that we are given."""
        with self._choosing:
            if self.settings.precision != "auto":
                return
            self._first_images += itertools.islice(images, SAMPLE - len(self._first_images))
            if len(self._first_images) == SAMPLE:
                sample, self._first_images = self._first_images, []
                chosen = "float32" if objection(self.network, self.settings, sample) else "bfloat16"
                self.settings = self.settings.model_copy(update={"precision": chosen})
                self.runner = Runner(self.network, self.settings)

    def _open(self, image: Any, name: str) -> Decode:
        """Prepare to decode a path, an encoded file, a PIL image or an array of pixels."""
        as_stored, white = self.scoring.as_stored, self.scoring.white
        if isinstance(image, str | os.PathLike):
            [image] = read_entries(Path(), [Entry(os.fspath(image), 0, 0)])
        if isinstance(image, bytes | bytearray | memoryview):
            return partial(decode, bytes(image), name, as_stored, white)
        try:
            if isinstance(image, np.ndarray) and image.shape[2:] in ((), (1,), (3,), (4,)):
                pixels = image[..., 0] if image.shape[2:] == (1,) else image
                image = Image.fromarray(as_bytes(pixels, white))
            if not isinstance(image, Image.Image):
                raise ValueError("give a path, bytes, a PIL image, or height × width × RGB pixels")
            return (image.convert("RGB") if as_stored else as_viewed(image, white)).copy
        except (OSError, ValueError) as error:
            raise InputError(f"{name} is not a readable image ({error}).") from error

    def score(self, images: Sequence[Any]) -> dict[str, Array]:
        """Return the logits and features of a few images. Several threads may call this at once."""
        names = [
            x if isinstance(x, str | os.PathLike) else f"Image {i}" for i, x in enumerate(images)
        ]
        parts = []
        for rows in spans(len(images), _ROWS):
            opened = list(map(self._open, images[rows], map(str, names[rows])))
            parts.append(self._scores(self.runner.in_this_thread(opened), names[rows]))
            # Afterwards, so that an unreadable image fails its own call and no later one.
            self._choose_precision(opened)
        return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}

    def scores_of_pixels(self, pixels: Sequence[Array]) -> dict[str, Array]:
        """Score images that are cut to the network's size already."""
        found = self.runner.arrays([self.runner.forward(pixels)])
        return self._scores(found, range(len(pixels)))

    def _scores(self, found: dict[str, Array], names: Sequence[Any]) -> dict[str, Array]:
        """Turn the network's outputs into logits for the study's classes, which must be finite."""
        features = found["features"]
        logits = found["logits"] if self.probe is None else ProbeLogits(features, self.probe)[:]
        if (columns := self.scoring.head_columns) and logits.shape[1] > len(columns):
            logits = logits[:, columns]
        if (odd := np.flatnonzero(~np.isfinite(logits).all(axis=1))).size:
            raise InputError(
                f"The model gave NaN or inf for {listing(str(names[int(i)]) for i in odd)}. "
                "Check the images, or run the study with extract.precision: float32."
            )
        return {"logits": logits, "features": features}

    def extract(self, folder: Path, files: Sequence[str], arrays: Sequence[str], out: Path) -> None:
        """Write these arrays under `out`, for many images, on all cores."""
        writers: dict[str, store.ShardWriter] = {}
        sample = (folder / files[row] for row in evenly_spaced(len(files), SAMPLE))
        self._choose_precision(self._open(path, str(path)) for path in sample)
        groups = spans(len(files), _ROWS)
        paths = ([folder / file for file in files[rows]] for rows in groups)
        results = self.runner.stream([self._open(x, str(x)) for x in part] for part in paths)
        bar = tqdm(desc="Scoring", total=len(files), unit="image", disable=None)
        with bar, contextlib.closing(results):
            for rows, outputs in zip(groups, results, strict=True):
                found = self._scores(outputs, [folder / file for file in files[rows]])
                for name in arrays:
                    if name not in writers:
                        shape = (len(files), found[name].shape[1])
                        writers[name] = store.ShardWriter(out / name, shape, np.float32)
                    writers[name].append(found[name])
                bar.update(len(files[rows]))
