"""Extraction survives kills, keeps memory flat, and gives the same bytes on a cluster."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

from humanprior.io.store import write_store
from humanprior.pipeline import params
from humanprior.pipeline.extraction import write_outputs
from tests.helpers import ROOT
from tests.pipeline.project import Project

pytestmark = pytest.mark.slow

# Wide features make any accumulation show, and PAUSE makes a run slow enough to interrupt.
FACTORY = """
import os, time, torch

class Net(torch.nn.Sequential):
    def forward(self, x):
        time.sleep(float(os.environ.get("PAUSE", 0)))
        return super().forward(x)

def build():
    torch.manual_seed(0)
    return Net(torch.nn.Flatten(), torch.nn.Linear(3072, 10))
"""
EXTRACT = (sys.executable, "-m", "humanprior.stages.extract", "net")
OUT = "artifacts/digits/outputs/net.zarr"


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("extracted"))
    (project.root / "inputs/net.py").write_text(FACTORY)
    project.set(extract__shard_rows=64)
    project.set(
        models__net={"architecture": "file/net.py:build", "input": {"px": 32}},
        study__models=["digits-cnn", "net"],
    )
    with pytest.MonkeyPatch.context() as patch:
        project.run_here(patch, last="extract")
    return project


@pytest.fixture
def project(finished, tmp_path):
    copy = Project(shutil.copytree(finished.root, tmp_path / "copy"))
    shutil.rmtree(copy.root / OUT)
    shutil.rmtree(copy.root / ".work/extract")
    return copy


@pytest.fixture
def start(project):
    started = []

    def launch(*command, pause="0"):
        started.append(
            subprocess.Popen(command, cwd=project.root, env=project.environment | {"PAUSE": pause})
        )
        return started[-1]

    yield launch
    for process in started:
        process.kill()
        process.wait()


def wait_for_shards(project, count):
    deadline = time.monotonic() + 120
    while len(list(project.root.glob(".work/extract/*/net/*/done/*.json"))) < count:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_after_kill_9_a_rerun_resumes_and_gives_the_same_bytes(finished, project, start):
    process = start(*EXTRACT, pause="0.2")
    wait_for_shards(project, 5)
    process.kill()
    process.wait()
    assert not (project.root / OUT).exists()
    done = len(list(project.root.glob(".work/extract/*/net/*/done/*.json")))
    next(project.root.glob(".work/extract/*/net/*/store.zarr/test_logits/c/1/0")).write_bytes(b"")
    assert f"Resuming: {done - 1} of 24 shards" in project.run(*EXTRACT)
    assert contents(project.root / OUT) == contents(finished.root / OUT)


def test_a_cluster_that_loses_a_worker_gives_the_same_bytes(
    finished, project, start, monkeypatch, capsys
):
    from distributed import Client

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address, dask = f"tcp://127.0.0.1:{port}", (sys.executable, "-m", "dask")
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    start(*dask, "scheduler", "--port", str(port), *local)
    line = re.search(r"dask worker \S+ (.*)", (ROOT / "docs/pipeline.md").read_text())
    documented = (*dask, "worker", address, *line[1].split(), *local)
    with Client(address, timeout=60) as client:
        unlimited = start("env", "-u", "OMP_NUM_THREADS", *documented)
        client.wait_for_workers(1, timeout=60)
        assert [*client.run(os.getenv, "OMP_NUM_THREADS").values()] == [None]
        assert not any(x["memory_limit"] for x in client.scheduler_info()["workers"].values())
        client.retire_workers(list(client.nthreads()))
        unlimited.kill()
        workers = [start(*documented, pause="0.2") for _ in range(2)]
        client.wait_for_workers(2, timeout=60)
    project.set(cluster__scheduler=address)
    process = start(*EXTRACT)
    wait_for_shards(project, 4)
    workers[0].kill()
    assert process.wait(timeout=120) == 0
    assert contents(project.root / OUT) == contents(finished.root / OUT)
    # The worker that is left finds the rows that both wrote.
    monkeypatch.chdir(project.root)
    params._params.cache_clear()
    write_outputs(params.Paths("digits"), "net")
    assert "Reused 1,497 of 1,497 rows" in capsys.readouterr().out
    assert contents(project.root / OUT) == contents(finished.root / OUT)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_flat_when_the_data_grows_tenfold(project):
    script = (
        "import runpy, sys; sys.argv[1:] = ['net']; "
        "runpy.run_module('humanprior.stages.extract', run_name='__main__');"
    )
    script += "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    project.set(extract__shard_rows=512)
    peaks = []
    for rows in (3000, 30_000):
        arrays = {
            "test_pixels": np.zeros((rows, 32, 32, 3), np.uint8),
            "prompts": np.arange(10).astype(str),
        }
        write_store(project.root / "data/digits/images.zarr", "images", arrays)
        peaks.append(int(project.run(sys.executable, "-c", script).split()[-1]) / 1024)
    # The larger run reads 92 MB of pixels and writes 369 MB of features.
    assert peaks[1] - peaks[0] < 50
