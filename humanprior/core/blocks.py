"""Walk an array in cache-sized blocks of rows, on all cores, in bounded memory."""

import functools
import math
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import numpy as np

from humanprior.core.progress import with_progress
from humanprior.core.types import Array, Rows

T = TypeVar("T")
R = TypeVar("R")

# A slab is read from disk at once; a block of it is worked on at once.
SLAB_CELLS = 2**23
BLOCK_CELLS = 2**17
_WORKER = "humanprior-block"


def cores() -> int:
    """Count the usable cores. OMP_NUM_THREADS limits them, as it does for NumPy and torch."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdigit() and int(limit) > 0:
        return int(limit)
    return _allowed_cores()


@functools.cache
def _allowed_cores() -> int:
    """joblib knows of the process's affinity, and of a container's CPU quota."""
    from joblib import cpu_count

    return cpu_count()


def spans(length: int, step: int) -> list[slice]:
    """Cut `length` rows into slices of `step` rows. The last may be shorter."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def evenly_spaced(length: int, count: int) -> Array:
    """Return at most `count` row numbers, spread evenly over `length` rows."""
    count = min(length, count)
    return np.arange(count) * length // count


def _rows_per(cells: int, source: Rows) -> int:
    return max(1, cells // max(1, math.prod(source.shape[1:])))


def slabs(source: Rows) -> Iterator[tuple[slice, Array]]:
    """Yield each slab's rows and values, so that only one slab need be in memory."""
    # Whole chunks, so that none is decompressed twice.
    chunk = (getattr(source, "chunks", None) or (1,))[0]
    parts = spans(source.shape[0], max(1, _rows_per(SLAB_CELLS, source) // chunk) * chunk)
    is_on_disk = not isinstance(source, np.ndarray)
    for rows in with_progress(parts or [slice(0, 0)], "slab", delay_s=0 if is_on_disk else 2):
        yield rows, np.asarray(source[rows])


@functools.cache
def _blas(scipy_is_loaded: bool) -> Any:
    """SciPy brings a BLAS of its own, so the search is repeated once it is loaded."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[Any]:
    """Limit BLAS to one thread, since on small products its threads cost more than they give."""
    return _blas("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas")


@functools.cache
def _pool(workers: int, process: int) -> ThreadPoolExecutor:
    """Return a pool that is kept, since threads start slowly. A forked child gets its own."""
    return ThreadPoolExecutor(workers, _WORKER)


def map_threads(work: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
    """Call `work` on each item, and keep the order. Each thread gets one BLAS thread."""
    if len(items) < 2 or cores() < 2 or threading.current_thread().name.startswith(_WORKER):
        return [work(item) for item in items]
    with one_blas_thread():
        return list(_pool(cores(), os.getpid()).map(work, items))


def prefetch(
    pool: Executor,
    work: Callable[[T], R],
    items: Iterable[T],
    limit: int,
    size: Callable[[T], int] = lambda _: 1,
) -> Generator[R, None, None]:
    """Map `work` over `items` in a pool, in order and in bounded memory.

    Unlike `pool.map`, it takes more items only while the sizes of those that wait add up to at most
    `limit`.
    """
    waiting, total = deque[tuple[Future[R], int]](), 0
    try:
        for item in items:
            waiting.append((pool.submit(work, item), size(item)))
            total += waiting[-1][1]
            while total > limit:
                total -= waiting[0][1]
                yield waiting.popleft()[0].result()
        while waiting:
            yield waiting.popleft()[0].result()
    finally:
        for future, _ in waiting:
            future.cancel()


def map_blocks(work: Callable[[Array, slice], T], source: Rows, scale: int = 1) -> Iterator[T]:
    """Yield `work(block, its rows)` for each block, in order.

    `scale` multiplies the size of a block. Matrix products are faster with a scale above 1.
    """
    step = _rows_per(BLOCK_CELLS * scale, source)
    for rows, slab in slabs(source):
        parts = [
            (slab[part], slice(rows.start + part.start, rows.start + part.stop))
            for part in spans(len(slab), step)
        ]
        yield from map_threads(lambda part: work(*part), parts)


def take_rows(source: Rows, indices: Array) -> Array:
    """Return the rows at `indices`, in that order. A source on disk is read slab by slab."""
    if isinstance(source, np.ndarray):
        return source[indices]
    taken = np.empty((len(indices), *source.shape[1:]), source.dtype)
    for rows, slab in slabs(source):
        inside = (indices >= rows.start) & (indices < rows.stop)
        taken[inside] = slab[indices[inside] - rows.start]
    return taken


def join(parts: Iterable[Array]) -> Array:
    """Concatenate blocks of rows. A single block is not copied."""
    arrays = list(parts)
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
