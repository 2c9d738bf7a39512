"""Spread an extraction's shards over a Dask cluster that shares the project's folder."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from humanprior.core.errors import InputError, require
from humanprior.core.findings import warn

T = TypeVar("T")

_WAIT_SECONDS = 60


def _warn_of_limits(client: Any) -> None:
    """Warn of limited workers: Dask gives one with one thread only one core's share."""
    for address, worker in client.scheduler_info()["workers"].items():
        if worker.get("nanny") or worker.get("memory_limit"):
            warn(
                "worker-limits",
                f"Dask may hold the worker at {address} to one core, and stop it once it uses "
                "that core's share of memory. Start it with --no-nanny --memory-limit 0.",
            )


def on_cluster(
    address: str,
    code: Callable[[], str],
    folder: Path,
    work: Callable[[Any], T],
    tasks: Sequence[Any],
) -> Iterator[T]:
    """Run `work` on each task, and yield the results as they finish.

    The scheduler gives a lost worker's tasks to the others. `code()` identifies the code that a
    process runs, and must be the same on every worker. Each must also see `folder`.
    """
    distributed = require("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=_WAIT_SECONDS / 4)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start it, or set cluster.scheduler to null."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_WAIT_SECONDS)
        except TimeoutError as error:
            raise InputError(f"The scheduler at {address} has no workers. Start one.") from error
        for worker, theirs in client.run(code, on_error="return").items():
            if theirs != code():
                raise InputError(
                    f"The worker at {worker} runs other humanprior code, or none. Install this "
                    "version there."
                )
        _warn_of_limits(client)
        if not all(client.run(folder.exists).values()):
            raise InputError(
                f"A worker cannot see {folder}. Share the project's folder, at the same path."
            )
        for future in distributed.as_completed(client.map(work, tasks, pure=False)):
            yield future.result()
