"""threshold, monitor and --adapt on real scores."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

import humanprior
from benchmarks.common import PAGE, Result, fastest, overconfident
from docs.blocks import write_block
from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fit_summary import summarise
from humanprior.core.findings import quietly
from humanprior.core.types import Array
from humanprior.crowd.intake import make_sample
from humanprior.data.sample import Sample
from humanprior.io.samples import read_sample
from humanprior.io.splits import load_splits
from humanprior.io.store import Store
from humanprior.paper.datasets.imagenet16h import MODELS, NOISE
from humanprior.pipeline.params import Paths

_SEED = 42
_CHANGES = (None, "class-mix", "quality")
_MIXES, _REPEATS = 30, 200


@dataclass(frozen=True)
class Fitted:
    on_labels: Calibrator
    on_votes: Calibrator
    auto: Calibrator


def _fit(sample: Sample) -> Fitted:
    labels, votes = (humanprior.Temperature(target=target) for target in ("labels", "votes"))
    return Fitted(*(each.fit_sample(sample) for each in (labels, votes, humanprior.Auto())))


def _sample(paths: Paths, model: str) -> Sample:
    whole = read_sample(paths.sample)
    return make_sample(whole.outputs[model].logits, whole.labels, votes=whole.votes)


def _accuracy(sample: Sample) -> float:
    return float(np.mean(sample.logits[:].argmax(axis=1) == sample.labels))


def _nll(calibrator: Calibrator, batches: list[Sample], change: str | None = None) -> float:
    """Against the calibrator's own target, as a mean over the batches."""
    losses = []
    for batch in batches:
        if change is None:
            probs = calibrator.predict_proba(batch.logits)
        else:
            probs = humanprior.adapt(calibrator, batch.logits, change=change)
        figures = humanprior.evaluate(probs=probs, labels=batch.labels, votes=batch.votes)
        losses.append(figures["nll" if calibrator.target_ == "labels" else "nll_human"])
    return float(np.mean(losses))


def _mixes(pool: Sample, rows: int) -> list[Sample]:
    """Rows drawn with replacement, with class shares from Dirichlet(0.3)."""
    rng, labels, batches = np.random.default_rng(_SEED), pool.true_classes(), []
    for _ in range(_MIXES):
        chance = (rng.dirichlet(np.full(pool.n_classes, 0.3)) / np.bincount(labels))[labels]
        batches.append(pool.take(rng.choice(len(pool), rows, p=chance / chance.sum())))
    return batches


def _draws(pool: Sample, rows: int, count: int) -> list[Sample]:
    rng = np.random.default_rng(_SEED)
    return [pool.take(rng.choice(len(pool), rows, replace=False)) for _ in range(count)]


def _adapting(name: str, fitted: Fitted, batches: list[Sample]) -> tuple[list[str], Array]:
    """A row of the table, and its NLLs: temperature on labels, that on votes, and auto."""
    losses = np.array(
        [
            *(_nll(fitted.on_labels, batches, change) for change in _CHANGES),
            _nll(fitted.on_votes, batches),
            *(_nll(fitted.auto, batches, change) for change in _CHANGES),
        ]
    )
    return [name, *(f"{loss:.3f}" for loss in losses)], losses


def _watch(calibrator: Calibrator, batches: list[Sample]) -> tuple[Array, Array]:
    """Which batches are flagged, and by how many points their accuracy is overestimated."""
    found = [humanprior.monitor(calibrator, batch.logits) for batch in batches]
    errors = [f["estimated_accuracy"] - _accuracy(b) for f, b in zip(found, batches, strict=True)]
    return np.array([f["shifted"] for f in found]), 100 * np.array(errors)


def _thresholds(calibrator: Calibrator, pool: Sample) -> Result:
    rng, figures = np.random.default_rng(_SEED), []
    for _ in range(10):
        given, rest = map(pool.take, np.split(rng.permutation(len(pool)), [3000]))
        rule = humanprior.ReviewThreshold(calibrator, max_error=0.02, target="labels")
        figures.append(rule.fit_sample(given).summary(rest))
    held = sum(each.get("kept_error", 0) <= 0.02 for each in figures)
    alone = 1 - np.mean([each["reviewed"] for each in figures])
    measured = f"{held} of 10 splits; {alone:.1%} decided alone"
    return Result("Splits with under 2% errors after threshold --max-error 0.02", measured)


def _guarantee(calibrator: Calibrator, pool: Sample) -> Result:
    """With the pool as the population, the true error rate of each threshold is known."""
    rng, rule = np.random.default_rng(_SEED), humanprior.ReviewThreshold(calibrator, max_error=0.02)
    draws = (pool.take(rng.choice(len(pool), 3000)) for _ in range(_REPEATS))
    rule.set_params(target="labels")
    held = np.mean([rule.fit_sample(x).summary(pool).get("kept_error", 0) <= 0.02 for x in draws])
    work = "Draws in which that limit holds on the whole population"
    return Result(work, f"{held:.1%}")


def _summary_cost() -> Result:
    sample, calibrator = make_sample(*overconfident(20_000, 1000)), humanprior.Temperature()
    (whole, _), (part, _) = fastest(
        lambda: calibrator.fit_sample(sample), lambda: summarise(sample, calibrator.block_probs)
    )
    work = "The summary's share of a 20,000 × 1,000 temperature fit"
    return Result(work, f"{part / whole:.1%}")


def _cifar() -> tuple[list[Result], list[list[str]]]:
    paths = Paths("cifar10-shift")
    whole, split = _sample(paths, "resnet56"), load_splits(paths.splits)[_SEED]
    fitted, pool = _fit(whole.take(split.calibration)), whole.take(split.scored)
    store = Store(paths.artifacts("shifted", "resnet56.zarr"), "outputs")
    scored = np.isin(store["rows"][:], split.scored)
    clean = whole.take(store["rows"][:][scored])
    names = [name for name in store.attributes["sets"] if not name.startswith("fit")]
    sets = [replace(clean, logits=store[f"{name}_logits"][:][scored]) for name in names]

    alarms = _watch(fitted.auto, _draws(pool, 1000, _REPEATS))[0].mean()
    flagged, errors = _watch(fitted.auto, sets)
    hurt = flagged[[_accuracy(clean) - _accuracy(each) > 0.05 for each in sets]]
    others = [_sample(Paths("cifar10"), m).take(split.scored) for m in ("resnet20", "resnet32")]
    others += [replace(pool, logits=scale * pool.logits[:]) for scale in (0.8, 1.25)]
    noticed = _watch(fitted.auto, [batch for each in others for batch in _draws(each, 1000, 10)])[0]
    table = [
        _adapting("CIFAR-10, no change", fitted, _draws(pool, 2000, _MIXES)),
        _adapting("CIFAR-10, new mixes", fitted, _mixes(pool, 2000)),
        _adapting(f"CIFAR-10, {len(sets)} corrupted sets", fitted, sets),
    ]
    same, mixed, worse = (losses for _, losses in table)
    cost, gain, lead = same[1] / same[0] - 1, 1 - mixed[1] / mixed[0], 1 - worse[6] / worse[3]
    off = np.abs(errors).mean()

    def count(flags: Array) -> str:
        return f"{flags.sum()} of {len(flags)}"

    rows = [
        Result("False alarms on clean batches of 1,000", f"{alarms:.1%}"),
        Result("Sets flagged, of those that lose over five points", count(hurt)),
        Result("Mean error of the accuracy estimate", f"{off:.1f} points"),
        Result("Batches flagged from ResNet-20 or -32", count(noticed[:20])),
        Result("Batches flagged at 0.8 or 1.25 times the scale", count(noticed[20:])),
        Result("Fall in NLL from class-mix on new mixes", f"{gain:.1%}"),
        Result("Rise in NLL from class-mix with no change", f"{cost:.1%}"),
        Result("auto with quality, below temperature", f"{lead:.1%}"),
    ]
    reviewing = [_thresholds(fitted.on_labels, pool), _guarantee(fitted.on_labels, pool)]
    return [*reviewing, *rows], [row for row, _ in table]


def _imagenet() -> tuple[list[list[str]], list[list[str]]]:
    """The rows of the tables of --adapt and of monitor."""
    paths = Paths("imagenet16h")
    severity = np.asarray(read_sample(paths.sample).severity)
    split, adapting, watching = load_splits(paths.splits)[_SEED], [], []
    for model in MODELS:
        whole = _sample(paths, model)
        fitted = _fit(whole.take(split.calibration[severity[split.calibration] == 0]))
        levels = [whole.take(split.scored[severity[split.scored] == i]) for i in range(len(NOISE))]
        cases = [_mixes(levels[0], len(levels[0])), *([level] for level in levels)]
        adapting.append([_adapting("", fitted, batches)[1] for batches in cases])
        cells = (
            f"{_accuracy(level):.1%}, {error:+.1f}{', flagged' if flag else ''}"
            for level, flag, error in zip(levels, *_watch(fitted.auto, levels), strict=True)
        )
        watching.append([model, *cells])
    names = ["new mixes", *(f"noise {noise}" for noise in NOISE)]
    means = zip(names, np.mean(adapting, axis=0), strict=True)
    return [[f"ImageNet-16H, {name}", *(f"{x:.3f}" for x in row)] for name, row in means], watching


def _publish(name: str, headings: list[str], rows: list[list[str]]) -> None:
    lines = [headings, ["---"] * len(headings), *rows]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    write_block(PAGE, name, table)


def new_data() -> Iterator[Result]:
    with quietly():
        (results, cifar), (imagenet, watching) = _cifar(), _imagenet()
        results.append(_summary_cost())
    adapted = ["with `class-mix`", "with `quality`"]
    headings = ["Labels: temperature", *adapted, "Votes: temperature", "`auto`", *adapted]
    _publish("adapting", ["New rows", *headings], cifar + imagenet)
    _publish("watching", ["Model", *(f"Noise {noise}" for noise in NOISE)], watching)
    yield from results
