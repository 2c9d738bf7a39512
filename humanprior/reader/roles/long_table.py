"""Find the roles in a table with a row for each answer: any long table, an export, or a batch."""

from collections.abc import Sequence
from dataclasses import replace

from humanprior.core.errors import EmptyError, InputError
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.roles import headings, labels, selectors
from humanprior.reader.roles.headings import is_called, not_called, rank
from humanprior.reader.roles.joins import Ids, is_index, is_weak, looks_like_files
from humanprior.reader.roles.known import Known
from humanprior.reader.roles.labels import choose_classes, count_pairs, one_hot, status_role
from humanprior.reader.roles.selectors import Roles, Selection, selector_of, two_readings

_ANSWERS = (headings.ANSWER, headings.LABEL)
# The shares of distinct pairs that still count as "all", since real tables double a few rows.
_ONCE_FOR_EACH_PERSON = 0.95
_ONCE_FOR_EACH_LABEL = 0.9
# What a batch says of each item, and the columns that it leaves empty.
BATCH, TO_FILL = ("id", "priority", "votes", "answered_by"), ("annotator", "answer")
CHECK = ("id", "checked_label")


def refuse_zooniverse(table: Table) -> None:
    if {"classification_id", "annotations", "subject_ids"} <= {c.name for c in table.columns}:
        raise InputError(
            f"{table.source} is a raw Zooniverse export, whose answers depend on the workflow. "
            "Extract them into a table of item, annotator and label, for example with "
            "panoptes_aggregation."
        )


def columns_called(table: Table, names: tuple[str, ...]) -> list[Column]:
    """Return the columns of these names, or none unless the table has them all."""
    by_name = {column.name: column for column in table.columns}
    return [by_name[name] for name in names] if by_name.keys() >= set(names) else []


def typed_in(table: Table) -> Table:
    """Reduce a batch to its ids and what people typed. Any other table stays as it is."""
    if not (ours := columns_called(table, BATCH)):
        return table
    typed = [column for column in table.others(*ours) if not column.is_blank]
    if all(is_called(column, headings.ANNOTATOR) for column in typed):
        raise EmptyError(f"{table.source} holds no answer. Type them into its column 'answer'.")
    return replace(table, columns=[ours[0], *typed])


def _no_column(table: Table, what: str) -> InputError:
    return InputError(
        f"{table.source} has no column of {what}. State the roles: FILE::item=A,label=B."
    )


def _varies_within(item: Column, column: Column) -> bool:
    return count_pairs(item.coded, column.coded) > len(item.coded.texts)


def _item_likeness(column: Column, known: Known) -> tuple[int, ...]:
    numbers_the_rows = column.is_whole and len(column.coded.texts) == known.rows
    repeats, is_usual = not column.is_distinct, is_called(column, *headings.ITEM, "input .+")
    signs = (repeats and is_usual, repeats and looks_like_files(column), repeats)
    return numbers_the_rows, *signs, -rank(column, *headings.ITEM)


def _find_item(table: Table, ids: Ids, known: Known) -> Column:
    if ids.link:
        return ids.link.column
    candidates = [c for c in ids.candidates if not (c.is_fraction and c.is_varied)] or ids.plain()
    if not candidates:
        raise _no_column(table, "items")
    strong = [c for c in candidates if not is_weak(c, known.options)] or candidates
    likely = not_called(strong, headings.ANNOTATOR, headings.COUNT, headings.TIME, *_ANSWERS)
    if known.classes.count:
        likely = [c for c in likely if not known.holds_classes(c)] or likely
    likeness = {c: _item_likeness(c, known) for c in likely}
    best, *tied = [c for c in likely if likeness[c] == max(likeness.values())]
    if rivals := [c for c in tied if _varies_within(best, c) or _varies_within(c, best)]:
        raise selectors.which_column(table, "the items", [best, *rivals], "item=")
    return best


def _find_answer(table: Table, columns: Sequence[Column], item: Column, known: Known) -> Roles:
    if not columns:
        raise _no_column(table, "answers")
    guessed, columns = (
        labels.with_likely_classes(columns, known),
        not_called(columns, headings.ANNOTATOR),
    )
    fitting = [c for c in columns if guessed.holds_classes(c)]
    if not any(c.is_text for c in fitting):
        fitting += [c for c in columns if c not in fitting and is_called(c, *_ANSWERS)]
    if not fitting and (hot := one_hot(columns, known)):
        return {"classes": hot}
    fitting = fitting or [c for c in columns if c.is_text and not c.is_distinct] or list(columns)
    # A column that is the same on all of an item's rows holds its true label, or a prediction.
    varying = [c for c in fitting if _varies_within(item, c)]
    if any(is_called(c, *_ANSWERS) for c in varying):
        fitting = varying
    elif any(c.is_text for c in varying):
        fitting = [c for c in fitting if c in varying or is_called(c, "label|answer")]
    likely = not_called(fitting, *headings.VERDICTS, headings.COUNT)
    option = selector_of(table, {"item": [item]}) + ",label="
    return {"label": [choose_classes(table, likely, known, _ANSWERS, option)]}


def _find_annotator(columns: Sequence[Column], item: Column) -> Column | None:
    """A value that comes back again and again, but seldom twice on one item."""
    if usual := [c for c in columns if is_called(c, headings.ANNOTATOR) and not c.is_fraction]:
        return usual[0]
    texts = [c for c in columns if c.is_text and not is_called(c, headings.TIME)]
    recurring = [c for c in texts if 2 * len(c.coded.texts) <= len(c)]
    enough = _ONCE_FOR_EACH_PERSON * len(item)
    people = [c for c in recurring if count_pairs(item.coded, c.coded) >= enough]
    return people[0] if len(people) == 1 and len(item.coded.texts) < enough else None


def _find_count(table: Table, rest: Sequence[Column], item: Column, label: Column) -> Column | None:
    """A number beside distinct pairs of item and label: single answers would repeat a pair."""
    numbers = [c for c in rest if not c.is_text and not is_called(c, *headings.BOOKKEEPING)]
    usual = [c for c in numbers if is_called(c, headings.COUNT) and not is_called(c, ".*total.*")]
    if len(item.coded.texts) == len(table):
        return next(iter(usual), None)
    n_pairs = count_pairs(item.coded, label.coded)
    if n_pairs < _ONCE_FOR_EACH_LABEL * len(table):
        return next((c for c in usual if _varies_within(item, c)), None)
    # A row's own number is on no other, and an item's total is the same on all of its rows.
    numbers = usual or [c for c in numbers if not (c.is_whole and c.is_distinct and len(c) > 20)]
    numbers = [c for c in numbers if _varies_within(item, c)] or usual
    numbers = [c for c in numbers if c.is_whole] or numbers
    if not numbers:
        return None
    is_sure = bool(usual) or (n_pairs == len(table) and numbers[0].is_whole)
    if is_sure and len(numbers) == 1:
        return numbers[0]
    titles, counts = [*(c.title for c in numbers), "no column"], [*([c] for c in numbers), []]
    options = [selector_of(table, {"item": [item], "label": [label], "count": x}) for x in counts]
    raise two_readings(table, "the count of votes", titles, options)


def long_roles(table: Table, chosen: Selection, ids: Ids, known: Known) -> Roles:
    item = _find_item(table, ids, known)
    roles = chosen.roles | {"item": [item]}
    rest = [c for c in table.others(*(c for x in roles.values() for c in x)) if not is_index(c)]
    if not roles.keys() & {"label", "classes"}:
        offered = [c for c in rest if is_called(c, headings.TYPED) and not c.is_fraction] or rest
        roles |= _find_answer(table, chosen.columns or offered, item, known)
    answers = roles.get("label") or roles["classes"]
    rest = [c for c in rest if c not in answers and not c.is_blank and not known.holds_names(c)]
    found = {"time": next((c for c in rest if is_called(c, headings.TIME)), None)}
    if "annotator" not in roles:
        found["annotator"] = _find_annotator(rest, item)
    # A row that names its annotator is one answer, whatever else it counts.
    if not ("count" in roles or roles.get("annotator") or found.get("annotator")):
        found["count"] = _find_count(table, rest, item, answers[0])
    # With an annotator's role, even an empty one, columns of classes are one-hot and not counts.
    roles = {"annotator": []} | {role: [c] for role, c in found.items() if c} | roles
    return roles | status_role([c for c in rest if c not in roles["annotator"]], chosen)
