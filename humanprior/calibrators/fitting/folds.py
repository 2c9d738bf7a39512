"""Cross-validation inside the calibration rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from humanprior.calibrators.prediction import Predictor
from humanprior.core import targets
from humanprior.core.blocks import evenly_spaced, join, map_blocks
from humanprior.core.copies import group_copies
from humanprior.core.numerics import FLOOR, centre
from humanprior.core.sample import Sample
from humanprior.core.types import Array, Target
from humanprior.errors import InputError, warn

FOLDS = 5
# Methods with many values keep their rows in memory, so they use at most this many logits.
MAX_CELLS = 2**23
_FLOAT64_CELLS = 2**18

Fold = tuple[Sample, Sample]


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
            f"This method was fitted on {len(part):,} evenly spaced rows of {count:,}, to bound "
            "memory. auto, hpc and temperature use every row."
        )
    return part


def make_folds(sample: Sample) -> list[Fold]:
    """(training, held-out) rows. Classes are spread evenly, and copies are never parted."""
    joined = group_copies(sample.logits, sample.groups)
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
    order = np.lexsort((np.random.default_rng(0).random(len(firsts)), sample.answers()[firsts]))
    fold_of = (np.argsort(order) % FOLDS)[group_of]
    return [
        (sample.take(np.flatnonzero(fold_of != fold)), sample.take(np.flatnonzero(fold_of == fold)))
        for fold in range(FOLDS)
    ]


def _losses(predict: Predictor, held: Sample, target: Target) -> Array:
    wanted = held.distribution(target)
    # Where it matters for speed, float32 is ample for comparing methods.
    dtype = np.float32 if len(held) * held.n_classes > _FLOAT64_CELLS else np.float64

    def work(logits: Array, span: slice) -> Array:
        rows, columns, shares = targets.entries(wanted, span)
        features = None if held.features is None else held.features[span]
        log_probs = predict(centre(logits.astype(np.float64)).astype(dtype), features).log_probs()[
            rows, columns
        ]
        log_probs[np.isneginf(log_probs)] = np.log(FLOOR)
        return np.bincount(rows, -shares * log_probs, len(logits))

    return join(map_blocks(work, held.logits, scale=2))


def held_out_losses(
    predictors: Sequence[Predictor], folds: Sequence[Fold], target: Target
) -> Array:
    """The NLL of each held-out row under its own fold's predictor, fold after fold.

    Each is scaled by its row's weight, so that their plain mean is the weighted mean.
    """
    losses = [
        _losses(predict, held, target) for predict, (_, held) in zip(predictors, folds, strict=True)
    ]
    weights = np.concatenate([row_weights(held) for _, held in folds])
    weighted: Array = np.concatenate(losses) * weights / weights.mean()
    return weighted


def row_weights(sample: Sample) -> Array:
    return np.ones(len(sample)) if sample.weights is None else sample.weights


def accuracy_drop(predict: Predictor, sample: Sample) -> float:
    answers = sample.answers()

    def lost(logits: Array, rows: slice) -> Array:
        features = None if sample.features is None else sample.features[rows]
        after = predict(centre(logits), features).probs().argmax(axis=1)
        was_right: Array = logits.argmax(axis=1) == answers[rows]
        return was_right.astype(float) - (after == answers[rows])

    weights = row_weights(sample) * (answers >= 0)
    return float(np.average(join(map_blocks(lost, sample.logits, scale=4)), weights=weights))
