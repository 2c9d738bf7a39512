"""Extraction beside a plain timm loop, from the same JPEG bytes to logits."""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.datasets import load_sample_images
from timm.data.config import resolve_data_config
from timm.data.transforms_factory import create_transform

from benchmarks.common import Result, downloader, fastest
from humanprior.core.blocks import spans
from humanprior.core.types import Array
from humanprior.vision.containers import decode
from humanprior.vision.extract.runner import Runner
from humanprior.vision.models.pretrained import load_pretrained
from humanprior.vision.specs import Extraction, Model


def _jpegs(count: int) -> list[bytes]:
    """Crops of scikit-learn's two photographs, at ImageNet's usual size."""
    photos, rng, files = load_sample_images().images, np.random.default_rng(0), []
    for index in range(count):
        top, left = rng.integers(0, (52, 140))
        Image.fromarray(photos[index % 2][top : top + 375, left : left + 500]).save(
            file := io.BytesIO(), "JPEG", quality=90
        )
        files.append(file.getvalue())
    return files


def extraction() -> Iterator[Result]:
    network, _ = load_pretrained(Model(architecture="timm/resnet18.a1_in1k"), Path(), downloader())
    model, files, runner = (
        network.members[0],
        _jpegs(256),
        Runner(network, Extraction(device="cpu")),
    )
    transform = create_transform(**resolve_data_config({}, model=model))

    @torch.inference_mode()
    def plain() -> Array:
        batches = (
            [transform(Image.open(io.BytesIO(f)).convert("RGB")) for f in files[rows]]
            for rows in spans(len(files), 32)
        )
        return torch.cat([model(torch.stack(batch)) for batch in batches]).numpy()

    (theirs, expected), (ours, found) = fastest(
        plain, lambda: runner([partial(decode, f, "") for f in files])["logits"]
    )
    error = np.abs(found - expected).max()
    measured = (
        f"{theirs / ours:.2f}×: {len(files) / ours:.0f} against {len(files) / theirs:.0f} "
        f"images/s; logits within {error:.0e}"
    )
    yield Result("Extraction; ResNet-18 at 224 px", measured, "A plain timm loop")
