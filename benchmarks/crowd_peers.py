"""Majority vote, Dawid–Skene, CROWDLAB and ActiveLab, each on our form of answers."""

import contextlib
import warnings

import numpy as np
import pandas as pd
from cleanlab import multiannotator
from crowdkit.aggregation import DawidSkene

from humanprior.core.types import Array
from humanprior.crowd.budget import share_right
from humanprior.data.targets import Answers


def _workers(answers: Answers) -> Array:
    """Where the votes name nobody, an item's first, second... vote stand for annotators."""
    if answers.annotator is not None:
        return np.unique(answers.annotator, return_inverse=True)[1]
    return np.arange(len(answers.item)) - np.searchsorted(answers.item, answers.item)


def wide(answers: Answers) -> Array:
    """cleanlab's form: a column for each annotator, with NaN for no answer."""
    workers = _workers(answers)
    table = np.full((answers.shape[0], 1 + workers.max(initial=0)), np.nan)
    table[answers.item, workers] = answers.label
    return table[:, ~np.isnan(table).all(axis=0)]


def dawid_skene(answers: Answers) -> Array:
    table = pd.DataFrame(
        {"task": answers.item, "worker": _workers(answers), "label": answers.label}
    )
    with warnings.catch_warnings(action="ignore"):
        return DawidSkene(n_iter=50).fit_predict(table).sort_index().to_numpy(np.int64)


def crowdlab(table: Array, probs: Array, calibrate: bool = False) -> Array:
    """An item with no answer keeps the model's class."""
    labels, voted = probs.argmax(axis=1), ~np.isnan(table).all(axis=1)
    if voted.any():
        with warnings.catch_warnings(action="ignore"):
            found = multiannotator.get_label_quality_multiannotator(
                table[voted],
                probs[voted],
                calibrate_probs=calibrate,
                return_detailed_quality=False,
                return_annotator_stats=False,
                verbose=False,
            )
        labels[voted] = found["label_quality"]["consensus_label"].to_numpy(np.int64)
    return labels


def accuracies(answers: Answers, probs: Array, truth: Array) -> dict[str, float]:
    table = wide(answers)
    return {
        "majority": share_right(answers.counts().toarray(), truth),
        "Dawid–Skene": float(np.mean(dawid_skene(answers) == truth)),
        "CROWDLAB": float(np.mean(crowdlab(table, probs) == truth)),
        "with calibrate_probs": float(np.mean(crowdlab(table, probs, calibrate=True) == truth)),
    }


def active_lab(probs: Array, answers: Answers) -> tuple[Array, Array]:
    """`probs` unchanged, and the priorities, with the highest to be asked first."""
    table, scores = wide(answers), np.empty(len(probs))
    voted = ~np.isnan(table).all(axis=1)
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(None):
        labelled, unlabelled = multiannotator.get_active_learning_scores(
            table[voted] if voted.any() else None,
            probs[voted] if voted.any() else None,
            None if voted.all() else probs[~voted],
        )
    scores[voted], scores[~voted] = labelled, unlabelled
    return probs, -scores
