"""The paper's bounds beside what is measured."""

from typing import Any

import numpy as np
import pandas as pd

from humanprior.calibrators.methods.hpc import HPC
from humanprior.core.numerics import safe_log
from humanprior.errors import quietly
from humanprior.evaluation import score_sample
from humanprior.experiments.lemmas import lemmas
from humanprior.experiments.specs import Theory
from humanprior.io.tables import Tables
from humanprior.priors.human import human_prior
from humanprior.study.tuning import Tuned

DELTA = 0.01


def _theorem_1(tuned: Tuned) -> pd.DataFrame:
    """ECE(p′) ≤ (1 − α)·ECE(p) + α·H(C), at hpc's β, for a grid of α and for hpc's own."""
    rows = []
    for seed in tuned.study.splits:
        calibration, scored = tuned.study.parts(seed)
        fitted: Any = tuned.calibrators(seed)["hpc"]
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


def _theorem_2(tuned: Tuned, settings: Theory) -> pd.DataFrame:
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


def theory(tuned: Tuned, settings: Theory) -> Tables:
    tables = {"lemmas": lemmas()}
    if tuned.study.sample.labels is not None:
        tables["theorem_1"] = _theorem_1(tuned)
    if tuned.study.sample.votes is not None:
        tables["theorem_2"] = _theorem_2(tuned, settings)
    return tables
