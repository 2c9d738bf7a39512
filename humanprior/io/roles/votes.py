"""Tell the layouts of votes apart: counts by class, a column for each annotator, or a long table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from humanprior.core.align import Part
from humanprior.core.coded import Coded
from humanprior.core.names import Classes, is_numbered
from humanprior.core.types import Array
from humanprior.errors import InputError, listing, warn
from humanprior.io.formats.table import Column, Table
from humanprior.io.roles import headings, ids
from humanprior.io.roles.blocks import Block, families, find_block, fits_classes, head_numbers
from humanprior.io.roles.exports import export_of
from humanprior.io.roles.headings import is_called
from humanprior.io.roles.known import Known, Reading
from humanprior.io.roles.labels import with_likely_classes
from humanprior.io.roles.long_table import answer_cells, read_long
from humanprior.io.roles.matrices import described, read_block, read_matrix
from humanprior.io.roles.selectors import Selection, two_readings

LAYOUTS = ("counts", "annotators", "long")
_LONG_HINT = " If it has a row for each vote, add --votes-layout long."
_VERDICTS = (headings.TRUTH, headings.PREDICTION, headings.CONSENSUS, *headings.BOOKKEEPING)


def _as_roles(table: Table, chosen: Selection, known: Known) -> Selection:
    """ITEM,ANNOTATOR,LABEL or ITEM,LABEL, as picked, or as all that a file without a header has."""
    layout, is_bare = known.options.votes_layout, table.columns[0].name is None
    columns = chosen.columns or (table.columns if is_bare else [])
    if chosen.roles or len(columns) not in (2, 3) or layout not in (None, "long"):
        return chosen
    first, last = columns[0], columns[-1]
    guessed = (
        known
        if known.classes.names or not last.is_text
        else replace(known, classes=Classes.named(last.coded.texts))
    )
    roles = {"item": [first], "annotator": columns[1:-1], "label": [last]}
    if (
        len(columns) == 3
        and columns[1].is_text
        and known.holds_classes(columns[1])
        and not last.is_text
    ):
        roles = {"item": [first], "label": [columns[1]], "count": [last]}
    is_item = not guessed.holds_classes(first) or (
        not known.classes.count and is_called(first, *headings.ITEM)
    )
    could_be_counts = not any(c.is_text for c in columns) and len(columns) == (
        known.classes.count or len(columns)
    )
    is_long = (
        is_item
        and guessed.holds_classes(roles["label"][0])
        and (not first.is_distinct or bool(chosen.columns))
    )
    is_long &= (
        not could_be_counts
        or is_called(first, *headings.ITEM)
        or len(table) > (known.rows or np.inf)
    )
    return Selection(roles=roles) if layout or is_long else chosen


def _named_counts(
    table: Table, columns: Sequence[Column], known: Known, picked: bool
) -> Block | None:
    """Numbers under the classes' own names."""
    numbers = [c for c in columns if not c.is_text and not known.abstains(c.key)]
    named = [c for c in numbers if known.classes.index(c.name or "") >= 0]
    if len(named) < 2 and not any(fits_classes(block, known) for block in families(numbers, known)):
        return None
    block = (
        find_block(table, numbers, "votes", known, picked)
        if len(named) in (0, known.classes.count)
        else Block.plain(numbers)
    )
    if block is None or not fits_classes(block, known):
        return block
    totals = head_numbers(table, block.columns).sum(axis=1)
    others = [
        c
        for c in numbers
        if c not in block.columns
        and c.is_whole
        and not c.group
        and not is_called(c, *_VERDICTS, headings.SUMMARY)
    ]
    # A further column of small counts is a choice that the model lacks, such as "unknown".
    if choices := [
        c.key
        for c in others
        if (x := head_numbers(table, [c])[:, 0]).min() == 0 and 0 < x.mean() < totals.mean()
    ]:
        warn(
            f"{table.source} counts votes for {listing(map(repr, choices))}, which the scores have no class for. They are left out."
        )
    return block


def _could_be_counts(table: Table, columns: Sequence[Column], known: Known) -> bool | None:
    """For columns of numbers whose headings say nothing. None where either reading fits."""
    gaps = any(not text for c in columns for text in c.head.coded.texts)
    values = head_numbers(table, columns)
    limit = known.classes.count or len(columns)
    if values.min() < 0 or (values != values.round()).any() or values.max() > limit:
        return bool(values.min() >= 0 or (values != values.round()).any() or values.min() < -1)
    like_counts = np.ptp(values.sum(axis=1)) == 0 or (
        limit > 3 and np.mean(values == 0) > 0.5 and not gaps
    )
    if len(columns) == limit:
        return True if like_counts else None
    return None if like_counts else False


def _layout(
    table: Table, columns: Sequence[Column], item: Column | None, known: Known, picked: bool
) -> str:
    guessed = with_likely_classes(columns, known)
    answers = [c for c in columns if guessed.holds_classes(c) and not is_called(c, *_VERDICTS[:3])]
    names = [c for c in answers if c.is_text]
    people = [c for c in columns if is_called(c, headings.ANNOTATOR) and c not in names]
    if item is not None and not picked:
        repeats = len(item.coded.texts) < 0.9 * len(item) or (
            len(item) > len(item.coded.texts) > 0 and len(columns) < 4 and bool(names)
        )
        if (repeats or people or (len(names) == 1 == len(columns) - 1)) and not (
            len(names) > 2 and item.is_distinct
        ):
            return "long"
    if len(names) > 1 or _each_an_annotator(columns):
        return "annotators"
    numbers = (
        list(columns)
        if picked
        else [c for c in columns if not c.is_text and not is_called(c, *_VERDICTS[:3])]
    )
    if len(numbers) < 2:
        return "annotators"
    block = (
        find_block(table, numbers, "votes", known, picked)
        if any(c.group for c in numbers)
        else None
    )
    if block and (
        is_called(block.selector, ".*(counts?|counter|dist|distribution)")
        or (all(block.names) and not is_numbered(block.names))
    ):
        return (
            "counts" if _could_be_counts(table, block.columns, known) is not False else "annotators"
        )
    plain = [c for c in numbers if not is_called(c, *headings.BOOKKEEPING, headings.SUMMARY)]
    found = [
        _could_be_counts(table, some, known)
        for some in (block.columns if block else numbers, plain)
        if len(some) > 1
    ]
    if True not in found and None in found:
        raise InputError(
            f"The {len(numbers)} columns of {table.source} could be counts by class or answers by "
            "annotator. Say which: --votes-layout counts or --votes-layout annotators."
        )
    return "counts" if found[-1] or (True in found and None in found) else "annotators"


def _each_an_annotator(columns: Sequence[Column]) -> list[Column]:
    found = [
        c
        for c in columns
        if is_called(c, headings.ONE_ANNOTATOR)
        and not is_called(c, *_VERDICTS, headings.ANNOTATOR)
        and not c.is_fraction
        and not c.group
    ]
    return found if 2 * len(found) > len(columns) else []


def _annotators(
    table: Table, columns: Sequence[Column], rows: Array | None, known: Known
) -> list[Column]:
    """Without the verdicts that sit beside the answers: true labels, predictions and majorities."""
    guessed = with_likely_classes(columns, known)
    fitting = [c for c in columns if guessed.holds_classes(c)]
    fitting = [c for c in fitting if c.is_text] or fitting
    listed = [c for c in fitting if c.group and not is_called(c.group, *_VERDICTS[:3])]
    kept = (
        _each_an_annotator(columns)
        or listed
        or [c for c in fitting if not is_called(c, *_VERDICTS)]
        or fitting
        or list(columns)
    )
    if len(groups := list(dict.fromkeys(str(c.group) for c in kept))) > 1:
        raise two_readings(table, "the answers", groups, groups)
    if others := [column.title for column in fitting if column not in kept]:
        warn(
            f"In {table.source}, these are not read as annotators: {listing(others)}. To choose, use FILE::COLUMNS."
        )
    if (
        len(kept) > 1
        and (predicted := known.predicted()) is not None
        and len(table if rows is None else rows) >= 10
        and (rows is not None or len(table) == known.rows)
    ):
        model = predicted if rows is None else np.where(rows >= 0, predicted[rows], -1)
        answers = np.array([known.classes_in(column) for column in kept])
        given = (answers >= 0) & (model >= 0)
        shares = ((answers == model) & given).sum(axis=1) / np.maximum(given.sum(axis=1), 1)
        best, rest = int(shares.argmax()), np.sort(shares)[-2]
        if shares[best] == 1 and rest ** given[best].sum() < 1e-3:
            readings = [",".join(c.key for c in kept if c is not x) for x in (kept[best], None)]
            raise two_readings(
                table,
                kept[best].title,
                ["the model's prediction, which it equals on every row,", "an annotator"],
                readings,
            )
    return kept


def read_votes(table: Table, chosen: Selection, role: str, known: Known) -> Reading:
    layout = known.options.votes_layout
    if (
        table.matrix is not None
        and layout in (None, "counts")
        and table.matrix.dtype.kind not in "US"
    ):
        return read_matrix(table, chosen, role, known)
    table = table.as_columns()
    export, chosen = export_of(table), _as_roles(table, chosen, known)
    stated = chosen.roles.get("label", [])
    if len(stated) > 1:
        chosen, layout, stated = (
            Selection(stated, {k: v for k, v in chosen.roles.items() if k == "item"}),
            "annotators",
            [],
        )
    picked = chosen.columns is not None
    block = (
        None
        if stated or export or layout not in (None, "counts")
        else _named_counts(table, chosen.columns or table.columns, known, picked)
    )
    offered = (
        export.columns(table, export.items)
        if export
        else table.others(*(block.columns if block else chosen.columns or stated))
    )
    offered = [c for c in offered if not (c.is_text and known.holds_classes(c))]
    candidates = ids.possible_ids(offered, chosen, known.options, repeats=block is None)
    if table.columns[0].name is None and not chosen.roles:
        # Without a header, small numbers are votes.
        candidates = [
            c
            for c in candidates
            if c.name
            or ids.is_index(c)
            or (c.is_text and len(c.head.coded.texts) > 0.5 * len(c.head))
        ]
    link = ids.find_link(table, candidates, chosen, known)
    usual = [
        c
        for c in candidates
        if ids.is_plainly_id(c, known.options) or ids.looks_like_files(c) or "item" in chosen.roles
    ]
    item = link.column if link else next(iter(usual), None)
    columns = chosen.columns or [c for c in table.others(item, *usual) if not ids.is_index(c)]
    if not columns:
        raise InputError(f"{table.source} has no columns of votes. Check the file.")
    if stated or export or {"annotator", "count"} & set(chosen.roles):
        layout = layout or "long"
    if (
        layout is None
        and block is None
        and item is None
        and len(table) > (known.rows or np.inf)
        and table.columns[0].name is not None
    ):
        layout = "long"
    layout = layout or (
        "counts"
        if block or "classes" in chosen.roles
        else _layout(table, columns, item, known, picked)
    )
    if layout == "long":
        return read_long(table, chosen, export, link, candidates, known)
    if known.options.id_column == "none":
        link, candidates = None, []
    candidates = [c for c in candidates if c is item or c.is_distinct]
    rows, how = ids.rows_of_items(
        table, link, candidates, known, _LONG_HINT if len(table) > (known.rows or 0) else ""
    )
    if layout == "counts":
        block = block or find_block(
            table, [c for c in columns if not known.abstains(c.key)], role, known, picked
        )
        if block is None:
            raise InputError(f"{table.source} has no columns of counts. Check --votes-layout.")
        part = replace(read_block(table, block, role, known, False), rows=rows)
        used, told = block.columns, [described(part, role)]
        if part.classes.names and known.classes.names and block.columns[0].group:
            # An object of counts has no key for a class that nobody chose.
            lacking = np.delete(
                np.array(known.classes.names),
                [i for i in known.classes.find(part.classes.names) if i >= 0],
            )
            part = replace(
                part,
                values=np.pad(part.values, ((0, 0), (0, len(lacking)))),
                classes=Classes.named([*part.classes.names, *lacking.tolist()]),
            )
    else:
        used = list(columns) if picked else _annotators(table, columns, rows, known)
        offsets = np.cumsum([0, *(len(c.coded.texts) for c in used)])
        codes = np.column_stack([c.coded.codes for c in used]) + offsets[:-1]
        cells, aside = answer_cells(
            Coded.merged((t for c in used for t in c.coded.texts), codes.ravel()), known
        )
        items = np.repeat(np.arange(len(table)) if rows is None else rows, len(used))
        # The places of a list are not people.
        who = None if used[0].key.endswith("]") else np.tile([c.key for c in used], len(table))
        part = Part(table.source, cells, items, annotator=who)
        told = [f"{len(used):,} annotators ({listing((c.key for c in used), 8)})", aside]
    return Reading(
        part, ", ".join(filter(None, [*told, how])), [*used, item], len(table), candidates
    )
