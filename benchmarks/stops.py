"""How often the checks stop honest rows, and how often they catch each mistake."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.common import Result
from benchmarks.tasks import SETS, samples_of
from humanprior.data.diagnosis import findings_of
from humanprior.data.leakage import has_seen, remember_scores
from humanprior.data.sample import Sample

ROWS, DRAWS = (50, 100, 300), 100


def _is_stopped(sample: Sample) -> bool:
    return any(finding.stops for finding in findings_of(sample))


def _outcomes(sample: Sample, rows: int, seed: int) -> list[bool]:
    """Whether it stops: honest rows, two swapped classes, shuffled rows, and the fit's rows."""
    rng = np.random.default_rng(seed)
    order, columns = rng.permutation(len(sample)), np.arange(sample.n_classes)
    drawn, fitted = sample.take(order[:rows]), sample.take(order[rows : 2 * rows])
    pair = rng.choice(columns, 2, replace=False)
    columns[pair] = pair[::-1]
    return [
        _is_stopped(drawn) or has_seen(remember_scores(fitted.logits), drawn),
        _is_stopped(replace(drawn, logits=drawn.logits[:][:, columns])),
        _is_stopped(replace(drawn, logits=rng.permutation(drawn.logits[:]))),
        has_seen(remember_scores(drawn.logits), drawn),
    ]


def rates_of(sample: Sample) -> str:
    draws = [[_outcomes(sample, rows, seed) for seed in range(DRAWS)] for rows in ROWS]
    names = ("honest", "two classes swapped", "shuffled", "seen")
    rates = (", ".join(f"{x:.0%}" for x in own) for own in np.mean(draws, axis=1).T)
    return "; ".join(f"{name}: {own}" for name, own in zip(names, rates, strict=True))


def stops() -> Iterator[Result]:
    for name, dataset in SETS.items():
        *_, (model, sample) = samples_of(dataset)
        work = f"Draws of 50, 100 and 300 rows of {name} that are stopped, {model}"
        yield Result(work, rates_of(sample), f"{DRAWS} draws of each")
