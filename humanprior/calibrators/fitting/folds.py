"""Cross-validation inside the calibration rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any, TypeVar

import numpy as np

from humanprior.calibrators.prediction import Prediction, Predictor
from humanprior.core.blocks import evenly_spaced, join, map_blocks, map_threads
from humanprior.core.errors import InputError
from humanprior.core.findings import warn
from humanprior.core.numerics import FLOOR, centre
from humanprior.core.types import Array, Target
from humanprior.data import targets
from humanprior.data.leakage import groups_of
from humanprior.data.sample import Sample

FOLDS = 5
# Methods with many values keep their rows in memory, so they use at most this many logits.
MAX_CELLS = 2**23
_FLOAT64_CELLS = 2**18

T = TypeVar("T")
Fold = tuple[Sample, Sample]
# Takes centred logits, features, and the rows and columns of some entries. It does the work that
# all fits share, and returns a function from a fit to the log-probabilities of those entries.
Scorer = Callable[[Array, Any, Array, Array], Callable[[T], Array]]


def rows_in_memory(sample: Sample, target: Target) -> tuple[Sample, int]:
    """Evenly spaced rows of those that have the target, and how many have it."""
    rows = np.flatnonzero(targets.has_votes(sample.distribution(target)))
    limit = max(2 * FOLDS, MAX_CELLS // sample.n_classes)
    return sample.take(rows[evenly_spaced(len(rows), limit)]), len(rows)


def usable_rows(sample: Sample, target: Target) -> Sample:
    """`rows_in_memory`, for a method that can use no more than those."""
    part, count = rows_in_memory(sample, target)
    if count > len(part):
        warn(
            "rows-subsampled",
            f"This method was fitted on {len(part):,} evenly spaced rows of {count:,}, to bound "
            "memory. auto, hpc and temperature use every row.",
        )
    return part


def make_folds(sample: Sample) -> list[Fold]:
    """(training, held-out) rows. Classes are spread evenly, and copies are never parted."""
    joined = groups_of(sample)
    # A few large groups that share a row would otherwise become too few to cross-validate.
    if joined is not None and len(np.unique(joined)) >= FOLDS:
        sample = replace(sample, groups=joined)
    groups = np.arange(len(sample)) if sample.groups is None else sample.groups
    _, firsts, group_of = np.unique(groups, return_index=True, return_inverse=True)
    if len(firsts) < FOLDS:
        raise InputError(
            f"This method needs at least {FOLDS} items to cross-validate, and has {len(firsts)}. "
            "Give more rows, or use temperature."
        )
    order = np.lexsort(
        (np.random.default_rng(0).random(len(firsts)), sample.true_classes()[firsts])
    )
    fold_of = (np.argsort(order) % FOLDS)[group_of]
    return [
        (sample.take(np.flatnonzero(fold_of != fold)), sample.take(np.flatnonzero(fold_of == fold)))
        for fold in range(FOLDS)
    ]


def held_out_scoring(
    scorers: Sequence[Scorer[T]], folds: Sequence[Fold], target: Target
) -> Callable[[Sequence[T]], Array]:
    """From a fit for each fold to the NLL of each held-out row, fold after fold.

    Each is scaled by its row's weight, so that their plain mean is the weighted mean.
    """
    pairs = zip(scorers, folds, strict=True)
    blocks = [_prepared(scorer, held, target) for scorer, (_, held) in pairs]
    weights = np.concatenate([row_weights(held) for _, held in folds])

    def losses(fits: Sequence[T]) -> Array:
        work = [partial(x, fit) for fit, own in zip(fits, blocks, strict=True) for x in own]
        weighted: Array = join(map_threads(call, work)) * weights / weights.mean()
        return weighted

    return losses


def _prepared(scorer: Scorer[T], held: Sample, target: Target) -> list[Callable[[T], Array]]:
    wanted = held.distribution(target)
    # Where it matters for speed, float32 is ample for comparing methods.
    dtype = np.float32 if len(held) * held.n_classes > _FLOAT64_CELLS else np.float64

    def prepare(logits: Array, span: slice) -> Callable[[T], Array]:
        rows, columns, shares = targets.entries(wanted, span)
        features = None if held.features is None else held.features[span]
        centred = centre(logits.astype(np.promote_types(logits.dtype, dtype), copy=False))
        log_probs_of = scorer(centred.astype(dtype, copy=False), features, rows, columns)

        def losses(fit: T) -> Array:
            log_probs = log_probs_of(fit)
            log_probs[np.isneginf(log_probs)] = np.log(FLOOR)
            return np.bincount(rows, -shares * log_probs, len(logits))

        return losses

    return list(map_blocks(prepare, held.logits, scale=2))


def by_predicting(formula: Callable[[T, Array, Any], Prediction]) -> Scorer[T]:
    """Return the plain scorer, which applies `formula(fit, centred, features)` to whole rows."""

    def scorer(centred: Array, features: Any, rows: Array, columns: Array) -> Callable[[T], Array]:
        return lambda fit: formula(fit, centred, features).log_probs()[rows, columns]

    return scorer


def held_out_losses(
    predictors: Sequence[Predictor], folds: Sequence[Fold], target: Target
) -> Array:
    """The NLL of each held-out row under its own fold's predictor."""
    scorers: list[Scorer[Predictor]] = [by_predicting(call)] * len(folds)
    return held_out_scoring(scorers, folds, target)(predictors)


def row_weights(sample: Sample) -> Array:
    return np.ones(len(sample)) if sample.weights is None else sample.weights


def accuracy_drop(predict: Predictor, sample: Sample) -> float:
    answers = sample.true_classes()

    def lost(logits: Array, rows: slice) -> Array:
        features = None if sample.features is None else sample.features[rows]
        after = predict(centre(logits), features).probs().argmax(axis=1)
        was_right: Array = logits.argmax(axis=1) == answers[rows]
        return was_right.astype(float) - (after == answers[rows])

    weights = row_weights(sample) * (answers >= 0)
    return float(np.average(join(map_blocks(lost, sample.logits, scale=4)), weights=weights))
