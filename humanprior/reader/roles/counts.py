"""Votes with a column of counts for each class."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from humanprior.core.types import Array
from humanprior.data.names import Classes
from humanprior.data.parts import Part
from humanprior.errors import InputError, listing, warn
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.roles import headings
from humanprior.reader.roles.blocks import ColumnGroup, families, find_block
from humanprior.reader.roles.headings import is_called
from humanprior.reader.roles.known import Known, Reading
from humanprior.reader.roles.matrices import described, read_block
from humanprior.reader.roles.selectors import Selection
from humanprior.reader.roles.unnamed import head_numbers


def _warn_of_other_choices(table: Table, block: ColumnGroup, numbers: Sequence[Column]) -> None:
    """A further column of small counts is a choice that the model lacks, such as "unknown"."""
    mean_total, choices = head_numbers(table, block.columns).sum(axis=1).mean(), []
    for column in numbers:
        is_other = column not in block.columns and column.is_whole and not column.group
        if is_other and not is_called(column, *headings.VERDICTS, *headings.NOTES):
            counts = head_numbers(table, [column])
            if counts.min() == 0 and 0 < counts.mean() < mean_total:
                choices.append(repr(column.key))
    if choices:
        warn(
            f"{table.source} counts votes for {listing(choices)}, which the scores have no class "
            "for. They are left out."
        )


def named_counts(table: Table, chosen: Selection, known: Known) -> ColumnGroup | None:
    """Numbers under the classes' own names."""
    columns = chosen.columns or table.columns
    numbers = [c for c in columns if not c.is_text and not known.abstains(c.key)]
    n_named = sum(map(known.heads_a_class, numbers))
    if n_named < 2 and not any(block.fits(known) for block in families(numbers, known)):
        return None
    if n_named in (0, known.classes.count):
        block = find_block(table, numbers, "votes", known, chosen.is_picked)
    else:
        block = ColumnGroup.plain(numbers)  # So that alignment names the classes that differ.
    if block and block.fits(known):
        _warn_of_other_choices(table, block, numbers)
    return block


def _with_unchosen_classes(part: Part, classes: Classes) -> Part:
    """An object of counts has no key for a class that nobody chose."""
    if not part.classes.names or not classes.names:
        return part
    present = set(classes.find(part.classes.names).tolist())
    lacking = [name for index, name in enumerate(classes.names) if index not in present]
    values = np.pad(part.values, ((0, 0), (0, len(lacking))))
    return replace(part, values=values, classes=Classes.named([*part.classes.names, *lacking]))


def read_counts(
    table: Table,
    block: ColumnGroup | None,
    columns: Sequence[Column],
    rows: Array | None,
    known: Known,
    picked: bool,
) -> Reading:
    """From `block` if the counts are found already, else from among `columns`."""
    columns = [c for c in columns if not known.abstains(c.key)]
    block = block or find_block(table, columns, "votes", known, picked)
    if block is None:
        raise InputError(f"{table.source} has no columns of counts. Check --votes-layout.")
    part = replace(read_block(table, block, "votes", known), rows=rows)
    whole = _with_unchosen_classes(part, known.classes) if block.is_nested else part
    return Reading(whole, [described(part, "votes")], block.columns)
