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

from benchmarks.common import ROOT, Result, downloader, fastest
from humanprior.core.blocks import spans
from humanprior.core.types import Array
from humanprior.io.settings import read_yaml
from humanprior.vision.containers import decode
from humanprior.vision.extract.runner import Runner, is_native
from humanprior.vision.models.network import Network
from humanprior.vision.models.pretrained import load_pretrained
from humanprior.vision.specs import Extraction, Model

# By a model's name in params.yaml, how many images it is timed on.
_IMAGES = {"resnet18": 256, "vit-b16": 32, "convnext-b": 32, "dinov2-large-112px": 32}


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


def _network(name: str) -> Network:
    spec = Model(**read_yaml(ROOT / "params.yaml")["models"][name])
    return load_pretrained(spec, Path(), downloader())[0]


def _beside_timm(network: Network, files: list[bytes]) -> str:
    model, runner = network.members[0], Runner(network, Extraction(device="cpu"))
    size = {"input_size": (3, network.input.px, network.input.px)}
    transform = create_transform(**resolve_data_config(size, model=model))

    @torch.inference_mode()
    def plain() -> Array:
        batches = (
            [transform(Image.open(io.BytesIO(f)).convert("RGB")) for f in files[rows]]
            for rows in spans(len(files), 32)
        )
        return torch.cat([model(torch.stack(batch)) for batch in batches]).numpy()

    images = [partial(decode, f, "") for f in files]
    (theirs, expected), (ours, found) = fastest(plain, lambda: runner(images), rounds=2)
    error = np.abs(found.get("logits", found["features"]) - expected).max()
    return (
        f"{theirs / ours:.2f}×: {len(files) / ours:.1f} against {len(files) / theirs:.1f} "
        f"images/s; outputs within {error:.0e}"
    )


def extraction() -> Iterator[Result]:
    for name, count in _IMAGES.items():
        measured = _beside_timm(_network(name), _jpegs(count))
        yield Result(f"Extraction in float32; {name}", measured, "A plain timm loop")


def bfloat16() -> Iterator[Result]:
    work, name = "Extraction in bfloat16; dinov2-large-112px", "dinov2-large-112px"
    if not is_native(torch.device("cpu"), "bfloat16"):
        yield Result(work, "Not run, since this CPU has no bfloat16", "Our float32")
        return
    network, images = _network(name), [partial(decode, f, "") for f in _jpegs(_IMAGES[name])]
    settings = (Extraction(device="cpu", precision=x) for x in ("float32", "bfloat16"))
    (slow, _), (fast, _) = fastest(*(partial(Runner(network, x), images) for x in settings))
    yield Result(work, f"{slow / fast:.2f}×: {len(images) / fast:.1f} images/s", "Our float32")
