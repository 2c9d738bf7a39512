"""A team's experiments in a project from `init`, beside an earlier release."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.common import EARLIER, Result, fastest, overconfident
from benchmarks.studies import checkout


def _project(code: Path, project: Path) -> Callable[..., None]:
    """Run the starter for stored scores on 2,000 rows. Return what runs commands in it."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    who = {
        f"GIT_{role}_{key}": "benchmark"
        for role in ("AUTHOR", "COMMITTER")
        for key in ("NAME", "EMAIL")
    }
    environment = os.environ | who | {"PATH": path, "PYTHONPATH": str(code)}

    def run(*command: str) -> None:
        subprocess.run(command, cwd=project, env=environment, check=True, capture_output=True)

    project.mkdir()
    run(sys.executable, "-m", "humanprior", "init", ".", "--study", "own-scores")
    logits, labels = overconfident(2000, 10)
    votes = np.random.default_rng(0).multinomial(5, 0.9 * np.eye(10)[labels] + 0.01)
    names = ",".join(f"class {name}" for name in "abcdefghij")
    for name, values in {"logits": logits, "votes": votes}.items():
        np.savetxt(project / f"inputs/{name}.csv", values, "%g", ",", header=names, comments="")
    run("dvc", "repro")
    run("git", "add", "--all")
    run("git", "commit", "--message", "Run the study")
    return run


def _experiment(run: Callable[..., None], key: str) -> Callable[[], None]:
    """Each call tries a new value, so that DVC's cache has no answer."""
    values = count(11)
    return lambda: run("dvc", "exp", "run", "-S", f"{key}=0.{next(values)}")


def experiments() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        projects = [
            _project(checkout(Path(folder, commit), commit), Path(folder, f"project-{commit}"))
            for commit in ("HEAD", EARLIER)
        ]
        for work, key in {"tuning": "tune.smoothing", "shipping": "ship.max_error"}.items():
            works = (_experiment(run, key) for run in projects)
            (ours, _), (earlier, _) = fastest(*works, rounds=2)
            yield Result(
                f"A {work} experiment with dvc exp run; 2,000 synthetic stored rows",
                f"{earlier / ours:.1f}× as fast: {ours:.1f} s against {earlier:.1f} s",
                f"Release {EARLIER}",
            )
