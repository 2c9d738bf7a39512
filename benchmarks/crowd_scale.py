"""The time and memory of consensus on synthetic answers, beside Dawid–Skene and CROWDLAB."""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import crowd_peers
from benchmarks.common import Result, command, process
from benchmarks.crowd_data import Case

_ANNOTATORS, _EACH = 100, 5
_TIMED = """
import sys, time, numpy as np, pandas as pd
logits, votes = np.load(sys.argv[1]), pd.read_csv(sys.argv[2])
{setup}
start = time.perf_counter()
{call}
print(time.perf_counter() - start, file=sys.stderr)
"""


def _world(n_items: int, n_classes: int) -> Case:
    rng, item = np.random.default_rng(0), np.arange(n_items).repeat(_EACH)
    truth = rng.integers(n_classes, size=n_items)
    logits = rng.standard_normal((n_items, n_classes), np.float32)
    logits[np.arange(n_items), truth] += 1 + np.log(n_classes) / 2
    who = (
        rng.integers(_ANNOTATORS, size=(n_items, 1)) + 7 * np.arange(_EACH)
    ).ravel() % _ANNOTATORS
    is_right = rng.random(len(item)) < rng.uniform(0.6, 0.95, _ANNOTATORS)[who]
    said = np.where(is_right, truth[item], rng.integers(n_classes, size=len(item)))
    votes = pd.DataFrame({"item": item, "annotator": who, "label": said})
    name = f"{len(item):,} answers, {n_items:,} × {n_classes:,}"
    return Case(name, votes, truth, n_classes, 3 * logits)


@contextlib.contextmanager
def _files(case: Case) -> Iterator[tuple[Path, Path]]:
    with tempfile.TemporaryDirectory() as name:
        scores, votes = Path(name, "z.npy"), Path(name, "votes.csv")
        np.save(scores, np.asarray(case.logits))
        case.votes.to_csv(votes, index=False)
        yield scores, votes


def _timed(setup: str, call: str, files: tuple[Path, Path]) -> tuple[float, float]:
    """Give the seconds of one call, and the peak memory in MB of a process that makes it."""
    _, megabytes, printed = process(_TIMED.format(setup=setup, call=call), *files)
    return float(printed.split()[-1]), megabytes


def million_answers() -> Iterator[Result]:
    case = _world(200_000, 10)
    with _files(case) as files:
        peer, peer_megabytes = _timed(
            "from crowdkit.aggregation import DawidSkene",
            "DawidSkene().fit(votes.rename(columns={'item': 'task', 'annotator': 'worker'}))",
            files,
        )
        for kind, scores in (("No scores", "None"), ("With scores", "logits")):
            call = f"consensus({scores}, votes)"
            seconds, megabytes = _timed("from humanprior import consensus", call, files)
            yield Result(
                f"{kind}; {case.name}",
                f"{seconds / peer:.2f}× its time: {seconds:.1f} s; {megabytes:,.0f} MB",
                f"Dawid–Skene {peer:.1f} s; {peer_megabytes:,.0f} MB",
            )


def _whole_command(case: Case) -> tuple[float, float]:
    with _files(case) as (scores, votes):
        out = votes.with_name("out.parquet")
        return command("consensus", "--logits", scores, "--votes", votes, "--out", out)[:2]


def consensus_at_scale() -> Iterator[Result]:
    for case in (_world(200_000, 10), _world(10_000, 1000)):
        seconds, megabytes = _whole_command(case)
        start = time.perf_counter()
        crowd_peers.crowdlab(case)
        peer = time.perf_counter() - start
        yield Result(
            f"consensus, whole command; {case.name}",
            f"{seconds / peer:.2f}× its time: {seconds:.1f} s against {peer:.0f} s; "
            f"{megabytes:,.0f} MB",
            "CROWDLAB, in memory",
        )
    case = _world(200_000, 1000)
    seconds, megabytes = _whole_command(case)
    yield Result(f"consensus, whole command; {case.name}", f"{megabytes:,.0f} MB; {seconds:.0f} s")
