"""What the correction costs, beside a forward pass."""

import time
import tracemalloc
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from humanprior.calibrators.methods.hpc import HPC
from humanprior.io.settings import Count, Settings
from humanprior.study.experiments.base import ResultTables


class TimingSettings(Settings):
    """These are the keys of `timing:` in params.yaml."""

    run: bool = True
    batches: list[Count] = Field(default=[32, 128, 512], min_length=1)
    classes: list[Annotated[int, Field(ge=2, le=8192)]] = Field(default=[10, 100, 1000])


@dataclass(frozen=True)
class TimingTables(ResultTables):
    """The table gives the time and the memory of a correction, by batch size and class count."""

    timing: pd.DataFrame


@dataclass(frozen=True)
class ForwardPass:
    """This holds a model's seconds by batch size, and the columns that say what ran where."""

    seconds: Mapping[int, float]
    columns: Mapping[str, str]


def seconds(work: Callable[[], Any], budget: float = 0.03, at_least: int = 5) -> float:
    """Return the median of repeated runs."""
    times: list[float] = []
    while len(times) < at_least or sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def _peak_bytes(work: Callable[[], Any]) -> int:
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def measure(settings: TimingSettings, own_classes: int, model: ForwardPass) -> TimingTables:
    """Logits and priors are random here: the cost does not depend on their values."""
    rng, rows = np.random.default_rng(0), []
    for n_classes in sorted({*settings.classes, own_classes}):
        prior = rng.dirichlet(np.ones(n_classes), n_classes)
        logits = rng.normal(0, 3, (max(settings.batches), n_classes)).astype(np.float32)
        calibrator = HPC(prior, alpha=0.5, beta=0.5, max_accuracy_drop=1)
        calibrator.fit(logits, logits.argmax(axis=1))
        for batch in settings.batches:

            def correct(batch: Any = logits[:batch], calibrator: HPC = calibrator) -> None:
                calibrator.predict_proba(batch)

            taken, forward = seconds(correct), model.seconds.get(batch, np.nan)
            rows.append(
                {
                    "classes": n_classes,
                    "batch": batch,
                    "correction_ms": 1000 * taken,
                    "forward_ms": 1000 * forward,
                    "overhead": taken / forward,
                    "working_mb": _peak_bytes(correct) / 1e6,
                    "prior_mb": prior.astype(np.float32).nbytes / 1e6,
                }
            )
    return TimingTables(pd.DataFrame(rows).assign(**model.columns))
