"""Run a network over images, as fast as the device allows."""

import copy
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from humanprior.core.blocks import cores, spans
from humanprior.core.types import Array
from humanprior.vision.images import Decode
from humanprior.vision.network import Network, Tapped
from humanprior.vision.pixels import choose_device, enlarge, normalise, resize_and_crop
from humanprior.vision.specs import Extraction

# On a CPU, a batch is fastest while its activations stay in the cache.
_CPU_BATCH_PIXELS = 4 * 224 * 224
_CPU_WORKERS = 4


def fold_batch_norm(module: nn.Module, example: Tensor) -> nn.Module:
    """A copy, with batch norm folded into its convolutions if that gives the same output."""
    from torch.fx.experimental.optimization import fuse

    module = copy.deepcopy(module)
    if not any(isinstance(layer, nn.BatchNorm2d) for layer in module.modules()):
        return module
    try:
        folded = fuse(module)
        with torch.no_grad():
            same = torch.allclose(folded(example), module(example), rtol=1e-4, atol=1e-4)
    # Tracing fails in many ways on dynamic models, and these simply run unfolded.
    except Exception:
        return module
    return folded if same else module


class Runner:
    """Gives each image's features and, unless the network only embeds, its logits."""

    def __init__(self, network: Network, settings: Extraction) -> None:
        self.input = network.input
        self.own_cut, self.columns = network.own_cut, network.columns
        self.gives_logits = network.spec.role != "encoder" and not network.spec.probe
        self.device = choose_device(settings.device)
        on_cpu = self.device.type == "cpu"
        self.precision = settings.precision if self.device.type == "cuda" else "float32"
        cache_sized = min(64, max(1, _CPU_BATCH_PIXELS // self.input.px**2))
        self.batch = settings.batch or (cache_sized if on_cpu else 256)
        example = network.example()
        self.members = [Tapped(fold_batch_norm(m, example), example) for m in network.members]
        for member in self.members:
            member.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def describe(self) -> dict[str, str]:
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else None
        return {"device": name or self.device.type, "precision": self.precision}

    def __call__(self, images: Sequence[Decode]) -> dict[str, Array]:
        batches = [images[rows] for rows in spans(len(images), self.batch)]
        results = self._on_cpu(batches) if self.device.type == "cpu" else self._on_device(batches)
        outputs, features = (np.concatenate(part) for part in zip(*results, strict=True))
        outputs = outputs if self.columns is None else outputs[:, self.columns]
        return {"features": features} | ({"logits": outputs} if self.gives_logits else {})

    def _on_cpu(self, batches: list[Sequence[Decode]]) -> list[tuple[Array, Array]]:
        """Each worker decodes and runs its own batches, so no core waits for another."""
        workers, before = min(cores(), _CPU_WORKERS), torch.get_num_threads()
        threads = cores() // workers
        try:
            with ThreadPoolExecutor(workers, "", torch.set_num_threads, (threads,)) as pool:
                return list(pool.map(lambda batch: self.forward(self._decode(batch)), batches))
        finally:
            torch.set_num_threads(before)

    def _on_device(self, batches: list[Sequence[Decode]]) -> list[tuple[Array, Array]]:
        """Threads decode ahead while the device works."""
        with ThreadPoolExecutor(cores()) as pool:
            return [self._within_memory(pixels) for pixels in pool.map(self._decode, batches)]

    def _decode(self, batch: Sequence[Decode]) -> Tensor:
        images = [decode() for decode in batch]
        (width, height), *others = {image.size for image in images}
        # Small squares cross to a device as they are, and are enlarged there.
        as_they_are = self.device.type != "cpu" and not others and width == height < self.input.px
        cut = self.own_cut or (
            np.asarray if as_they_are else partial(resize_and_crop, settings=self.input)
        )
        arrays = [cut(image) for image in images]
        pixels = torch.from_numpy(np.stack(arrays))
        return pixels.pin_memory() if self.device.type == "cuda" else pixels

    def _within_memory(self, pixels: Tensor) -> tuple[Array, Array]:
        while True:
            try:
                parts = [self.forward(part) for part in pixels.split(self.batch)]
            except torch.OutOfMemoryError:
                if self.batch == 1:
                    raise
                self.batch //= 2
                print(f"The device ran out of memory. Going on with batches of {self.batch}.")
            else:
                outputs, features = (np.concatenate(part) for part in zip(*parts, strict=True))
                return outputs, features

    def forward(self, pixels: Tensor) -> tuple[Array, Array]:
        """One batch of N×H×W×3 bytes. They cross to the device as bytes, a quarter of the size."""
        mixed = self.precision != "float32"
        dtype = getattr(torch, self.precision) if mixed else None
        with torch.inference_mode(), torch.autocast("cuda" if mixed else "cpu", dtype, mixed):
            pixels = pixels.to(self.device, non_blocking=True)
            images = normalise(enlarge(pixels, self.input), self.input)
            outputs, features = zip(*(member(images) for member in self.members), strict=True)
            logits = outputs[0].float()
            if len(outputs) > 1:
                # An ensemble averages its members' probabilities.
                each = torch.stack(outputs).float().log_softmax(dim=2)
                logits = each.logsumexp(dim=0) - math.log(len(outputs))
            return logits.cpu().numpy(), features[0].float().cpu().numpy()
