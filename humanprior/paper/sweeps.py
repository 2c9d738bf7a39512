"""Change one thing at a time, on the featured backbone: sweeps over a value, and ablations."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fitting.rules import RULES
from humanprior.calibrators.registry import make_calibrator
from humanprior.core.errors import InputError
from humanprior.core.findings import quietly
from humanprior.data import targets
from humanprior.data.sample import Sample
from humanprior.io.settings import Count, OpenShare, Positive, Settings, Share
from humanprior.metrics.evaluation import score_sample
from humanprior.priors.controls import control_prior
from humanprior.priors.human import human_prior
from humanprior.priors.hybrid import hybrid_prior
from humanprior.priors.prior import Prior
from humanprior.priors.weighted import weighted_prior
from humanprior.study.experiments.base import ResultTables
from humanprior.study.keys import (
    HPC,
    HPC_ENTROPY_GATE,
    HPC_GEOMETRIC,
    temperature_on,
)
from humanprior.study.parallel import run_all
from humanprior.study.prior_specs import View
from humanprior.study.tuning import Tuned


class SweepSettings(Settings):
    """These are the keys of `sweeps:` in params.yaml."""

    alpha: list[Share] = Field(default=[tenths / 10 for tenths in range(11)], min_length=1)
    tau: list[Positive] = Field(default=[0.01, 0.05, 0.07, 0.1, 0.2])
    smoothing: list[Share] = Field(default=[0.0, 0.01, 0.05, 0.1], min_length=1)
    gamma: list[Annotated[float, Field(ge=0)]] = Field(default=[0.0, 0.1, 0.5, 1.0, 2.0, 5.0])
    prior_temperature: list[Positive] = Field(default=[0.1, 0.2, 0.5, 0.8, 1.0, 1.2])
    calibration_share: list[OpenShare] = Field(default=[0.01, 0.05, 0.1, 0.2, 0.3, 0.4])
    # Votes for each class, in all.
    few_shot: list[Count] = Field(default=[1, 5, 20, 100, 1000])
    top_k: list[Count] = Field(default=[2, 3, 5, 15])


@dataclass(frozen=True)
class SweepTables(ResultTables):
    """Transfer needs two backbones."""

    sweeps: pd.DataFrame
    transfer: pd.DataFrame | None = None

    @property
    def hpc_by_alpha(self) -> pd.DataFrame:
        """Return the means over seeds of hpc's own rule, with α as the index."""
        rows = self.sweeps.query("sweep == 'alpha' and series == 'mixture'")
        return rows.groupby("value").mean(numeric_only=True).rename_axis("alpha")


@dataclass(frozen=True)
class _Trial:
    """A trial is an unfitted calibrator with its rows. An ablation has no `value`."""

    series: str
    value: float
    calibrator: Calibrator
    calibration: Sample
    scored: Sample


class _Seed:
    """Builds the trials of one seed."""

    def __init__(self, tuned: Tuned, seed: int, settings: SweepSettings) -> None:
        self.tuned, self.seed, self.settings = tuned, seed, settings
        self.specs = tuned.study.prior_specs
        self.study, self.split = tuned.study, tuned.study.splits[seed]
        self.prior = self.study.priors[self.study.main_prior][seed]
        self.whole = replace(self.study.sample, features=None, opinions=(), opinion_names=())
        self.calibration = self.whole.take(self.split.calibration)
        self.scored = self.whole.take(self.study.few_enough(self.split.scored))
        self.temperature = temperature_on(self.study.target)

    def trial(
        self, series: str, value: float = np.nan, method: str = "hpc", **changes: Any
    ) -> _Trial:
        shared = (
            {**self.tuned.variants[HPC].settings, "prior": self.prior} if "hpc" in method else {}
        )
        calibrator = make_calibrator(method, **{**shared, "target": self.study.target, **changes})
        return _Trial(series, value, calibrator, self.calibration, self.scored)

    def view(self, rows: Any) -> View:
        return View(self.study.whole, self.seed, rows, self.specs)

    def alpha(self) -> Iterator[_Trial]:
        for rule in RULES if HPC_GEOMETRIC in self.tuned.variants else ["mixture"]:
            for alpha in self.settings.alpha:
                yield self.trial(rule, alpha, rule=rule, alpha=alpha, max_accuracy_drop=1)

    def tau(self) -> Iterator[_Trial]:
        for name, spec in self.specs.items():
            for tau in self.settings.tau if hasattr(spec, "tau") else ():
                prior = spec.model_copy(update={"tau": tau}).build(
                    self.view(self.split.calibration)
                )
                yield self.trial(name, tau, prior=prior)

    def smoothing(self) -> Iterator[_Trial]:
        for value in self.settings.smoothing:
            yield self.trial(HPC, value, smoothing=value)

    def gamma(self) -> Iterator[_Trial]:
        for gate in ("entropy", "kl", "js") if HPC_ENTROPY_GATE in self.tuned.variants else ():
            for gamma in self.settings.gamma:
                yield self.trial(f"{gate} gate", gamma, "hpc-entropy-gate", gate=gate, gamma=gamma)

    def prior_temperature(self) -> Iterator[_Trial]:
        for value in self.settings.prior_temperature:
            yield self.trial(HPC, value, prior=self.prior.temper(value))

    def calibration_share(self) -> Iterator[_Trial]:
        """Larger shares borrow the conformal rows, so those are not scored here."""
        rng, split, whole = np.random.default_rng(self.seed), self.split, self.whole
        pool = np.concatenate(
            [rng.permutation(rows) for rows in (split.calibration, split.conformal)]
        )
        scored, main = (
            whole.take(self.study.few_enough(np.setdiff1d(split.scored, split.conformal))),
            self.study.main_prior,
        )
        usable = targets.has_votes(whole.distribution(self.study.target))[pool]
        for share in self.settings.calibration_share:
            count = round(share * len(whole))
            if count <= len(pool) and usable[:count].sum() >= 10:
                rows = {"calibration": whole.take(pool[:count]), "scored": scored}
                prior = self.view(pool[:count]).prior(main) if main in self.specs else self.prior
                yield replace(self.trial(HPC, share, prior=prior), **rows)  # type: ignore[arg-type]
                yield replace(self.trial(self.temperature, share, "temperature"), **rows)  # type: ignore[arg-type]

    def few_shot(self) -> Iterator[_Trial]:
        """Give each class only a few votes. The prior and the fit see no others."""
        from scipy import sparse

        if self.study.target != "votes":
            return
        rng, rows = np.random.default_rng(self.seed), self.calibration
        answers, k = rows.true_classes(), rows.n_classes
        by_class = [
            rng.permutation(np.flatnonzero((answers == c) & targets.has_votes(rows.votes)))
            for c in range(k)
        ]
        for count in self.settings.few_shot:
            drawn = np.concatenate(
                [np.resize(members, count) for members in by_class if members.size]
            )
            chosen = targets.draw_one(rows.distribution("votes")[drawn], rng)
            votes = sparse.csr_array((np.ones(len(drawn)), (drawn, chosen)), (len(rows), k))
            labels, trials = (
                np.maximum(answers, 0),
                [self.trial(self.temperature, count, "temperature")],
            )
            trials.append(self.trial("human", count, prior=human_prior(votes, labels)))
            if self.study.proxy_prior:
                proxy = self.study.priors[self.study.proxy_prior][self.seed]
                trials.append(self.trial("proxy", count, prior=proxy))
                trials.append(self.trial("hybrid", count, prior=hybrid_prior(votes, labels, proxy)))
            yield from (replace(trial, calibration=replace(rows, votes=votes)) for trial in trials)

    def structure(self) -> Iterator[_Trial]:
        yield self.trial(self.temperature, method="temperature")
        priors: dict[str, Prior] = {"the full prior": self.prior}
        priors |= {
            f"top {k}": self.prior.top_k(k) for k in self.settings.top_k if k < self.prior.n_classes
        }
        priors |= {
            kind: control_prior(kind, self.prior, seed=self.seed)
            for kind in ("diagonal", "uniform", "random")
        }
        if self.calibration.votes is not None:
            answers, labels = (
                self.study.whole.answers,
                np.maximum(self.calibration.true_classes(), 0),
            )
            votes = (
                self.calibration.votes if answers is None else answers.take(self.split.calibration)
            )
            known = {
                "item": True,
                "annotator": getattr(votes, "annotator", None) is not None,
                "age": getattr(votes, "age_days", None) is not None,
            }
            for weighting in filter(known.get, known):
                with contextlib.suppress(InputError):
                    priors[f"human, weighted by {weighting}"] = weighted_prior(
                        votes, labels, weighting=weighting
                    )
        yield from (self.trial(name, prior=prior) for name, prior in priors.items())

    def mismatch(self) -> Iterator[_Trial]:
        """Try a shuffled prior, with the α and β that suit the right one."""
        right: Any = self.tuned.calibrators(self.seed)[HPC]
        wrong = control_prior("shuffled", self.prior, seed=self.seed)
        stuck = {"prior": wrong, "alpha": right.alpha_, "beta": right.beta_, "max_accuracy_drop": 1}
        yield self.trial(self.temperature, method="temperature")
        yield self.trial("wrong prior, α kept", **stuck)
        for gate in ("entropy", "kl", "js"):
            yield self.trial(
                f"wrong prior, α kept, {gate} gate", method="hpc-entropy-gate", gate=gate, **stuck
            )
        yield self.trial("wrong prior, α fitted", prior=wrong)


_STUDIES: tuple[Callable[[_Seed], Iterator[_Trial]], ...] = (
    _Seed.alpha,
    _Seed.tau,
    _Seed.smoothing,
    _Seed.gamma,
    _Seed.prior_temperature,
    _Seed.calibration_share,
    _Seed.few_shot,
    _Seed.structure,
    _Seed.mismatch,
)


def _score(name: str, seed: int, trials: list[_Trial]) -> list[dict[str, Any]]:
    rows = []
    for trial in trials:
        # Sweeps visit bad settings on purpose, so their warnings say nothing.
        fitted = trial.calibrator.fit_trial(trial.calibration)
        key = {"sweep": name, "series": trial.series, "value": trial.value, "seed": seed}
        rows.append(
            key
            | score_sample(trial.scored, fitted).summary()
            | {"alpha": getattr(fitted, "alpha_", np.nan)}
        )
    return rows


def _transfer(tuned: Tuned) -> pd.DataFrame:
    study, rows = tuned.study, []
    for seed in study.splits:
        for used_on in study.backbones:
            scored = study.parts(seed, used_on)[1]
            for fitted_on in study.backbones:
                figures = score_sample(scored, tuned.calibrators(seed, fitted_on)[HPC]).summary()
                rows.append({"fitted_on": fitted_on, "used_on": used_on, "seed": seed, **figures})
    return pd.DataFrame(rows)


def run(tuned: Tuned, settings: SweepSettings) -> SweepTables:
    def tasks() -> Iterator[tuple[str, int, list[_Trial]]]:
        """Yield one seed's trials at a time, since each holds copies of its rows."""
        for seed in tuned.study.splits:
            one = _Seed(tuned, seed, settings)
            for build in _STUDIES:
                with quietly():
                    trials = list(build(one))
                yield build.__name__, seed, trials

    found = run_all("Sweeps", _score, tasks(), len(_STUDIES) * len(tuned.study.splits))
    by_sweep = (rows for index in range(len(_STUDIES)) for rows in found[index :: len(_STUDIES)])
    table = pd.DataFrame(row for rows in by_sweep for row in rows)
    return SweepTables(table, _transfer(tuned) if len(tuned.study.backbones) > 1 else None)
