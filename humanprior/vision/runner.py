"""Run a network over images, as fast as the device allows."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from humanprior.core.blocks import cores, spans
from humanprior.core.types import Array
from humanprior.errors import InputError
from humanprior.vision.images import Decode
from humanprior.vision.network import Network
from humanprior.vision.optimised import optimised
from humanprior.vision.pixels import choose_device, enlarge, normalise, resize_and_crop
from humanprior.vision.specs import Extraction

T = TypeVar("T")

# On a CPU, a batch is fastest while its activations stay in the cache.
_CPU_BATCH_PIXELS = 4 * 224 * 224
_CPU_WORKERS = 4


@contextmanager
def _true_float32() -> Iterator[None]:
    """By default, CUDA convolves float32 in TF32, which keeps only about three digits."""
    backends: list[Any] = [torch.backends.cudnn, torch.backends.cuda.matmul]
    before = [backend.allow_tf32 for backend in backends]
    try:
        for backend in backends:
            backend.allow_tf32 = False
        yield
    finally:
        for backend, allowed in zip(backends, before, strict=True):
            backend.allow_tf32 = allowed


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
        self.members = [optimised(member, example) for member in network.members]
        for member in self.members:
            member.module.to(self.device)

    def describe(self) -> dict[str, str]:
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else None
        return {"device": name or self.device.type, "precision": self.precision}

    def __call__(self, images: Sequence[Decode]) -> dict[str, Array]:
        batches = [images[rows] for rows in spans(len(images), self.batch)]
        if self.device.type == "cpu":
            results = self._on_cpu(lambda batch: self.forward(self._decode(batch)), batches)
        else:
            results = self._on_device(batches)
        outputs, features = (np.concatenate(part) for part in zip(*results, strict=True))
        outputs = outputs if self.columns is None else outputs[:, self.columns]
        return {"features": features} | ({"logits": outputs} if self.gives_logits else {})

    def bare_forward(self, count: int) -> Callable[[], object]:
        """For timing: the network alone, on so many images that are ready on the device."""
        on_cpu, px = self.device.type == "cpu", self.input.px
        # A part for each core, since an idle one would make the network look slow.
        size = min(self.batch, math.ceil(count / cores())) if on_cpu else self.batch
        noise = np.random.default_rng(0).integers(0, 256, (size, px, px, 3), np.uint8)
        ready = self._as_input(torch.from_numpy(noise))
        parts = [ready[: rows.stop - rows.start] for rows in spans(count, size)]

        def run() -> object:
            if on_cpu:
                return self._on_cpu(self._network, parts)
            with _true_float32():
                # Reading one value waits for the device to finish.
                return [self._network(part) for part in parts][-1][0][0, 0].item()

        return run

    def _on_cpu(self, work: Callable[[Any], T], batches: Sequence[Any]) -> list[T]:
        """Each worker decodes and runs its own batches, so no core waits for another."""
        workers, before = min(cores(), _CPU_WORKERS), torch.get_num_threads()
        threads = cores() // workers
        try:
            with ThreadPoolExecutor(workers, "", torch.set_num_threads, (threads,)) as pool:
                return list(pool.map(work, batches))
        finally:
            torch.set_num_threads(before)

    def _on_device(self, batches: list[Sequence[Decode]]) -> list[tuple[Array, Array]]:
        """Threads decode ahead while the device works."""
        with ThreadPoolExecutor(cores()) as pool, _true_float32():
            return [self._within_memory(pixels) for pixels in pool.map(self._decode, batches)]

    def _decode(self, batch: Sequence[Decode]) -> Tensor:
        images = [decode() for decode in batch]
        (width, height), *others = {image.size for image in images}
        # Small squares cross to a device as they are, and are enlarged there.
        are_small = not others and width == height < self.input.px
        as_they_are = are_small and self.device.type != "cpu" and self.input.crop <= 1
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
            except RuntimeError as error:
                # MPS has no class of its own for this.
                if not (isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)):
                    raise
                if self.batch == 1:
                    raise InputError(
                        f"One image does not fit in the memory of {self.device}. Free some, or use "
                        "the CPU (extract.device, or --device)."
                    ) from error
                self.batch //= 2
                print(f"The device ran out of memory. Going on with batches of {self.batch}.")
            else:
                outputs, features = (np.concatenate(part) for part in zip(*parts, strict=True))
                return outputs, features

    def forward(self, pixels: Tensor) -> tuple[Array, Array]:
        """One batch of N×H×W×3 bytes. They cross to the device as bytes, a quarter of the size."""
        logits, features = self._network(self._as_input(pixels))
        return logits.cpu().numpy(), features.cpu().numpy()

    def _as_input(self, pixels: Tensor) -> Tensor:
        return normalise(enlarge(pixels.to(self.device, non_blocking=True), self.input), self.input)

    def _network(self, images: Tensor) -> tuple[Tensor, Tensor]:
        mixed = self.precision != "float32"
        dtype = getattr(torch, self.precision) if mixed else None
        with torch.inference_mode(), torch.autocast("cuda" if mixed else "cpu", dtype, mixed):
            outputs, features = zip(*(member(images) for member in self.members), strict=True)
            logits = outputs[0].float()
            if len(outputs) > 1:
                # An ensemble averages its members' probabilities.
                each = torch.stack(outputs).float().log_softmax(dim=2)
                logits = each.logsumexp(dim=0) - math.log(len(outputs))
            return logits, features[0].float()
