"""Run a network over images, while other threads prefetch and decode the next ones."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from humanprior.core.blocks import cores, prefetch, spans
from humanprior.core.errors import InputError
from humanprior.core.findings import warn
from humanprior.core.types import Array
from humanprior.vision.extract.device import (
    batch_size,
    fetch_later,
    is_native,
    is_out_of_memory,
    ready_to_send,
    send,
    true_float32,
)
from humanprior.vision.images import Decode
from humanprior.vision.models.features import Tapped, optimised
from humanprior.vision.models.network import Network
from humanprior.vision.models.packed import pack
from humanprior.vision.models.pixels import choose_device, enlarge, normalise, resize_and_crop
from humanprior.vision.models.standalone import Graph
from humanprior.vision.specs import Extraction

T = TypeVar("T")

_CPU_WORKERS = 4
# Ahead of a device, a thread decodes so many images at a time, so all cores share one batch.
_DECODED_AT_ONCE = 8

# A batch's outputs and features.
_Result = Sequence[Array]
# None marks the end of each group.
_Batches = Generator[_Result | None, None, None]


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
        example = network.example()
        self.members = [optimised(member, example) for member in network.members]
        for member in self.members:
            member.to(self.device)
            if self.precision != "float32":
                member.lower_precision(getattr(torch, self.precision))
            if on_cpu:
                pack(member, partial(self._outputs, member, example), self.precision == "float32")
        self.batch = settings.batch or batch_size(self.device, self.input.px)

    def describe(self) -> dict[str, str]:
        """Name the device and the precision, since both can change the numbers."""
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else None
        return {"device": name or self.device.type, "precision": self.precision}

    def __call__(self, images: Sequence[Decode]) -> dict[str, Array]:
        [found] = self.stream([images])
        return found

    def in_this_thread(self, images: Sequence[Decode]) -> dict[str, Array]:
        """Run a few images with no pool and no change to torch's threads, as a server needs."""
        parts = (self._decode(images[rows]) for rows in spans(len(images), self.batch))
        return self.arrays([self._start(part)() for part in parts])

    def stream(self, groups: Iterable[Sequence[Decode]]) -> Generator[dict[str, Array], None, None]:
        """Yield each group's arrays, or none for an empty group, and prefetch the next group.

        No batch spans two groups, so a group's bytes do not depend on its neighbours.
        """
        results: list[_Result] = []
        with closing((self._on_device if self.prefetches else self._on_cpu)(groups)) as batches:
            for batch in batches:
                if batch is None:
                    yield self.arrays(results) if results else {}
                    results = []
                else:
                    results.append(batch)

    def arrays(self, results: list[_Result]) -> dict[str, Array]:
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
                ready[size] = self._as_input([torch.from_numpy(noise)])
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

        def run(images: Sequence[Decode]) -> _Result:
            return self._start(self._decode(images))()

        with _cpu_workers() as pool:
            yield from _prefetch_groups(pool, run, groups, self.batch, _CPU_WORKERS * self.batch)

    def _on_device(self, groups: Iterable[Sequence[Decode]]) -> _Batches:
        """The device gets its next batch before this thread waits for the last one's results."""
        started = deque[Callable[[], _Result] | None]()

        def all_but(count: int) -> _Batches:
            while len(started) > count:
                wait = started.popleft()
                yield wait() if wait else None

        try:
            with closing(self._decoded_ahead(groups)) as batches:
                for batch in batches:
                    started.append(self._start(batch) if batch else None)
                    # A group's last batch runs on, with its end, until the next group's starts.
                    yield from all_but(1 if batch else 2)
        except InputError:
            yield from all_but(0)
            raise
        yield from all_but(0)

    def _decoded_ahead(
        self, groups: Iterable[Sequence[Decode]]
    ) -> Generator[list[Tensor] | None, None, None]:
        """Yield the parts of each batch, which other threads have made ready to send."""
        size = math.gcd(self.batch, _DECODED_AT_ONCE)
        step, ready = max(self.batch, size * cores()), list[Tensor]()
        with (
            ThreadPoolExecutor(cores()) as pool,
            closing(_prefetch_groups(pool, self._decode, groups, size, step)) as parts,
        ):
            for part in parts:
                ready += part or []
                if ready and (part is None or sum(map(len, ready)) >= self.batch):
                    yield ready
                    ready = []
                if part is None:
                    yield None

    def _decode(self, images: Sequence[Decode]) -> list[Tensor]:
        """Stack each run of images of one size. As bytes, they are a quarter the size to send."""
        runs = itertools.groupby((self._cut(decode()) for decode in images), np.shape)
        return [ready_to_send(np.stack(list(run)), self.device) for _, run in runs]

    def _cut(self, image: Image.Image) -> Array:
        if self.own_cut:
            return self.own_cut(image)
        # A small square crosses to a device as it is, and is enlarged there. That rounds a little
        # differently, so it must not depend on the rest of the batch.
        is_small = image.width == image.height < self.input.px
        if is_small and self.prefetches and self.input.crop <= 1:
            return np.asarray(image)
        return resize_and_crop(image, self.input)

    def _start(self, parts: Sequence[Tensor]) -> Callable[[], _Result]:
        """Start the network on a batch, and return the call that waits for its results."""

        def run() -> Callable[[], _Result]:
            each = [self._network(x) for x in self._as_input(parts).split(self.batch)]
            return fetch_later([torch.cat(values) for values in zip(*each, strict=True)])

        return self._within_memory(run) if self.prefetches else run()

    def _within_memory(self, work: Callable[[], T]) -> T:
        """Do the work, and halve the batch for as long as the device runs out of memory."""
        while True:
            try:
                with true_float32():
                    return work()
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if self.batch == 1:
                    raise InputError(
                        f"One image does not fit in the memory of {self.device}. Free some, or use "
                        "the CPU (extract.device, or --device)."
                    ) from error
                self.batch //= 2
                print(f"The device ran out of memory. Going on with batches of {self.batch}.")

    def forward(self, pixels: Sequence[Array]) -> _Result:
        """Run one batch of images that are cut to the network's size, each as H×W×3 bytes."""
        return self._start([ready_to_send(np.stack(pixels), self.device)])()

    def _as_input(self, parts: Sequence[Tensor]) -> Tensor:
        """Move the parts of a batch to the device, and there enlarge and normalise them."""
        runs = itertools.groupby(send(parts, self.device), lambda part: part.shape[1:])
        large = [enlarge(torch.cat(list(run)), self.input).float() for _, run in runs]
        return normalise(torch.cat(large) if large[1:] else large[0], self.input)

    @torch.inference_mode()
    def _outputs(self, member: Tapped, images: Tensor) -> tuple[Tensor, Tensor]:
        mixed = self.precision != "float32"
        dtype = getattr(torch, self.precision) if mixed else None
        with torch.autocast(self.device.type if mixed else "cpu", dtype, mixed):
            return member(images)

    def _network(self, images: Tensor) -> tuple[Tensor, Tensor]:
        outputs, features = zip(*(self._outputs(x, images) for x in self.members), strict=True)
        logits = outputs[0].float()
        if len(outputs) > 1:
            # An ensemble averages its members' probabilities.
            each = torch.stack(outputs).float().log_softmax(dim=2)
            logits = each.logsumexp(dim=0) - math.log(len(outputs))
        return logits, features[0].float()
