"""Consensus beside its peers, on real votes. True labels only score, unless a row says so."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from benchmarks import crowd_peers
from benchmarks.common import Result
from humanprior import HPC, evaluate
from humanprior.core.blocks import join
from humanprior.core.numerics import softmax
from humanprior.core.types import Array
from humanprior.crowd.budget import Queue, share_right
from humanprior.crowd.crowd import fitted_crowd, probs_and_priority
from humanprior.crowd.panel import Panel
from humanprior.data.checks import check_votes
from humanprior.data.targets import Answers
from humanprior.datasets.imagenet16h import MODELS
from humanprior.errors import quietly
from humanprior.pipeline.params import Paths
from humanprior.pipeline.stored import read_source
from humanprior.study.probe import ProbeLogits, fit_probe

_ALL, _KNOWN, _DRAWS = 10**6, 200, 3


@dataclass(frozen=True)
class Case:
    name: str
    logits: Array
    truth: Array
    queue: Queue
    # The votes an item to try.
    votes: tuple[int, ...] = (2, 3)

    @property
    def probs(self) -> Array:
        return softmax(self.logits.astype(float))

    def majority_of_all(self) -> float:
        return share_right(self.queue.answers.counts().toarray(), self.truth)


def _poor_panel(truth: Array, n_classes: int) -> Answers:
    """Thirty simulated annotators, right on 25% to 75% of items, each with their own mistakes."""
    rng, item = np.random.default_rng(0), np.arange(len(truth)).repeat(3)
    skill = rng.uniform(0.2, 0.7, (30, 1, 1))
    tables = skill * np.eye(n_classes) + (1 - skill) * rng.dirichlet(
        [1] * n_classes, (30, n_classes)
    )
    who = np.argsort(rng.random((len(truth), 30)), axis=1)[:, :3].ravel()
    said = rng.multinomial(1, tables[who, truth[item]]).argmax(axis=1)
    return Answers((len(truth), n_classes), item, said, np.ones(len(item)), who.astype(str))


@functools.cache
def cases() -> list[Case]:
    noisy, found = read_source(Paths("imagenet16h"), MODELS), []
    assert noisy.answers is not None
    for model in MODELS:
        logits, queue = noisy.arrays(model, "test_logits"), Queue.shuffled(noisy.answers, 0)
        found.append(Case(f"ImageNet-16H, {model}", logits, noisy.labels, queue, (2, 3, _ALL)))
    cifar = read_source(Paths("cifar10"), ["resnet56", "dinov2-small"])
    logits, queue = (
        cifar.arrays("resnet56", "test_logits"),
        Queue.shuffled(Answers.of(cifar.votes), 0),
    )
    found.append(Case("CIFAR-10H, resnet56", logits, cifar.labels, queue))

    # CIFAR-10N's answers are on training images, so these probes learn from test images.
    assert cifar.training_votes is not None
    train, test = (cifar.arrays("dinov2-small", f"{x}_features")[:] for x in ("train", "test"))
    votes, truth = (values[: len(train)] for values in cifar.training_votes)
    queue = Queue.shuffled(Answers.of(check_votes(votes, None)), 0)
    for rows in (50, 2000):
        logits = ProbeLogits(train, fit_probe(test[:rows], cifar.labels[:rows]))[:]
        found.append(Case(f"CIFAR-10N, a probe fitted on {rows:,} images", logits, truth, queue))
    weak = found[-2].logits
    queue = Queue.shuffled(_poor_panel(truth, 10), 0)
    return [*found, Case("Simulated poor annotators, the probe on 50 images", weak, truth, queue)]


def _gap(probs: Array, truth: Array) -> float:
    return float(probs.max(axis=1).mean()) - share_right(probs, truth)


def _gap_with_known_labels(case: Case, answers: Answers, seed: int) -> float:
    known = np.full(len(case.truth), -1)
    rows = np.random.default_rng(seed).permutation(len(known))[:_KNOWN]
    known[rows] = case.truth[rows]
    probs = join(x.class_probs for x in fitted_crowd(case.logits, Panel.of(answers), known).items())
    return _gap(probs[known < 0], case.truth[known < 0])


def labels() -> Iterator[Result]:
    gaps, known_gaps = [], []
    for case in cases():
        told = []
        for count in case.votes:
            answers = case.queue.first(count)
            probs = probs_and_priority(case.logits, answers)[0]
            ours = share_right(probs, case.truth)
            peers = crowd_peers.accuracies(answers, case.probs, case.truth)
            others = ", ".join(f"{name} {value:.1%}" for name, value in peers.items())
            told.append(f"{'all' if count == _ALL else count} votes {ours:.1%} ({others})")
            gaps.append(_gap(probs, case.truth))
            known_gaps.append([_gap_with_known_labels(case, answers, x) for x in range(_DRAWS)])
        yield Result(
            f"Labels; {case.name} ({share_right(case.logits, case.truth):.1%} alone)",
            "; ".join(told),
            "Majority, crowd-kit and cleanlab",
        )
    for work, found, limit in (
        ("no labels", gaps, 4),
        (f"{_KNOWN} known labels, {_DRAWS} draws of them, on the other items", known_gaps, 2),
    ):
        points = 100 * np.ravel(found)
        yield Result(
            f"Mean confidence less accuracy in the cases above; {work}",
            f"{points.min():+.1f} to {points.max():+.1f}; {np.sum(abs(points) <= limit)} of "
            f"{len(points)} are within {limit} points",
        )


def rounds() -> Iterator[Result]:
    for case in cases()[:-1]:
        batch, probs = len(case.truth) // 10, case.probs
        ours = functools.partial(probs_and_priority, case.logits)
        *_, (_, found) = case.queue.in_rounds(ours, batch, 10)
        theirs = functools.partial(crowd_peers.active_lab, probs)
        *_, (bought, _) = case.queue.in_rounds(theirs, batch, 10)
        table, accuracy = crowd_peers.wide(bought), share_right(found, case.truth)
        peer = max(
            np.mean(crowd_peers.crowdlab(table, probs, x) == case.truth) for x in (False, True)
        )
        yield Result(
            f"One vote an item, asked in ten rounds; {case.name}",
            f"{accuracy:.1%}; ActiveLab {peer:.1%}; majority of all {case.majority_of_all():.1%}",
            "cleanlab and the majority",
        )


def spoiled(answers: Answers, names: Array, truth: Array, rng: np.random.Generator) -> Answers:
    """The first of two annotators clicks at random, and the second takes one class for another."""
    taken, given = rng.choice(answers.shape[1], 2, replace=False)
    clicks = rng.integers(answers.shape[1], size=len(answers.item))
    label = np.where(answers.annotator == names[0], clicks, answers.label)
    has_habit = (answers.annotator == names[1]) & (truth[answers.item] == taken)
    return replace(answers, label=np.where(has_habit, given, label))


def _flagged(logits: Array, answers: Answers) -> set[str]:
    found = fitted_crowd(logits, Panel.of(answers)).annotators([""] * answers.shape[1])
    assert found is not None
    return set(found.annotator[found.unreliable])


def _named(work: str, outcomes: list[tuple[set[str], set[str]]]) -> Result:
    caught = sum(planted <= flagged for planted, flagged in outcomes)
    clean = sum(flagged <= planted for planted, flagged in outcomes)
    return Result(
        f"A random clicker and a habit, planted {work}",
        f"both named in {caught} of {len(outcomes)} runs; no honest one in {clean}",
    )


def annotators() -> Iterator[Result]:
    cifar, names = cases()[3], np.array([f"annotator {i}" for i in range(12)])
    votes, outcomes, losses = cifar.queue.answers.counts().toarray(), [], []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        rows, scored = np.split(rng.permutation(len(votes)), [1000])
        honest = Queue.shuffled(cifar.queue.answers.take(rows), seed).first(3)
        who = np.argsort(rng.random((len(rows), 12)), axis=1)[:, :3].ravel()
        answers = spoiled(replace(honest, annotator=names[who]), names, cifar.truth[rows], rng)
        flagged = _flagged(cifar.logits[rows], answers)
        outcomes.append((set(names[:2]), flagged))
        with quietly():
            fits = (
                HPC().fit(cifar.logits[rows], votes=kept.counts())
                for left_out in (names[:2], list(flagged), [])
                for kept in [answers.only(~np.isin(names[who], left_out))]
            )
            scores = (
                evaluate(cifar.logits[scored], votes=votes[scored], calibrator=x) for x in fits
            )
            losses.append([figures["nll_human"] for figures in scores])
    yield _named("among twelve simulated annotators who draw CIFAR-10H's votes", outcomes)
    never, dropped, kept = np.transpose(losses)
    yield Result(
        "hpc fitted with the flagged left out, in those runs",
        f"at worst {(dropped / never).max() - 1:+.1%}; with them kept, "
        f"{(kept / never).mean() - 1:+.1%} on average",
        "Never having had them",
    )

    noisy, outcomes = cases()[2], []
    for rng in map(np.random.default_rng, range(20)):
        pair = rng.choice(np.unique(np.asarray(noisy.queue.answers.annotator)), 2, replace=False)
        answers = spoiled(noisy.queue.answers, pair, noisy.truth, rng)
        outcomes.append((set(pair), _flagged(noisy.logits, answers)))
    yield _named("among ImageNet-16H's 145 people, who each see about 12 images a class", outcomes)
