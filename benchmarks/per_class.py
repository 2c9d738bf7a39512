"""The worst class's coverage and misses, with and without `per_class`, and beside MAPIE.

A pool of rows stands for the population. Each draw takes rows from it with replacement, so the
figures on the whole pool are a rule's true rates.
"""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import numpy as np
from mapie.classification import SplitConformalClassifier
from scipy.special import logsumexp
from sklearn.base import BaseEstimator, ClassifierMixin

from benchmarks.common import Result, loaded
from humanprior import ConformalSets, ReviewThreshold, Temperature
from humanprior.core.findings import quietly
from humanprior.core.types import Array
from humanprior.crowd.intake import make_sample
from humanprior.paper.datasets.ferplus import NAMES, FerPlus

_DRAWS = 200
_ROWS = 3000
_FITTING_ROWS = 500


class _Given(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """MAPIE takes a model, so this one returns the probabilities that it is given."""

    def fit(self, probs: Array, labels: Array) -> "_Given":
        self.classes_, self.n_features_in_ = np.arange(probs.shape[1]), probs.shape[1]
        return self

    def predict_proba(self, probs: Array) -> Array:
        return probs

    def predict(self, probs: Array) -> Any:
        return probs.argmax(axis=1)


def _synthetic() -> tuple[Array, Array]:
    """Return exact logits for 3% positives, whose scores lie two deviations higher."""
    rng = np.random.default_rng(1)
    labels = (rng.random(30_000) < 0.03).astype(int)
    odds = 2 * (rng.standard_normal(len(labels)) + 2 * labels - 1) + np.log(3 / 97)
    return np.column_stack([np.zeros(len(labels)), odds]), labels


def _fear() -> tuple[Array, Array]:
    """Return a VGG-13's logits for fear against the rest, and whether most people saw fear."""
    faces: Any = loaded(FerPlus(kind="ferplus"))
    logits, fear = faces.outputs["vgg13-crossentropy"].logits, NAMES.index("fear")
    others = logsumexp(np.delete(logits, fear, axis=1), axis=1)
    return np.column_stack([others, logits[:, fear]]), (faces.true_classes() == fear) * 1


def measure(name: str, logits: Array, labels: Array) -> Iterator[Result]:
    """Set each rule on every draw from one task, and sum up its true rates."""
    rng = np.random.default_rng(0)
    fitting, rest = np.split(rng.permutation(len(labels)), [_FITTING_ROWS])
    calibrator = Temperature().fit(logits[fitting], labels[fitting])
    pool, labels = make_sample(logits[rest], labels[rest]), labels[rest]
    probs, counts = calibrator.predict_proba(logits[rest]), np.bincount(labels)
    draws = [rng.choice(len(pool), _ROWS) for _ in range(_DRAWS)]
    name += f", {counts.min() / len(pool):.1%} in the rarest class"

    def of_mapie(rows: Array) -> Array:
        sets = SplitConformalClassifier(_Given().fit(probs, labels), 0.9, prefit=True)
        found: Array = sets.conformalize(probs[rows], labels[rows]).predict_set(probs)[1][..., 0]
        return found

    def coverage(each: Iterator[Array]) -> str:
        by_class, sizes = [], []
        for sets in each:
            by_class.append(np.bincount(labels, sets[np.arange(len(sets)), labels]) / counts)
            sizes.append(sets.sum(axis=1).mean())
        return f"{np.mean(by_class, axis=0).min():.1%} covered; size {np.mean(sizes):.2f}"

    peer = f"MAPIE {version('mapie')}: {coverage(map(of_mapie, draws))}"
    for per_class, flag in ((False, ""), (True, " --per-class")):
        sets = ConformalSets(calibrator, per_class=per_class)
        covered = coverage(sets.fit_sample(pool.take(rows)).decisions(pool) for rows in draws)
        yield Result(f"{name}: conformalize{flag}", covered, peer)
        rule = ReviewThreshold(calibrator, max_error=0.05, per_class=per_class)
        found = [rule.fit_sample(pool.take(rows)).summary(pool) for rows in draws]
        missed = np.array([each["worst_class_missed"] for each in found])
        yield Result(
            f"{name}: threshold{flag}",
            f"{missed.mean():.1%} missed, and at most 5% in {np.mean(missed <= 0.05):.1%} of "
            f"draws; {np.mean([each['reviewed'] for each in found]):.1%} reviewed",
        )


def rare_classes() -> Iterator[Result]:
    for name, task in (("Synthetic", _synthetic), ("Fear in FER+", _fear)):
        with quietly():
            results = list(measure(name, *task()))
        yield from results
