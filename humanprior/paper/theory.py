"""Check the paper's theory: its bounds beside what is measured, and its lemmas on small cases.

A search can refute a lemma and cannot prove one. Cases use two decimals, to check by hand.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from humanprior.calibrators.fitting.rules import RULES
from humanprior.calibrators.methods.hpc import HPC
from humanprior.core.findings import quietly
from humanprior.core.numerics import centre, safe_log, softmax
from humanprior.core.types import Array
from humanprior.io.settings import Count, Settings
from humanprior.metrics.evaluation import score_sample
from humanprior.priors.human import human_prior
from humanprior.priors.prior import Prior
from humanprior.study import keys
from humanprior.study.experiments.base import ResultTables
from humanprior.study.tuning import Tuned

DELTA = 0.01
# The search for counter-examples tries this many priors, and this many rows with each.
_PRIORS, _ROWS = 150, 200
_CLASSES, _TOLERANCE = 3, 1e-6


class TheorySettings(Settings):
    """These are the keys of `theory:` in params.yaml."""

    # The numbers of votes at which Theorem 2 is checked.
    annotations: list[Count] = Field(default=[1000, 8000, 64000, 608000], min_length=1)
    resamples: Count = 1000


@dataclass(frozen=True)
class TheoryTables(ResultTables):
    """Theorem 1 needs labels, and Theorem 2 needs votes."""

    lemmas: pd.DataFrame
    theorem_1: pd.DataFrame | None = None
    theorem_2: pd.DataFrame | None = None


def _theorem_1(tuned: Tuned) -> pd.DataFrame:
    """Check ECE(p′) ≤ (1 − α)·ECE(p) + α·H(C) at hpc's β, for a grid of α and for hpc's own."""
    rows = []
    for seed, split in tuned.study.splits.items():
        calibration = tuned.study.sample.take(split.calibration)
        scored = tuned.study.sample.take(tuned.study.few_enough(split.scored))
        fitted: Any = tuned.calibrators(seed)[keys.HPC]
        entropy = -(fitted.prior_.matrix * safe_log(fitted.prior_.matrix)).sum()
        alphas = [*np.linspace(0, 1, 11), fitted.alpha_]
        fixed = (
            HPC(fitted.prior_, alpha=a, beta=fitted.beta_, smoothing=0, max_accuracy_drop=1)
            for a in alphas
        )
        errors = [score_sample(scored, c.fit_trial(calibration)).summary()["ece"] for c in fixed]
        for i, (alpha, error) in enumerate(zip(alphas, errors, strict=True)):
            rows.append((seed, alpha, i == 11, error, (1 - alpha) * errors[0] + alpha * entropy))
    return pd.DataFrame(rows, columns=["seed", "alpha", "fitted", "ece", "bound"])


def _theorem_2(tuned: Tuned, settings: TheorySettings) -> pd.DataFrame:
    """Measure the error of a prior from N votes, drawn evenly by class from the study's votes."""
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


@dataclass(frozen=True)
class Case:
    """A case is one prior and one α, with many rows of p, and a second p near each."""

    rule: str
    prior: Array
    alpha: float
    probs: Array
    nearby: Array

    def correct(self, probs: Array, alpha: float | None = None) -> Array:
        rule = RULES[self.rule](Prior(self.prior))
        with np.errstate(divide="ignore"):
            output = rule.apply(centre(np.log(probs)), self.alpha if alpha is None else alpha, 1.0)
        return softmax(output) if rule.gives_logits else output

    @property
    def top(self) -> Array:
        return self.probs.argmax(axis=1)


# Each gives, for every row, how far the statement is broken; 0 or less where it holds.


def _equation_4(case: Case) -> Array:
    def objective(q: Array) -> Array:
        logs = case.alpha * np.log(case.prior[case.top]) + (1 - case.alpha) * np.log(case.probs)
        return np.vecdot(q, safe_log(q) - logs)

    best = case.prior[case.top] ** case.alpha * case.probs ** (1 - case.alpha)
    return objective(case.correct(case.probs)) - objective(best / best.sum(axis=1, keepdims=True))


def _theorem_5(case: Case) -> Array:
    return np.abs(case.correct(case.probs, 1.0) - case.prior[case.top]).max(axis=1)


def _theorem_6(case: Case) -> Array:
    certain = np.eye(_CLASSES)[case.top]
    stated = (1 - case.alpha) * certain + case.alpha * case.prior[case.top]
    return np.abs(case.correct(certain) - stated).max(axis=1)


def _lemma_a1(case: Case) -> Array:
    before, after = (
        -np.vecdot(case.prior[case.top], safe_log(case.correct(case.probs, a)))
        for a in (case.alpha, case.alpha + 0.1)
    )
    return after - before


def _lemma_a2(case: Case) -> Array:
    odds = np.log(case.probs[:, :, None] / case.probs[:, None, :])
    diagonal = np.log(case.prior.diagonal()[None, :] / case.prior.diagonal()[:, None])
    binding = (odds > 0) & (diagonal > 0)
    critical = np.where(binding, odds / np.where(binding, odds + diagonal, 1), 1).min(axis=(1, 2))
    after = case.correct(case.probs)
    reversal = np.where(odds > 0, after[:, None, :] - after[:, :, None], 0).max(axis=(1, 2))
    return np.where(case.alpha < critical, reversal, 0)


def _top_1(case: Case) -> Array:
    ranked, after = np.sort(case.probs, axis=1), case.correct(case.probs)
    promised = (
        ranked[:, -1] - ranked[:, -2] > case.alpha * (1 - case.prior.diagonal()[case.top]) + 1e-9
    )
    return np.where(promised, after.max(axis=1) - after[np.arange(len(after)), case.top], 0)


def _lemma_2(case: Case) -> Array:
    constant = 1 - case.alpha + case.alpha * np.linalg.norm(case.prior, 2)
    moved = np.linalg.norm(case.correct(case.probs) - case.correct(case.nearby), axis=1)
    return moved - constant * np.linalg.norm(case.probs - case.nearby, axis=1)


def _proposition_4(case: Case) -> Array:
    constant = 2 * (1 - case.alpha + case.alpha * case.prior.diagonal().max())
    moved = np.abs(case.correct(case.probs) - case.correct(case.nearby)).sum(axis=1)
    return moved - constant * np.abs(case.probs - case.nearby).max(axis=1)


# The check, and how to describe the inputs of a counter-example.
STATEMENTS: dict[str, tuple[Callable[[Case], Array], str]] = {
    "Eq. 4": (_equation_4, "α = {alpha}, p = {p}"),
    "Theorem 5": (_theorem_5, "α = 1, p = {p}"),
    "Theorem 6": (_theorem_6, "α = {alpha}, p = {certain}"),
    "Lemma A.1": (_lemma_a1, "α from {alpha} to {next_alpha}, votes = C[ŷ], p = {p}"),
    "Lemma A.2": (_lemma_a2, "α = {alpha}, p = {p}"),
    "Top-1 condition": (_top_1, "α = {alpha}, p = {p}"),
    "Lemma 2": (_lemma_2, "α = {alpha}, p = {p} and {nearby}"),
    "Proposition 4": (_proposition_4, "α = {alpha}, p = {p} and {nearby}"),
}


def _cases(rule: str) -> list[Case]:
    """Priors are positive and diagonally dominant, as the paper assumes."""
    rng, cases = np.random.default_rng(0), []

    def hundredths(total: int, rows: int) -> Array:
        return 1 + rng.multinomial(total - _CLASSES, rng.dirichlet(np.ones(_CLASSES), rows))

    for _ in range(_PRIORS):
        prior = (hundredths(49, _CLASSES) + 51 * np.eye(_CLASSES)) / 100
        probs = hundredths(100 - 2 * _CLASSES, _ROWS) + 2
        nearby = probs + rng.permuted(np.tile([2, -1, -1], (_ROWS, 1)), axis=1)
        cases.append(Case(rule, prior, int(rng.integers(1, 10)) / 10, probs / 100, nearby / 100))
    return cases


def lemmas() -> pd.DataFrame:
    """Count the cases that break each statement under each rule, and describe the worst."""
    rows = []
    for rule in RULES:
        cases = _cases(rule)
        for statement, (check, template) in STATEMENTS.items():
            broken = np.array([check(case) for case in cases])
            which, row = np.unravel_index(broken.argmax(), broken.shape)
            case, example = cases[which], ""
            if broken.max() > _TOLERANCE:
                certain = np.eye(_CLASSES, dtype=int)[case.top[row]]
                values = {"p": case.probs[row], "nearby": case.nearby[row], "certain": certain}
                inputs = template.format(
                    alpha=case.alpha,
                    next_alpha=round(case.alpha + 0.1, 1),
                    **{k: v.tolist() for k, v in values.items()},
                )
                example = f"C = {case.prior.tolist()}, {inputs}: off by {broken.max():.3f}"
            rows.append((statement, rule, broken.size, int((broken > _TOLERANCE).sum()), example))
    return pd.DataFrame(rows, columns=["statement", "rule", "cases", "failures", "counter_example"])


def run(tuned: Tuned, settings: TheorySettings) -> TheoryTables:
    sample = tuned.study.sample
    return TheoryTables(
        lemmas(),
        None if sample.labels is None else _theorem_1(tuned),
        None if sample.votes is None else _theorem_2(tuned, settings),
    )
