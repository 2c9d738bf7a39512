"""Votes with a row for each answer, or for each item and label with a count."""

from collections.abc import Sequence

import numpy as np

from humanprior.core.types import Array
from humanprior.data.class_numbers import is_gap
from humanprior.data.coded import Coded, match
from humanprior.data.parts import Part
from humanprior.errors import InputError, warn
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.roles import headings, ids, links
from humanprior.reader.roles.class_columns import count_pairs, without_abstentions
from humanprior.reader.roles.exports import Export, rejected
from humanprior.reader.roles.headings import is_called
from humanprior.reader.roles.known import Known, Reading, refuse_empty
from humanprior.reader.roles.long_roles import find_annotator, find_answer, find_count, find_item
from humanprior.reader.roles.selectors import Selection


def _ages(column: Column) -> Array | None:
    """Days before the latest answer, from ISO dates or Unix seconds. None for other forms."""
    import pandas as pd

    if column.is_text:
        times = pd.to_datetime(column.coded.texts, format="ISO8601", utc=True, errors="coerce")
    else:
        seconds = pd.to_numeric(column.coded.texts, errors="coerce")
        times = pd.to_datetime(seconds, unit="s", errors="coerce")
    if times.isna().all():
        return None
    return column.coded.spread((times.max() - times) / pd.Timedelta(days=1))


def _without_rejected(
    table: Table, cells: Coded, notes: Sequence[Column], known: Known
) -> tuple[Coded, str]:
    """With rejected work as gaps, and its count in words."""
    dropped = rejected(table, notes)
    if not dropped.any():
        return cells, ""
    labels = [text for text in cells.texts if not is_gap(text, known.classes)]
    is_answered = cells.spread([not is_gap(text, known.classes) for text in cells.texts])
    if len(labels) == 1 and (dropped & is_answered).any():
        raise InputError(
            f"Every label in {table.source} is {labels[0]!r}, so its {dropped.sum():,} rejected "
            "rows seem to be the other answer. Put the class that each row chose in the label "
            "column, and drop the column that accepts or rejects."
        )
    kept = Coded.merged([*cells.texts, ""], np.where(dropped, len(cells.texts), cells.codes))
    return kept, f"{dropped.sum():,} rejected or skipped answers left out"


def _check_answers(table: Table, given: Array, item: Column, who: Column | None) -> None:
    refuse_empty(table, item, "item", given)
    if who is None or not given.any():
        return
    if again := given.sum() - count_pairs(item.coded.take(given), who.coded.take(given)):
        warn(
            f"In {table.source}, {again} answers repeat an annotator's item. Each counts as a vote."
        )


def read_long(
    table: Table,
    chosen: Selection,
    export: Export | None,
    link: links.Link | None,
    candidates: Sequence[Column],
    known: Known,
) -> Reading:
    stated = {role: next(iter(columns), None) for role, columns in chosen.roles.items()}
    item = link.column if link else find_item(table, candidates, known)
    if link is None and known.rows is not None:
        link = links.link_to_row_numbers(table, item, known)
    rest = [c for c in table.others(item, *stated.values()) if not ids.is_index(c)]
    offered = [c for c in export.columns(table, export.answers) if c in rest] if export else rest
    label = stated.get("label") or find_answer(table, chosen.columns or offered, item, known)
    rest = [c for c in rest if c is not label and not c.is_blank and not known.holds_names(c)]
    if "annotator" in stated:
        who = stated["annotator"]
    elif export:
        who = next(iter(export.columns(table, export.annotator)), None)
    else:
        who = find_annotator(rest, item)
    # A row that names its annotator is one answer, whatever else it counts.
    is_settled = "count" in stated or who or export
    count = stated.get("count") if is_settled else find_count(table, rest, item, label)
    time = stated.get("time", next((c for c in rest if is_called(c, headings.TIME)), None))

    cells, aside = without_abstentions(label.coded, known)
    cells, dropped = _without_rejected(table, cells, [c for c in rest if c is not who], known)
    given = ~cells.spread([is_gap(text, known.classes) for text in cells.texts])
    _check_answers(table, given, item, who)
    if link:
        names, rows = [], links.linked_rows(table, link, known, repeats=True)
    else:  # Items that only this file knows go in the order of their names.
        names = sorted(item.coded.texts)
        if known.partial and item.is_whole:
            names.sort(key=len)  # So 2 comes before 10.
        rows = item.coded.spread(match(names, item.coded.texts, loosely=False))
    part = Part(
        table.source,
        cells,
        rows,
        count=table.numbers([count], 0)[:, 0].astype(float) if count else None,
        annotator=who.coded.array() if who else None,
        age_days=_ages(time) if time else None,
    )
    roles = {"item": item, "annotator": who, "label": label, "count": count, "time": time}
    selector = ",".join(f"{role}={column.key}" for role, column in roles.items() if column)
    told = [f"{export.name if export else 'a long table'} with {selector}", dropped, aside]
    keys = [Column(np.array(names, object), item.name)]
    return Reading(part, told, [*roles.values()], len(names), keys)
