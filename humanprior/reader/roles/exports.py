"""Labelling tools' exports. Their fixed headings say which columns can be items and answers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from humanprior.core.types import Array
from humanprior.data.names import fold
from humanprior.errors import InputError
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.roles.headings import is_called

_NO_ANSWER = re.compile("(?i)reject(ed)?|expired|skipped|cancell?ed|ignore|discarded")
# A column with more values than this is no status.
_MAX_STATUSES = 6


@dataclass(frozen=True)
class Export:
    """Patterns for headings. A table is of this tool if it has all of `marks`."""

    name: str
    marks: tuple[str, ...]
    annotator: str
    items: str
    answers: str

    def columns(self, table: Table, pattern: str) -> list[Column]:
        return [column for column in table.columns if re.fullmatch(pattern, column.name or "")]


_STUDIO_DATA = r"(?!(annotation_id|annotator|lead_time|was_cancelled|(created|updated)_at)$).+"
_EXPORTS = (
    Export("an MTurk batch", ("WorkerId", r"Answer\..+"), "WorkerId", r"Input\..+", r"Answer\..+"),
    Export(
        "a Toloka export",
        ("INPUT:.+", "OUTPUT:.+"),
        "ASSIGNMENT:(worker|user)_id",
        "INPUT:.+",
        "OUTPUT:.+",
    ),
    Export(
        "a Label Studio export",
        ("annotation_id", "annotator", "id"),
        "annotator",
        _STUDIO_DATA,
        rf"(?!id$){_STUDIO_DATA}",
    ),
)


def export_of(table: Table) -> Export | None:
    return next((x for x in _EXPORTS if all(x.columns(table, mark) for mark in x.marks)), None)


def refuse_zooniverse(table: Table) -> None:
    if {"classification_id", "annotations", "subject_ids"} <= {c.name for c in table.columns}:
        raise InputError(
            f"{table.source} is a raw Zooniverse export, whose answers depend on the workflow. "
            "Extract them into a table of item, annotator and label, for example with "
            "panoptes_aggregation."
        )


def _is_status(column: Column) -> bool:
    is_comment = is_called(column, ".*(comment|note|remark|feedback)s?")
    return column.is_text and len(column.head.coded.texts) <= _MAX_STATUSES and not is_comment


def rejected(table: Table, columns: Sequence[Column]) -> Array:
    """The rows that one of `columns` marks as rejected, skipped or cancelled work."""
    found = np.zeros(len(table), bool)
    for column in columns:
        if is_called(column, "(is |was )?(reject|rejected|cancell?ed|skipped)"):
            marks = [fold(text) not in ("", "0", "false", "no") for text in column.coded.texts]
        elif is_called(column, "(is )?(approved|accepted)"):
            marks = [fold(text) in ("0", "false", "no") for text in column.coded.texts]
        elif _is_status(column):
            marks = [bool(_NO_ANSWER.fullmatch(text)) for text in column.coded.texts]
        else:
            continue
        found |= column.coded.spread(marks)
    return found
