"""Grades, several labels and estimates, on people's ratings beside judges and an ECG model.

The sets are read from the mirror, since their authors publish them in other forms.
"""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import krippendorff
import numpy as np
import pandas as pd
from ppi_py import ppi_mean_pointestimate
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax, xlogy
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import humanprior
from benchmarks.common import ROOT, Result
from humanprior.core.errors import InputError
from humanprior.core.findings import quietly
from humanprior.core.types import Array
from humanprior.crowd.agreement import alpha_within
from humanprior.crowd.intake import make_sample
from humanprior.data import targets
from humanprior.data.sample import Sample
from humanprior.decisions.estimates import estimate_sample
from humanprior.decisions.sampling import strata_of
from humanprior.io.download import MIRROR
from humanprior.metrics.evaluation import log_probs

ASPECTS = ("coherence", "consistency", "fluency", "relevance")
READERS = (
    *("cardiologist1", "cardiologist2", "cardiology_residents"),
    *("emergency_residents", "medical_students"),
)
_RIVALS = "unordered auto {:.3f}, ordered-logit {:.3f}, the same with no prior {:.3f}"
SEEDS, DRAWS, RATED = 10, 1000, 100


def _folder(name: str) -> Path:
    if not (folder := ROOT / os.environ.get(MIRROR, "") / name).is_dir():
        raise InputError(f"This benchmark needs the folder {name} in {MIRROR}.")
    return folder


def judged(name: str, judge: str | None, aspect: str | None = None) -> Sample:
    """One judge's verdicts, or all six. Without an `aspect`, each question counts as an item."""
    tables = [pd.read_csv(_folder(f"judges/{name}") / f"{x}.csv") for x in ("verdicts", "answers")]
    if aspect:
        tables = [table[table["question"] == aspect] for table in tables]
    verdicts, answers = (
        table.assign(item=table["item"] + table["question"]).drop(columns="question")
        for table in tables
    )
    verdicts = verdicts.set_index("item")
    given = verdicts if judge is None else verdicts[judge]
    with quietly():
        return make_sample(verdicts=given, votes=answers, ordered=name == "summeval")


def _plain_ordered_logit(seen: Sample, scored: Sample) -> Array:
    """Maximum likelihood with no prior, on the mean verdict, written apart from our own."""

    def probs(values: Array, sample: Sample) -> Array:
        grade = softmax(sample.logits[:], axis=1) @ np.arange(sample.n_classes)
        below = expit(np.cumsum([values[1], *np.exp(values[2:])]) - values[0] * grade[:, None])
        return np.maximum(np.diff(below, prepend=0, append=1), 1e-6)

    shares = seen.distribution("votes").toarray()
    found = minimize(lambda x: -xlogy(shares, probs(x, seen)).sum(), np.zeros(seen.n_classes))
    return np.log(probs(found.x, scored))


def _grade_losses(sample: Sample, rows: int, seed: int) -> list[float]:
    order = np.random.default_rng(seed).permutation(len(sample))
    seen, scored = sample.take(order[:rows]), sample.take(order[rows:])
    with quietly():
        rows_of = (("auto", seen), ("auto", replace(seen, kind="class")), ("ordered-logit", seen))
        fits = [humanprior.make_calibrator(method).fit_sample(x) for method, x in rows_of]
    each = [*(log_probs(scored, fit) for fit in fits), _plain_ordered_logit(seen, scored)]
    shares = scored.distribution("votes").toarray()
    return [-np.vdot(shares, logs) / len(scored) for logs in each]


def grades() -> Iterator[Result]:
    for judge, aspect in ((x, y) for x in ("gpt-4o", "llama-31") for y in ASPECTS):
        sample = judged("summeval", judge, aspect)
        means = [
            np.mean([_grade_losses(sample, rows, seed) for seed in range(SEEDS)], axis=0)
            for rows in (50, 200)
        ]
        yield Result(
            f"auto --ordered on 50 and 200 rows of SummEval's {aspect}, {judge}",
            "; ".join(f"NLL {x[0]:.3f}, {x[0] / x[1:].min():.3f} of the best" for x in means),
            "; ".join(_RIVALS.format(*x[1:]) for x in means),
        )


def ordinal_alpha() -> Iterator[Result]:
    votes: Any = judged("summeval", "gpt-4o").votes
    ours = alpha_within(votes, ordered=True)
    theirs = krippendorff.alpha(value_counts=votes.toarray(), level_of_measurement="ordinal")
    yield Result(
        "Ordinal alpha of SummEval", f"{ours and ours.alpha:.6f}", f"krippendorff {theirs:.6f}"
    )


def _platt(logits: Array, ticks: Array, new: Array) -> Array:
    """scikit-learn's sigmoid calibration, with a row for each answer."""
    model = LogisticRegression().fit([[-1], [1]], [0, 1])
    model.coef_, model.intercept_ = np.ones((1, 1)), np.zeros(1)
    if np.ptp(ticks) == 0:  # It takes no single class, so this is Platt's target for those rows.
        return np.full(len(new), 1 / (ticks.size + 2))
    rows = np.tile(logits, len(ticks))[:, None]
    every = [(np.arange(len(rows)),) * 2]
    fitted = CalibratedClassifierCV(FrozenEstimator(model), cv=every).fit(rows, ticks.ravel())
    return fitted.predict_proba(new[:, None])[:, 1]


def _label_losses(logits: Array, ticks: Array, rows: int, seed: int) -> list[float]:
    order = np.random.default_rng(seed).permutation(len(logits))
    seen, scored = order[:rows], order[rows:]
    with quietly():
        each = humanprior.PerQuestion(multi_label=True).fit(logits[seen], votes=[*ticks[:, seen]])
    columns = [
        _platt(z[seen], y[:, seen], z[scored])
        for z, y in zip(logits.T, ticks.transpose(2, 0, 1), strict=True)
    ]
    found = each.predict_proba(logits[scored]), np.column_stack(columns), expit(logits[scored])
    yes = ticks[:, scored].mean(axis=0)
    return [
        -np.mean(xlogy(yes, p) + xlogy(1 - yes, 1 - p)) for p in np.clip(found, 1e-12, 1 - 1e-12)
    ]


def labels() -> Iterator[Result]:
    folder = _folder("ecg")
    logits = logit(np.load(folder / "model.npy").astype(float).clip(1e-12, 1 - 1e-12))
    readers, gold = (
        np.array([pd.read_csv(folder / f"{name}.csv") for name in names])
        for names in (READERS, ["gold_standard"])
    )
    sets = {
        "five readers": (logits, readers),
        "the gold standard": (logits, gold),
        "five readers, with the logits raised by 3": (logits + 3, readers),
    }
    for name, (scores, ticks) in sets.items():
        means = [
            np.mean([_label_losses(scores, ticks, rows, seed) for seed in range(SEEDS)], axis=0)
            for rows in (50, 200)
        ]
        yield Result(
            f"Six labels on 50 and 200 ECGs, against {name}",
            "; ".join(f"cross-entropy {x[0]:.4f}" for x in means),
            "; ".join(f"Platt {x[1]:.4f}, raw {x[2]:.4f}" for x in means),
        )


def _rated(sample: Sample, seed: int) -> Array:
    return np.random.default_rng(seed).permutation(len(sample)) < RATED


def _estimates(name: str, sample: Sample) -> Result:
    shares = sample.distribution("votes").toarray()
    outputs = softmax(sample.logits[:], axis=1)
    # PPI++ gets the verdicts as 0 and 1.
    said, truth = ((outputs - outputs.min()) / np.ptp(outputs)).round(9), shares.mean(axis=0)
    errors, covered, worth = [], [], []
    for is_rated in (_rated(sample, seed) for seed in range(DRAWS)):
        votes = targets.scale_rows(sample.votes, is_rated)
        votes.eliminate_zeros()
        with quietly():
            found = estimate_sample(replace(sample, votes=votes))
        theirs = [
            ppi_mean_pointestimate(y[is_rated], x[is_rated], x[~is_rated]).item()
            if np.ptp(x) > 1e-9
            else y[is_rated].mean()
            for y, x in zip(shares.T, said.T, strict=True)
        ]
        errors.append(np.array([found["share"], theirs, found["ratings_share"]]) - truth)
        covered.append((found["low"] <= truth) & (truth <= found["high"]))
        worth.append(found["worth"])
    ours, ppi, alone = 100 * np.sqrt(np.mean(np.square(errors), axis=(0, 2)))
    return Result(
        f"estimate from {RATED} rated items of {name}",
        f"error {ours:.2f} points; the worst class is covered {np.mean(covered, axis=0).min():.1%}"
        f"; worth {np.mean(worth):.0f} ratings",
        f"PPI++ {ppi:.2f}, the ratings alone {alone:.2f}",
    )


def estimates() -> Iterator[Result]:
    cebab = judged("cebab_aspects", "gpt-4o")
    useless = replace(cebab, logits=np.random.default_rng(0).permutation(cebab.logits[:]))
    yield _estimates("CEBaB, gpt-4o", cebab)
    yield _estimates("CEBaB, six judges", judged("cebab_aspects", None))
    yield _estimates("CEBaB, shuffled verdicts", useless)
    for aspect in ASPECTS:
        yield _estimates(f"SummEval's {aspect}, gpt-4o", judged("summeval", "gpt-4o", aspect))


def false_alarms() -> Iterator[Result]:
    sample, draws, refused = judged("cebab_aspects", None), 20_000, 0
    for seed in range(draws):
        try:
            strata_of(sample, _rated(sample, seed))
        except InputError:
            refused += 1
    yield Result(
        "Random samples of CEBaB that estimate refuses, six judges", f"{refused} of {draws:,}"
    )
