"""The peers of `consensus`. Each gives the probability of each class on each item."""

import contextlib
import warnings
from typing import Any

import numpy as np
from cleanlab import multiannotator
from crowdkit.aggregation import GLAD, MACE, DawidSkene

from benchmarks.crowd_data import Case
from humanprior.core.numerics import softmax
from humanprior.core.types import Array


def _workers(case: Case) -> Array:
    """Where the votes name nobody, an item's first, second... vote stand for annotators."""
    if "annotator" in case.votes:
        return np.unique(case.votes["annotator"], return_inverse=True)[1]
    return case.votes.groupby("item").cumcount().to_numpy()


def majority(case: Case) -> Array:
    counts = case.counts()
    return counts / counts.sum(axis=1, keepdims=True)


def _crowd_kit(model: Any, case: Case) -> Array:
    table = case.votes[["item", "label"]].rename(columns={"item": "task"})
    with warnings.catch_warnings(action="ignore"):
        return case.in_order(model.fit_predict_proba(table.assign(worker=_workers(case))))


def dawid_skene(case: Case) -> Array:
    return _crowd_kit(DawidSkene(), case)


def glad(case: Case) -> Array:
    """It stops after 5 iterations and not 100, since it is slow. The page says so."""
    return _crowd_kit(GLAD(n_iter=5), case)


def mace(case: Case) -> Array:
    """It starts once and not ten times, since it is slow. The page says so."""
    return _crowd_kit(MACE(n_restarts=1), case)


def _for_cleanlab(case: Case) -> tuple[Array, Array, Array]:
    """Give a column of answers for each annotator, the model's probabilities, and who has votes.

    cleanlab demands a model, so a case with none gets equal probabilities.
    """
    workers, shape = _workers(case), (len(case.truth), case.n_classes)
    table = np.full((shape[0], 1 + workers.max(initial=0)), np.nan)
    table[case.votes["item"], workers] = case.votes["label"]
    probs = softmax(np.zeros(shape) if case.logits is None else case.logits.astype(float))
    return table, probs, np.asarray(~np.isnan(table).all(axis=1))


def crowdlab(case: Case, calibrate: bool = False) -> Array:
    """Put CROWDLAB's quality score on its label, the only class that it reports, and 0 elsewhere.

    An item with no answer keeps the model's probabilities.
    """
    table, probs, voted = _for_cleanlab(case)
    with warnings.catch_warnings(action="ignore"):
        found = multiannotator.get_label_quality_multiannotator(
            table[voted],
            probs[voted],
            calibrate_probs=calibrate,
            return_detailed_quality=False,
            return_annotator_stats=False,
            verbose=False,
        )["label_quality"]
    probs[voted] = 0
    probs[voted, found["consensus_label"].to_numpy(int)] = found["consensus_quality_score"]
    return probs


def active_lab(case: Case) -> Array:
    """Give each item's priority, with the highest to be asked first."""
    table, probs, voted = _for_cleanlab(case)
    scores = np.empty(len(probs))
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(None):
        scores[voted], scores[~voted] = multiannotator.get_active_learning_scores(
            table[voted] if voted.any() else None,
            probs[voted] if voted.any() else None,
            None if voted.all() else probs[~voted],
        )
    return -scores
