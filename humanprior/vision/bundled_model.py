"""The `model` folder of a bundle: from images to the scores that its calibrator takes."""

import contextlib
import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file
from tqdm import tqdm

from humanprior.core.blocks import spans
from humanprior.core.probe import ProbeLogits
from humanprior.core.types import Array
from humanprior.errors import InputError, listing
from humanprior.io import store
from humanprior.io.settings import Settings, validate
from humanprior.vision.containers import Entry, decode, read_entries
from humanprior.vision.extract.runner import Runner
from humanprior.vision.images import Decode, verified_checksums
from humanprior.vision.models.network import Network
from humanprior.vision.specs import Extraction

NETWORK, INPUTS, SCORING, PROBE = "network", "inputs", "scoring.json", "probe.safetensors"
# So many encoded files are read at once.
_ROWS = 256


class Scoring(Settings):
    """These settings record what the study did around the network, so `predict` does it too."""

    as_stored: bool
    head_columns: list[int] | None
    precision: str
    # Whether calibrators that take features were fitted on this model's.
    own_features: bool


class BundledModel:
    """A bundle's network, with the probe or the choice of outputs that the study gave it."""

    def __init__(self, folder: Path, device: str) -> None:
        folder = folder.absolute()
        try:
            described = json.loads((folder / SCORING).read_bytes())
            self.scoring: Scoring = validate(Scoring, described, str(folder / SCORING))
            # A factory may open inputs/FILE, as it could in the project.
            with contextlib.chdir(folder):
                network = Network.load(folder / NETWORK, folder / INPUTS)
            self.probe = load_file(folder / PROBE)["probe"] if network.spec.probe else None
        except (OSError, json.JSONDecodeError, KeyError, SafetensorError) as error:
            raise InputError(
                f"Cannot load the model in {folder}: {error}. Copy the whole bundle again."
            ) from error
        given = {"device": device, "precision": self.scoring.precision}
        self.runner = Runner(network, validate(Extraction, given, "predict"))

    def _open(self, folder: Path, entries: Sequence[Entry]) -> list[Decode]:
        pairs = zip(read_entries(folder, entries), entries, strict=True)
        return [partial(decode, x, str(folder / e.name), self.scoring.as_stored) for x, e in pairs]

    def _scores(self, found: dict[str, Array], names: Sequence[Path]) -> dict[str, Array]:
        """Turn the network's outputs into logits for the study's classes, which must be finite."""
        features = found["features"]
        logits = found["logits"] if self.probe is None else ProbeLogits(features, self.probe)[:]
        if (columns := self.scoring.head_columns) and logits.shape[1] > len(columns):
            logits = logits[:, columns]
        if (odd := np.flatnonzero(~np.isfinite(logits).all(axis=1))).size:
            raise InputError(
                f"The model gave NaN or inf for {listing(str(names[int(i)]) for i in odd)}. "
                "Try again with --device cpu, which computes in float32."
            )
        return {"logits": logits, "features": features}

    def extract(self, folder: Path, files: Sequence[str], arrays: Sequence[str], out: Path) -> None:
        """Write these arrays under `out`, once every image has proved readable."""
        entries = [Entry(file, 0, 0) for file in files]
        verified_checksums(folder, entries)
        writers: dict[str, store.ShardWriter] = {}
        groups = spans(len(entries), _ROWS)
        results = self.runner.stream(self._open(folder, entries[rows]) for rows in groups)
        bar = tqdm(desc="Scoring", total=len(entries), unit="image")
        with bar, contextlib.closing(results):
            for rows, outputs in zip(groups, results, strict=True):
                found = self._scores(outputs, [folder / file for file in files[rows]])
                for name in arrays:
                    if name not in writers:
                        shape = (len(entries), found[name].shape[1])
                        writers[name] = store.ShardWriter(out / name, shape, np.float32)
                    writers[name].append(found[name])
                bar.update(len(entries[rows]))
