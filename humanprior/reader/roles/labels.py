"""Find the column of labels, groups or weights, and any that marks a row's answer as void."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from humanprior.core.errors import InputError
from humanprior.core.types import Array
from humanprior.data.class_numbers import class_number
from humanprior.data.coded import Coded
from humanprior.data.names import Classes, fold
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.roles import headings
from humanprior.reader.roles.headings import is_called, is_list_place, not_called, rank
from humanprior.reader.roles.joins import Ids, is_index, looks_like_files
from humanprior.reader.roles.known import Known
from humanprior.reader.roles.selectors import Roles, Selection, which_column

_OF_CLASSES = (headings.ANSWER, headings.LABEL, headings.TRUTH, headings.ONE_ANNOTATOR)
_USUAL = (headings.TRUTH, headings.LABEL)
_ONE_ANSWER = rf"(?!(label|class) (name|id|idx|index)$)({headings.ONE_ANNOTATOR})"
_NO_LABEL = (headings.PREDICTION, headings.SPLIT, headings.ANNOTATOR, _ONE_ANSWER)
_WEIGHT = "((sample|row) )?weights?|w"
# A kappa above this, by two standard errors, shows that two columns are about the same thing.
_RELATED = 0.3
_VOID = re.compile(
    "(reject|discard|taint|draft|cancell?|skipp?|ignore?|expire?|exclude?|delete?)(e?d)?|invalid"
)
_NO, _YES = {"0", "false", "no", "n", "f"}, {"1", "true", "yes", "y", "t"}
# A column with more values than this is no status.
_MAX_STATUSES = 10


def void_rows(column: Column) -> Array:
    """Mark the rows whose answers this column rejects, discards or leaves as drafts."""
    texts = column.coded.texts
    if is_called(column, rf"(?!not )(.* )?({_VOID.pattern})"):
        return column.is_filled & column.coded.spread([fold(text) not in _NO for text in texts])
    if is_called(column, "(.* )?(approved|accepted|valid)"):
        return column.coded.spread([fold(text) in _NO for text in texts])
    if len(texts) > _MAX_STATUSES:
        return np.zeros(len(column), bool)
    return column.coded.spread([bool(_VOID.fullmatch(fold(text))) for text in texts])


def status_role(columns: Sequence[Column], chosen: Selection) -> Roles:
    """Find the columns that mark some answers as void, whichever tool wrote them."""
    if "status" in chosen.roles:
        return {"status": chosen.roles["status"]}
    # A number above 1 is a count, such as of the items that a person skipped.
    marks = [c for c in columns if c.is_text or (c.is_whole and not (c.rough > 1).any())]
    marks = [c for c in marks if not is_called(c, ".*(comment|note|remark|feedback)s?")]
    found = [c for c in marks if void_rows(c).any()]
    return {"status": found} if found else {}


def with_likely_classes(columns: Sequence[Column], known: Known) -> Known:
    """Where nothing names the classes: the names under a usual heading, or that columns share."""
    if known.classes.names:
        return known
    texts = [c for c in columns if c.is_text and not c.is_distinct and not looks_like_files(c)]
    texts = [c for c in texts if len(c.coded.texts) > 1 or is_called(c, *_OF_CLASSES)]
    usual = [
        c for c in texts if is_called(c, *_OF_CLASSES) and not is_called(c, headings.ANNOTATOR)
    ]
    if not usual and any(is_called(c, *_OF_CLASSES) and known.holds_classes(c) for c in columns):
        return known  # The classes are given by number.
    seen = Counter(x for c in usual or texts for x in c.coded.texts if fold(x) not in c.gaps)
    names = [text for text, times in seen.items() if usual or times > 1 or len(texts) == 1]
    return replace(known, classes=replace(Classes.named(names), count=known.classes.count))


def count_pairs(first: Coded, second: Coded) -> int:
    """How many distinct pairs of values the two columns have."""
    pairs = np.sort(first.codes * len(second.texts) + second.codes)
    return 1 + int(np.count_nonzero(np.diff(pairs)))


def _say_the_same(first: Column, second: Column) -> bool:
    """As a class's name and its number do."""
    ones, others = first.coded, second.coded
    return len(ones.texts) == len(others.texts) == count_pairs(ones, others)


def agreement(first: Array, second: Array) -> float:
    """Cohen's kappa over the rows where both have a class: 0 by chance, 1 if they are the same."""
    both = (first >= 0) & (second >= 0)
    if not both.any():
        return 0.0
    width = 1 + max(first.max(), second.max())
    rates = [np.bincount(x[both], minlength=width) / both.sum() for x in (first, second)]
    chance = rates[0] @ rates[1]
    return float((np.mean(first[both] == second[both]) - chance) / max(1 - chance, 1e-9))


def choose_classes(
    table: Table, columns: Sequence[Column], known: Known, usual: Sequence[str], option: str = ""
) -> Column:
    """Return the one of `columns` that no other rivals. A refusal puts `option` before each."""
    columns = sorted(columns, key=lambda c: (rank(c, *usual), not c.is_text))
    best = next((c for c in columns if c.is_text and _say_the_same(c, columns[0])), columns[0])
    # Any feature may say yes or no, and any text may be a feature where the classes are numbered.
    has_names = known.holds_names(best) or (best.is_text and not known.classes.count)
    is_flag = len(best.coded.texts) < 4 and {*map(fold, best.coded.texts)} <= {"", *_NO, *_YES}
    is_likely = is_called(columns[0], *usual) or (has_names and not is_flag)
    guessed = with_likely_classes(columns, known)

    def is_rival(column: Column) -> bool:
        if column is best or _say_the_same(column, best):
            return False
        if column.is_text or is_called(column, *usual) or not is_likely:
            return True
        # Small numbers are often something else, such as a fold or a rating.
        kappa = agreement(guessed.classes_in(column), guessed.classes_in(best))
        return kappa > _RELATED + 2 / len(table) ** 0.5

    if rivals := [c for c in columns if is_rival(c)]:
        raise which_column(
            table, "the answers" if option else "the labels", [best, *rivals], option
        )
    return best


def is_set(flags: Sequence[Column]) -> Array:
    return np.array([c.coded.spread([class_number(x) == 1 for x in c.coded.texts]) for c in flags])


def one_hot(columns: Sequence[Column], known: Known) -> list[Column]:
    """Return the columns of 0 and 1, if they have one 1 in each row."""
    few = [c for c in columns if not c.is_fraction and len(c.coded.texts) < 6]
    flags = [c for c in few if all(class_number(x or "0") in (0, 1) for x in c.coded.texts)]
    flags = [c for c in flags if known.heads_a_class(c)] or flags
    return flags if len(flags) > 1 and (is_set(flags).sum(axis=0) == 1).all() else []


def _label_column(table: Table, columns: Sequence[Column], role: str, known: Known) -> Column:
    if role == "sample_weight":
        weights = [c for c in columns if len(columns) == 1 or is_called(c, _WEIGHT)]
        if len(weights) != 1:
            raise InputError(f"{table.source} must have one column of weights. Use FILE::COLUMN.")
        return weights[0]
    columns = [c for c in columns if not is_list_place(c)] or columns
    if len(columns) == 1:
        return columns[0]
    guessed = with_likely_classes(columns, known)
    fitting = [c for c in columns if role == "labels" and guessed.holds_classes(c)]
    if all(is_called(c, headings.PREDICTION) for c in fitting if c.is_text):
        # A usual heading above values that are no classes is an error to report, not to pass over.
        fitting += [c for c in columns if c not in fitting and is_called(c, *_USUAL, "groups?")]
    likely = not_called(fitting or columns, *_NO_LABEL)
    return choose_classes(table, likely, known, _USUAL)


def label_roles(table: Table, chosen: Selection, role: str, known: Known) -> Roles:
    picked = chosen.roles.get("label") or chosen.columns or []
    offered = table.others(*picked) if len(table.columns) > 1 else []
    offered = [c for c in offered if not (is_called(c, *_USUAL, _WEIGHT) or known.holds_names(c))]
    # A table of single answers may repeat an item's true label on each.
    ids = Ids.among(table, offered, chosen, known, role == "labels" and known.has_other_rows(table))
    rest = [c for c in table.others(*ids.plain()) if not (c.is_blank or is_index(c))]
    columns = picked or rest or table.columns[-1:]
    may_be_hot = role != "sample_weight" and (picked or not any(map(known.holds_names, columns)))
    if may_be_hot and (flags := chosen.roles.get("classes") or one_hot(columns, known)):
        return {"item": ids.role(flags), "classes": flags}
    label = _label_column(table, columns, role, known)
    notes = [c for c in rest if c is not label and not known.holds_names(c)]
    status = status_role(notes, chosen) if role == "labels" else {}
    return {"item": ids.role([label]), "label": [label]} | status
