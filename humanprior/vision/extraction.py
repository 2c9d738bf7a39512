"""Write a network's logits and features to Zarr shard by shard, so that a killed run resumes.

Work happens in a side folder that is named after the job, with one marker for each finished shard.
"""

import functools
import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock
from tqdm import tqdm

from humanprior.core.atomic import remove, replacing, write_text
from humanprior.core.blocks import spans
from humanprior.errors import InputError
from humanprior.io import store
from humanprior.vision.images import Images
from humanprior.vision.network import Network
from humanprior.vision.runner import Runner
from humanprior.vision.specs import Extraction


@dataclass(frozen=True)
class Job:
    """All that a process needs to compute a shard. `side` changes whenever an input does."""

    model: Path
    inputs: Path
    settings: Extraction
    side: Path

    @property
    def store(self) -> Path:
        return self.side / "store.zarr"


@dataclass(frozen=True)
class Shard:
    job: Job
    name: str
    images: Images
    rows: slice

    @property
    def marker(self) -> Path:
        return self.job.side / "done" / f"{self.name}-{self.rows.start}.json"

    def is_done(self) -> bool:
        """A marker alone is not trusted: its shard must read back."""
        try:
            for array in self.job.store.glob(f"{self.name}_*") if self.marker.exists() else ():
                store.check_rows(array, self.rows)
        except InputError:
            return False
        return self.marker.exists()


Mapper = Callable[[Callable[[Shard], int], Sequence[Shard]], Iterable[int]]


@functools.lru_cache(maxsize=1)
def runner_of(job: Job) -> Runner:
    """Each process loads the model once."""
    return Runner(Network.load(job.model, job.inputs), job.settings)


def write_shard(shard: Shard) -> int:
    runner = runner_of(shard.job)
    for array, values in runner(shard.images.open(shard.rows)).items():
        if not np.isfinite(values).all():
            raise InputError(
                f"The model in {shard.job.model} gave NaN or inf for {shard.name} rows from "
                f"{shard.rows.start}. Check its weights, and set extract.precision to float32."
            )
        store.write_shard(shard.job.store / f"{shard.name}_{array}", shard.rows.start, values)
    write_text(shard.marker, json.dumps(runner.describe()))
    return shard.rows.stop - shard.rows.start


def _create_arrays(job: Job, sets: Mapping[str, Images]) -> None:
    example = runner_of(job)(next(iter(sets.values())).open(slice(0, 1)))
    with replacing(job.store) as draft:
        store.create_group(draft, "outputs")
        for name, images in sets.items():
            for array, values in example.items():
                shape = (len(images), values.shape[1])
                store.create_array(draft / f"{name}_{array}", shape, "f4", job.settings.shard_rows)


@contextmanager
def extracting(
    job: Job, sets: Mapping[str, Images], out: Path, mapper: Mapper = map
) -> Iterator[Path]:
    """Extract each set, yield a finished copy for last changes, then move that to `out`."""
    job.side.mkdir(parents=True, exist_ok=True)
    with FileLock(job.side.with_suffix(".lock")):
        if not job.store.exists():
            _create_arrays(job, sets)
        shards = [
            Shard(job, name, images, rows)
            for name, images in sets.items()
            for rows in spans(len(images), job.settings.shard_rows)
        ]
        left = [shard for shard in shards if not shard.is_done()]
        total, remaining = (sum(s.rows.stop - s.rows.start for s in x) for x in (shards, left))
        if remaining < total:
            print(f"Resuming: {len(shards) - len(left)} of {len(shards)} shards are finished.")
        with tqdm(desc=out.stem, total=total, initial=total - remaining, unit="image") as bar:
            for rows in mapper(write_shard, left):
                bar.update(rows)
        hardware = sorted({shard.marker.read_text() for shard in shards})
        with replacing(out) as draft:
            # A kill can leave Zarr's own temporary files behind.
            shutil.copytree(job.store, draft, ignore=shutil.ignore_patterns("*.partial"))
            store.set_attributes(draft, {"hardware": [json.loads(text) for text in hardware]})
            yield draft
        remove(job.side)
