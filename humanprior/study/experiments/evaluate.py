"""Score every method on the scored rows: figures by seed, their means, and their significance.

For the featured backbone there is a closer look too, at its curves, its classes and its prior.
"""

import itertools
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from humanprior.calibrators.base import Calibrator
from humanprior.core.blocks import evenly_spaced
from humanprior.core.findings import Finding
from humanprior.core.types import Array, Target
from humanprior.data.sample import Sample
from humanprior.metrics import calibration, significance
from humanprior.metrics.evaluation import log_probs, score_sample
from humanprior.metrics.ranking import ranking_change
from humanprior.metrics.scores import SUFFIX, Scores
from humanprior.priors.similarity import compare_priors
from humanprior.study.experiments.base import ResultTables
from humanprior.study.experiments.gains import Losses, accuracy_drops, gains
from humanprior.study.keys import (
    AUTO,
    HEADLINE,
    HPC,
    HPC_GEOMETRIC,
    HPC_PRODUCT,
    HPC_TS,
    MethodKey,
)
from humanprior.study.parallel import run_all
from humanprior.study.study import Study
from humanprior.study.tuning import Tuned

MEAN = "all backbones"


# By seed and method, the scores of the few methods that figures show.
Headline = dict[int, dict[MethodKey, Scores]]

_HEAT_MAP_CLASSES = 20
_RANKED = (HPC, HPC_TS, HPC_GEOMETRIC, HPC_PRODUCT, AUTO)


@dataclass(frozen=True)
class About:
    """This is the one row of the `about` table. The backbone `overall` stands for them all."""

    study: str
    target: Target
    has_votes: bool
    has_labels: bool
    classes: int
    calibration_rows: int
    scored_rows: int
    seeds: int
    featured: str
    overall: str
    main_prior: str
    main_prior_kind: str
    proxy_prior: str
    # Whether models gave the votes, and not people.
    simulated_votes: bool
    people_without_votes: bool = False

    @property
    def targets(self) -> list[Target]:
        has: dict[Target, bool] = {"votes": self.has_votes, "labels": self.has_labels}
        return [target for target in has if has[target]]


@dataclass(frozen=True)
class EvaluationTables(ResultTables):
    """These tables score every method on the scored rows of every seed."""

    about: pd.DataFrame
    methods: pd.DataFrame
    left_out: pd.DataFrame
    scores: pd.DataFrame
    summary: pd.DataFrame
    gains: pd.DataFrame
    reliability: pd.DataFrame
    risk_coverage: pd.DataFrame
    classes: pd.DataFrame
    ranking: pd.DataFrame
    prior: pd.DataFrame
    prior_similarity: pd.DataFrame
    # These are of the featured backbone, and decide what is recommended.
    pairs: pd.DataFrame
    accuracy_drops: pd.DataFrame
    # What is wrong with the rows and the models.
    findings: pd.DataFrame
    groups: pd.DataFrame | None = None
    members: pd.DataFrame | None = None

    @property
    def facts(self) -> About:
        return About(**next(self.about.itertuples(index=False))._asdict())

    def assumed_share(self, label: MethodKey) -> float | None:
        """Return the `confusion_share` of a row that aims at people but is scored on labels."""
        shares = self.methods.set_index("label").get("confusion_share", {})
        share = float(shares.get(label, np.nan))
        return None if np.isnan(share) or self.facts.target == "votes" else share

    @property
    def found(self) -> list[Finding]:
        return [Finding(*row) for row in self.findings.itertuples(index=False)]


def _score_all(
    scored: Sample,
    calibrators: dict[MethodKey, Calibrator | None],
    rivals: dict[str, Sample],
    keeps_all: bool,
) -> dict[str, tuple[dict[str, Any], dict[Target, Array], Scores | None, Array]]:
    """Return the figures, each row's NLL by target, a headline method's scores, and the errors."""
    cases: dict[str, tuple[Sample, Calibrator | None]] = {
        label: (scored, calibrator) for label, calibrator in calibrators.items()
    }
    results = {}
    for label, (sample, calibrator) in (cases | {k: (v, None) for k, v in rivals.items()}).items():
        scores = score_sample(sample, calibrator)
        fitted = {name: getattr(calibrator, f"{name}_", np.nan) for name in ("alpha", "beta")}
        figures = scores.summary() | fitted | {"choice": getattr(calibrator, "choice_", "")}
        losses = {t: scores.rows["nll" + SUFFIX[t]] for t in sample.targets}
        errors = 1 - scores.rows["accuracy" if sample.labels is not None else "accuracy_human"]
        results[label] = figures, losses, scores if keeps_all or label in HEADLINE else None, errors
    return results


def _with_mean(scores: pd.DataFrame) -> pd.DataFrame:
    """Add the mean over backbones as one more backbone, where there are several."""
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


def _prior_entries(study: Study) -> pd.DataFrame:
    """List the main prior by seed. With many classes, keep those of the most confused pairs."""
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


def _curves(study: Study, first_seed: dict[MethodKey, Scores]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the first seed's reliability bins, and its risk at each coverage."""
    bins, risks = [], []
    for label, found in first_seed.items():
        for target in study.sample.targets:
            key = {"method": label, "against": target}
            bins.append(pd.DataFrame(key | calibration.reliability(*found.pairs(target))._asdict()))
            risk = calibration.selective_risks(*found.pairs(target))
            kept = np.unique(np.linspace(0.05, 1, 96) * (len(risk) - 1)).astype(int)
            risks.append(
                pd.DataFrame(key | {"coverage": (kept + 1) / len(risk), "risk": risk[kept]})
            )
    return pd.concat(bins), pd.concat(risks)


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


def _by_class_and_group(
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


def _members(tuned: Tuned) -> pd.DataFrame | None:
    """List the weights of each ensemble's members, and their own figures on the scored rows."""
    study, rows = tuned.study, []
    pools = [label for label, variant in tuned.variants.items() if variant.method == "pooled"]
    for label, backbone, seed in itertools.product(pools, study.backbones, study.splits):
        pool: Any = tuned.fitted[backbone][seed][label]
        scored = study.parts(seed, backbone)[1]
        names, each = (backbone, *scored.opinion_names), (scored.logits, *scored.opinions)
        for name, logits, member, weight in zip(
            names, each, pool.members_, pool.weights_, strict=False
        ):
            own = score_sample(replace(scored, logits=member["beta"] * logits[:])).summary()
            is_probe = name in study.whole.models("encoder")
            key = {
                "method": label,
                "backbone": backbone,
                "member": f"{name} probe" if is_probe else name,
            }
            rows.append(key | {"weight": weight} | own)
    if not rows:
        return None
    by_member = pd.DataFrame(rows).groupby(["method", "backbone", "member"], sort=False)
    return by_member.mean().reset_index()


def _about(study: Study) -> About:
    split, is_rated = study.splits[study.first_seed], study.sample.is_rated(study.target)
    return About(
        study=study.name,
        target=study.target,
        has_votes=study.sample.votes is not None,
        has_labels=study.sample.labels is not None,
        classes=study.sample.n_classes,
        calibration_rows=int(is_rated[split.calibration].sum()),
        scored_rows=int(is_rated[split.scored].sum()),
        seeds=len(study.splits),
        featured=study.featured,
        overall=MEAN if len(study.backbones) > 1 else study.featured,
        main_prior=study.main_prior,
        main_prior_kind=study.priors[study.main_prior][study.first_seed].kind,
        proxy_prior=study.proxy_prior or "",
        simulated_votes=study.whole.simulated_votes,
        people_without_votes=study.people_without_votes,
    )


def _methods(tuned: Tuned) -> pd.DataFrame:
    rows: list[tuple[Any, ...]] = [
        (v.label, v.method, v.target, v.prior or "", v.features) for v in tuned.variants.values()
    ]
    rows += [(name, "rival", "", "", False) for name in tuned.study.rivals]
    table = pd.DataFrame(rows, columns=["label", "method", "target", "prior", "features"])
    fitted = tuned.calibrators(tuned.study.first_seed)
    assumed = [getattr(fitted.get(label), "confusion_share", np.nan) for label in table["label"]]
    return table.assign(confusion_share=assumed)


def run(tuned: Tuned) -> EvaluationTables:
    study = tuned.study
    keys = [(backbone, seed) for backbone in study.backbones for seed in study.splits]
    tasks = (
        (
            study.parts(seed, backbone)[1],
            tuned.calibrators(seed, backbone),
            {name: rival.take(study.splits[seed].scored) for name, rival in study.rivals.items()},
            (backbone, seed) == (study.featured, study.first_seed),
        )
        for backbone, seed in keys
    )
    results = dict(zip(keys, run_all("Scoring", _score_all, tasks, len(keys)), strict=True))
    scores = _with_mean(
        pd.DataFrame(
            {"backbone": backbone, "seed": seed, "method": label, **figures}
            for (backbone, seed), found in results.items()
            for label, (figures, *_) in found.items()
        )
    )
    gain_tables, n_rows = [], len(study.sample)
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
            gain_tables.append(gains(own, n_rows, target).assign(backbone=name))
        if target == study.target:
            own = (losses[study.featured, seed] for seed in study.splits)
            pairs = gains(own, n_rows, target, every_pair=True).assign(backbone=study.featured)
    errors = [
        Losses(
            seed,
            split.scored,
            pd.DataFrame({k: v[3] for k, v in results[study.featured, seed].items()}),
        )
        for seed, split in study.splits.items()
    ]
    headline: Headline = {
        seed: {k: x for k in tuned.headline(seed) if (x := results[study.featured, seed][k][2])}
        for seed in study.splits
    }
    # Any method may be recommended, and the report then draws it.
    first = results[study.featured, study.first_seed]
    reliability, risk_coverage = _curves(
        study, {MethodKey(k): v[2] for k, v in first.items() if v[2]}
    )
    classes, groups = _by_class_and_group(study, headline)
    return EvaluationTables(
        about=pd.DataFrame([asdict(_about(study))]),
        methods=_methods(tuned),
        left_out=pd.DataFrame(tuned.left_out.items(), columns=["method", "needs"]),
        scores=scores,
        summary=_summary(scores),
        gains=pd.concat(gain_tables),
        reliability=reliability,
        risk_coverage=risk_coverage,
        classes=classes,
        ranking=_ranking(tuned),
        prior=_prior_entries(study),
        prior_similarity=_prior_similarity(study),
        groups=groups,
        members=_members(tuned),
        pairs=pairs.drop(columns="p_value"),
        accuracy_drops=accuracy_drops(errors, n_rows).assign(limit=tuned.max_accuracy_drop),
        findings=pd.DataFrame(
            [(x.code, str(x), x.stops) for x in study.whole.findings],
            columns=["code", "text", "stops"],
        ),
    )
