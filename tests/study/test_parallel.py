from types import SimpleNamespace

import numpy as np
import pytest

from humanprior.data.sample import Sample
from humanprior.study import parallel


@pytest.mark.parametrize(
    ("free_gb", "task_mb", "workers"), [(64, 1, 8), (2, 1, 3), (2, 10, 1), (64, 20, 1)]
)
def test_workers_are_limited_by_memory_as_well_as_by_cores(monkeypatch, free_gb, task_mb, workers):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=free_gb * 2**30))
    sample = Sample(np.empty((task_mb, 2**20), np.uint8))
    assert parallel._workers([{"rows": sample}, [sample]]) == workers


def test_a_task_is_made_only_when_its_turn_comes(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    made = []
    tasks = ((made.append(number),) for number in range(5))
    assert parallel.run_all("Counting", lambda _: len(made), tasks) == [1, 2, 3, 4, 5]
