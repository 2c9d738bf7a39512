"""Coverage, size and coherence of conformal sets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from humanprior.calibrators.base import Calibrator
from humanprior.core.findings import quietly
from humanprior.core.types import Array
from humanprior.data.sample import Sample
from humanprior.decisions.sets import SCORES, ConformalSets
from humanprior.io.settings import OpenShare, Settings
from humanprior.metrics.evaluation import log_probs
from humanprior.priors.human import human_prior
from humanprior.priors.prior import Prior
from humanprior.study.experiments.base import ResultTables
from humanprior.study.keys import (
    HPC,
    HPC_TS,
    on_target,
)
from humanprior.study.parallel import run_all
from humanprior.study.study import Study
from humanprior.study.tuning import Tuned


class ConformalSettings(Settings):
    """These are the keys of `conformal:` in params.yaml."""

    coverage: list[OpenShare] = Field(default=[0.9, 0.95], min_length=1)
    per_class: bool = False


@dataclass(frozen=True)
class ConformalTables(ResultTables):
    """The table gives the coverage and the size of each method's conformal sets."""

    conformal: pd.DataFrame


def judge_of(study: Study, seed: int) -> tuple[str, Array | None]:
    """Return a class similarity that no calibrator here was given, scaled to a top of 1."""
    related = {name for name, spec in study.prior_specs.items() if not spec.is_independent}
    others = {
        f"the {name} prior": priors[seed]
        for name, priors in study.priors.items()
        if name != study.main_prior and name not in related
    }
    if not others and study.sample.votes is not None:
        rows = study.splits[seed].scored
        with quietly():
            others["the votes on the scored rows"] = human_prior(study.sample.votes[rows])
    for name, prior in others.items():
        both = prior.matrix + prior.matrix.T
        np.fill_diagonal(both, 0)
        return name, both / max(both.max(), 1e-12)
    return "", None


def _sets(
    key: dict[str, Any],
    calibrator: Calibrator | None,
    parts: list[Sample],
    prior: Prior,
    judge: Array | None,
    settings: ConformalSettings,
) -> list[dict[str, Any]]:
    # Calibrated once here, and not again for each kind of set.
    threshold_rows, scored = (replace(part, logits=log_probs(part, calibrator)) for part in parts)
    rows = []
    for score in SCORES if key["method"] == HPC else ("lac", "aps"):
        for target in scored.targets:
            for coverage in settings.coverage:
                sets = ConformalSets(
                    coverage=coverage,
                    score=score,
                    target=target,
                    prior=prior,
                    seed=key["seed"],
                    per_class=settings.per_class,
                )
                with quietly():  # The table gives each one's worst class.
                    figures = sets.fit_sample(threshold_rows).summary(scored, judge)
                rows.append(key | {"score": score, "target": target, "request": coverage} | figures)
    return rows


def _tasks(tuned: Tuned, settings: ConformalSettings) -> Iterator[tuple[Any, ...]]:
    study = tuned.study
    for seed, split in study.splits.items():
        scored = np.setdiff1d(split.scored, split.conformal)
        parts = [study.sample.take(study.few_enough(rows)) for rows in (split.conformal, scored)]
        name, judge = judge_of(study, seed)
        rivals = (HPC_TS, on_target("bcts", study.target), on_target("dirichlet", study.target))
        methods = tuned.headline(seed) | {
            k: v for k, v in tuned.calibrators(seed).items() if k in rivals
        }
        for label, calibrator in methods.items():
            key = {"method": label, "seed": seed, "judge": name}
            yield key, calibrator, parts, study.priors[study.main_prior][seed], judge, settings


def run(tuned: Tuned, settings: ConformalSettings) -> ConformalTables:
    found = run_all("Conformal sets", _sets, _tasks(tuned, settings))
    return ConformalTables(pd.DataFrame(row for rows in found for row in rows))
