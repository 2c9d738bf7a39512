"""A closer look at the featured backbone."""

import numpy as np
import pandas as pd

from humanprior.core.blocks import evenly_spaced
from humanprior.evaluation import log_probs
from humanprior.metrics import calibration
from humanprior.metrics.ranking import ranking_change
from humanprior.metrics.scores import SUFFIX, Scores
from humanprior.priors.similarity import compare_priors
from humanprior.study.keys import AUTO, HPC, HPC_GEOMETRIC, HPC_PRODUCT, HPC_TS, MethodKey
from humanprior.study.study import Study
from humanprior.study.tuning import Tuned

# By seed and method, the scores of the few methods that figures show.
Headline = dict[int, dict[MethodKey, Scores]]

_HEAT_MAP_CLASSES = 20
_RANKED = (HPC, HPC_TS, HPC_GEOMETRIC, HPC_PRODUCT, AUTO)


def prior_entries(study: Study) -> pd.DataFrame:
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


def prior_similarity(study: Study) -> pd.DataFrame:
    return pd.DataFrame(
        {"prior": name, "seed": seed, **compare_priors(prior, study.priors[study.main_prior][seed])}
        for name, by_seed in study.priors.items()
        for seed, prior in by_seed.items()
    )


def curves(study: Study, headline: Headline) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The first seed's reliability bins, and its risk at each coverage."""
    bins, risks = [], []
    for label, found in headline[study.first_seed].items():
        for target in study.sample.targets:
            key = {"method": label, "against": target}
            bins.append(pd.DataFrame(key | calibration.reliability(*found.pairs(target))._asdict()))
            risk = calibration.selective_risks(*found.pairs(target))
            kept = np.unique(np.linspace(0.05, 1, 96) * (len(risk) - 1)).astype(int)
            risks.append(
                pd.DataFrame(key | {"coverage": (kept + 1) / len(risk), "risk": risk[kept]})
            )
    return pd.concat(bins), pd.concat(risks)


def ranking(tuned: Tuned) -> pd.DataFrame:
    seed = tuned.study.first_seed
    scored = tuned.study.parts(seed)[1]
    scored = scored.take(evenly_spaced(len(scored), 2**23 // scored.n_classes))
    calibrators = tuned.calibrators(seed)
    return pd.DataFrame(
        {"method": label, **ranking_change(scored.logits[:], log_probs(scored, calibrators[label]))}
        for label in _RANKED
        if label in calibrators
    )


def by_class_and_group(
    study: Study, headline: Headline
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """A row is in the groups of its true class. A study without groups has no second table."""
    by_class, by_group, every_answer = [], [], study.sample.true_classes()
    for seed, scores in headline.items():
        answers = every_answer[study.splits[seed].scored]
        for label, found in scores.items():
            key = {"method": label, "seed": seed}
            losses = pd.Series(found.rows["nll" + SUFFIX[study.target]])[answers >= 0]
            means = losses.groupby(answers[answers >= 0]).mean()
            by_class.append(
                pd.DataFrame(key | {"class": np.array(study.classes)[means.index], "nll": means})
            )
            for name, members in study.groups.items():
                if (inside := np.isin(answers, members)).any():
                    by_group.append(key | {"group": name} | found.summary(inside))
    per_class = (
        pd.concat(by_class).groupby(["method", "class"], sort=False)["nll"].mean().reset_index()
    )
    return per_class, pd.DataFrame(by_group) if by_group else None
