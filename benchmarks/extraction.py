"""Extraction beside ONNX Runtime, OpenVINO and timm, from the same JPEG bytes to logits."""

import io
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from PIL import Image
from sklearn.datasets import load_sample_images
from timm.data.config import resolve_data_config
from timm.data.transforms_factory import create_transform

from benchmarks.common import ROOT, Result, downloader, fastest
from humanprior.core.blocks import cores, spans
from humanprior.core.types import Array
from humanprior.io.settings import read_yaml
from humanprior.vision.containers import decode
from humanprior.vision.extract.device import is_native
from humanprior.vision.extract.runner import Runner
from humanprior.vision.models.network import Network
from humanprior.vision.models.pretrained import load_pretrained
from humanprior.vision.specs import Extraction, Model

# By a model's name in params.yaml, how many images it is timed on.
_IMAGES = {"resnet18": 128, "vit-b16": 16, "convnext-b": 16}
_BATCH = 4

Engine = Callable[[Array], Array]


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


def _as_onnx(network: Network) -> bytes:
    example, file = network.example()[[0] * _BATCH], io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network.members[0], (example,), file, opset_version=20, dynamo=False)  # type: ignore[arg-type]
    return file.getvalue()


def _onnx_runtime(model: bytes) -> Engine:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return lambda images: session.run(None, {session.get_inputs()[0].name: images})[0]


def _openvino(model: bytes, precision: str) -> Engine:
    # Without this module, importing OpenVINO reports nothing to its maker.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    core, hint = openvino.Core(), {"float32": "f32", "bfloat16": "bf16"}[precision]
    settings = {"NUM_STREAMS": cores(), "INFERENCE_PRECISION_HINT": hint}
    compiled = core.compile_model(core.read_model(model), "CPU", settings)
    return lambda images: compiled.create_infer_request().infer([images])[0]


def _peers(network: Network, files: list[bytes], precision: str) -> dict[str, Callable[[], Array]]:
    """Each runtime gets a stream for each core, which decodes and runs its own batches."""
    model, exported = network.members[0], _as_onnx(network)
    transform = create_transform(**resolve_data_config({}, model=model))

    def batch(rows: slice) -> torch.Tensor:
        return torch.stack(
            [transform(Image.open(io.BytesIO(x)).convert("RGB")) for x in files[rows]]
        )

    def on_all_cores(engine: Engine) -> Array:
        with ThreadPoolExecutor(cores(), "", torch.set_num_threads, (1,)) as pool:
            found = list(pool.map(lambda x: engine(batch(x).numpy()), spans(len(files), _BATCH)))
        torch.set_num_threads(cores())
        return np.concatenate(found)

    @torch.inference_mode()
    def plain() -> Array:
        return torch.cat([model(batch(rows)) for rows in spans(len(files), 32)]).numpy()

    peers: dict[str, Callable[[], Array]] = {
        "OpenVINO": partial(on_all_cores, _openvino(exported, precision))
    }
    if precision == "float32":
        peers["ONNX Runtime"] = partial(on_all_cores, _onnx_runtime(exported))
        peers["a plain timm loop"] = plain
    return peers


def _beside_peers(name: str, precision: str) -> str:
    network, files = _network(name), _jpegs(_IMAGES[name])
    runner = Runner(network, Extraction.model_validate({"device": "cpu", "precision": precision}))
    images, peers = [partial(decode, x, "") for x in files], _peers(network, files, precision)
    (ours, found), *theirs = fastest(lambda: runner(images)["logits"], *peers.values())
    rates = (f"{peer} {len(files) / x:.1f}" for peer, (x, _) in zip(peers, theirs, strict=True))
    error = max(np.abs(found - logits).max() for _, logits in theirs)
    return (
        f"{min(x for x, _ in theirs) / ours:.2f}×: {len(files) / ours:.1f} images/s, against "
        f"{', '.join(rates)}; logits within {error:.0e}"
    )


def extraction() -> Iterator[Result]:
    for precision in ("float32", "bfloat16"):
        if precision == "bfloat16" and not is_native(torch.device("cpu"), precision):
            yield Result("Extraction in bfloat16", "Not run, since this CPU has no bfloat16")
            continue
        for name in _IMAGES:
            measured = _beside_peers(name, precision)
            yield Result(
                f"Extraction in {precision}; {name}", measured, "The fastest other runtime"
            )
