"""Which columns could hold answers or labels, and which mark a row's answer as void."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from humanprior.core.types import Array
from humanprior.data.class_numbers import class_number
from humanprior.data.names import Classes, fold
from humanprior.reader import headings
from humanprior.reader.formats.table import Column, count_distinct
from humanprior.reader.headings import called, is_called, not_called
from humanprior.reader.joins import looks_like_files
from humanprior.reader.known import MIN_ROWS, NO_CLASS, ClassesAndIds
from humanprior.reader.layouts.fits import Given
from humanprior.reader.selectors import Roles

_OF_CLASSES = (headings.ANSWER, headings.LABEL, headings.TRUTH, headings.ONE_ANNOTATOR)
# The share of a column's answers that must be classes, so that the others are reported.
_SOME = 0.2
# A kappa above this, by two standard errors, shows that two columns are about the same thing.
_RELATED = 0.3
_VOID = (
    "(reject|discard|taint|draft|cancell?|skipp?|ignore?|expire?|exclude?|delete?)(e?d)?|invalid"
)
_NO = {"0", "false", "no", "n", "f"}
# A column with more values than this is no status.
_MAX_STATUSES = 10


def words_of(column: Column) -> set[str]:
    return {fold(text) for text in column.coded.texts} - column.gaps


def could_hold_classes(column: Column, known: ClassesAndIds) -> bool:
    """Where the classes are unknown, any column whose values recur could hold them."""
    if column.is_borrowed or (column.is_fraction and not known.classes.names):
        return False
    found = known.classes_in(column)
    if known.classes.names or (known.classes.count and (found >= 0).any()):
        if column.is_text:
            return known.spells_out(column) or np.sum(found >= 0) > np.sum(found == NO_CLASS)
        # An annotator may have a code or two of their own, such as 99.
        strangers = column.coded.take(found == NO_CLASS).texts
        return len(strangers) <= 2 and np.sum(found >= 0) > _SOME * np.sum(found == NO_CLASS)
    if not column.is_filled.any() or looks_like_files(column):
        return False
    if known.classes.count and not column.is_text:
        return False
    most = max(column.is_filled.sum() // 2, min(MIN_ROWS, len(column) - 1))
    return is_called(column, *_OF_CLASSES) or len(column.coded.texts) <= most


def with_classes_of(columns: Sequence[Column], known: ClassesAndIds) -> ClassesAndIds:
    """Where nothing names the classes, take these columns' words for them."""
    if known.classes.names:
        return known
    return replace(known, classes=Classes.named(sorted(set().union(*map(words_of, columns)))))


def agreement(first: Array, second: Array) -> float:
    """Cohen's kappa over the rows where both have a class: 0 by chance, 1 if they are the same."""
    both = (first >= 0) & (second >= 0)
    if not both.any():
        return 0.0
    width = 1 + max(first.max(), second.max())
    rates = [np.bincount(x[both], minlength=width) / both.sum() for x in (first, second)]
    chance = rates[0] @ rates[1]
    return float((np.mean(first[both] == second[both]) - chance) / max(1 - chance, 1e-9))


def agrees(column: Column, sure: Sequence[Column], known: ClassesAndIds) -> bool:
    """Whether it says much the same as some of these, even if its numbers count from 1."""
    known = with_classes_of(sure, known)
    own, shifts = known.classes_in(column), (0,) if column.is_text else (0, 1)
    kappa = max(agreement(own - by, known.classes_in(c)) for c in sure[:6] for by in shifts)
    return kappa > _RELATED + 2 / len(column) ** 0.5


def kappas(columns: Sequence[Column], known: ClassesAndIds) -> list[float]:
    """Return how well each column agrees with the nearest of some others."""
    answers = list(map(with_classes_of(columns, known).classes_in, columns))
    return [max(agreement(own, x) for x in answers[:6] if x is not own) for own in answers]


def is_twin(first: Column, second: Column) -> bool:
    """Whether two columns say the same, as a class's name and its number do."""
    if not len(first.coded.texts) == len(second.coded.texts) == count_distinct(first, second):
        return False
    rows = np.unique(first.coded.codes, return_index=True)[1]
    ones, others = ([fold(c.coded.texts[i]) for i in c.coded.codes[rows]] for c in (first, second))
    # The same words in another order are other answers, and no other spelling.
    return ones == others or set(ones) != set(others)


def without_twins(columns: Sequence[Column]) -> list[Column]:
    kept: list[Column] = []
    for column in sorted(columns, key=lambda c: not c.is_text):
        kept += [] if any(is_twin(column, other) for other in kept) else [column]
    return kept


def by_words(columns: Sequence[Column], known: ClassesAndIds) -> list[list[Column]]:
    """Part the columns into those that could answer the same question."""
    if known.classes.names:
        return [[c for c in columns if known.spells_out(c)] or list(columns)]
    groups: list[tuple[set[str], set[Column]]] = []
    for column in sorted(columns, key=lambda c: -len(c.coded.texts)):
        own = words_of(column)
        if not (near := [group for group in groups if 2 * len(own & group[0]) >= len(own)]):
            groups += (near := [(set(), set())])
        near[0][0].update(own)
        near[0][1].add(column)
    found = [[c for c in columns if c in members] for _, members in groups]
    found = [x for x in found if x[1:] or x[0].coded.texts[1:] or called(x, *_OF_CLASSES)]
    # Beside columns that share their words, a lone one is a note, unless only it has names.
    shared = [group for group in found if group[1:]]
    has_names = any(group[0].is_text for group in shared)
    return [x for x in found if x[1:] or not shared or (x[0].is_text and not has_names)]


def rival_answers(columns: Sequence[Column], known: ClassesAndIds, *usual: str) -> list[Column]:
    """Return each column that could be the one of answers, whose `usual` headings these are."""
    fitting = [c for c in columns if could_hold_classes(c, known)]
    names, headed = [c for c in fitting if known.spells_out(c)], called(fitting, *usual)
    likely = names if called(names, *usual) else [*dict.fromkeys([*headed, *names])]
    # A usual heading above values that are no classes is an error to report, not to pass over.
    likely = likely or [c for c in called(columns, *usual) if not (c.is_borrowed or c.is_blank)]
    if not likely:
        return without_twins([c for c in fitting if len(c.coded.texts) > 1] or fitting)
    related = [c for c in fitting if c not in likely and agrees(c, likely, known)]
    return without_twins([*likely, *related])


def is_set(flags: Sequence[Column]) -> Array:
    return np.array([c.coded.spread([class_number(x) == 1 for x in c.coded.texts]) for c in flags])


def class_flags(columns: Sequence[Column], known: ClassesAndIds) -> list[Column]:
    """Return the columns of 0 and 1 under the classes' names, or else any that are one-hot."""
    few = [c for c in columns if not (c.is_fraction or c.is_borrowed) and len(c.coded.texts) < 6]
    flags = [c for c in few if all(class_number(x or "0") in (0, 1) for x in c.coded.texts)]
    if len(named := [c for c in flags if known.heads_a_class(c)]) == known.classes.count:
        return named
    flags = [c for c in flags if not c.is_blank]
    return flags if len(flags) > 1 and (is_set(flags).sum(axis=0) == 1).all() else []


def void_rows(column: Column) -> Array:
    """Mark the rows whose answers this column rejects, discards or leaves as drafts."""
    texts = column.coded.texts
    if is_called(column, rf"(?!not )(.* )?({_VOID})"):
        return column.is_filled & column.coded.spread([fold(text) not in _NO for text in texts])
    if is_called(column, "(.* )?(approved|accepted|valid)"):
        return column.coded.spread([fold(text) in _NO for text in texts])
    if len(texts) > _MAX_STATUSES:
        return np.zeros(len(column), bool)
    return column.coded.spread([bool(re.fullmatch(_VOID, fold(text))) for text in texts])


def with_status(given: Given, roles: Roles) -> Roles:
    """Add the columns that mark some answers as void, whichever tool wrote them."""
    if "status" in given.chosen.roles:
        return roles | {"status": given.chosen.roles["status"]}
    taken = {column for columns in roles.values() for column in columns}
    marks = not_called([c for c in given.free if c not in taken], headings.REMARK)
    # A number above 1 is a count, such as of the items that a person skipped.
    marks = [c for c in marks if c.is_text or (c.is_whole and not (c.rough > 1).any())]
    found = [c for c in marks if void_rows(c).any() and not given.known.spells_out(c)]
    return roles | {"status": found} if found else roles
