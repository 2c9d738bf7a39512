"""The paper's bounds beside what is measured."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from humanprior.calibrators.methods.hpc import HPC
from humanprior.core.numerics import safe_log
from humanprior.errors import quietly
from humanprior.evaluation import score_sample
from humanprior.experiments.base import ResultTables
from humanprior.experiments.lemmas import lemmas
from humanprior.io import settings as base
from humanprior.io.settings import Count
from humanprior.priors.human import human_prior
from humanprior.study import keys
from humanprior.study.tuning import Tuned

DELTA = 0.01


class Settings(base.Settings):
    # The numbers of votes at which Theorem 2 is checked.
    annotations: list[Count] = Field(default=[1000, 8000, 64000, 608000], min_length=1)
    resamples: Count = 1000


@dataclass(frozen=True)
class Result(ResultTables):
    """Theorem 1 needs labels, and Theorem 2 needs votes."""

    lemmas: pd.DataFrame
    theorem_1: pd.DataFrame | None = None
    theorem_2: pd.DataFrame | None = None


def _theorem_1(tuned: Tuned) -> pd.DataFrame:
    """ECE(p′) ≤ (1 − α)·ECE(p) + α·H(C), at hpc's β, for a grid of α and for hpc's own."""
    rows = []
    for seed, split in tuned.study.splits.items():
        calibration = tuned.study.sample.take(split.calibration)
        scored = tuned.study.sample.take(tuned.study.few_enough(split.scored))
        fitted: Any = tuned.calibrators(seed)[keys.HPC]
        entropy = -(fitted.prior_.matrix * safe_log(fitted.prior_.matrix)).sum()
        alphas = [*np.linspace(0, 1, 11), fitted.alpha_]
        fixed = (
            HPC(fitted.prior_, alpha=a, beta=fitted.beta_, smoothing=0, max_accuracy_drop=1)
            for a in alphas
        )
        errors = [score_sample(scored, c.fit_sample(calibration)).summary()["ece"] for c in fixed]
        for i, (alpha, error) in enumerate(zip(alphas, errors, strict=True)):
            rows.append((seed, alpha, i == 11, error, (1 - alpha) * errors[0] + alpha * entropy))
    return pd.DataFrame(rows, columns=["seed", "alpha", "fitted", "ece", "bound"])


def _theorem_2(tuned: Tuned, settings: Settings) -> pd.DataFrame:
    """The error of a prior from N votes, redrawn evenly by class from all of the study's votes."""
    sample, rng, rows = tuned.study.sample, np.random.default_rng(0), []
    with quietly():
        truth = human_prior(sample.votes, sample.labels).matrix
    k = len(truth)
    for count in (count for count in settings.annotations if count >= k):
        draws = (
            rng.multinomial(count // k, truth) / (count // k) for _ in range(settings.resamples)
        )
        errors = [np.linalg.norm(draw - truth) for draw in draws]
        bound = np.sqrt(2 * k * k * np.log(2 * k / DELTA) / count)
        rows.append((count, np.mean(errors), np.quantile(errors, 1 - DELTA), bound))
    return pd.DataFrame(rows, columns=["annotations", "mean_error", "quantile_error", "bound"])


def run(tuned: Tuned, settings: Settings) -> Result:
    sample = tuned.study.sample
    return Result(
        lemmas(),
        None if sample.labels is None else _theorem_1(tuned),
        None if sample.votes is None else _theorem_2(tuned, settings),
    )
