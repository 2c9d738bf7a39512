"""Whole commands on random data, each timed as a process of its own."""

import functools
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import Result, banded_prior, command, fastest, overconfident
from humanprior import load


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def _saved(**arrays: Any) -> list[Any]:
    """Each array in a file, as the options that name them."""
    options: list[Any] = []
    for name, values in arrays.items():
        np.save(path := Path(_scratch().name, f"{name}.npy"), values)
        options += [f"--{name}", path]
    return options


def _seconds(out: str, *arguments: Any) -> float:
    path = Path(_scratch().name, out)
    [(seconds, _)] = fastest(lambda: command(*arguments, "--out", path), rounds=2)
    return seconds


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
    seconds = _seconds("report", "compare", *given)
    advised = _seconds_until("To match", "compare", *given, "--out", Path(_scratch().name, "early"))
    measured = f"{seconds:.1f} s; it recommends after {advised:.1f} s"
    yield Result("compare; 2,000 × 10 with votes", measured)
    quick = _seconds("quick", "compare", "--quick", *given)
    yield Result(
        "compare --quick, on the same rows", f"{quick / seconds:.2f}×: {quick:.1f} s", "compare"
    )


def intervals() -> Iterator[Result]:
    logits, labels = overconfident(50_000, 10)
    votes = np.random.default_rng(0).multinomial(20, banded_prior(10)[labels])
    given = _saved(logits=logits, labels=labels, votes=votes)
    [(seconds, _)] = fastest(lambda: command("evaluate", "--intervals", *given), rounds=2)
    yield Result("evaluate --intervals; 50,000 × 10 with labels and votes", f"{seconds:.1f} s")


def auto_command() -> Iterator[Result]:
    logits, labels = overconfident(5000, 1000)
    given = _saved(logits=logits, labels=labels, prior=banded_prior(1000))
    work = "fit --method auto; 5,000 × 1,000 with a dense prior"
    seconds = _seconds("auto.hpc", "fit", "--method", "auto", *given)
    loss = -load(Path(_scratch().name, "auto.hpc")).score(logits, labels)
    yield Result(work, f"{seconds:.1f} s; NLL {loss:.4f}")


def auto_on_every_row() -> Iterator[Result]:
    found = []
    for rows in (20_000, 60_000):
        logits, labels = overconfident(rows, 1000)
        given = _saved(logits=logits, labels=labels, prior=banded_prior(1000))
        out = Path(_scratch().name, "large.hpc")
        seconds, megabytes, said = command("fit", "--method", "auto", *given, "--out", out)
        assert "evenly spaced" not in said, "The final fit left rows out."
        found.append((rows, seconds, megabytes))
    yield Result(
        "fit --method auto; past 8 million logits",
        "; ".join(f"{rows:,} × 1,000: {mb:,.0f} MB, {s:.0f} s" for rows, s, mb in found),
    )


def apply_to_csv() -> Iterator[Result]:
    logits, labels = overconfident(1_000_000, 10)
    small = _saved(logits=logits[:5000], labels=labels[:5000], prior=banded_prior(10))
    command("fit", *small, "--out", saved := Path(_scratch().name, "ten.hpc"))
    seconds = _seconds("probs.csv", "apply", saved, *_saved(logits=logits))
    yield Result("apply to CSV; 1,000,000 × 10", f"{seconds:.1f} s")
