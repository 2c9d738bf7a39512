"""The layouts that each role may have, and the files that known tools write."""

import itertools
from dataclasses import replace

import numpy as np

from humanprior.core.errors import EmptyError, InputError
from humanprior.reader import headings, joins
from humanprior.reader.answers import split_answers
from humanprior.reader.formats.nested import nested_tables, spread_columns
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.headings import is_called
from humanprior.reader.known import ClassesAndIds
from humanprior.reader.layouts import labels, scores, verdicts, votes
from humanprior.reader.layouts.fits import Fit, Given, Layout, settle
from humanprior.reader.layouts.long_table import with_positional_roles
from humanprior.reader.scores import read_numbers
from humanprior.reader.selectors import Selection, select, some_rows

_FEATURES = (scores.as_picked, scores.in_a_family, scores.in_plain_columns)
_SCORES = (scores.under_class_names, *_FEATURES, scores.long_scores)
LAYOUTS: dict[str, tuple[Layout, ...]] = {
    "logits": _SCORES,
    "probs": _SCORES,
    "verdicts": (verdicts.by_judge,),
    "features": _FEATURES,
    "labels": (labels.in_one_column, labels.one_hot),
    "groups": (labels.in_one_column,),
    "votes": tuple(itertools.chain(*votes.LAYOUTS.values())),
    "sample_weight": (labels.in_one_column,),
}
# What our batches say of each item, and the columns that they leave empty.
BATCH, TO_FILL = ("id", "priority", "votes", "answered_by"), ("annotator", "answer")
CHECK = ("id", "checked_label")
_ZOONIVERSE = ("classification_id", "annotations", "subject_ids")


def columns_called(table: Table, names: tuple[str, ...]) -> list[Column]:
    """Return the columns of these names, or none unless the table has them all."""
    by_name = {column.name: column for column in table.columns}
    return [by_name[name] for name in names] if by_name.keys() >= set(names) else []


def _typed_in(table: Table, batch: list[Column]) -> Table:
    """Reduce a batch to its ids and what people typed."""
    typed = [column for column in table.others(*batch) if not column.is_blank]
    if not headings.not_called(typed, headings.ANNOTATOR):
        raise EmptyError(f"{table.source} holds no answer. Type them into its column 'answer'.")
    return replace(table, columns=[batch[0], *typed])


def _is_matrix(table: Table, role: str, layout: str | None) -> bool:
    """An array of votes holds counts, unless it has names, or NaN for gaps as cleanlab's has."""
    if role != "votes":
        return scores.as_picked in LAYOUTS[role]
    if layout or table.matrix.dtype.kind in "US":
        return layout == "counts"
    return not (isinstance(table.matrix, np.ndarray) and np.isnan(table.matrix).any())


def _given(table: Table, selector: str | None, role: str, known: ClassesAndIds) -> Given:
    table, selector = some_rows(split_answers(table, known) if role == "votes" else table, selector)
    if words := {*map(str.lower, known.options.abstain)}:
        table = replace(table, columns=[replace(c, gaps=c.gaps | words) for c in table.columns])
    given = Given(table, select(table, selector), role, known)
    return with_positional_roles(given) if role == "votes" else given


def fit_of(table: Table, selector: str | None, role: str, known: ClassesAndIds) -> Fit:
    """Return the one way to read a table in its role, or stop and ask."""
    layout = known.options.votes_layout if role == "votes" else None
    if table.matrix is not None and selector is None:
        if _is_matrix(table, role, layout):
            return Fit(Given(table, Selection(), role, known), {}, read_numbers)
        layout = layout or ("annotators" if role == "votes" else None)
        known = replace(known, options=replace(known.options, votes_layout=layout))
    table = replace(table.as_columns(), decimal=known.options.decimal)
    if columns_called(table, _ZOONIVERSE):
        raise InputError(
            f"{table.source} is a raw Zooniverse export, whose answers depend on the workflow. "
            "Extract them into a table of item, annotator and label, for example with "
            "panoptes_aggregation."
        )
    if batch := columns_called(table, BATCH):
        table, selector = _typed_in(table, batch), selector or "item=id"
    has_no_ids = known.rows and all(joins.is_weak(key, known.options) for key in known.keys)
    if has_no_ids and (batch or columns_called(table, CHECK)):
        known = replace(known, keys=[Column(np.arange(known.rows or 0), "id")])
    if role in ("votes", "labels"):
        tables = [*nested_tables(table, lambda c: is_called(c, headings.ANNOTATORS))]
    else:
        tables = [spread_columns(table)]
    givens, errors = [], []
    for each in tables:
        try:
            givens.append(_given(each, selector, role, known))
        except InputError as error:  # The selector names the columns of another of the tables.
            errors.append(error)
    if not givens:
        raise errors[-1]
    return settle(givens, votes.LAYOUTS[layout] if layout else LAYOUTS[role])
