"""Tell class columns from notes by their numbers, where no list and no heading explains them."""

from collections.abc import Sequence

import numpy as np

from humanprior.core.types import Array
from humanprior.data.checks import SUM_TOLERANCE
from humanprior.errors import InputError
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.roles import headings
from humanprior.reader.roles.headings import is_called
from humanprior.reader.roles.known import MIN_ROWS
from humanprior.reader.roles.selectors import with_or_without

# A sum this near to 1 is exact, for all that a text file shows.
_EXACT = 1e-4
# Notes before the probabilities are few, and the search for their end costs a pass for each.
_MAX_LEADING_NOTES = 64
_PLAIN_NOTES = (headings.LABEL, headings.TRUTH, headings.PREDICTION, headings.SUMMARY, "fold|split")


def head_numbers(table: Table, columns: Sequence[Column]) -> Array:
    return table.numbers([column.head for column in columns], 0).astype(float)


def misses_one(totals: Array) -> Array:
    """How far the rows' sums are from 1, or from 100 as a share of that."""
    return np.minimum(np.abs(totals - 1).mean(axis=0), np.abs(totals / 100 - 1).mean(axis=0))


def _sum_error(table: Table, columns: list[Column]) -> float:
    return float(misses_one(head_numbers(table, columns).sum(axis=1)))


def _summing_to_one(table: Table, columns: list[Column]) -> list[list[Column]]:
    """The widest runs of columns that come nearest to a sum of 1, if that is near enough."""
    sums = np.pad(head_numbers(table, columns)[:30].cumsum(axis=1), ((0, 0), (1, 0)))
    starts = range(min(len(columns), _MAX_LEADING_NOTES))
    errors = np.array([misses_one(sums - sums[:, [start]]) for start in starts])
    if errors.min() >= SUM_TOLERANCE:
        return [columns]
    widest, reached = [], 0
    for start, is_near in enumerate(errors <= 2 * errors.min() + _EXACT):
        stop = np.flatnonzero(is_near).max(initial=0)
        if stop > max(reached, start + 1):
            widest.append(columns[start:stop])
            reached = stop
    return widest or [columns]


def _counts(table: Table, columns: list[Column]) -> list[Column]:
    if 2 * sum(c.is_whole for c in columns) > len(columns):
        columns = [c for c in columns if c.is_whole]
    values = head_numbers(table, columns)
    totals, kept = values.sum(axis=1), []
    zeros_are_common = len(values) >= MIN_ROWS and np.median((values == 0).mean(axis=0)) > 0.2
    for column, own in zip(columns, values.T, strict=True):
        if len(columns) > 2 and np.array_equal(2 * own, totals):
            continue  # The total of the others.
        is_suspect = is_called(column, *headings.NOTES) or (zeros_are_common and own.all())
        # A class's count takes votes from the others, and so steadies the total.
        if not is_suspect or np.var(totals) < np.var(totals - own):
            kept.append(column)
        elif np.ptp(own) and not column.is_distinct and not is_called(column, *_PLAIN_NOTES):
            raise with_or_without(table, columns, column, "a class", "a note")
    return kept


def _without_whole_numbers(table: Table, columns: list[Column], role: str) -> list[Column]:
    """Beside fractions, whole numbers are labels, ids or votes."""
    if not any(c.is_fraction for c in columns):
        return columns
    # A reference class has logits of 0, and rounding can leave a rare class only 0 and 1.
    limit = 1 if role == "probs" else 0
    whole = [c for c in columns if c.is_whole and head_numbers(table, [c]).max() > limit]
    if len(table) < MIN_ROWS:  # A few typed scores may be whole by chance, but not like ids.
        whole = [c for c in whole if len(c) >= MIN_ROWS / 2 and c.is_distinct]
    others = [c for c in columns if c not in whole]
    if whole and whole[0].name is None:
        raise InputError(
            f"In {table.source}, {whole[0].title} holds whole numbers, like labels, ids or votes, "
            f"beside the {role}. Pick the columns, as in "
            f"{table.source}::{others[0].position}:{others[-1].position + 1}."
        )
    are_percentages = role == "probs" and _sum_error(table, columns) < 10 * _EXACT
    return columns if are_percentages else others


def class_runs(table: Table, columns: list[Column], role: str) -> list[list[Column]]:
    """Each set of `columns` that could be the role's."""
    if role == "votes":
        return [_counts(table, columns)]
    kept = [c for c in columns if not (c.is_whole and is_called(c, *headings.BOOKKEEPING))]
    if role != "features":
        kept = _without_whole_numbers(table, kept, role)
    summaries = [c for c in kept if is_called(c, headings.SUMMARY)]
    plain = [c for c in kept if c not in summaries]
    if role == "probs":
        is_complete = len(kept) < 2 or _sum_error(table, kept) <= _EXACT
        return [kept] if is_complete else _summing_to_one(table, plain or kept)
    doubtful = [c for c in summaries if c.is_fraction]
    if role == "logits" and doubtful and plain:
        # Probabilities must sum to 1, but nothing would show that a class of logits was dropped.
        raise InputError(
            f"In {table.source}, {doubtful[0].title} could be a class or a summary. List the "
            "classes (--classes), or pick the columns with FILE::COLUMNS."
        )
    return [plain or kept]


def unlike_logits(values: Array) -> list[int]:
    """Columns such as a latency or a size, whose sign or level is not the others'."""
    if len(values) < 15 or values.shape[1] < 3:
        return []
    head = np.nan_to_num(values[:1000], neginf=-1e9)
    low, middle, high = np.percentile(head, [0, 50, 100], axis=0)
    most_have_both_signs = np.median((head < 0).mean(axis=0)) > 0.15
    is_apart = (middle > np.median(high)) | (middle < np.median(low))
    return np.flatnonzero(is_apart | ((low > 0) & most_have_both_signs)).tolist()
