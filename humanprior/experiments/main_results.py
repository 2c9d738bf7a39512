"""Every method on the scored rows: figures by seed, their means, and their significance."""

from typing import Any

import numpy as np
import pandas as pd

from humanprior.calibrators.base import Calibrator
from humanprior.core.sample import Sample
from humanprior.core.types import Array, Target
from humanprior.evaluation import score_sample
from humanprior.experiments.gains import Losses, gains
from humanprior.io.tables import Tables
from humanprior.metrics import significance
from humanprior.metrics.scores import SUFFIX
from humanprior.study.parallel import run_all
from humanprior.study.tuning import Tuned

MEAN = "all backbones"


def _score_all(
    scored: Sample, calibrators: dict[str, Calibrator | None], rivals: dict[str, Sample]
) -> dict[str, tuple[dict[str, Any], dict[Target, Array]]]:
    """By label: the figures, and each row's NLL against each target."""
    cases = {label: (scored, calibrator) for label, calibrator in calibrators.items()}
    results = {}
    for label, (sample, calibrator) in (cases | {k: (v, None) for k, v in rivals.items()}).items():
        scores = score_sample(sample, calibrator)
        fitted = {name: getattr(calibrator, f"{name}_", np.nan) for name in ("alpha", "beta")}
        figures = scores.summary() | fitted | {"choice": getattr(calibrator, "choice_", "")}
        results[label] = figures, {t: scores.rows["nll" + SUFFIX[t]] for t in sample.targets}
    return results


def _with_mean(scores: pd.DataFrame) -> pd.DataFrame:
    """Adds the mean over backbones as one more backbone, where there are several."""
    if scores["backbone"].nunique() == 1:
        return scores
    mean = scores.groupby(["seed", "method"], sort=False).mean(numeric_only=True).reset_index()
    return pd.concat([scores, mean.assign(backbone=MEAN, choice="")], ignore_index=True)


def _summary(scores: pd.DataFrame) -> pd.DataFrame:
    figures = scores.drop(columns="choice").melt(["backbone", "method", "seed"], var_name="metric")
    rows = []
    for key, group in figures.dropna().groupby(["backbone", "method", "metric"], sort=False):
        values = group["value"].to_numpy(float)
        spread = values.std(ddof=1) if len(values) > 1 else np.nan
        rows.append((*key, values.mean(), spread, *significance.seed_interval(values)))
    return pd.DataFrame(rows, columns=["backbone", "method", "metric", "mean", "sd", "low", "high"])


def main_results(tuned: Tuned) -> Tables:
    study = tuned.study
    keys = [(backbone, seed) for backbone in study.backbones for seed in study.splits]
    tasks = [
        (
            study.parts(seed, backbone)[1],
            tuned.calibrators(seed, backbone),
            {name: rival.take(study.splits[seed].scored) for name, rival in study.rivals.items()},
        )
        for backbone, seed in keys
    ]
    results = dict(zip(keys, run_all("Scoring", _score_all, tasks), strict=True))
    scores = _with_mean(
        pd.DataFrame(
            {"backbone": backbone, "seed": seed, "method": label, **figures}
            for (backbone, seed), found in results.items()
            for label, (figures, _) in found.items()
        )
    )
    gain_tables = []
    for target in study.sample.targets:
        losses = {
            (backbone, seed): Losses(
                seed,
                study.splits[seed].scored,
                pd.DataFrame({k: v[1][target] for k, v in found.items()}),
            )
            for (backbone, seed), found in results.items()
        }
        for name in scores["backbone"].unique():
            own = (scoring for (backbone, _), scoring in losses.items() if name in (backbone, MEAN))
            gain_tables.append(gains(own, len(study.sample), target).assign(backbone=name))
    return {
        "scores": scores,
        "summary": _summary(scores),
        "gains": pd.concat(gain_tables),
        **_about(tuned),
    }


def _about(tuned: Tuned) -> Tables:
    study, split = tuned.study, tuned.study.splits[tuned.study.first_seed]
    about = {
        "study": study.name,
        "target": study.target,
        "has_votes": study.sample.votes is not None,
        "has_labels": study.sample.labels is not None,
        "classes": study.sample.n_classes,
        "calibration_rows": len(split.calibration),
        "scored_rows": len(split.scored),
        "seeds": len(study.splits),
        "featured": study.featured,
        "overall": MEAN if len(study.backbones) > 1 else study.featured,
        "main_prior": study.main_prior,
        "main_prior_kind": study.priors[study.main_prior][study.first_seed].kind,
        "proxy_prior": study.proxy_prior or "",
    }
    methods: list[tuple[Any, ...]] = [
        (v.label, v.method, v.target, v.prior or "", v.features) for v in tuned.variants.values()
    ]
    methods += [(name, "rival", "", "", False) for name in study.rivals]
    return {
        "about": pd.DataFrame([about]),
        "methods": pd.DataFrame(
            methods, columns=["label", "method", "target", "prior", "features"]
        ),
        "left_out": pd.DataFrame(tuned.left_out.items(), columns=["method", "needs"]),
    }
