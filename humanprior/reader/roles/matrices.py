"""Scores, features and vote counts: one number for each class, or each dimension."""

from collections.abc import Sequence
from dataclasses import replace

from humanprior.data.checks import check_classes
from humanprior.data.names import Classes, numbered, told_apart
from humanprior.data.parts import Part
from humanprior.errors import InputError, listing
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.roles import headings, ids, links
from humanprior.reader.roles.blocks import ColumnGroup, class_names, find_block
from humanprior.reader.roles.headings import is_called
from humanprior.reader.roles.known import Known, Reading
from humanprior.reader.roles.probabilities import as_fractions, both_classes
from humanprior.reader.roles.ranked import unranked
from humanprior.reader.roles.selectors import Selection, two_readings
from humanprior.reader.roles.unnamed import head_numbers, unlike_logits

_WHAT = {"probs": "probabilities", "votes": "vote counts"}
# With more columns beside them, features are one part of a wider table, such as scores and votes.
_MAX_BESIDE_FEATURES = 8


def _could_be_logits(table: Table, block: ColumnGroup, column: Column) -> bool:
    if not column.is_fraction or not column.name or "_" in column.name:
        return False
    return len(block.columns) not in unlike_logits(head_numbers(table, [*block.columns, column]))


def _refuse_dropped_columns(
    table: Table, block: ColumnGroup, role: str, known: Known, taken: Sequence[Column]
) -> None:
    """A column beside the block that could as well belong to it."""
    few_are_left = len(table.columns) - len(block.columns) <= _MAX_BESIDE_FEATURES
    classes_are_open = not known.listed and not block.is_family
    for column in table.others(*block.columns, *taken):
        if column.is_text or column.group or is_called(column, *headings.NOTES):
            continue
        if role == "features" and few_are_left and not block.is_nested:
            both = [f"{block.selector},{column.key}", block.selector]
            raise two_readings(table, column.title, ["a feature", "a note"], both)
        if role == "logits" and classes_are_open and _could_be_logits(table, block, column):
            others = block.selector if len(block.columns) <= 20 else "FIRST:END"
            fix = f" If it is no class, pick the others: {table.source}::{others}"
            raise known.classes.no_such([column.key], table.source, fix)


def _refuse_decimal_commas(table: Table, columns: Sequence[Column]) -> None:
    if len(columns) != 2 or columns[0].name:
        return
    if all(text.lstrip("-").isdecimal() for c in columns for text in c.head.coded.texts):
        raise InputError(
            f"{table.source} looks like one column with decimal commas. Save it with semicolons, "
            f"or pick {table.source}::0:2."
        )


def _checked_names(names: Sequence[str] | None, source: str, known: Known) -> Sequence[str] | None:
    if not names:
        return None
    if tuple(names) == numbered(len(names)) and (known.classes.find(names) < 0).any():
        return None
    if told_apart(names) == known.classes.names:
        return known.classes.names
    try:
        return check_classes(names)
    except InputError as error:
        raise InputError(f"{source}: {error} If they are classes, list them (--classes).") from None


def read_block(
    table: Table, block: ColumnGroup, role: str, known: Known, stated: bool = False
) -> Part:
    """With `stated`, the user said that these columns are classes."""
    values = table.numbers(block.columns, 0 if role == "votes" else None)
    headed = tuple(column.name or "" for column in block.columns)
    if role == "features":
        are_distinct = len(set(headed)) == len(headed)
        is_named = all(block.names) and are_distinct and headed != numbered(len(headed))
        return Part(table.source, values, classes=Classes.named(headed if is_named else None))
    if role != "votes" and not stated and (part := unranked(table, block, values, known)):
        names = _checked_names(part.classes.names, table.source, known)
        return replace(part, classes=Classes.named(names))
    names = class_names(block, role, known) if len(headed) > 1 else None
    classes = Classes.named(_checked_names(names, table.source, known), aliases=headed)
    return Part(table.source, values, classes=classes)


def described(part: Part, role: str) -> str:
    names = f" ({listing(part.classes.names, 3)})" if part.classes.names else ""
    width = part.values.shape[-1] if len(part.values.shape) > 1 else 1
    columns = "1 column" if width == 1 else f"{width:,} columns"
    return f"{_WHAT.get(role, role)} in {columns}{names}"


def _read_columns(
    table: Table, chosen: Selection, role: str, known: Known, id_columns: Sequence[Column]
) -> Reading:
    # A class may be called "image" or "file".
    taken = [c for c in id_columns if c.is_text or not known.heads_a_class(c)]
    block = find_block(table, chosen.columns or table.others(*taken), role, known, chosen.is_picked)
    if block is None:
        raise InputError(
            f"{table.source} has no columns of numbers. Check the file, and its separator."
        )
    part, strays = read_block(table, block, role, known, "classes" in chosen.roles), []
    if not chosen.is_picked:
        _refuse_dropped_columns(table, block, role, known, taken)
    if not chosen.is_picked and role == "logits":
        _refuse_decimal_commas(table, block.columns)
        strays = [] if known.classes.count or block.is_family else unlike_logits(part.values)
    return Reading(part, [], block.columns, strays=strays)


def read_matrix(table: Table, chosen: Selection, role: str, known: Known) -> Reading:
    keys = ids.possible_ids(table.others(*chosen.columns or ()), chosen, known.options)
    link = links.find_link(table, keys, chosen, known)
    if table.matrix is None:
        plain = chosen.roles.get("item") or [c for c in keys if ids.is_plainly_id(c, known.options)]
        found = _read_columns(table, chosen, role, known, [*plain, link.column] if link else plain)
    else:
        own_names = told_apart(table.classes or ()) if role != "features" else None
        classes = Classes.named(_checked_names(own_names, table.source, known))
        found = Reading(Part(table.source, table.matrix, classes=classes), [])
    keys = [c for c in keys if c not in found.used]
    rows, how = links.rows_of_items(table, link, keys, known)
    values = found.part.values
    values = values if role == "features" else both_classes(table, values, role, known)
    part = replace(
        found.part, rows=rows, values=as_fractions(values) if role == "probs" else values
    )
    used = [*found.used, links.id_column(link, keys)]
    return Reading(part, [described(part, role), how], used, len(table), keys, found.strays)
