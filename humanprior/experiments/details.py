"""A closer look at the featured backbone."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from humanprior.core.blocks import evenly_spaced
from humanprior.core.types import Array
from humanprior.evaluation import log_probs, score_sample
from humanprior.io.tables import Tables
from humanprior.metrics import calibration
from humanprior.metrics.ranking import ranking_change
from humanprior.metrics.scores import SUFFIX, Scores
from humanprior.priors.similarity import compare_priors
from humanprior.study.study import Study
from humanprior.study.tuning import Tuned

_HEAT_MAP_CLASSES = 20
_RANKED = ("hpc", "hpc+ts", "hpc-geometric", "hpc-product", "auto")


def _prior_entries(study: Study) -> pd.DataFrame:
    """The main prior by seed, cut down to the most confused pairs' classes if there are many."""
    priors = study.priors[study.main_prior]
    matrix = priors[study.first_seed].matrix
    off = matrix - np.diag(matrix.diagonal())
    firsts = np.argsort(-off.max(axis=1), kind="stable")
    shown = list(dict.fromkeys(np.column_stack([firsts, off.argmax(axis=1)[firsts]]).ravel()))
    shown = shown[:_HEAT_MAP_CLASSES] if len(shown) > _HEAT_MAP_CLASSES else sorted(shown)
    names = study.classes
    return pd.DataFrame(
        [
            (seed, names[i], names[j], prior.matrix[i, j])
            for seed, prior in priors.items()
            for i in shown
            for j in shown
        ],
        columns=["seed", "true_class", "reported_class", "share"],
    )


def _prior_similarity(study: Study) -> pd.DataFrame:
    return pd.DataFrame(
        {"prior": name, "seed": seed, **compare_priors(prior, study.priors[study.main_prior][seed])}
        for name, by_seed in study.priors.items()
        for seed, prior in by_seed.items()
    )


def _curves(study: Study, scores: Mapping[str, Scores]) -> Tables:
    bins, risks = [], []
    for label, found in scores.items():
        for target in study.sample.targets:
            key = {"method": label, "against": target}
            bins.append(pd.DataFrame(key | calibration.reliability(*found.pairs(target))._asdict()))
            risk = calibration.selective_risks(*found.pairs(target))
            kept = np.unique(np.linspace(0.05, 1, 96) * (len(risk) - 1)).astype(int)
            risks.append(
                pd.DataFrame(key | {"coverage": (kept + 1) / len(risk), "risk": risk[kept]})
            )
    return {"reliability": pd.concat(bins), "risk_coverage": pd.concat(risks)}


def _ranking(tuned: Tuned) -> pd.DataFrame:
    seed = tuned.study.first_seed
    scored = tuned.study.parts(seed)[1]
    scored = scored.take(evenly_spaced(len(scored), 2**23 // scored.n_classes))
    calibrators = tuned.calibrators(seed)
    return pd.DataFrame(
        {"method": label, **ranking_change(scored.logits[:], log_probs(scored, calibrators[label]))}
        for label in _RANKED
        if label in calibrators
    )


def details(tuned: Tuned, groups: Mapping[str, Array]) -> Tables:
    """`groups` maps a name to class indices. A row is in the groups of its true class."""
    study, tables, by_class, by_group = tuned.study, Tables(), [], []
    for seed in study.splits:
        scored = study.parts(seed)[1]
        answers = scored.answers()
        scores = {label: score_sample(scored, c) for label, c in tuned.headline(seed).items()}
        if seed == study.first_seed:
            tables |= _curves(study, scores)
        for label, found in scores.items():
            key = {"method": label, "seed": seed}
            losses = pd.Series(found.rows["nll" + SUFFIX[study.target]])[answers >= 0]
            means = losses.groupby(answers[answers >= 0]).mean()
            by_class.append(
                pd.DataFrame(key | {"class": np.array(study.classes)[means.index], "nll": means})
            )
            for name, members in groups.items():
                if (inside := np.isin(answers, members)).any():
                    by_group.append(key | {"group": name} | found.summary(inside))
    per_class = (
        pd.concat(by_class).groupby(["method", "class"], sort=False)["nll"].mean().reset_index()
    )
    tables |= {
        "classes": per_class,
        "ranking": _ranking(tuned),
        "prior": _prior_entries(study),
        "prior_similarity": _prior_similarity(study),
    }
    return tables | ({"groups": pd.DataFrame(by_group)} if by_group else {})
