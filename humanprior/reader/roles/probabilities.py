"""Scores as files hold them: one column for two classes, percentages, and rounded rows."""

from typing import Any

import numpy as np

from humanprior.core.types import Array
from humanprior.data.checks import SUM_TOLERANCE
from humanprior.errors import InputError, unknown
from humanprior.reader.formats.table import Table
from humanprior.reader.roles.known import Known

# So many scores do not all fall in one range by chance.
_MIN_SCORES = 30


def _refuse_other_scores(table: Table, score: Array, role: str) -> None:
    if len(score) < _MIN_SCORES or not 0 <= score.min() <= score.max() <= 1:
        return
    if role == "logits":
        raise InputError(
            f"{table.source} was given as logits, but lies in 0..1. Pass it as --probs."
        )
    if score.min() >= 0.5 and any(len(c.coded.texts) == 2 for c in table.columns):
        raise InputError(
            f"No score in {table.source} is below 0.5, so they seem to be those of each row's top "
            "class. Export one class's probability for every row."
        )


def both_classes(table: Table, values: Any, role: str, known: Known) -> Any:
    """One score for each row, as the scores of both classes."""
    positive = known.options.positive_class
    is_one_column = tuple(values.shape[1:]) in ((), (1,)) and values.dtype.kind in "fiub"
    if positive is None or not is_one_column:
        return values
    index = known.classes.index(positive)
    if index < 0 and positive not in ("0", "1"):
        raise unknown("--positive-class", positive, [*(known.classes.names or ()), "0", "1"])
    score = np.asarray(values[:]).reshape(-1, 1)
    score = score.astype(np.result_type(score, np.float32))
    if role == "probs" and score.min() >= 0 and 2 < score.max() <= 100:
        score = score / 100
    _refuse_other_scores(table, score, role)
    other = 1 - score if role == "probs" else np.zeros_like(score)
    is_first = index == 0 if index >= 0 else positive == "0"
    return np.hstack([score, other] if is_first else [other, score])


def _rounding_error(probs: Array) -> float:
    """The most that rounding, to the decimals that these have, can move a row's sum."""
    for decimals in range(1, 7):
        if np.allclose(probs, probs.round(decimals), rtol=0, atol=1e-7):
            return min(0.5, probs.shape[1] * 0.5 * 10.0**-decimals)
    return 0.0


def as_fractions(probs: Any) -> Any:
    """Percentages as fractions, and rows that rounding alone keeps from 1 renormalised."""
    is_matrix = isinstance(probs, np.ndarray) and probs.ndim == 2 and probs.dtype.kind in "fiu"
    if not (is_matrix and probs.min() >= 0):
        return probs
    totals = probs.sum(axis=1, keepdims=True, dtype=float)
    whole = 100 if 50 < np.median(totals) < 150 else 1
    error = np.abs(totals / whole - 1).max()
    if whole == 1 and error <= SUM_TOLERANCE:
        return probs
    return probs / (totals if error <= _rounding_error(probs[:1000] / whole) + 1e-6 else whole)
