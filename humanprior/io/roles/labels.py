"""One column of classes, among others that may hold predictions, folds or single answers."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from humanprior.core.align import Part
from humanprior.core.class_numbers import GAPS, Numbering, class_number, indices_of
from humanprior.core.coded import Coded
from humanprior.core.names import Classes, fold, numbered
from humanprior.core.types import Array
from humanprior.errors import InputError, listing
from humanprior.io.formats.table import Column, Table
from humanprior.io.roles import headings, ids
from humanprior.io.roles.headings import is_called, rank
from humanprior.io.roles.known import Known, Reading
from humanprior.io.roles.selectors import Selection, two_readings


def with_likely_classes(columns: Sequence[Column], known: Known) -> Known:
    """Where nothing names the classes: the names that columns share, or that a usual heading has."""
    if known.classes.names:
        return known
    texts = [c for c in columns if c.is_text and not c.is_distinct and not ids.looks_like_files(c)]
    usual = [
        c
        for c in texts
        if is_called(c, headings.ANSWER, headings.LABEL, headings.TRUTH, headings.ONE_ANNOTATOR)
        and not is_called(c, headings.ANNOTATOR)
    ]
    seen = Counter(
        text for column in usual or texts for text in column.coded.texts if fold(text) not in GAPS
    )
    names = [text for text, times in seen.items() if usual or times > 1 or len(texts) == 1]
    return (
        replace(known, classes=replace(Classes.named(names), count=known.classes.count))
        if names
        else known
    )


def agreement(first: Array, second: Array) -> float:
    """Cohen's kappa over the rows where both have a class: 0 by chance, and 1 if they are the same."""
    both = (first >= 0) & (second >= 0)
    if not both.any():
        return 0.0
    rates = [
        np.bincount(x[both], minlength=1 + max(first.max(), second.max())) / both.sum()
        for x in (first, second)
    ]
    chance = rates[0] @ rates[1]
    return float((np.mean(first[both] == second[both]) - chance) / max(1 - chance, 1e-9))


def _say_the_same(first: Coded, second: Coded) -> bool:
    """As a class's name and its number do."""
    pairs = np.unique(first.codes * len(second.texts) + second.codes)
    return len(pairs) == len(first.texts) == len(second.texts)


def choose_classes(
    table: Table,
    columns: Sequence[Column],
    known: Known,
    usual: Sequence[str],
    other: Sequence[str],
    what: str,
    selector: Callable[[Column], str],
) -> Column:
    """The one of `columns` that no other rivals. Headings that fit `other` explain a column away."""
    left = [c for c in columns if not is_called(c, *other)] or list(columns)
    left.sort(key=lambda c: (rank(c, *usual), not c.is_text))
    best, is_usual = left[0], is_called(left[0], *usual)
    best = next((c for c in left if c.is_text and _say_the_same(c.coded, best.coded)), best)

    def is_rival(column: Column) -> bool:
        if _say_the_same(column.coded, best.coded):
            return False
        if column.is_text or is_called(column, *usual) or not (is_usual or best.is_text):
            return True
        # Small numbers are often something else, such as a fold or a rating.
        return agreement(known.classes_in(column), known.classes_in(best)) > 0.3 + 2 / np.sqrt(
            len(table)
        )

    if rivals := [c for c in left if c is not best and is_rival(c)]:
        both = [best, *rivals]
        raise two_readings(table, what, [c.title for c in both], [selector(c) for c in both])
    return best


def one_hot(
    table: Table, columns: Sequence[Column], known: Known
) -> tuple[Column, list[Column]] | None:
    """Columns of 0 and 1 with one 1 in each row, as a column of classes; and those columns."""
    flags = [
        c
        for c in columns
        if all(class_number(text or "0") in (0, 1) for text in c.head.coded.texts)
    ]
    flags = [c for c in flags if known.classes.index(c.name or "") >= 0] or flags
    if len(flags) < 2:
        return None
    is_set = np.column_stack(
        [c.coded.spread([class_number(t) == 1 for t in c.coded.texts]) for c in flags]
    )
    if (is_set.sum(axis=1) != 1).any():
        return None
    names = [c.name or "" for c in flags]
    is_nameless = (
        not all(names)
        or flags[0].key.endswith("]")
        or (
            tuple(names) != numbered(len(names)) and all(class_number(x) is not None for x in names)
        )
    )
    cells = is_set.argmax(axis=1) if is_nameless else np.array(names, object)[is_set.argmax(axis=1)]
    return Column(cells, f"one-hot {listing((c.key for c in flags), 2)}"), flags


def _label_column(table: Table, columns: Sequence[Column], role: str, known: Known) -> Column:
    if len(columns) == 1:
        return columns[0]
    usual, guessed = (headings.TRUTH, headings.LABEL), with_likely_classes(columns, known)
    fitting = [c for c in columns if role == "labels" and guessed.holds_classes(c)]
    # A usual heading above values that are no classes is an error to report, not a column to pass over.
    fitting += [
        c
        for c in columns
        if c not in fitting
        and is_called(c, *usual, "groups?")
        and all(is_called(x, headings.PREDICTION) or not x.is_text for x in fitting)
    ]
    other = (
        headings.PREDICTION,
        "split|fold|set|(is )?correct",
        headings.ANNOTATOR,
        r"(?!(label|class) (name|id|idx|index)$)(" + headings.ONE_ANNOTATOR + ")",
    )
    return choose_classes(
        table, fitting or columns, guessed, usual, other, f"the {role}", lambda c: c.key
    )


def read_labels(table: Table, chosen: Selection, role: str, known: Known) -> Reading:
    """Labels or groups."""
    listed, table = table.classes, table.as_columns()
    picked = chosen.roles.get("label") or chosen.columns
    is_alone = len(table.columns) == 1
    candidates = (
        [] if is_alone else ids.possible_ids(table.others(*picked or ()), chosen, known.options)
    )
    candidates = [
        c
        for c in candidates
        if "item" in chosen.roles
        or not (
            is_called(c, headings.LABEL, headings.TRUTH) or (c.is_text and known.holds_classes(c))
        )
    ]
    link = ids.find_link(table, candidates, chosen, known)
    taken = [
        c
        for c in candidates
        if (link and c is link.column) or ids.is_index(c) or ids.is_plainly_id(c, known.options)
    ]
    columns = picked or [c for c in table.others(*taken) if not c.is_blank] or table.columns[-1:]
    column, used = one_hot(table, columns, known) or (None, [])
    if column is None or (
        not picked and any(c.is_text and known.holds_classes(c) for c in columns)
    ):
        column, used = _label_column(table, columns, role, known), []
    candidates = [c for c in candidates if c is not column]
    rows, how = ids.rows_of_items(table, link, candidates, known)
    cells = column.coded
    is_empty = cells.spread([not text for text in cells.texts]) & (
        True if rows is None else rows >= 0
    )
    if is_empty.any():
        raise InputError(
            f"{table.source}, {table.place(int(is_empty.argmax()))}: the label is empty. Fill it in, or drop that row."
        )
    names = [c.key for c in used] if used and not column.is_typed else None
    if listed and role == "labels" and column.is_whole:
        names, own = list(listed), Classes(count=len(listed))
        first = known.options.first_label or 0
        cells = Coded.merged(names, indices_of(cells, table.source, own, Numbering(first)))
    told = ", ".join(filter(None, [f"{role} in {column.title}" if not is_alone else role, how]))
    shown = link.column if link else next(iter(candidates), None)
    return Reading(
        Part(table.source, cells, rows, Classes.named(names)),
        told,
        [column, shown, *used],
        len(table),
        candidates,
    )
