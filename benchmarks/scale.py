"""Large inputs and whole processes. Memory is read from /proc, so these need Linux."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import Result, banded_prior, command, fastest, overconfident, process
from humanprior.io import store


def _three_commands(folder: Path, rows: int) -> tuple[float, float]:
    logits, labels = folder / f"{rows}.zarr", folder / "labels.npy"
    writer, (block, answers) = (
        store.ShardWriter(logits, (rows, 1000), np.float32),
        overconfident(20_000, 1000),
    )
    # One block, with its classes turned each time, stands in for fresh rows.
    for turn in range(rows // len(block)):
        writer.append(np.roll(block, turn, axis=1))
    np.save(labels, (answers + np.arange(rows // len(block))[:, None]).ravel() % 1000)
    model, both = folder / "model.hpc", ("--logits", logits, "--labels", labels)
    runs = [
        command("fit", *both, "--prior", folder / "prior.npy", "--out", model),
        command("apply", model, "--logits", logits, "--out", folder / "out.zarr"),
        command("evaluate", "--calibrator", model, *both),
    ]
    times, peaks, printed = zip(*runs, strict=True)
    assert all("slab" in text for text in printed), "A command showed no progress."
    return sum(times), max(peaks)


def million_rows() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as name:
        np.save(Path(name, "prior.npy"), banded_prior(1000))
        (tenth, _), (whole, peak) = (_three_commands(Path(name), n) for n in (100_000, 1_000_000))
    yield Result(
        "fit, apply and evaluate; 1,000,000 × 1,000 in Zarr",
        f"{peak:.0f} MB; {whole / tenth:.1f}×: {whole:.0f} s against {tenth:.1f} s",
        "A tenth of the rows",
    )


_MANY_CLASSES = """
import sys, numpy as np, humanprior as hp
k, rng = 21_843, np.random.default_rng(0)
prior = hp.centroid_prior(rng.standard_normal((k, 64), np.float32), np.arange(k), top_k=15)
logits, labels = rng.standard_normal((1000, k), np.float32), rng.integers(0, k, 1000)
logits[np.arange(1000), np.where(rng.random(1000) < 0.8, labels, labels - 1)] += 20
hp.HPC(prior).fit(logits, labels).save(sys.argv[1])
assert np.allclose(hp.load(sys.argv[1]).predict_proba(logits).sum(axis=1), 1, atol=1e-3)
"""


def many_classes() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as name:
        taken, peak, _ = process(_MANY_CLASSES, path := Path(name, "model.hpc"))
        size, dense = path.stat().st_size / 1e6, 4 * 21_843**2 / 1e6
    measured = (
        f"{size:.1f} MB file; {peak:.0f} MB of memory, where a dense prior alone takes "
        f"{dense:,.0f} MB; {taken:.0f} s"
    )
    yield Result("K=21,843, top-15 prior: build, fit, apply", measured)


_EMBEDDINGS = """
import sys, numpy as np
rng = np.random.default_rng(0)
labels = rng.integers(0, 100, 100_000)
x = rng.standard_normal((100_000, 384), np.float32)
x += 0.3 * rng.standard_normal((100, 384), np.float32)[labels]
"""
_OURS = "import humanprior; np.save(sys.argv[1], humanprior.neighbour_prior(x, labels))"
# On unit vectors the Euclidean order is the cosine's, and that metric has its fastest code.
_THEIRS = """
from sklearn.neighbors import NearestNeighbors
x /= np.linalg.norm(x, axis=1, keepdims=True)
found = NearestNeighbors(n_neighbors=10, algorithm="brute").fit(x).kneighbors(return_distance=False)
pairs = 100 * labels[:, None] + labels[found]
counts = np.bincount(pairs.ravel(), minlength=10_000).reshape(100, 100)
np.save(sys.argv[1], counts / counts.sum(axis=1, keepdims=True))
"""


def neighbours() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as name:
        paths = Path(name, "ours.npy"), Path(name, "theirs.npy")
        (ours, peak, _), (theirs, _, _) = map(
            process, (_EMBEDDINGS + _OURS, _EMBEDDINGS + _THEIRS), paths
        )
        error = np.abs(np.load(paths[0]) - np.load(paths[1])).max()
    measured = (
        f"{theirs / ours:.1f}× faster: {ours:.0f} s against {theirs:.0f} s; {peak:.0f} MB; priors "
        f"within {error:.0e}"
    )
    yield Result("Neighbour prior; 100,000 × 384", measured, "scikit-learn")


def small_apply() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as name:
        folder, (logits, labels) = Path(name), overconfident(1000, 10)
        for key, values in {"logits": logits, "labels": labels, "prior": banded_prior(10)}.items():
            np.save(folder / key, values)
        np.savetxt(folder / "logits.csv", logits, delimiter=",")
        command(
            "fit",
            *(f"--{key}={folder / key}.npy" for key in ("logits", "labels", "prior")),
            "--out",
            folder / "m",
        )
        (npy, _), (csv, _) = fastest(
            *(
                partial(
                    command,
                    "apply",
                    folder / "m",
                    "--logits",
                    folder / f"logits.{kind}",
                    "--out",
                    folder / f"out.{kind}",
                )
                for kind in ("npy", "csv")
            )
        )
    yield Result(
        "humanprior apply on 1,000 rows, whole process",
        f"{npy:.2f} s for .npy; {csv:.2f} s for CSV",
    )
