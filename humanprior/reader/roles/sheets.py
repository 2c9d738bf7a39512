"""Know the tables that `consensus` hands out for people to fill in, by their headings."""

from dataclasses import replace

import numpy as np

from humanprior.errors import EmptyError
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.roles import headings
from humanprior.reader.roles.headings import is_called
from humanprior.reader.roles.known import Known
from humanprior.reader.roles.selectors import Selection

# What a batch says of each item, and the columns that it leaves empty.
BATCH, TO_FILL = ("id", "priority", "votes", "answered_by"), ("annotator", "answer")
CHECK = ("id", "checked_label")


def columns_called(table: Table, names: tuple[str, ...]) -> list[Column]:
    """Return the columns of these names, or none unless the table has them all."""
    by_name = {column.name: column for column in table.columns}
    return [by_name[name] for name in names] if by_name.keys() >= set(names) else []


def without_lists(table: Table) -> Table:
    """Empty a batch's lists of earlier annotators, which would be read as a row for each."""
    if not (ours := columns_called(table, BATCH)):
        return table
    emptied = replace(ours[-1], cells=np.full(len(table), ""))
    return replace(table, columns=[emptied if c is ours[-1] else c for c in table.columns])


def typed_in(table: Table, chosen: Selection, known: Known) -> tuple[Table, Selection]:
    """Reduce a batch to its ids and what people typed. Any other table stays as it is."""
    if not (ours := columns_called(table, BATCH)):
        return table, chosen
    if chosen.columns or "label" in chosen.roles:
        return replace(table, columns=table.others(*ours[1:])), chosen
    typed = [column for column in table.others(*ours) if not column.is_blank]
    people = [column for column in typed if is_called(column, headings.ANNOTATOR)]
    usual = [column for column in typed if is_called(column, headings.ANSWER, headings.LABEL)]
    answers = usual or [c for c in typed if c not in people and known.holds_classes(c)]
    if not answers:
        raise EmptyError(f"{table.source} holds no answer. Type them into its column 'answer'.")
    roles = {"item": ours[:1], "label": answers} | chosen.roles
    return replace(table, columns=[ours[0], *people, *answers]), replace(chosen, roles=roles)
