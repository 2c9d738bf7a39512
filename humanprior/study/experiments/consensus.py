"""What votes buy: better labels, and a better calibrator. Also which annotators are unreliable.

A consensus learns from the votes on all of its rows. Their true labels only score it, and nothing
from it reaches a calibrator.
"""

from dataclasses import dataclass, replace
from operator import call
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from humanprior.calibrators.methods.hpc import HPC
from humanprior.core.blocks import take_rows
from humanprior.core.types import Array
from humanprior.crowd.budget import Queue, share_right
from humanprior.crowd.crowd import probs_and_priority
from humanprior.data import targets
from humanprior.data.answers import are_whole
from humanprior.data.sample import Sample
from humanprior.data.targets import Answers
from humanprior.io.settings import Settings
from humanprior.metrics.evaluation import score_sample
from humanprior.study.experiments.base import ResultTables
from humanprior.study.parallel import run_all
from humanprior.study.study import Study
from humanprior.study.tuning import Tuned

MAJORITY, EVENLY, IN_ROUNDS = "majority vote", "consensus", "consensus, asked in rounds"
# Rounds go on until there are this many votes an item.
_LAST_BUDGET, _ROUNDS = 2, 8
# Without labels, half of an item's votes are the truth, and fewer than this leave too few.
_VOTES_TO_HALVE = 6


class ConsensusSettings(Settings):
    """These are the keys of `consensus:` in params.yaml."""

    run: bool = True
    items: int = Field(default=2000, ge=50)
    votes_per_item: list[PositiveInt] = Field(default=[1, 2, 3, 5, 10])
    calibration_votes: list[PositiveInt] = Field(default=[30, 100, 300, 1000, 3000, 10000])


@dataclass(frozen=True)
class ConsensusTables(ResultTables):
    """These tables show what a budget of votes buys, and how reliable each annotator is."""

    calibrator_budget: pd.DataFrame
    label_budget: pd.DataFrame | None = None
    annotators: pd.DataFrame | None = None


def _point(method: str, answers: Answers, scores: Array, truth: Array) -> dict[str, Any]:
    return {
        "method": method,
        "votes_per_item": len(answers.item) / len(truth),
        "accuracy": share_right(scores, truth),
        "confidence": np.nan if method == MAJORITY else float(scores.max(axis=1).mean()),
        "items": len(truth),
    }


def _evenly(logits: Array, queue: Queue, truth: Array, counts: list[int]) -> pd.DataFrame:
    most, points = int(queue.available.max()), []
    usual = np.median(queue.available)
    for count in sorted({*(count for count in counts if count < usual), most}):
        answers = queue.first(count)
        points.append(_point(MAJORITY, answers, answers.counts().toarray(), truth))
        points.append(_point(EVENLY, answers, probs_and_priority(logits, answers)[0], truth))
    return pd.DataFrame(points)


def _in_rounds(logits: Array, queue: Queue, truth: Array) -> pd.DataFrame:
    batch = -(-len(truth) * _LAST_BUDGET // _ROUNDS)
    rounds = queue.in_rounds(lambda answers: probs_and_priority(logits, answers), batch, _ROUNDS)
    return pd.DataFrame(_point(IN_ROUNDS, answers, probs, truth) for answers, probs in rounds)


def _labelling(
    study: Study, answers: Answers, settings: ConsensusSettings
) -> tuple[Array, Queue, Array] | None:
    """Return some rows' logits, answers to buy and truth, or None if there is no truth."""
    sample = study.sample
    needed = _VOTES_TO_HALVE if sample.labels is None else 1
    rows = np.flatnonzero(answers.counts().sum(axis=1) >= needed)
    if len(rows) < 50:
        return None
    rows = np.sort(np.random.default_rng(study.first_seed).permutation(rows)[: settings.items])
    queue = Queue.shuffled(answers.take(rows), study.first_seed)
    if sample.labels is not None:
        return take_rows(sample.logits, rows), queue, sample.labels[rows]
    queue, later = queue.halves()
    return take_rows(sample.logits, rows), queue, targets.plurality(later.counts())


def _calibrating(
    calibration: Sample, scored: Sample, seed: int, budgets: list[int]
) -> pd.DataFrame:
    """Fit hpc on some votes, spread over as many rows as they will go, and on no labels."""
    queue, rng = Queue.shuffled(Answers.of(calibration.votes), seed), np.random.default_rng(seed)
    order, rows = np.lexsort((rng.random(len(queue.turn)), queue.turn)), []
    scored = replace(scored, labels=None)
    for budget in sorted(
        {*(budget for budget in budgets if 1.5 * budget < len(order)), len(order)}
    ):
        votes = queue.answers.only(order[:budget]).counts()
        voted = np.flatnonzero(targets.has_votes(votes))
        fitted = HPC().fit_trial(replace(calibration, labels=None, votes=votes).take(voted))
        loss = score_sample(scored, fitted).summary()["nll_human"]
        rows.append({"votes": budget, "is_all": budget == len(order), "seed": seed, "nll": loss})
    return pd.DataFrame(rows)


def run(tuned: Tuned, settings: ConsensusSettings) -> ConsensusTables | None:
    study = tuned.study
    if study.sample.votes is None or not settings.run:
        return None
    answers = study.whole.single_answers()
    if not are_whole(answers):
        return None
    tasks: list[tuple[str, tuple[Any, ...]]] = []
    if labelling := _labelling(study, answers, settings):
        tasks.append(("label_budget", (_in_rounds, *labelling)))
        tasks.append(("label_budget", (_evenly, *labelling, settings.votes_per_item)))
    tables: dict[str, list[pd.DataFrame]] = {}
    if study.whole.annotators:
        tables["annotators"] = [pd.DataFrame(study.whole.annotators)]
    for seed in study.splits:
        parts = (replace(part, features=None, opinions=()) for part in study.parts(seed))
        tasks.append(
            ("calibrator_budget", (_calibrating, *parts, seed, settings.calibration_votes))
        )
    for (name, _), table in zip(tasks, run_all("Votes", call, [t for _, t in tasks]), strict=True):
        tables.setdefault(name, []).append(table)
    return ConsensusTables(
        **{name: pd.concat(parts, ignore_index=True) for name, parts in tables.items()}
    )
