"""Adding an image, feeding a device, and serving a bundle."""

import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image
from sklearn.datasets import load_sample_images

import humanprior
from benchmarks.common import EARLIER, ROOT, Result, command, fastest, overconfident
from benchmarks.studies import checkout
from humanprior.core.blocks import cores
from humanprior.core.types import Array
from humanprior.io.store import StoredArray, write_store
from humanprior.reader.datasets import Folders
from humanprior.vision.extract.extraction import extracting
from humanprior.vision.extract.shards import Job
from humanprior.vision.images import open_split
from humanprior.vision.models.architectures import build
from humanprior.vision.models.network import Network
from humanprior.vision.own_images import OwnImages
from humanprior.vision.specs import NETWORK, SCORING, Extraction, Model, Scoring


def _distinct_jpegs(count: int) -> Iterator[bytes]:
    """Synthetic: crops of scikit-learn's two photographs, at ImageNet's usual size."""
    photos = load_sample_images().images
    for index in range(count):
        top, left = divmod(index // 2, 140)
        crop = photos[index % 2][top : top + 375, left : left + 500]
        Image.fromarray(crop).save(file := io.BytesIO(), "JPEG", quality=90)
        yield file.getvalue()


def _extract(root: Path, work: str) -> tuple[float, Array]:
    """The seconds and logits of an extraction that reuses what it finds under `work`."""
    inputs, images, out = root / "inputs", root / "images.zarr", root / "out.zarr"
    _, store = OwnImages(kind="images", test="test").load(Folders(inputs, inputs))
    write_store(images, "images", store.arrays, store.attributes)
    job = Job(root / "model", inputs, Extraction(device="cpu"), "recipe", root / work / "side")
    sets, start = {"test": open_split(images, "test", inputs)}, time.perf_counter()
    with redirect_stdout(io.StringIO()), extracting(job, sets, out):
        pass
    return time.perf_counter() - start, StoredArray(out / "test_logits")[:]


def adding_an_image() -> Iterator[Result]:
    spec = Model(architecture="timm/resnet18.a1_in1k", options={"zero_init_last": False})
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        torch.manual_seed(0)
        Network.of(spec, build(spec, root)).save(root / "model", {})
        added, *files = _distinct_jpegs(841)
        for index, content in enumerate(files):
            path = root / f"inputs/test/{'ab'[index % 2]}/{index}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        _extract(root, "kept")
        # It sorts first, so every other image moves to another row.
        (root / "inputs/test/a/0-added.jpg").write_bytes(added)
        (ours, found), (full, expected) = _extract(root, "kept"), _extract(root, "fresh")
    error = np.abs(found - expected).max() / np.abs(expected).max()
    yield Result(
        "Adding one image to 840; ResNet-18 at 224 px, synthetic images and weights",
        f"{full / ours:.1f}×: {ours:.1f} against {full:.1f} s, without Python's start; "
        f"logits within {error:.0e}",
        "A full extraction",
    )


def feeding_a_device() -> Iterator[Result]:
    def rates(code: Path, threads: int) -> list[float]:
        with tempfile.TemporaryDirectory() as work:
            script = [sys.executable, ROOT / "benchmarks/host.py", jpegs, work]
            environment = os.environ | {"PYTHONPATH": str(code), "OMP_NUM_THREADS": str(threads)}
            return json.loads(subprocess.check_output(list(map(str, script)), env=environment))

    with tempfile.TemporaryDirectory() as folder:
        (jpegs := Path(folder, "jpegs")).mkdir()
        for index, content in enumerate(_distinct_jpegs(256)):
            (jpegs / f"{index}.jpg").write_bytes(content)
        earlier = checkout(Path(folder, EARLIER), EARLIER)
        (one, _), (every, ceiling) = rates(ROOT, 1), rates(ROOT, cores())
        before, old_ceiling = rates(earlier, cores())
    work = "Feeding a simulated device that takes no time; synthetic JPEGs to 224 px"
    yield Result(
        work,
        f"{every:.0f} against {before:.0f} images/s on {cores()} cores, and {one:.0f} with one "
        "decoding thread",
        f"Release {EARLIER}",
    )
    yield Result(
        "The ceiling that the feeding thread's own work sets, however many cores decode",
        f"{ceiling / old_ceiling:.1f}×: {ceiling:,.0f} against {old_ceiling:,.0f} images/s",
        f"Release {EARLIER}",
    )


def _bundle(root: Path, name: str, n_classes: int) -> Network:
    """Write a bundle of a timm model with synthetic weights, and an `auto` calibrator."""
    spec = Model(architecture=f"timm/{name}", options={"num_classes": n_classes})
    (root / "model").mkdir(parents=True)
    (network := Network.of(spec, build(spec, root))).save(root / "model" / NETWORK, {})
    scoring = Scoring(
        white=None, as_stored=False, head_columns=None, precision="float32", own_features=False
    )
    (root / "model" / SCORING).write_text(scoring.model_dump_json())
    classes = [f"kind {i}" for i in range(n_classes)]
    logits, labels = overconfident(1000, n_classes)
    humanprior.Auto().fit(logits, labels, classes=classes).save(root / "calibrator.hpc")
    described = {"version": 1, "classes": classes, "has_model": True}
    (root / "bundle.json").write_text(json.dumps(described))
    return network


def serving() -> Iterator[Result]:
    files = list(_distinct_jpegs(40))
    with tempfile.TemporaryDirectory() as folder:
        module = _bundle(Path(folder), "resnet18.a1_in1k", 10).members[0]
        model = humanprior.load(folder, device="cpu")
    config = timm.data.resolve_data_config({}, model=module)  # type: ignore[attr-defined]
    transform: Any = timm.data.create_transform(**config)  # type: ignore[attr-defined]

    @torch.inference_mode()
    def bare(content: bytes) -> object:
        return module(transform(Image.open(io.BytesIO(content)).convert("RGB"))[None])

    (ours, _), (theirs, _) = fastest(
        lambda: list(map(model.predict_proba, files)), lambda: list(map(bare, files)), rounds=3
    )
    yield Result(
        "A loaded bundle on one JPEG at a time; ResNet-18 at 224 px, synthetic weights",
        f"{ours / theirs:.2f}×: {25 * ours:.1f} against {25 * theirs:.1f} ms",
        "timm's transform and forward pass",
    )


def predict_memory() -> Iterator[Result]:
    files, peaks = list(_distinct_jpegs(100)), []
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        _bundle(root / "bundle", "test_resnet.r160_in1k", 10)
        (root / "images").mkdir()
        for count in (1000, 10_000):
            for index in range(count):
                (root / f"images/{index}.jpg").write_bytes(files[index % len(files)])
            out = ("--out", root / "p.csv", "--logits-out", root / "z.csv")
            peaks.append(command("predict", root / "bundle", root / "images", *out)[1])
    yield Result(
        "Peak memory of predict on 1,000 and on 10,000 JPEGs; a tiny ResNet at 160 px",
        f"{peaks[0]:.0f} and {peaks[1]:.0f} MB",
    )
