"""Tell the layouts of votes apart, where no option or role states one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from humanprior.data.names import Classes
from humanprior.errors import InputError
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.roles import headings
from humanprior.reader.roles.annotators import headed_as_annotators
from humanprior.reader.roles.blocks import find_block
from humanprior.reader.roles.class_columns import with_likely_classes
from humanprior.reader.roles.headings import is_called
from humanprior.reader.roles.known import Known
from humanprior.reader.roles.selectors import Selection, two_readings
from humanprior.reader.roles.unnamed import head_numbers

# Fewer distinct items than this share of the rows is no accident of a few doubled rows.
_REPEATING = 0.9


def _count_known_ids(column: Column, known: Known) -> int:
    texts = set(column.coded.texts)
    return max((len(texts.intersection(key.coded.texts)) for key in known.keys), default=0)


def _item_and_annotator(table: Table, known: Known) -> list[Column]:
    """In a file without a header. Some tools write the annotator first."""
    first, middle, last = table.columns
    if _count_known_ids(middle, known) <= _count_known_ids(first, known):
        return [first, middle]
    if middle.is_text:
        return [middle, first]
    # Annotators' numbers can match ids by chance.
    orders = ((first, middle), (middle, first))
    options = [f"item={a.key},annotator={b.key},label={last.key}" for a, b in orders]
    raise two_readings(table, "the items", [first.title, middle.title], options)


def _by_position(columns: Sequence[Column], known: Known) -> dict[str, list[Column]]:
    if len(columns) == 2:
        return {"item": [columns[0]], "annotator": [], "label": [columns[1]]}
    first, middle, last = columns
    if known.holds_names(middle) and not last.is_text:
        return {"item": [first], "label": [middle], "count": [last]}
    return {"item": [first], "annotator": [middle], "label": [last]}


def positional_roles(table: Table, chosen: Selection, known: Known) -> Selection:
    """ITEM,ANNOTATOR,LABEL or ITEM,LABEL: as picked, or as all that a file without a header has."""
    layout = known.options.votes_layout
    columns = chosen.columns or (table.columns if table.columns[0].name is None else [])
    if chosen.roles or len(columns) not in (2, 3) or layout not in (None, "long"):
        return chosen
    roles = _by_position(columns, known)
    item, label, guessed = roles["item"][0], roles["label"][0], known
    if label.is_text and not known.classes.names:
        guessed = replace(known, classes=Classes.named(label.coded.texts))
    is_called_item = is_called(item, *headings.ITEM)
    has_items = not guessed.holds_classes(item) or (is_called_item and not known.classes.count)
    has_answers = guessed.holds_classes(label) and (chosen.is_picked or not item.is_distinct)
    could_be_counts = (
        not any(c.is_text for c in columns)
        and known.classes.count in (None, len(columns))
        and not (is_called_item or known.has_fewer_items(table))
    )
    if layout != "long" and (could_be_counts or not has_items or not has_answers):
        return chosen
    if roles.get("annotator") and not chosen.is_picked:
        item, annotator = _item_and_annotator(table, known)
        roles |= {"item": [item], "annotator": [annotator]}
    return Selection(roles=roles)


def _is_long(columns: Sequence[Column], names: Sequence[Column], item: Column) -> bool:
    """`names` are those of `columns` that hold class names."""
    if len(names) > 2 and item.is_distinct:
        return False
    distinct = len(item.coded.texts)
    is_narrow = bool(names) and len(columns) < 4
    repeats = distinct < (1 if is_narrow else _REPEATING) * len(item)
    has_people = any(is_called(c, headings.ANNOTATOR) and c not in names for c in columns)
    # With one answer for each item, a count is 1 on every row.
    has_count = any(is_called(c, headings.COUNT) or c.coded.texts == ["1"] for c in columns[:2])
    return repeats or has_people or (len(columns) == 2 and (len(names) == 1 or has_count))


def _layout_of_numbers(table: Table, columns: Sequence[Column], known: Known) -> str:
    """Returns "counts", "annotators" or "either", by the values alone."""
    values, n_classes = head_numbers(table, columns), known.classes.count or len(columns)
    if (values != values.round()).any() or values.min() < -1:
        return "counts"
    if values.min() == -1:  # No answer.
        return "annotators"
    if values.max() > n_classes:
        return "counts"
    has_gaps = any("" in c.head.coded.texts for c in columns)
    is_sparse = n_classes > 3 and np.mean(values == 0) > 0.5 and not has_gaps
    like_counts = is_sparse or np.ptp(values.sum(axis=1)) == 0
    if len(columns) == n_classes:
        return "counts" if like_counts else "either"
    return "either" if like_counts else "annotators"


def _counts_or_annotators(table: Table, numbers: list[Column], known: Known, picked: bool) -> str:
    has_lists = any(c.group for c in numbers)
    block = find_block(table, numbers, "votes", known, picked) if has_lists else None
    with_notes = _layout_of_numbers(table, block.columns if block else numbers, known)
    if block and (block.is_named or is_called(block.selector, headings.DISTRIBUTION)):
        return "annotators" if with_notes == "annotators" else "counts"
    plain = [c for c in numbers if not is_called(c, *headings.NOTES)]
    without_notes = _layout_of_numbers(table, plain, known) if len(plain) > 1 else with_notes
    if "either" not in (with_notes, without_notes):
        return without_notes
    if "counts" in (with_notes, without_notes):
        return "counts"
    raise InputError(
        f"The {len(numbers)} columns of {table.source} could be counts by class or answers by "
        "annotator. Say which: --votes-layout counts or --votes-layout annotators."
    )


def layout_by_content(
    table: Table, columns: Sequence[Column], item: Column | None, known: Known, picked: bool
) -> str:
    if item is None and known.has_fewer_items(table) and table.columns[0].name is not None:
        return "long"
    guessed = with_likely_classes(columns, known)
    others = [c for c in columns if not is_called(c, *headings.VERDICTS)]
    names = [c for c in others if guessed.holds_names(c)]
    if item is not None and not picked and _is_long(columns, names, item):
        return "long"
    numbers = list(columns) if picked else [c for c in others if not c.is_text]
    if len(names) > 1 or len(numbers) < 2 or headed_as_annotators(columns):
        return "annotators"
    return _counts_or_annotators(table, numbers, known, picked)
