"""Run independent fits on all cores."""

import itertools
import multiprocessing
import operator
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import is_dataclass
from functools import partial
from typing import Any, TypeVar

import psutil
from joblib import wrap_non_picklable_objects
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from humanprior.core.blocks import cores, prefetch
from humanprior.core.findings import Finding, collecting, tell_once_a_code
from humanprior.data.sample import Sample

T = TypeVar("T")

# A worker takes this much to start, and about so many times its task's logits.
_IDLE_WORKER_BYTES, _GROWTH = 200 * 2**20, 70
# Work on arrays this large lets go of Python's lock, so threads do as well and copy nothing.
_LARGE_TASK_BYTES = 12 * 2**20
# Results come in order, so other workers need this many tasks each while one is slow.
_TASKS_AHEAD = 8


def _logits_in(value: Any) -> dict[int, int]:
    """Count the bytes of each distinct array of logits in a task, which size its work."""
    if isinstance(value, Sample):
        return {id(value.logits): getattr(value.logits, "nbytes", 0)}
    if is_dataclass(value):
        value = vars(value)
    parts = value.values() if isinstance(value, dict) else value
    if not isinstance(value, list | tuple | dict):
        return {}
    return {key: size for part in parts for key, size in _logits_in(part).items()}


def _workers(task: Sequence[Any]) -> int:
    """Count the workers that the cores and the free memory allow. A lone one uses all cores."""
    size = sum(_logits_in(task).values())
    if size > _LARGE_TASK_BYTES:
        return 1
    each = _IDLE_WORKER_BYTES + _GROWTH * size
    return max(1, min(cores(), psutil.virtual_memory().available // (2 * each)))


def _start_worker(threads: int) -> None:
    os.environ["OMP_NUM_THREADS"] = str(threads)
    threadpool_limits(threads)


def _sendable(value: Any) -> Any:
    """Pickle alone cannot send a function that is defined inside another."""
    return wrap_non_picklable_objects(value, keep_wrapper=False)


def _sent_back(call: Callable[[], Any]) -> Any:
    return _sendable(call())


def _in_processes(calls: Iterable[Callable[[], T]], workers: int) -> Iterator[T]:
    # A fork has all that is imported already, which saves seconds. Only Linux forks safely.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    with ProcessPoolExecutor(workers, context, _start_worker, (cores() // workers,)) as pool:
        yield from prefetch(pool, _sent_back, map(_sendable, calls), _TASKS_AHEAD * workers)


def run_all(
    label: str, work: Callable[..., T], tasks: Iterable[Sequence[Any]], total: int | None = None
) -> list[T]:
    """Run `work(*task)` for each task, in processes, since small fits hold Python's lock.

    Tasks are taken as they are needed, so a generator keeps few in memory.
    """
    total, waiting = total or operator.length_hint(tasks) or None, iter(tasks)
    first = list(itertools.islice(waiting, 1))
    calls = (partial(recording, work, task) for task in itertools.chain(first, waiting))
    workers = 1 if total == 1 else _workers(first)
    running = map(operator.call, calls) if workers == 1 else _in_processes(calls, workers)
    results = list(tqdm(running, label, total, leave=False, mininterval=1, disable=None))
    tell_once_a_code(label, (finding for _, findings in results for finding in findings))
    return [result for result, _ in results]


def recording(work: Callable[..., T], arguments: Sequence[Any]) -> tuple[T, list[Finding]]:
    """Return the result of `work(*arguments)`, and its findings."""
    with collecting() as findings:
        return work(*arguments), findings
