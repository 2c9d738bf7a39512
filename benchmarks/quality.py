"""NLL against CIFAR-10H votes beside probmetrics, on the stored outputs of the cifar10 study."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from probmetrics.calibrators import get_calibrator

from benchmarks.common import Result, fastest
from humanprior.calibrators.methods.auto import Auto
from humanprior.calibrators.registry import make_calibrator
from humanprior.core.errors import InputError
from humanprior.core.findings import quietly
from humanprior.core.numerics import softmax
from humanprior.core.types import Array
from humanprior.data import targets
from humanprior.data.checks import check_votes
from humanprior.data.sample import Sample
from humanprior.decisions.sets import SCORES, ConformalSets
from humanprior.metrics.evaluation import evaluate, log_probs, score_sample
from humanprior.metrics.scores import SUFFIX
from humanprior.pipeline.params import Paths, param
from humanprior.pipeline.stored import read_study
from humanprior.study.study import Study

# Its multi-class calibrators that need no further package.
PEERS = ("sms", "svs", "temp-scaling", "ts-mix")

Loss = Callable[[Sample, Sample, int], float]


def _study() -> Study:
    if param("study.name", str) != "cifar10":
        raise InputError(
            "These figures need the cifar10 study's outputs. Run: make run STUDY=cifar10"
        )
    return read_study(Paths("cifar10"))


def one_row_per_vote(sample: Sample) -> tuple[Array, Array]:
    rows, classes, counts = targets.entries(sample.votes, slice(0, len(sample)))
    probs = softmax(sample.logits[:].astype(float))
    return probs[np.repeat(rows, counts.astype(int))], np.repeat(
        classes, counts.astype(int)
    ).astype(int)


def _by_backbone(study: Study, loss: Loss) -> Array:
    return np.array(
        [
            np.mean([loss(*study.parts(seed, name), seed) for seed in study.splits])
            for name in study.backbones
        ]
    )


def _ours(
    study: Study,
    method: str,
    prior: str | None = None,
    features: bool = False,
    few: bool = False,
    **settings: Any,
) -> Array:
    def loss(calibration: Sample, scored: Sample, seed: int) -> float:
        rng = np.random.default_rng(seed)
        calibration = calibration if features else replace(calibration, features=None)
        if few:
            calibration = calibration.take(rng.choice(len(calibration), 100, replace=False))
            votes = rng.multinomial(5, calibration.distribution("votes").toarray())
            calibration = replace(calibration, votes=check_votes(votes, None))
        given = {} if prior is None else {"prior": study.priors[prior][seed]}
        with quietly():
            fitted = make_calibrator(method, **given, **settings).fit_sample(calibration)
        return score_sample(scored, fitted).summary()["nll_human"]

    return _by_backbone(study, loss)


def _peer(study: Study, name: str) -> Array:
    def loss(calibration: Sample, scored: Sample, seed: int) -> float:
        fitted = get_calibrator(name).fit(*one_row_per_vote(calibration))
        return evaluate(
            probs=fitted.predict_proba(softmax(scored.logits[:].astype(float))), votes=scored.votes
        )["nll_human"]

    return _by_backbone(study, loss)


def _listed(losses: Array) -> str:
    return " / ".join(f"{loss:.4f}" for loss in losses)


def margins() -> Iterator[Result]:
    study = _study()
    proxy, temperature, auto = study.proxy_prior, _ours(study, "temperature"), _ours(study, "auto")

    def margin(work: str, losses: Array, reference: Array, name: str) -> Result:
        gain = 1 - losses.mean() / reference.mean()
        return Result(
            work, f"{gain:.1%} below: {losses.mean():.4f} against {reference.mean():.4f}", name
        )

    yield margin("auto, logits alone", auto, temperature, "Temperature on votes")
    peers = {name: _peer(study, name) for name in PEERS}
    measured = "; ".join(
        f"{name} {_listed(losses)}" for name, losses in ({"auto": auto} | peers).items()
    )
    work = f"auto beside probmetrics; {' / '.join(study.backbones)}"
    yield Result(work, measured, "probmetrics")
    yield margin(
        "auto, with DINOv2-small features",
        _ours(study, "auto", features=True),
        temperature,
        "Temperature on votes",
    )
    yield margin(
        "No votes at all",
        _ours(study, "hpc-no-votes", proxy),
        _ours(study, "temperature", target="labels"),
        "Temperature on labels",
    )
    few = {
        m: _ours(study, m, proxy if m in ("hpc", "auto") else None, few=True).mean()
        for m in ("hpc", "auto", "temperature", "dirichlet")
    }
    yield Result(
        "100 images with 5 votes each, proxy prior",
        ", ".join(f"{k} {v:.4f}" for k, v in few.items()),
        "Temperature and Dirichlet",
    )
    for method in ("hpc", "auto"):
        yield margin(
            f"{method}, shuffled prior",
            _ours(study, method, "shuffled"),
            temperature,
            "Temperature on votes",
        )


def coverage() -> Iterator[Result]:
    study, rng = _study(), np.random.default_rng(0)
    calibration, rest = study.parts(study.first_seed)
    hpc: Any = make_calibrator("hpc").fit_sample(calibration)
    rest = replace(rest, logits=log_probs(rest, hpc), features=None)
    splits = [
        [rest.take(rows) for rows in np.split(rng.permutation(len(rest)), [2000])]
        for _ in range(100)
    ]

    def mean_coverage(score: str, target: Any, request: float) -> float:
        each = (
            ConformalSets(coverage=request, score=score, target=target, prior=hpc.prior_, seed=i)
            for i in range(len(splits))
        )
        return float(
            np.mean(
                [
                    sets.fit_sample(a).summary(b)["coverage" + SUFFIX[target]]
                    for sets, (a, b) in zip(each, splits, strict=True)
                ]
            )
        )

    for target in rest.targets:
        found = {
            request: [mean_coverage(score, target, request) for score in SCORES]
            for request in (0.9, 0.95)
        }
        measured = "; ".join(
            f"{min(values):.2%} to {max(values):.2%} at {request:.0%}"
            for request, values in found.items()
        )
        yield Result(f"Conformal coverage of {target}; four scores, 100 splits", measured)


def auto_speed() -> Iterator[Result]:
    study = _study()
    sample = study.parts(study.first_seed)[0]
    rows, votes = one_row_per_vote(sample), sample.distribution("votes").toarray()
    (ours, _), (theirs, _) = fastest(
        lambda: Auto().fit(sample.logits, sample.labels, votes=votes),
        lambda: get_calibrator("sms").fit(*rows),
    )
    yield Result(
        "auto on 1,000 CIFAR-10H rows",
        f"{theirs / ours:.1f}× faster: {ours:.2f} s against {theirs:.2f} s",
        "One sms fit of probmetrics",
    )
