"""Compute and write the shards of an extraction, in this process or on a cluster's worker.

A shard takes the rows that an earlier job kept, and runs the network on the other images. Its
marker is written last, so a shard that has one is whole.
"""

import functools
import hashlib
import json
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from humanprior.core.blocks import cores, prefetch, spans
from humanprior.core.errors import InputError
from humanprior.core.types import Array
from humanprior.io import store
from humanprior.io.atomic import write_text
from humanprior.vision.extract.reuse import KeptRows, keep_rows
from humanprior.vision.extract.runner import Runner
from humanprior.vision.images import Decode, Images
from humanprior.vision.models.network import Network
from humanprior.vision.specs import Extraction

# The folder, in a side folder, of the rows that a later job may reuse.
ROWS = "rows"


@dataclass(frozen=True)
class Job:
    """All that a process needs to compute a shard.

    `recipe` changes whenever an input other than the images does, and `side` whenever any does.
    The folder that holds `side` belongs to this model's jobs alone.
    """

    model: Path
    inputs: Path
    settings: Extraction
    recipe: str
    side: Path

    @property
    def store(self) -> Path:
        return self.side / "store.zarr"


@dataclass(frozen=True)
class Shard:
    """A run of rows of one set of images, which is computed and written as a whole."""

    job: Job
    name: str
    images: Images
    rows: slice
    # Differs between runs, so that a worker that outlives one looks for kept rows again.
    run: str

    @property
    def label(self) -> str:
        return f"{self.name}-{self.rows.start}"

    @property
    def marker(self) -> Path:
        return self.job.side / "done" / f"{self.label}.json"

    def is_done(self) -> bool:
        """A marker alone is not trusted: its shard must read back."""
        try:
            json.loads(self.marker.read_bytes())
            for array in self.job.store.glob(f"{self.name}_*"):
                store.check_rows(array, self.rows)
        except (InputError, OSError, ValueError):
            return False
        return True


class Written(NamedTuple):
    rows: int
    reused: int


@dataclass(frozen=True)
class Worker:
    """A job's model in this process. `salt` stands for all but the image in a row's key."""

    runner: Runner
    widths: dict[str, int]
    salt: bytes
    kept: KeptRows


@functools.lru_cache(maxsize=1)
def worker_of(job: Job, run: str) -> Worker:
    """Load the job's model, once in each process, and index the rows that it may reuse."""
    runner = Runner(Network.load(job.model, job.inputs), job.settings)
    # The outputs for a fixed image show changes that no recipe lists, such as a driver's, or one
    # to a file outside the project that the model reads.
    noise = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    example = runner([Image.fromarray(noise).copy])
    salt = hashlib.sha256(json.dumps([job.recipe, runner.describe()]).encode())
    for values in example.values():
        salt.update(values.tobytes())
    widths = {array: values.shape[1] for array, values in example.items()}
    others = sorted(x for x in job.side.parent.glob(f"*/{ROWS}") if x.parent != job.side)
    return Worker(runner, widths, salt.digest(), KeptRows(others))


@dataclass(frozen=True)
class _Started:
    """`values` holds all arrays side by side, and lacks the rows at `missing`."""

    shard: Shard
    keys: list[bytes]
    values: Array
    missing: Array


def _start(worker: Worker, hashers: Executor, shard: Shard) -> tuple[_Started, list[Decode]]:
    """Read a shard, look up its kept rows, and return the images that must still be computed."""
    images = shard.images.open(shard.rows)

    def keys_of(rows: slice) -> list[bytes]:
        return [image.key(worker.salt) for image in images[rows]]

    keys = [key for part in hashers.map(keys_of, spans(len(images), 64)) for key in part]
    values, found = worker.kept.find(keys, sum(worker.widths.values()))
    missing = np.flatnonzero(~found)
    return _Started(shard, keys, values, missing), [images[i] for i in missing.tolist()]


def _finish(worker: Worker, started: _Started, computed: dict[str, Array]) -> Written:
    """Fill in the computed rows, write the shard, keep its rows, and mark it as done."""
    shard, values = started.shard, started.values
    if computed:
        values[started.missing] = np.hstack([computed[array] for array in worker.widths])
    if not np.isfinite(values).all():
        raise InputError(
            f"The model in {shard.job.model} gave NaN or inf for {shard.name} rows from "
            f"{shard.rows.start}. Check its weights, and set extract.precision to float32."
        )
    parts = np.hsplit(values, np.cumsum(list(worker.widths.values()))[:-1])
    for array, part in zip(worker.widths, parts, strict=True):
        store.write_shard(shard.job.store / f"{shard.name}_{array}", shard.rows.start, part)
    keep_rows(shard.job.side / ROWS, shard.label, started.keys, values)
    write_text(shard.marker, json.dumps(worker.runner.describe()))
    return Written(len(values), len(values) - len(started.missing))


def write_shards(shards: Sequence[Shard]) -> Iterator[Written]:
    """Write one run's shards in order. Other threads read and write while the network works."""
    if not shards:
        return
    worker, unfinished = worker_of(shards[0].job, shards[0].run), deque[_Started]()
    # One reader, since a gzip archive is fast only from front to back.
    with (
        ThreadPoolExecutor(cores()) as hashers,
        ThreadPoolExecutor(1) as reader,
        ThreadPoolExecutor(1) as writer,
    ):

        def new_images() -> Iterator[list[Decode]]:
            start = functools.partial(_start, worker, hashers)
            for started, images in prefetch(reader, start, shards, 1):
                unfinished.append(started)
                yield images

        with closing(worker.runner.stream(new_images())) as results:
            whole = ((unfinished.popleft(), computed) for computed in results)
            yield from prefetch(writer, lambda pair: _finish(worker, *pair), whole, 1)


def write_shard(shard: Shard) -> Written:
    [written] = write_shards([shard])
    return written
