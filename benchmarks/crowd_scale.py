"""The time and memory of consensus on synthetic answers, beside CROWDLAB."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import crowd_peers
from benchmarks.common import Result, command
from humanprior.core.numerics import softmax
from humanprior.core.types import Array
from humanprior.data.targets import Answers

_ANNOTATORS, _EACH = 100, 5


def _world(n_items: int, n_classes: int) -> tuple[Array, Answers]:
    rng, item = np.random.default_rng(0), np.arange(n_items).repeat(_EACH)
    truth = rng.integers(n_classes, size=n_items)
    logits = rng.standard_normal((n_items, n_classes), np.float32)
    logits[np.arange(n_items), truth] += 1 + np.log(n_classes) / 2
    who = (
        rng.integers(_ANNOTATORS, size=(n_items, 1)) + 7 * np.arange(_EACH)
    ).ravel() % _ANNOTATORS
    is_right = rng.random(len(item)) < rng.uniform(0.6, 0.95, _ANNOTATORS)[who]
    said = np.where(is_right, truth[item], rng.integers(n_classes, size=len(item)))
    return 3 * logits, Answers(logits.shape, item, said, np.ones(len(item)), who)


def _ours(logits: Array, answers: Answers) -> tuple[float, float, str]:
    with tempfile.TemporaryDirectory() as name:
        scores, votes, out = (Path(name) / x for x in ("z.npy", "votes.csv", "out.parquet"))
        np.save(scores, logits)
        table = {"item": answers.item, "annotator": answers.annotator, "label": answers.label}
        pd.DataFrame(table).to_csv(votes, index=False)
        return command("consensus", "--logits", scores, "--votes", votes, "--out", out)


def consensus_at_scale() -> Iterator[Result]:
    for n_items, n_classes in ((200_000, 10), (10_000, 1000)):
        logits, answers = _world(n_items, n_classes)
        seconds, megabytes, _ = _ours(logits, answers)
        table, probs, start = crowd_peers.wide(answers), softmax(logits), time.perf_counter()
        crowd_peers.crowdlab(table, probs)
        peer = time.perf_counter() - start
        yield Result(
            f"consensus, whole command; {len(answers.item):,} answers, {n_items:,} × {n_classes:,}",
            f"{peer / seconds:.1f}× faster: {seconds:.1f} s against {peer:.0f} s; "
            f"{megabytes:,.0f} MB",
            "CROWDLAB, in memory",
        )
    seconds, megabytes, _ = _ours(*_world(200_000, 1000))
    yield Result(
        "consensus, whole command; 1,000,000 answers, 200,000 × 1,000",
        f"{megabytes:,.0f} MB; {seconds:.0f} s",
    )
