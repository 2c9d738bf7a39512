"""Cross-validation inside the calibration rows."""

from collections.abc import Sequence

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.core import targets
from humanprior.core.blocks import evenly_spaced
from humanprior.core.numerics import FLOOR
from humanprior.core.sample import Sample
from humanprior.core.types import Array, Target
from humanprior.errors import InputError, warn

FOLDS = 5
# Methods with many values keep their rows in memory, so they use at most this many logits.
MAX_CELLS = 2**23

Fold = tuple[Sample, Sample]


def usable_rows(sample: Sample, target: Target) -> Sample:
    """The rows that have the target, in memory."""
    rows = np.flatnonzero(targets.has_votes(sample.distribution(target)))
    limit = max(2 * FOLDS, MAX_CELLS // sample.n_classes)
    if len(rows) > limit:
        warn(
            f"This method was fitted on {limit:,} evenly spaced rows of {len(rows):,}, to bound "
            "memory. hpc and temperature use every row."
        )
    return sample.take(rows[evenly_spaced(len(rows), limit)])


def make_folds(sample: Sample) -> list[Fold]:
    """(training, held-out) rows. Classes are spread evenly, and a group is never parted."""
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


def held_out_losses(fitted: Sequence[Calibrator], folds: Sequence[Fold]) -> Array:
    """The NLL of each held-out row under its own fold's calibrator, fold after fold."""
    losses = []
    for calibrator, (_, held) in zip(fitted, folds, strict=True):
        every = slice(0, len(held))
        rows, columns, shares = targets.entries(held.distribution(calibrator.target_), every)
        log_probs = calibrator._log_probs(held.logits[every], held, every)[rows, columns]
        log_probs[np.isneginf(log_probs)] = np.log(FLOOR)
        losses.append(np.bincount(rows, -shares * log_probs, len(held)))
    return np.concatenate(losses)


def accuracy_drop(calibrator: Calibrator, sample: Sample) -> float:
    logits, answers = sample.logits[:], sample.answers()
    after = calibrator._probabilities(logits, calibrator._features_at(sample, slice(None)))
    return float(
        np.mean(logits.argmax(axis=1) == answers) - np.mean(after.argmax(axis=1) == answers)
    )
