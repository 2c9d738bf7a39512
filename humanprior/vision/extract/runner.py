"""Run a network over images, while other threads prefetch and decode the next ones."""

import itertools
import math
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from humanprior.core.blocks import cores, prefetch, spans
from humanprior.core.errors import InputError
from humanprior.core.findings import warn
from humanprior.core.types import Array
from humanprior.vision.images import Decode
from humanprior.vision.models.features import optimised
from humanprior.vision.models.network import Network
from humanprior.vision.models.pixels import choose_device, enlarge, normalise, resize_and_crop
from humanprior.vision.models.standalone import Graph
from humanprior.vision.specs import Extraction

T = TypeVar("T")

# On a CPU, a batch is fastest while its activations stay in the cache.
_CPU_BATCH_PIXELS = 4 * 224 * 224
_CPU_WORKERS = 4
# As torch names them, on x86-64 and on Arm.
_CPU_INSTRUCTIONS = {
    "bfloat16": ("amx_bf16", "avx512_bf16", "bf16"),
    "float16": ("amx_fp16", "avx512_fp16", "fp16_arith"),
}
# Ahead of a device, a thread decodes so many images at a time, so all cores share one batch.
_DECODED_AT_ONCE = 8

# torch's switches belong to the whole process, so threads take turns on a device.
_DEVICE = threading.RLock()

# Each batch's outputs and features, and None at the end of each group.
_Batches = Generator[tuple[Array, Array] | None, None, None]


@contextmanager
def _true_float32() -> Iterator[None]:
    """By default, CUDA convolves float32 in TF32, which keeps only about three digits."""
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    # Since torch 2.9 there are new switches. Once one is set, reading an old one raises.
    is_new = hasattr(torch.backends, "fp32_precision")
    key, off = ("fp32_precision", "ieee") if is_new else ("allow_tf32", False)
    backends: list[Any] = [cudnn.conv if is_new else cudnn, matmul]  # type: ignore[attr-defined]
    with _DEVICE:
        before = [getattr(backend, key) for backend in backends]
        try:
            for backend in backends:
                setattr(backend, key, off)
            yield
        finally:
            for backend, value in zip(backends, before, strict=True):
                setattr(backend, key, value)


@contextmanager
def _cpu_workers() -> Iterator[ThreadPoolExecutor]:
    """Each worker runs its own batches, so no core waits for another."""
    workers, before = min(cores(), _CPU_WORKERS), torch.get_num_threads()
    try:
        with ThreadPoolExecutor(workers, "", torch.set_num_threads, (cores() // workers,)) as pool:
            yield pool
    finally:
        torch.set_num_threads(before)


def _prefetch_groups(
    pool: ThreadPoolExecutor,
    work: Callable[[Sequence[Decode]], T],
    groups: Iterable[Sequence[Decode]],
    size: int,
    step: int,
) -> Generator[T | None, None, None]:
    """Prefetch `work` on `size` images at a time, up to three `step`s. None ends each group."""

    def parts() -> Iterator[Sequence[Decode]]:
        for images in groups:
            yield from (images[rows] for rows in spans(len(images), size))
            yield ()

    # A group's end counts as a step, so that few groups are open however small they are.
    return prefetch(
        pool, lambda x: work(x) if x else None, parts(), 3 * step, lambda x: len(x) or step
    )


def is_native(device: torch.device, precision: str) -> bool:
    """Whether the device has instructions for this precision, and need not emulate them."""
    if device.type == "cuda":
        return precision == "float16" or torch.cuda.is_bf16_supported(including_emulation=False)
    # An older torch cannot tell, and so counts as lacking them.
    has: Any = getattr(torch.cpu, "get_capabilities", dict)() if device.type == "cpu" else {}
    return any(has.get(name) for name in _CPU_INSTRUCTIONS[precision])


def _possible(precision: str, device: torch.device, network: Network) -> str:
    """Return the precision that was asked for, or float32 with a warning where it cannot be had."""
    if precision in ("float32", "auto"):
        return "float32"
    if device.type == "mps" or isinstance(network.members[0], Graph):
        where = "on MPS" if device.type == "mps" else "for an ONNX or exported model"
        warn("precision", f"{precision} is not supported {where}, so the model runs in float32.")
        return "float32"
    if not is_native(device, precision):
        warn(
            "precision",
            f"This {device.type} device has no instructions for {precision}, so it is emulated, "
            "which is slower than float32. In a study, extract.precision: auto avoids that.",
        )
    return precision


class Runner:
    """A runner gives each image's features and, unless the network only embeds, its logits."""

    def __init__(self, network: Network, settings: Extraction) -> None:
        self.input = network.input
        self.own_cut, self.columns = network.own_cut, network.columns
        self.gives_logits = network.spec.role != "encoder" and not network.spec.probe
        self.device = choose_device(settings.device)
        on_cpu = self.device.type == "cpu"
        self.prefetches = not on_cpu
        self.precision = _possible(settings.precision, self.device, network)
        cache_sized = min(64, max(1, _CPU_BATCH_PIXELS // self.input.px**2))
        self.batch = settings.batch or (cache_sized if on_cpu else 256)
        example = network.example()
        self.members = [optimised(member, example) for member in network.members]
        for member in self.members:
            member.to(self.device)
            if self.precision != "float32":
                member.lower_precision(getattr(torch, self.precision))

    def describe(self) -> dict[str, str]:
        """Name the device and the precision, since both can change the numbers."""
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else None
        return {"device": name or self.device.type, "precision": self.precision}

    def __call__(self, images: Sequence[Decode]) -> dict[str, Array]:
        [found] = self.stream([images])
        return found

    def in_this_thread(self, images: Sequence[Decode]) -> dict[str, Array]:
        """Run a few images with no pool and no change to torch's threads, as a server needs."""
        run = self._on_device_now if self.prefetches else self.forward
        return self.arrays([run(self._decode(images[x])) for x in spans(len(images), self.batch)])

    def stream(self, groups: Iterable[Sequence[Decode]]) -> Generator[dict[str, Array], None, None]:
        """Yield each group's arrays, or none for an empty group, and prefetch the next group.

        No batch spans two groups, so a group's bytes do not depend on its neighbours.
        """
        results: list[tuple[Array, Array]] = []
        with closing((self._on_device if self.prefetches else self._on_cpu)(groups)) as batches:
            for batch in batches:
                if batch is None:
                    yield self.arrays(results) if results else {}
                    results = []
                else:
                    results.append(batch)

    def arrays(self, results: list[tuple[Array, Array]]) -> dict[str, Array]:
        outputs, features = (np.concatenate(part) for part in zip(*results, strict=True))
        outputs = outputs if self.columns is None else outputs[:, self.columns]
        return {"features": features} | ({"logits": outputs} if self.gives_logits else {})

    def bare_forward(self, count: int) -> Callable[[], object]:
        """Return a call to time: the network alone, on `count` images already on the device."""
        px, ready = self.input.px, dict[int, Tensor]()

        def parts(size: int) -> list[Tensor]:
            if size not in ready:
                ready.clear()
                noise = np.random.default_rng(0).integers(0, 256, (size, px, px, 3), np.uint8)
                ready[size] = self._as_input(list(noise))
            return [ready[size][: rows.stop - rows.start] for rows in spans(count, size)]

        # A CPU gets a part for each core, since an idle one would make the network look slow.
        def size() -> int:
            return min(self.batch, count if self.prefetches else math.ceil(count / cores()))

        def on_device() -> object:
            # Reading one value waits for the device to finish.
            return [self._network(x) for x in parts(size())][-1][0][0, 0].item()

        def on_cpu() -> object:
            with _cpu_workers() as pool:
                return list(pool.map(self._network, parts(size())))

        self._within_memory(lambda: parts(size()))
        return partial(self._within_memory, on_device) if self.prefetches else on_cpu

    def _on_cpu(self, groups: Iterable[Sequence[Decode]]) -> _Batches:
        """Each worker decodes the batches that it runs."""

        def run(images: Sequence[Decode]) -> tuple[Array, Array]:
            return self.forward(self._decode(images))

        with _cpu_workers() as pool:
            yield from _prefetch_groups(pool, run, groups, self.batch, _CPU_WORKERS * self.batch)

    def _on_device(self, groups: Iterable[Sequence[Decode]]) -> _Batches:
        """Threads decode ahead while the device works."""
        size = min(self.batch, _DECODED_AT_ONCE)
        step, ready = max(self.batch, size * cores()), list[Array]()
        with (
            ThreadPoolExecutor(cores()) as pool,
            closing(_prefetch_groups(pool, self._decode, groups, size, step)) as parts,
        ):
            for part in parts:
                ready += part or []
                while len(ready) >= self.batch or (ready and part is None):
                    batch, ready = ready[: self.batch], ready[self.batch :]
                    yield self._on_device_now(batch)
                if part is None:
                    yield None

    def _decode(self, images: Sequence[Decode]) -> list[Array]:
        return [self._cut(decode()) for decode in images]

    def _cut(self, image: Image.Image) -> Array:
        if self.own_cut:
            return self.own_cut(image)
        # A small square crosses to a device as it is, and is enlarged there. That rounds a little
        # differently, so it must not depend on the rest of the batch.
        is_small = image.width == image.height < self.input.px
        if is_small and self.prefetches and self.input.crop <= 1:
            return np.asarray(image)
        return resize_and_crop(image, self.input)

    def _on_device_now(self, pixels: Sequence[Array]) -> tuple[Array, Array]:
        def run() -> list[tuple[Array, Array]]:
            return [self.forward(pixels[rows]) for rows in spans(len(pixels), self.batch)]

        outputs, features = map(np.concatenate, zip(*self._within_memory(run), strict=True))
        return outputs, features

    def _within_memory(self, work: Callable[[], T]) -> T:
        """Do the work, and halve the batch for as long as the device runs out of memory."""
        while True:
            try:
                with _true_float32():
                    return work()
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

    def forward(self, pixels: Sequence[Array]) -> tuple[Array, Array]:
        """Run one batch of H×W×3 bytes. As bytes, they reach the device at a quarter the size."""
        logits, features = self._network(self._as_input(pixels))
        return logits.cpu().numpy(), features.cpu().numpy()

    def _as_input(self, pixels: Sequence[Array]) -> Tensor:
        runs = [self._send(list(run)) for _, run in itertools.groupby(pixels, np.shape)]
        whole = runs[0] if len(runs) == 1 else torch.cat([run.float() for run in runs])
        return normalise(whole, self.input)

    def _send(self, pixels: Sequence[Array]) -> Tensor:
        """Move images of one size to the device, and enlarge them to the network's size."""
        stacked = torch.from_numpy(np.stack(pixels))
        # Only CUDA keeps the source of a late copy alive. MPS could read freed memory.
        is_cuda = self.device.type == "cuda"
        stacked = stacked.pin_memory() if is_cuda else stacked
        return enlarge(stacked.to(self.device, non_blocking=is_cuda), self.input)

    def _network(self, images: Tensor) -> tuple[Tensor, Tensor]:
        mixed = self.precision != "float32"
        dtype = getattr(torch, self.precision) if mixed else None
        with (
            torch.inference_mode(),
            torch.autocast(self.device.type if mixed else "cpu", dtype, mixed),
        ):
            outputs, features = zip(*(member(images) for member in self.members), strict=True)
            logits = outputs[0].float()
            if len(outputs) > 1:
                # An ensemble averages its members' probabilities.
                each = torch.stack(outputs).float().log_softmax(dim=2)
                logits = each.logsumexp(dim=0) - math.log(len(outputs))
            return logits, features[0].float()
