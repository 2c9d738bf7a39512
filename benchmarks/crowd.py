"""Consensus beside its peers, on real votes. True labels only score, unless a row says so."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks import crowd_peers as peers
from benchmarks.common import Result
from benchmarks.crowd_data import Case, cifar, imagenet16h, public_crowds
from humanprior.core.types import Array

_KNOWN, _DRAWS, _ROUNDS = 100, 10, 10
_WITHOUT_A_MODEL: dict[str, Callable[[Case], Array]] = {
    "consensus": Case.ours,
    "majority": peers.majority,
    "Dawid–Skene": peers.dawid_skene,
    "GLAD": peers.glad,
    "MACE": peers.mace,
    "CROWDLAB": peers.crowdlab,
}


def _row(work: str, figures: dict[str, str]) -> Result:
    """Make a row of each method's figure, with ours apart from the peers."""
    others = "; ".join(f"{name} {text}" for name, text in figures.items() if name != "consensus")
    return Result(work, figures["consensus"], others)


def _both(accuracy: float, confidence: float) -> str:
    return f"{accuracy:.1%} ({confidence:.0%})"


def ten_crowds() -> Iterator[Result]:
    found: dict[str, list[tuple[float, float]]] = {name: [] for name in _WITHOUT_A_MODEL}
    for case in public_crowds():
        for name, method in _WITHOUT_A_MODEL.items():
            probs = method(case)
            found[name].append((case.accuracy(probs), case.confidence(probs)))
        yield _row(f"No scores; {case.name}", {name: _both(*x[-1]) for name, x in found.items()})
    yield _row(
        "No scores; mean of the ten crowds",
        {name: _both(*np.mean(x, axis=0)) for name, x in found.items()},
    )
    yield _row(
        "No scores; accuracy less the majority's on the worst crowd, in points",
        {
            name: f"{100 * np.subtract(x, found['majority'])[:, 0].min():+.1f}"
            for name, x in found.items()
            if name != "majority"
        },
    )
    yield _row(
        "No scores; mean distance of confidence from accuracy, in points",
        {name: f"{100 * np.abs(np.diff(x)).mean():.1f}" for name, x in found.items()},
    )


def _with_simulated_model(case: Case, accuracy: float | None) -> Case:
    """Add random logits. With an `accuracy`, the top one is on the true class that often."""
    rng, rows = np.random.default_rng(0), np.flatnonzero(case.truth >= 0)
    logits = 2 * rng.standard_normal((len(case.truth), case.n_classes))
    if accuracy is not None:
        miss = rng.integers(1, case.n_classes, len(rows)) * (rng.random(len(rows)) >= accuracy)
        wanted, top = (case.truth[rows] + miss) % case.n_classes, logits[rows].argmax(axis=1)
        logits[rows, wanted], logits[rows, top] = logits[rows, top], logits[rows, wanted]
    return replace(case, logits=logits)


def _spread(points: pd.Series) -> str:
    ends = (f"{points[name]:+.1f} on {name}" for name in (points.idxmin(), points.idxmax()))
    return f"{points.mean():+.1f} on average, from {' to '.join(ends)}"


def _accuracies(cases: list[Case]) -> pd.Series:
    return pd.Series({case.name: 100 * case.accuracy(case.ours()) for case in cases})


def weak_scores() -> Iterator[Result]:
    without = _accuracies(public_crowds())
    for kind, accuracy in (("Random", None), ("35% accurate", 0.35), ("60% accurate", 0.6)):
        cases = [_with_simulated_model(case, accuracy) for case in public_crowds()]
        yield Result(
            f"{kind} scores on the ten crowds; change in accuracy, in points",
            _spread(_accuracies(cases) - without),
            "The same answers with no scores",
        )


def _gap(case: Case, n_known: int, seed: int) -> float:
    """Give mean confidence less accuracy in points, on the items whose label was not given."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(case.truth >= 0))[:n_known]
    probs = case.ours(labels={int(row): int(case.truth[row]) for row in rows} or None)
    hidden = case.truth.copy()
    hidden[rows] = -1
    rest = replace(case, truth=hidden)
    return 100 * (rest.confidence(probs) - rest.accuracy(probs))


def known_labels() -> Iterator[Result]:
    for case in public_crowds():
        if np.sum(case.truth >= 0) >= 2 * _KNOWN:
            gaps = [_gap(case, _KNOWN, seed) for seed in range(_DRAWS)]
            yield Result(
                f"{_KNOWN} known labels; {case.name}; confidence less accuracy, in points",
                f"{np.mean(gaps):+.1f}; single draws {min(gaps):+.1f} to {max(gaps):+.1f}",
                f"With none known, {_gap(case, 0, 0):+.1f}",
            )


def _labels(whole: Case, *counts: int | None) -> Iterator[Result]:
    """Give a row for each number of votes an item, where None is all of them."""
    assert whole.logits is not None
    for count in counts:
        case = whole if count is None else whole.first(count)
        ours = case.ours()
        others = {"majority": peers.majority(case), "Dawid–Skene": peers.dawid_skene(case)}
        if count != 1:  # CROWDLAB refuses a crowd with no second answer.
            others["CROWDLAB"] = peers.crowdlab(case)
            others["with calibrate_probs"] = peers.crowdlab(case, calibrate=True)
        yield _row(
            f"{case.name} ({case.accuracy(whole.logits):.1%} alone); {count or 'all'} an item",
            {"consensus": _both(case.accuracy(ours), case.confidence(ours))}
            | {name: f"{case.accuracy(probs):.1%}" for name, probs in others.items()},
        )


def _with_poor_annotators(case: Case) -> Case:
    """Simulate thirty people, right on 25% to 75% of items, each with their own mistakes."""
    rng, n_items, n_classes = np.random.default_rng(0), len(case.truth), case.n_classes
    skill, item = rng.uniform(0.2, 0.7, (30, 1, 1)), np.arange(n_items).repeat(3)
    mistakes = rng.dirichlet([1] * n_classes, (30, n_classes))
    tables = skill * np.eye(n_classes) + (1 - skill) * mistakes
    who = np.argsort(rng.random((n_items, 30)), axis=1)[:, :3].ravel()
    said = rng.multinomial(1, tables[who, case.truth[item]]).argmax(axis=1)
    votes = pd.DataFrame({"item": item, "annotator": who, "label": said})
    return replace(case, name="Simulated poor annotators, the probe on 50 images", votes=votes)


def imagenet16h_labels() -> Iterator[Result]:
    for case in imagenet16h():
        yield from _labels(case, 1, 2, 3, None)


def cifar_labels() -> Iterator[Result]:
    for case in (*cifar(), _with_poor_annotators(cifar()[1])):
        yield from _labels(case, 1, 2, 3)


def _bought(case: Case, priority: Callable[[Case], Array]) -> Case:
    """Replay the answers. A round buys one for the top tenth of items that have any left."""
    available, bought = case.counts().sum(axis=1), np.zeros(len(case.truth), int)
    for _ in range(_ROUNDS):
        order = np.argsort(-priority(case.first(bought)), kind="stable")
        bought[order[(bought < available)[order]][: len(bought) // _ROUNDS]] += 1
    return case.first(bought)


def _rounds(case: Case) -> Result:
    ours = _bought(case, lambda so_far: so_far.consensus().items["priority"].to_numpy()).ours()
    theirs = _bought(case, peers.active_lab)
    peer = max(case.accuracy(peers.crowdlab(theirs, calibrate)) for calibrate in (False, True))
    return Result(
        f"One vote an item, asked in ten rounds; {case.name}",
        _both(case.accuracy(ours), case.confidence(ours)),
        f"ActiveLab {peer:.1%}; majority of all votes {case.accuracy(case.counts()):.1%}",
    )


def imagenet16h_rounds() -> Iterator[Result]:
    return map(_rounds, imagenet16h())


def cifar_rounds() -> Iterator[Result]:
    return map(_rounds, cifar())
