"""Columns whose cells are classes: labels and answers, and the predictions and folds nearby."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from humanprior.core.types import Array
from humanprior.data.class_numbers import GAPS, class_number
from humanprior.data.coded import Coded
from humanprior.data.names import Classes, fold, numbered
from humanprior.errors import listing
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.roles import headings, ids
from humanprior.reader.roles.headings import is_called, is_list_place, rank
from humanprior.reader.roles.known import Known
from humanprior.reader.roles.selectors import which_column

_USUAL = (headings.ANSWER, headings.LABEL, headings.TRUTH, headings.ONE_ANNOTATOR)
# A kappa above this, by two standard errors, shows that two columns are about the same thing.
_RELATED = 0.3


def with_likely_classes(columns: Sequence[Column], known: Known) -> Known:
    """Where nothing names the classes: the names under a usual heading, or that columns share."""
    if known.classes.names:
        return known
    texts = [c for c in columns if c.is_text and not c.is_distinct and not ids.looks_like_files(c)]
    texts = [c for c in texts if len(c.coded.texts) > 1 or is_called(c, *_USUAL)]
    usual = [c for c in texts if is_called(c, *_USUAL) and not is_called(c, headings.ANNOTATOR)]
    if not usual and any(is_called(c, *_USUAL) and known.holds_classes(c) for c in columns):
        return known  # The classes are given by number.
    seen = Counter(text for c in usual or texts for text in c.coded.texts if fold(text) not in GAPS)
    names = [text for text, times in seen.items() if usual or times > 1 or len(texts) == 1]
    return replace(known, classes=replace(Classes.named(names), count=known.classes.count))


def count_pairs(first: Coded, second: Coded) -> int:
    """How many distinct pairs of values the two columns have."""
    pairs = np.sort(first.codes * len(second.texts) + second.codes)
    return 1 + int(np.count_nonzero(np.diff(pairs)))


def say_the_same(first: Column, second: Column) -> bool:
    """As a class's name and its number do."""
    distinct = len(first.coded.texts)
    return distinct == len(second.coded.texts) and distinct == count_pairs(
        first.coded, second.coded
    )


def _agreement(first: Array, second: Array) -> float:
    """Cohen's kappa over the rows where both have a class: 0 by chance, 1 if they are the same."""
    both = (first >= 0) & (second >= 0)
    if not both.any():
        return 0.0
    width = 1 + max(first.max(), second.max())
    rates = [np.bincount(x[both], minlength=width) / both.sum() for x in (first, second)]
    chance = rates[0] @ rates[1]
    return float((np.mean(first[both] == second[both]) - chance) / max(1 - chance, 1e-9))


def choose_classes(
    table: Table,
    columns: Sequence[Column],
    known: Known,
    usual: Sequence[str],
    what: str,
    option: str = "",
) -> Column:
    """The one of `columns` that no other rivals. A refusal puts `option` before each one's key."""
    columns = sorted(columns, key=lambda c: (rank(c, *usual), not c.is_text))
    best = next((c for c in columns if c.is_text and say_the_same(c, columns[0])), columns[0])
    is_likely = best.is_text or is_called(columns[0], *usual)

    def is_rival(column: Column) -> bool:
        if column is best or say_the_same(column, best):
            return False
        if column.is_text or is_called(column, *usual) or not is_likely:
            return True
        # Small numbers are often something else, such as a fold or a rating.
        kappa = _agreement(known.classes_in(column), known.classes_in(best))
        return kappa > _RELATED + 2 / len(table) ** 0.5

    if rivals := [c for c in columns if is_rival(c)]:
        raise which_column(table, what, [best, *rivals], option)
    return best


def _is_flag(column: Column) -> bool:
    return all(class_number(text or "0") in (0, 1) for text in column.head.coded.texts)


def one_hot(columns: Sequence[Column], known: Known) -> tuple[Column, list[Column]] | None:
    """Columns of 0 and 1 with one 1 in each row, as a column of classes; and those columns."""
    flags = [c for c in columns if _is_flag(c)]
    flags = [c for c in flags if known.heads_a_class(c)] or flags
    if len(flags) < 2:
        return None
    is_set = np.array(
        [c.coded.spread([class_number(t) == 1 for t in c.coded.texts]) for c in flags]
    )
    if (is_set.sum(axis=0) != 1).any():
        return None
    names, cells = tuple(c.name or "" for c in flags), is_set.argmax(axis=0)
    are_other_numbers = names != numbered(len(names)) and None not in map(class_number, names)
    if all(names) and not is_list_place(flags[0]) and not are_other_numbers:
        cells = np.array(names, object)[cells]
    return Column(cells, f"one-hot {listing((c.key for c in flags), 2)}"), flags


def without_abstentions(cells: Coded, known: Known) -> tuple[Coded, str]:
    """With abstentions as gaps, and their count in words."""
    aside = np.count_nonzero(cells.spread([known.abstains(text) for text in cells.texts]))
    kept = Coded.merged(("" if known.abstains(text) else text for text in cells.texts), cells.codes)
    return kept, f"{aside:,} abstentions set aside" if aside else ""
