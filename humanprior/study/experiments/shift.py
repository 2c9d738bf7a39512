"""Score every method under corruption.

`shift_results` takes corrupted copies of the images, and each copy follows its clean image's
split. `graded_shift` takes a data set whose rows come at several levels of noise.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from humanprior.calibrators.base import Calibrator
from humanprior.core.errors import InputError
from humanprior.core.findings import quietly
from humanprior.core.types import Array
from humanprior.data.sample import Sample
from humanprior.decisions.sets import ConformalSets
from humanprior.io.splits import Split
from humanprior.metrics.evaluation import score_sample
from humanprior.metrics.scores import SUFFIX
from humanprior.study.damage import Copies, fit_blend, shift_aware
from humanprior.study.experiments.base import ResultTables
from humanprior.study.experiments.conformal import judge_of
from humanprior.study.experiments.gains import Losses, gains
from humanprior.study.keys import (
    HPC_SHIFT_AWARE,
    MethodKey,
    self_choosing,
)
from humanprior.study.parallel import run_all
from humanprior.study.prior_specs import build_priors
from humanprior.study.tuning import Tuned, tune

CLEAN = "clean"
# This is the origin of corruptions that came with the data set.
ORIGIN = "published"


@dataclass(frozen=True)
class ShiftTables(ResultTables):
    """These tables give scores, gains and conformal sets under each corruption."""

    shift: pd.DataFrame
    shift_gains: pd.DataFrame
    shift_conformal: pd.DataFrame


@dataclass(frozen=True)
class Shifted:
    """`read(set)` gives logits and the backbone's features: of all test images for "test" and
    the "fit" sets, and of those at `rows` for a scored set, which is named `type-severity`.
    """

    backbone: str
    origin: str
    sets: list[str]
    rows: Array
    read: Callable[[str], tuple[Array, Array]]


class ShiftedSet(NamedTuple):
    """`sample` has the study's rows at `rows`, as they are under this corruption."""

    corruption: str
    severity: int
    rows: Array
    sample: Sample


def _fitted_copies(shifted: Shifted) -> Copies:
    parts = [shifted.read(key) for key in shifted.sets if key.startswith("fit")]
    logits, features = map(np.concatenate, zip(*parts, strict=True))
    originals = np.tile(np.arange(len(parts[0][0])), len(parts))
    # A fit asks only whether a row is damaged.
    is_damaged = np.ones_like(originals)
    return Copies(originals, is_damaged, is_damaged == 0, logits, features)


def _score(
    sample: Sample, calibrators: dict[MethodKey, Calibrator | None]
) -> tuple[list[dict[str, Any]], dict[str, pd.DataFrame]]:
    scores = {label: score_sample(sample, calibrator) for label, calibrator in calibrators.items()}
    figures = [{"method": label, **found.summary()} for label, found in scores.items()]
    losses = {
        str(target): pd.DataFrame({k: s.rows["nll" + SUFFIX[target]] for k, s in scores.items()})
        for target in sample.targets
    }
    return figures, losses


def _conformalize(
    tuned: Tuned,
    clean: Sample,
    seed: int,
    methods: dict[MethodKey, Calibrator | None],
    coverage: float,
) -> list[tuple[str, ConformalSets]]:
    rows = clean.take(tuned.study.splits[seed].conformal)
    with quietly():
        return [
            (
                label,
                ConformalSets(
                    methods[label], coverage=coverage, target=target, seed=seed
                ).fit_sample(rows),
            )
            for label in (*tuned.headline(seed), HPC_SHIFT_AWARE)
            for target in rows.targets
            if label in methods
        ]


def score_shift(
    tuned: Tuned,
    backbone: str,
    origin: str,
    clean: Sample,
    scored_sets: Iterable[ShiftedSet],
    aware: dict[int, Calibrator],
    coverage: float,
) -> ShiftTables:
    """Score the methods, and their conformal sets from clean rows, on each of the sets."""
    study = tuned.study
    # A second model's outputs exist only for clean images, so the methods with them sit out.
    methods = {
        seed: {
            k: c
            for k, c in tuned.calibrators(seed, backbone).items()
            if not ((v := tuned.variants.get(k)) and v.needs_second_model)
        }
        | {HPC_SHIFT_AWARE: aware[seed]}
        for seed in study.splits
    }
    sets = {seed: _conformalize(tuned, clean, seed, methods[seed], coverage) for seed in methods}
    judges = {seed: judge_of(study, seed)[1] for seed in methods}
    rows: list[dict[str, Any]] = []
    set_rows = []
    scorings: dict[tuple[bool, str], list[Losses]] = {}
    for corruption, severity, images, whole in scored_sets:
        for seed, split in study.splits.items():
            scored = np.flatnonzero(np.isin(images, split.scored))
            if not scored.size:
                raise InputError(
                    "No corrupted image is among the scored rows. Raise study.shift.images."
                )
            figures, losses = _score(whole.take(scored), methods[seed])
            place = {"seed": seed, "corruption": corruption, "severity": severity}
            rows += [place | found for found in figures]
            unseen = whole.take(scored[~np.isin(images[scored], split.conformal)])
            for label, fitted in sets[seed] if len(unseen) else ():
                kind = {"method": label, "target": fitted.target_, "request": coverage}
                set_rows.append(place | kind | fitted.summary(unseen, judges[seed]))
            for target, by_method in losses.items():
                scorings.setdefault((severity == 0, target), []).append(
                    Losses(seed, images[scored], by_method.astype(np.float32))
                )
    gain_tables = [
        gains(scorings[is_clean, target], len(clean), target).assign(clean=is_clean)
        for target in clean.targets
        for is_clean in (True, False)
    ]
    tables = pd.DataFrame(rows), pd.concat(gain_tables), pd.DataFrame(set_rows)
    marks = {"backbone": backbone, "origin": origin}
    return ShiftTables(*(table.assign(**marks) for table in tables))


def shift_results(
    tuned: Tuned, shifted: Shifted, clean_copies: int, coverage: float
) -> tuple[ShiftTables, dict[int, Calibrator]]:
    """Score corrupted copies of the images. Also return shift-aware HPC, by seed."""
    study, copies, tasks = tuned.study, _fitted_copies(shifted), []
    clean = replace(study.backbones[shifted.backbone], features=shifted.read("test")[1])
    for seed, split in study.splits.items():
        for_clean = tuned.fitted[shifted.backbone][seed][self_choosing(tuned.variants)]
        own = copies.of(split.calibration)
        tasks.append((for_clean, shift_aware(tuned), clean, own, clean_copies))
    blends: list[Calibrator] = list(run_all("Shift-aware fit", fit_blend, tasks))
    aware = dict(zip(study.splits, blends, strict=True))

    def scored_sets() -> Iterator[ShiftedSet]:
        yield ShiftedSet(CLEAN, 0, np.arange(len(clean)), clean)
        for key in (key for key in shifted.sets if not key.startswith("fit")):
            (corruption, severity), (logits, features) = key.rsplit("-", 1), shifted.read(key)
            sample = replace(clean.take(shifted.rows), logits=logits, features=features)
            yield ShiftedSet(corruption, int(severity), shifted.rows, sample)

    found = score_shift(
        tuned, shifted.backbone, shifted.origin, clean, scored_sets(), aware, coverage
    )
    return found, aware


def _fitted_on(tuned: Tuned, backbone: str, rows: Array) -> Tuned:
    """Fit every prior and method again, on only those calibration rows."""
    splits = {
        seed: Split(
            np.intersect1d(x.calibration, rows),
            x.scored,
            np.intersect1d(x.conformal, rows),
            x.reserved,
        )
        for seed, x in tuned.study.splits.items()
    }
    study = replace(
        tuned.study,
        backbones={backbone: tuned.study.backbones[backbone]},
        splits=splits,
        priors=build_priors(tuned.study.prior_specs, tuned.study.whole, splits),
    )
    return replace(tuned, study=study, fitted=tune(study, list(tuned.variants.values())))


def graded_shift(
    tuned: Tuned, backbone: str, severity: Array, coverage: float
) -> tuple[ShiftTables, dict[int, Calibrator]]:
    """Methods are fitted at the mildest level. Shift-aware HPC sees all, and is told which."""
    sample = replace(tuned.study.backbones[backbone], features=severity[:, None].astype(float))
    study = tuned.study
    tasks = [(shift_aware(tuned), sample.take(x.calibration)) for x in study.splits.values()]
    fitted = run_all("Shift-aware fit", Calibrator.fit_sample, tasks)
    aware = dict(zip(study.splits, fitted, strict=True))
    levels = {int(level): np.flatnonzero(severity == level) for level in np.unique(severity)}
    sets = (
        ShiftedSet("noise" if level else CLEAN, level, rows, sample.take(rows))
        for level, rows in levels.items()
    )
    mild = _fitted_on(tuned, backbone, levels[0])
    return score_shift(mild, backbone, ORIGIN, sample, sets, aware, coverage), aware
