"""Ranked output, whose first column of scores is each row's best class, and not class 0."""

import re
from collections import defaultdict

import numpy as np

from humanprior.core.types import Array
from humanprior.data.class_numbers import class_number
from humanprior.data.coded import Coded
from humanprior.data.names import Classes
from humanprior.data.parts import Part
from humanprior.errors import InputError
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.roles.blocks import ColumnGroup
from humanprior.reader.roles.headings import is_called
from humanprior.reader.roles.known import MIN_ROWS, Known

_ALL = "Calibration needs a score for every class: export them all, in a column for each class."


def _pattern(column: Column) -> str:
    return re.sub(r"\d+", "*", column.name or "")


def _ranks_beside(table: Table, block: ColumnGroup) -> Coded | None:
    """Columns numbered as the scores are, that name another class in each place of a row."""
    runs = defaultdict(list)
    for column in table.others(*block.columns):
        runs[_pattern(column)].append(column)
    for columns in runs.values():
        if len(columns) != len(block.columns) or any(c.is_fraction or not c.name for c in columns):
            continue
        texts = [c.coded.spread(np.array(c.coded.texts, object)) for c in columns]
        cells = Coded.of(np.column_stack(texts).ravel())
        if np.diff(np.sort(cells.codes.reshape(len(table), -1))).all():
            return cells
    return None


def _refuse_sorted_rows(table: Table, block: ColumnGroup, values: Array) -> None:
    is_called_top = is_called(block.columns[0], r".*\b(top|rank) ?\d.*")
    rules_out_chance = is_called_top or (len(values) >= MIN_ROWS and len(block.columns) > 2)
    is_sorted = all((np.diff(rows) <= 0).all() for rows in (values[:MIN_ROWS], values))
    if rules_out_chance and is_sorted and np.ptp(values[:, 0]) > 0:
        raise InputError(
            f"The scores in every row of {table.source} fall from left to right, like ranked top-k "
            f"output. {_ALL} If they are classes, say so: {table.source}::classes={block.selector}"
        )


def unranked(table: Table, block: ColumnGroup, values: Array, known: Known) -> Part | None:
    """The scores by class, if the block is ranked output."""
    width, source = len(block.columns), table.source
    if width < 2 or len({_pattern(column) for column in block.columns}) > 1:
        return None
    ranks = _ranks_beside(table, block)
    if ranks is None:
        _refuse_sorted_rows(table, block, values)
        return None
    if len(ranks.texts) > width or width < (known.classes.count or 0):
        raise InputError(
            f"{source} is ranked output, with only the top {width} classes of each row. {_ALL}"
        )
    codes, numbers = ranks.codes.reshape(len(table), width), [class_number(x) for x in ranks.texts]
    by_class = np.take_along_axis(values, np.argsort(codes), axis=1)
    if set(numbers) == set(range(width)):
        return Part(source, by_class[:, np.argsort(np.array(numbers))])
    if (codes == codes[0]).all():
        return Part(source, by_class, classes=Classes.named(ranks.texts))
    by_name = by_class[:, np.argsort(ranks.texts)]
    return Part(source, by_name, classes=Classes.named(sorted(ranks.texts)), in_order=False)
