"""Shift on a data set whose rows come at several levels of corruption, each with its own votes."""

from dataclasses import replace

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.core.types import Array
from humanprior.experiments.shift import CLEAN, Result, ShiftedSet, fit_shift_aware, score_shift
from humanprior.study.prior_specs import build_priors
from humanprior.study.splits import Split
from humanprior.study.tuning import Tuned, tune

ORIGIN = "published"


def _fitted_on(tuned: Tuned, backbone: str, rows: Array) -> Tuned:
    """Every prior and method again, on only those calibration rows."""
    splits = {
        seed: Split(
            np.intersect1d(x.calibration, rows), x.scored, np.intersect1d(x.conformal, rows)
        )
        for seed, x in tuned.study.splits.items()
    }
    study = replace(
        tuned.study,
        backbones={backbone: tuned.study.backbones[backbone]},
        splits=splits,
        priors=build_priors(tuned.study.prior_specs, tuned.study.source, splits),
    )
    return replace(tuned, study=study, fitted=tune(study, list(tuned.variants.values())))


def graded_shift(
    tuned: Tuned, backbone: str, severity: Array, coverage: float
) -> tuple[Result, dict[int, Calibrator]]:
    """Methods are fitted at the mildest level. Shift-aware HPC sees all, and is told which."""
    sample = replace(tuned.study.backbones[backbone], features=severity[:, None].astype(float))
    rows = {seed: sample.take(split.calibration) for seed, split in tuned.study.splits.items()}
    aware = fit_shift_aware(tuned, rows)
    levels = {int(level): np.flatnonzero(severity == level) for level in np.unique(severity)}
    sets = (
        ShiftedSet("noise" if level else CLEAN, level, rows, sample.take(rows))
        for level, rows in levels.items()
    )
    mild = _fitted_on(tuned, backbone, levels[0])
    return score_shift(mild, backbone, ORIGIN, sample, sets, aware, coverage), aware
