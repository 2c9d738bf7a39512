import multiprocessing
import sys

import pytest

from humanprior.core.blocks import map_threads


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")


def test_work_that_maps_again_does_not_wait_for_its_own_threads():
    sums = map_threads(lambda n: sum(map_threads(abs, range(n))), [3, 4, 5, 6])
    assert sums == [3, 6, 10, 15]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks safely.")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_child_gets_threads_of_its_own():
    assert map_threads(abs, [-1, -2]) == [1, 2]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(map_threads, (abs, [-3, -4])).get(60) == [3, 4]
