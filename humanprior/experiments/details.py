"""A closer look at the featured backbone."""

import numpy as np
import pandas as pd

from humanprior.evaluation import score_sample
from humanprior.experiments.tuning import Tuned
from humanprior.io.tables import Tables
from humanprior.metrics import calibration
from humanprior.priors.similarity import compare_priors

_HEAT_MAP_CLASSES = 20


def _prior_entries(tuned: Tuned) -> pd.DataFrame:
    """The main prior, cut down to the most confused pairs' classes where there are many."""
    study = tuned.study
    matrix = study.priors[study.main_prior][study.first_seed].matrix
    off = matrix - np.diag(matrix.diagonal())
    firsts = np.argsort(-off.max(axis=1), kind="stable")
    shown = list(dict.fromkeys(np.column_stack([firsts, off.argmax(axis=1)[firsts]]).ravel()))
    shown = shown[:_HEAT_MAP_CLASSES] if len(shown) > _HEAT_MAP_CLASSES else sorted(shown)
    return pd.DataFrame(
        [(study.classes[i], study.classes[j], matrix[i, j]) for i in shown for j in shown],
        columns=["true_class", "reported_class", "share"],
    )


def _prior_similarity(tuned: Tuned) -> pd.DataFrame:
    """Each prior against the main one, averaged over seeds."""
    study = tuned.study
    rows = [
        {"prior": name, **compare_priors(prior, study.priors[study.main_prior][seed])}
        for name, by_seed in study.priors.items()
        for seed, prior in by_seed.items()
    ]
    return pd.DataFrame(rows).groupby("prior", sort=False).mean().reset_index()


def details(tuned: Tuned) -> Tables:
    study = tuned.study
    scored = study.parts(study.first_seed)[1]
    frames = []
    for label, calibrator in tuned.headline(study.first_seed).items():
        scores = score_sample(scored, calibrator)
        for target in scored.targets:
            bins = calibration.reliability(*scores.pairs(target))
            frames.append(pd.DataFrame({"method": label, "against": target, **bins._asdict()}))
    return {
        "reliability": pd.concat(frames),
        "prior": _prior_entries(tuned),
        "prior_similarity": _prior_similarity(tuned),
    }
