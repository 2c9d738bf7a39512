"""Reading large CSV files, as whole processes beside pandas' bare read_csv."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import Result, command, fastest, overconfident, process


def _beside_pandas(work: str, table: Path, *arguments: object) -> Result:
    (ours, (_, peak, _)), (theirs, _) = fastest(
        lambda: command("evaluate", *arguments),
        lambda: process("import sys, pandas; pandas.read_csv(sys.argv[1])", table),
        rounds=5,
    )
    measured = f"{ours / theirs:.2f}×: {ours:.2f} s against {theirs:.2f} s; {peak:.0f} MB"
    return Result(work, measured, "pandas' read_csv")


def _scores(path: Path, rows: int, n_classes: int) -> tuple[pd.DataFrame, np.ndarray]:
    logits, labels = overconfident(rows, n_classes)
    ids = pd.Index([f"img_{row:06}.jpg" for row in range(rows)], name="image")
    frame = pd.DataFrame(logits, ids, [f"kind {i}b" for i in range(n_classes)])
    frame.to_csv(path)
    return frame, labels


def wide_csv() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as name:
        scores, labels = Path(name, "scores.csv"), Path(name, "labels.csv")
        frame, truth = _scores(scores, 10_000, 1000)
        pd.Series(frame.columns[truth], frame.index, name="label")[::-1].to_csv(labels)
        work = "evaluate on a 10,000 × 1,000 CSV"
        yield _beside_pandas(work, scores, "--logits", scores, "--labels", labels)


def long_csv() -> Iterator[Result]:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        scores, votes = Path(name, "scores.csv"), Path(name, "votes.csv")
        frame, truth = _scores(scores, 200_000, 10)
        items = rng.permutation(np.repeat(np.arange(len(frame)), 5))
        slips = rng.integers(1, 10, len(items)) * (rng.random(len(items)) < 0.2)
        answers = {
            "image": frame.index[items],
            "worker": [f"worker {who}" for who in rng.integers(0, 5000, len(items))],
            "label": frame.columns[(truth[items] + slips) % 10],
        }
        pd.DataFrame(answers).to_csv(votes, index=False)
        work = "evaluate on a million answers in a long table, with 200,000 × 10 scores in CSV"
        yield _beside_pandas(work, votes, "--logits", scores, "--votes", votes)
