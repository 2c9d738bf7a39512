"""Whole studies through DVC: at ImageNet's size, on a busy machine, and with nothing to do."""

import contextlib
import io
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import ROOT, Result, fastest
from humanprior.io.settings import read_yaml
from humanprior.pipeline.project_files import as_yaml


def checkout(folder: Path, commit: str = "HEAD") -> Path:
    """Copy a commit into a folder, and compile it so that no run pays for that."""
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
    return folder


def repro(project: Path, *stages: str) -> tuple[float, float]:
    """The seconds, and the peak memory in GB of all its processes together."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["git", "init", "--quiet"], cwd=project, check=True)
    start, peak, log = time.perf_counter(), 0, project / ".git/log"
    with log.open("w") as file:
        environment = os.environ | {"PATH": path}
        running = psutil.Popen(
            ["dvc", "repro", *stages], cwd=project, env=environment, stdout=file, stderr=file
        )
        while running.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [running, *running.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))
            time.sleep(0.05)
    if running.returncode:
        raise RuntimeError(log.read_text()[-3000:])
    return time.perf_counter() - start, peak / 1e9


def set_params(project: Path, **sections: object) -> None:
    """Replace whole sections of a project's params.yaml."""
    file = project / "params.yaml"
    file.write_text(as_yaml(read_yaml(file) | sections), encoding="utf-8")


def imagenet_sized_project(project: Path, rows: int = 50_000, width: int = 512) -> Path:
    """The imagenet preset's methods and split, on one synthetic backbone and one encoder.

    Classes come in families of ten, which the model and the encoder both confuse.
    """
    checkout(project)
    rng, labels = np.random.default_rng(0), np.arange(rows) % 1000
    centres = rng.normal(size=(1000, width)) + rng.normal(size=(100, width)).repeat(10, axis=0)
    centres = (centres / np.linalg.norm(centres, axis=1, keepdims=True)).astype(np.float32)
    seen, embedded = (
        centres[labels] + 0.2 * rng.standard_normal((rows, width), np.float32) for _ in range(2)
    )
    arrays = {"logits": 35 * seen @ centres.T, "features": embedded, "labels": labels}
    for name, values in arrays.items():
        np.save(project / f"inputs/{name}.npy", values)
    params = read_yaml(ROOT / "params.yaml")
    files = {"logits": {"net": "logits.npy"}, "features": {"encoder": "features.npy"}}
    params["study"] = params["studies"]["imagenet"] | {
        "data": {"kind": "scores", "labels": "labels.npy", **files},
        "models": ["net", "encoder"],
        # Four priors, as in the preset. Those from text need CLIP itself.
        "priors": {
            "centroid": {"kind": "centroid", "encoder": "encoder"},
            "neighbour": {"kind": "neighbour", "encoder": "encoder"},
            "uniform": {"kind": "uniform", "of": "centroid"},
            "shuffled": {"kind": "shuffled", "of": "centroid"},
        },
        "main_prior": "centroid",
        "proxy_prior": "centroid",
    }
    set_params(project, study=params["study"])
    return project


def imagenet_size() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        seconds, gigabytes = repro(imagenet_sized_project(Path(folder)))
    yield Result(
        "Every stage of the imagenet preset; synthetic 50,000 × 1,000 scores, five seeds",
        f"{seconds / 60:.1f} minutes; {gigabytes:.1f} GB",
    )


@contextlib.contextmanager
def _busy(count: int) -> Iterator[None]:
    loop = [sys.executable, "-c", "print(flush=True)\nwhile True: pass"]
    processes = [subprocess.Popen(loop, stdout=subprocess.PIPE) for _ in range(count)]
    try:
        for process in processes:
            assert process.stdout
            process.stdout.readline()
        yield
    finally:
        for process in processes:
            process.kill()
            process.communicate()


def digits() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        first, _ = repro(quiet := checkout(Path(folder, "quiet")))
        [(idle, _)] = fastest(lambda: repro(quiet))
        with _busy(2):
            busy, _ = repro(checkout(Path(folder, "busy")))
    yield Result(
        "The whole digits study, beside two synthetic busy processes",
        f"{busy / first:.1f}×: {busy:.0f} s against {first:.0f} s",
        "A quiet machine",
    )
    yield Result("dvc repro of digits, with nothing to do", f"{idle:.1f} s")
