"""Change one setting at a time, on the featured backbone."""

import pandas as pd

from humanprior.evaluation import score_sample
from humanprior.experiments.specs import Sweeps
from humanprior.experiments.tuning import Tuned
from humanprior.io.tables import Tables


def sweeps(tuned: Tuned, settings: Sweeps) -> Tables:
    study, rows = tuned.study, []
    for seed in study.splits:
        calibration, scored = study.parts(seed)
        prior = study.priors[study.main_prior][seed]
        for alpha in settings.alpha:
            fitted = tuned.variants["hpc"].fit(calibration, prior, alpha=alpha, max_accuracy_drop=1)
            rows.append({"seed": seed, "alpha": alpha, **score_sample(scored, fitted).summary()})
    return {"alpha_sweep": pd.DataFrame(rows)}
