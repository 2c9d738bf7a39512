"""Run independent fits on all cores."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from joblib import Parallel, delayed
from tqdm import tqdm

from humanprior.core.blocks import cores
from humanprior.errors import CalibrationWarning, warn

T = TypeVar("T")


def _recording(work: Callable[..., T], arguments: Sequence[Any]) -> tuple[T, list[str]]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CalibrationWarning)
        return work(*arguments), [str(warning.message) for warning in caught]


def run_all(label: str, work: Callable[..., T], tasks: Sequence[Sequence[Any]]) -> list[T]:
    """`work(*task)` for each task, in processes: small fits hold Python's lock most of the time.

    Each kind of warning is passed on once, however many tasks raised it.
    """
    pool = Parallel(cores(), return_as="generator", max_nbytes=None)
    running = pool(delayed(_recording)(work, task) for task in tasks)
    results = list(tqdm(running, label, len(tasks), leave=False, mininterval=1))
    kinds: dict[str, list[str]] = {}
    for _, messages in results:
        for message in messages:
            kinds.setdefault("".join(filter(str.isalpha, message))[:24], []).append(message)
    for first, *others in kinds.values():
        warn(f"{label}: {first}" + (f" ({len(others)} more like this.)" if others else ""))
    return [result for result, _ in results]
