"""Whole commands beside those of the first release, on random data. Needs the git history."""

import functools
import io
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import ROOT, Result, banded_prior, command, fastest, overconfident
from humanprior import load

RELEASE = "289d80b"


def checkout(commit: str, folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
    return folder


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


@functools.cache
def _release() -> Path:
    return checkout(RELEASE, Path(_scratch().name, "release"))


def _saved(**arrays: Any) -> list[Any]:
    """Each array in a file, as the options that name them."""
    options: list[Any] = []
    for name, values in arrays.items():
        np.save(path := Path(_scratch().name, f"{name}.npy"), values)
        options += [f"--{name}", path]
    return options


def _beside_release(work: str, times: float, out: str, *arguments: Any) -> tuple[Result, str]:
    """Also what our command printed on standard error."""
    (ours, (_, _, said)), (theirs, _) = fastest(
        *(
            functools.partial(
                command, *arguments, "--out", Path(_scratch().name, x + out), code=code
            )
            for x, code in (("new-", ROOT), ("old-", _release()))
        ),
        rounds=2,
    )
    measured = f"{theirs / ours:.1f}×: {ours:.1f} s against {theirs:.1f} s"
    return Result(work, f"{times:g}× the first release", measured, theirs >= times * ours), said


def _seconds_until(words: str, *arguments: Any) -> float:
    """Until our command prints a line that starts with these words."""
    start, line = time.perf_counter(), [sys.executable, "-m", "humanprior", *arguments]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as running:
        assert running.stdout
        return min(
            [time.perf_counter() - start for x in running.stdout if x.startswith(words.encode())]
        )


def compare_command() -> Iterator[Result]:
    logits, labels = overconfident(2000, 10)
    votes = np.random.default_rng(0).multinomial(20, banded_prior(10)[labels])
    given = _saved(logits=logits, labels=labels, votes=votes)
    result, _ = _beside_release("compare; 2,000 × 10 with votes", 2.5, "report", "compare", *given)
    advised = _seconds_until("To match", "compare", *given, "--out", Path(_scratch().name, "early"))
    yield replace(result, measured=f"{result.measured}; it recommends after {advised:.1f} s")


def auto_command() -> Iterator[Result]:
    logits, labels = overconfident(5000, 1000)
    given = _saved(logits=logits, labels=labels, prior=banded_prior(1000))
    work = "fit --method auto; 5,000 × 1,000 with a dense prior"
    result, said = _beside_release(work, 4, "auto.hpc", "fit", "--method", "auto", *given)
    files = (Path(_scratch().name, f"{x}-auto.hpc") for x in ("new", "old"))
    ours, theirs = (-load(file).score(logits, labels) for file in files)
    yield Result(
        work,
        f"{result.target}, with progress",
        f"{result.measured}; NLL {ours:.4f} against {theirs:.4f}",
        result.met and "passes" in said,
    )


def auto_on_every_row() -> Iterator[Result]:
    found = []
    for rows in (20_000, 60_000):
        logits, labels = overconfident(rows, 1000)
        given = _saved(logits=logits, labels=labels, prior=banded_prior(1000))
        out = Path(_scratch().name, "large.hpc")
        seconds, megabytes, said = command("fit", "--method", "auto", *given, "--out", out)
        found.append((rows, seconds, megabytes, "evenly spaced" in said))
    yield Result(
        "fit --method auto; past 8 million logits",
        "the final fit uses every row; three times the rows take under 1.3× the memory",
        "; ".join(f"{rows:,} × 1,000: {mb:,.0f} MB, {s:.0f} s" for rows, s, mb, _ in found),
        found[1][2] < 1.3 * found[0][2] and not any(left_out for *_, left_out in found),
    )


def apply_to_csv() -> Iterator[Result]:
    logits, labels = overconfident(1_000_000, 10)
    small = _saved(logits=logits[:5000], labels=labels[:5000], prior=banded_prior(10))
    command("fit", *small, "--out", saved := Path(_scratch().name, "ten.hpc"), code=_release())
    work = "apply to CSV; 1,000,000 × 10"
    yield _beside_release(work, 4, "probs.csv", "apply", saved, *_saved(logits=logits))[0]
