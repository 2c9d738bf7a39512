"""Run independent fits on all cores."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from joblib import Parallel, delayed
from tqdm import tqdm

from humanprior.core.blocks import cores
from humanprior.study.repeats import recording, warn_once_a_kind

T = TypeVar("T")


def run_all(label: str, work: Callable[..., T], tasks: Sequence[Sequence[Any]]) -> list[T]:
    """`work(*task)` for each task, in processes: small fits hold Python's lock most of the time."""
    with warnings.catch_warnings():
        # joblib replaces a worker whose memory has grown, and loses no task by it.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        pool = Parallel(cores(), return_as="generator", max_nbytes=None)
        running = pool(delayed(recording)(work, task) for task in tasks)
        results = list(tqdm(running, label, len(tasks), leave=False, mininterval=1))
    warn_once_a_kind(label, (message for _, messages in results for message in messages))
    return [result for result, _ in results]
