"""What the benchmarks share: a result row, fair timing, and data."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from humanprior.core.numerics import softmax
from humanprior.core.types import Array
from humanprior.data.sample import Sample
from humanprior.io.download import MIRROR, Downloader
from humanprior.reader.datasets import Dataset, Folders

ROOT = Path(__file__).resolve().parents[1]
# The release that we time ourselves against.
EARLIER = "4e95602"
PAGE = "docs/appendix/benchmarks.md"


@dataclass(frozen=True)
class Result:
    """One row of the page: the work, our figures, and the peer that they are set beside."""

    work: str
    measured: str
    beside: str = ""


def fastest(*works: Callable[[], Any], rounds: int = 3) -> list[tuple[float, Any]]:
    """Each one's best time and its result. They take turns, so a busy moment hits all alike."""
    best: list[tuple[float, Any]] = [(np.inf, None)] * len(works)
    for _ in range(rounds):
        for index, work in enumerate(works):
            start = time.perf_counter()
            result = work()
            best[index] = min(best[index][0], time.perf_counter() - start), result
    return best


def process(script: str, *arguments: Any) -> tuple[float, float, str]:
    """The seconds, peak memory in MB and standard error of a Python script, on Linux."""
    peak = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", f"{script}\n{peak}", *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=ROOT,
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - start, int(done.stdout.split()[-1]) * 1024 / 1e6, done.stderr


def command(*arguments: Any) -> tuple[float, float, str]:
    return process("from humanprior.cli.main import main; main()", *arguments)


def overconfident(rows: int, n_classes: int, seed: int = 0) -> tuple[Array, Array]:
    """float32 logits, and labels that follow them at β = 0.5 and are sometimes the next class."""
    rng = np.random.default_rng(seed)
    logits = 8 * rng.standard_normal((rows, n_classes), np.float32)
    labels = (softmax(0.5 * logits).cumsum(axis=1) < rng.random((rows, 1), np.float32)).sum(axis=1)
    return logits, (labels + (rng.random(rows) < 0.01)) % n_classes


def banded_prior(n_classes: int) -> Array:
    noise = np.random.default_rng(0).dirichlet(np.ones(n_classes), n_classes)
    return 0.85 * np.eye(n_classes) + 0.1 * np.roll(np.eye(n_classes), 1, axis=1) + 0.05 * noise


def downloader() -> Downloader:
    return Downloader(ROOT / ".work/downloads", os.environ.get(MIRROR))


def loaded(dataset: Dataset) -> Sample:
    """Download a data set, and read its rows."""
    with tempfile.TemporaryDirectory() as name:
        downloader().fetch_into(dataset.sources(), Path(name))
        return dataset.load(Folders(Path(name), Path(name)))[0]
