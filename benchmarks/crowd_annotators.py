"""Whether `consensus` names the bad annotators whom we plant among real answers."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.common import Result
from benchmarks.crowd_data import Case, cifar, imagenet16h, shuffled, single_answers
from humanprior import HPC, evaluate
from humanprior.core.findings import quietly
from humanprior.core.types import Array


def _spoiled(case: Case, pair: Array, rng: np.random.Generator) -> Case:
    """The first of two annotators clicks at random, and the second takes one class for another."""
    votes, (taken, given) = case.votes, rng.choice(case.n_classes, 2, replace=False)
    clicks = rng.integers(case.n_classes, size=len(votes))
    label = np.where(votes["annotator"] == pair[0], clicks, votes["label"])
    has_habit = (votes["annotator"] == pair[1]) & (case.truth[votes["item"]] == taken)
    return replace(case, votes=votes.assign(label=np.where(has_habit, given, label)))


def _flagged(case: Case) -> set[str]:
    found = case.consensus().annotators
    assert found is not None
    return set(found.index[found["unreliable"]])


def _named(work: str, outcomes: list[tuple[set[str], set[str]]]) -> Result:
    caught = sum(planted <= flagged for planted, flagged in outcomes)
    clean = sum(flagged <= planted for planted, flagged in outcomes)
    return Result(
        f"A random clicker and a habit, planted {work}",
        f"both named in {caught} of {len(outcomes)} runs; no honest one in {clean}",
    )


def _hpc_without(case: Case, left_out: set[str]) -> HPC:
    kept = replace(case, votes=case.votes[~case.votes["annotator"].isin(left_out)])
    return HPC().fit(case.logits, votes=kept.counts())


def annotators(runs: int = 100) -> Iterator[Result]:
    whole, names = cifar()[0], np.array([f"annotator {i}" for i in range(12)])
    logits, counts, outcomes, losses = np.asarray(whole.logits), whole.counts(), [], []
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        rows, scored = np.split(rng.permutation(len(counts)), [1000])
        votes = shuffled(single_answers(counts[rows]), seed).groupby("item").head(3)
        who = np.argsort(rng.random((len(rows), 12)), axis=1)[:, :3].ravel()
        honest = Case("", votes.assign(annotator=names[who]), whole.truth[rows], 10, logits[rows])
        case = _spoiled(honest, names, rng)
        outcomes.append((set(names[:2]), _flagged(case)))
        with quietly():
            fits = (_hpc_without(case, left_out) for left_out in (*outcomes[-1], set()))
            scores = (evaluate(logits[scored], votes=counts[scored], calibrator=x) for x in fits)
            losses.append([figures["nll_human"] for figures in scores])
    yield _named("among twelve simulated annotators who draw CIFAR-10H's votes", outcomes)
    never, dropped, kept = np.transpose(losses)
    yield Result(
        "hpc fitted with the flagged left out, in those runs",
        f"at worst {(dropped / never).max() - 1:+.1%}; with them kept, "
        f"{(kept / never).mean() - 1:+.1%} on average",
        "Never having had them",
    )

    noisy, outcomes = imagenet16h()[2], []
    for rng in map(np.random.default_rng, range(runs // 5)):
        pair = rng.choice(np.unique(noisy.votes["annotator"]), 2, replace=False)
        outcomes.append((set(pair), _flagged(_spoiled(noisy, pair, rng))))
    yield _named("among ImageNet-16H's 145 people, who each see about 12 images a class", outcomes)
