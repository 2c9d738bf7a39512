"""Run independent fits on all cores."""

import itertools
import operator
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import is_dataclass
from typing import Any, TypeVar

import psutil
from joblib import Parallel, delayed
from tqdm import tqdm

from humanprior.core.blocks import cores
from humanprior.data.sample import Sample
from humanprior.errors import CalibrationWarning, warn

T = TypeVar("T")

# A worker takes this much to start, and about so many times its task's logits.
_IDLE_WORKER_BYTES, _GROWTH = 200 * 2**20, 70
# Work on arrays this large lets go of Python's lock, so threads do as well and copy nothing.
_LARGE_TASK_BYTES = 12 * 2**20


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


def run_all(
    label: str, work: Callable[..., T], tasks: Iterable[Sequence[Any]], total: int | None = None
) -> list[T]:
    """Run `work(*task)` for each task, in processes, since small fits hold Python's lock.

    Tasks are taken as they are needed, so a generator keeps few in memory.
    """
    total, waiting = total or operator.length_hint(tasks) or None, iter(tasks)
    first = list(itertools.islice(waiting, 1))
    with warnings.catch_warnings():
        # joblib replaces a worker whose memory has grown, and loses no task by it.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        pool = Parallel(_workers(first), return_as="generator", max_nbytes=None)
        running = pool(delayed(recording)(work, task) for task in itertools.chain(first, waiting))
        results = list(tqdm(running, label, total, leave=False, mininterval=1))
    warn_once_a_kind(label, (message for _, messages in results for message in messages))
    return [result for result, _ in results]


def recording(work: Callable[..., T], arguments: Sequence[Any]) -> tuple[T, list[str]]:
    """Return the result of `work(*arguments)`, and the warnings that it would have shown."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CalibrationWarning)
        return work(*arguments), [str(warning.message) for warning in caught]


def warn_once_a_kind(label: str, messages: Iterable[str]) -> None:
    kinds: dict[str, list[str]] = {}
    for message in messages:
        # Methods name themselves first, and one trouble is one kind whichever method meets it.
        text = re.sub(r"^[\w+-]+: ", "", message)
        kinds.setdefault("".join(filter(str.isalpha, text))[:24], []).append(message)
    for first, *others in kinds.values():
        warn(f"{label}: {first}" + (f" ({len(others)} more like this.)" if others else ""))
