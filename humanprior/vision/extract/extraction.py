"""Write a network's logits and features to Zarr shard by shard, so that a killed run resumes.

Work happens in a side folder that is named after the job, with one marker for each finished shard.
The rows of the last finished job stay beside it, for the next one to reuse.
"""

import json
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock
from tqdm import tqdm

from humanprior.core.blocks import spans
from humanprior.io import store
from humanprior.io.atomic import remove, replacing
from humanprior.vision.extract.shards import ROWS, Job, Shard, Written, worker_of, write_shards
from humanprior.vision.images import Images
from humanprior.vision.specs import Extraction

Writer = Callable[[Sequence[Shard]], Iterable[Written]]


def _create_arrays(job: Job, sets: Mapping[str, Images], widths: Mapping[str, int]) -> None:
    """Describe the store's arrays. On resuming, this mends them and leaves the shards alone."""
    remove(empty := job.side / "empty.zarr")
    store.create_group(empty, "outputs")
    for name, images in sets.items():
        for array, width in widths.items():
            shape = (len(images), width)
            store.create_array(empty / f"{name}_{array}", shape, "f4", job.settings.shard_rows)
    shutil.copytree(empty, job.store, dirs_exist_ok=True)


def _lock_of(folder: Path) -> FileLock:
    return FileLock(folder.with_suffix(".lock"))


def _keep_only_rows(job: Job) -> None:
    """Keep this job's rows in place of earlier and killed jobs', so the disk holds one copy."""
    last = job.side.with_name("last")
    for other in job.side.parent.iterdir():
        if other.is_dir() and other not in (job.side, last):
            # A job that still runs holds its lock, and the timeout is an OSError.
            with suppress(OSError), _lock_of(other).acquire(timeout=0):
                remove(other)
    with suppress(OSError), _lock_of(last):
        remove(last)
        last.mkdir()
        (job.side / ROWS).rename(last / ROWS)
    remove(job.side)


@contextmanager
def extracting(
    job: Job, sets: Mapping[str, Images], out: Path, writer: Writer = write_shards
) -> Iterator[Path]:
    """Extract each set, yield a finished copy for last changes, then move that to `out`."""
    job.side.parent.mkdir(parents=True, exist_ok=True)
    with _lock_of(job.side):
        run = uuid.uuid4().hex
        # Where others compute, this process needs only the widths, and leaves the device to them.
        here = job if writer is write_shards else replace(job, settings=Extraction(device="cpu"))
        _create_arrays(job, sets, worker_of(here, run).widths)
        shards = [
            Shard(job, name, images, rows, run)
            for name, images in sets.items()
            for rows in spans(len(images), job.settings.shard_rows)
        ]
        left = [shard for shard in shards if not shard.is_done()]
        total, remaining = (sum(s.rows.stop - s.rows.start for s in x) for x in (shards, left))
        if remaining < total:
            print(f"Resuming: {len(shards) - len(left)} of {len(shards)} shards are finished.")
        reused = 0
        done = total - remaining
        with tqdm(desc=out.stem, total=total, initial=done, unit="image", disable=None) as bar:
            for written in writer(left):
                bar.update(written.rows)
                reused += written.reused
        if reused:
            print(f"Reused {reused:,} of {total:,} rows, and extracted {remaining - reused:,}.")
        hardware = sorted({shard.marker.read_text() for shard in shards})
        with replacing(out) as draft:
            # A kill can leave Zarr's own temporary files behind.
            shutil.copytree(job.store, draft, ignore=shutil.ignore_patterns("*.partial"))
            store.set_attributes(draft, {"hardware": [json.loads(text) for text in hardware]})
            yield draft
        _keep_only_rows(job)
