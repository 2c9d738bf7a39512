"""Ranked output, whose first column of scores is each row's best class, and not class 0."""

import re
from collections import defaultdict

import numpy as np

from humanprior.core.class_numbers import class_number
from humanprior.core.coded import Coded
from humanprior.core.names import column_order
from humanprior.core.types import Array
from humanprior.errors import InputError
from humanprior.io.formats.table import Column, Table
from humanprior.io.roles.blocks import Block
from humanprior.io.roles.headings import is_called
from humanprior.io.roles.known import Known

_ALL = "Calibration needs a score for every class: export them all, in a column for each class."


def _pattern(column: Column) -> str:
    return re.sub(r"\d+", "*", column.name or "")


def _ranks_beside(table: Table, block: Block) -> Coded | None:
    """Columns numbered as the scores are, that name another class in each place of a row."""
    runs = defaultdict(list)
    for column in table.others(*block.columns):
        runs[_pattern(column)].append(column)
    for columns in runs.values():
        if len(columns) == len(block.columns) and not any(
            c.is_fraction or c.name is None for c in columns
        ):
            cells = Coded.of(
                np.column_stack(
                    [c.coded.spread(np.array(c.coded.texts, object)) for c in columns]
                ).ravel()
            )
            if np.diff(np.sort(cells.codes.reshape(len(table), -1))).all():
                return cells
    return None


def unranked(
    table: Table, block: Block, values: Array, known: Known, is_stated: bool
) -> tuple[Array, list[str] | None, bool] | None:
    """The scores by class, the classes' names, and whether their order is the model's."""
    width, source = len(block.columns), table.source
    if is_stated or width < 2 or len({_pattern(column) for column in block.columns}) > 1:
        return None
    if (ranks := _ranks_beside(table, block)) is None:
        is_sorted = (np.diff(values) <= 0).all() and np.ptp(values[:, 0]) > 0
        is_top = is_called(block.columns[0], r".*\b(top|rank) ?\d.*")
        if is_sorted and (is_top or (len(values) >= 10 and width > 2)):
            raise InputError(
                f"The scores in every row of {source} fall from left to right, like ranked top-k output. {_ALL} "
                f"If they are classes, say so: {source}::classes={block.selector}"
            )
        return None
    if len(ranks.texts) > width or width < (known.classes.count or 0):
        raise InputError(
            f"{source} is ranked output, with only the top {width} classes of each row. {_ALL}"
        )
    codes, numbers = ranks.codes.reshape(len(table), width), [class_number(x) for x in ranks.texts]
    by_class = np.take_along_axis(values, np.argsort(codes), axis=1)
    if set(numbers) == set(range(width)):
        return by_class[:, np.argsort(np.array(numbers))], None, True
    in_order = bool((codes == codes[0]).all())
    names = ranks.texts if in_order else sorted(ranks.texts)
    order = column_order(ranks.texts, names, source)
    return by_class if order is None else by_class[:, order], names, in_order
