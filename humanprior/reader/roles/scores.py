"""Find the roles in a table of scores or features, and refuse scores that cannot be calibrated."""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from humanprior.core.errors import InputError
from humanprior.core.types import Array
from humanprior.data.checks import ONLY_TOP_CLASS, SIGMOIDS
from humanprior.data.class_numbers import class_number
from humanprior.data.coded import Coded
from humanprior.reader.formats.table import Column, Table, rough_numbers
from humanprior.reader.roles import headings, selectors
from humanprior.reader.roles.blocks import ColumnGroup, block_of, find_block, sum_error
from humanprior.reader.roles.headings import is_called
from humanprior.reader.roles.joins import Ids
from humanprior.reader.roles.known import MIN_ROWS, Known
from humanprior.reader.roles.selectors import Roles, Selection, two_readings, with_selector, written

ALL_SCORES = "Calibration needs a score for every class: export them all, in a column for each."
# So many scores do not all fall in one range by chance.
MIN_SCORES = 30
# With more columns beside them, features are one part of a wider table, such as scores and votes.
_MAX_BESIDE_FEATURES = 8


def unlike_logits(columns: Sequence[Column]) -> list[Column]:
    """Find columns such as a latency or a size, whose sign or level is not the others'."""
    if len(columns[0]) < 15 or len(columns) < 3:
        return []
    values = rough_numbers(columns)
    low, middle, high = values.min(axis=0), values.mean(axis=0), values.max(axis=0)
    most_have_both_signs = np.median((values < 0).mean(axis=0)) > 0.15
    is_apart = (middle > np.median(high)) | (middle < np.median(low))
    return list(itertools.compress(columns, is_apart | ((low > 0) & most_have_both_signs)))


def refuse_unnamed(table: Table, block: ColumnGroup, targets: Array) -> None:
    """Ask about a column of logits that no target names, since no sum shows that it is a class."""
    columns = block.columns
    unnamed = [columns[i] for i in np.setdiff1d(np.arange(len(columns)), targets)]
    if not unnamed or not len(targets):
        return
    strays = unlike_logits(columns)
    # With a stray among them, classes that go by position leave the last column unnamed.
    doubtful = [c for c in strays if c in unnamed] or (strays if columns[-1] in unnamed else [])
    # Where targets are few, or many classes have none, a class may lack them by chance.
    if not doubtful and block.is_named and len(unnamed) <= 2:
        for_each, outer = len(targets) / len(columns), (columns[0], columns[-1])
        doubtful = [c for c in unnamed if for_each >= (5 if c in outer else 20)]
    if 2 * len(strays) > len(columns):
        raise InputError(
            f"The columns of {table.source} are unlike each other, so they are not all logits. "
            "Pick those that hold the model's scores with FILE::COLUMNS."
        )
    if doubtful:
        titles = "a class that no target names", "a note"
        raise selectors.with_or_without(table, "classes", columns, doubtful[0], *titles)


def _refuse_dropped_columns(
    table: Table, block: ColumnGroup, role: str, known: Known, taken: Sequence[Column]
) -> None:
    """Ask about a column beside the block that could as well belong to it."""
    few_are_left = len(table.columns) - len(block.columns) <= _MAX_BESIDE_FEATURES
    classes_are_open = role == "logits" and not known.listed and not block.is_family
    for column in table.others(*block.columns, *taken):
        if column.is_text or column.group or is_called(column, *headings.NOTES):
            continue
        both = sorted([*block.columns, column], key=lambda c: c.position)
        if role == "features" and few_are_left and not block.is_nested:
            selectors = [written(table, option) for option in (both, block.columns)]
            raise two_readings(table, column.title, ["a feature", "a note"], selectors)
        is_like_a_name = column.is_fraction and column.name and "_" not in column.name
        if classes_are_open and is_like_a_name and column not in unlike_logits(both):
            others = with_selector(table, written(table, block.columns))
            fix = f" If it is no class, pick the others: {others}"
            raise known.classes.no_such([column.key], table.source, fix)
    is_pair = role == "logits" and len(block.columns) == 2 and not block.columns[0].name
    if is_pair and all(x.lstrip("-").isdecimal() for c in block.columns for x in c.coded.texts):
        raise InputError(
            f"{table.source} looks like one column with decimal commas. Save it with semicolons, "
            f"or pick {with_selector(table, '0:2')}"
        )


def _probabilities(table: Table, columns: list[Column], known: Known) -> list[Column]:
    """Where no columns sum to 1, one of them may be the probability of one class in two."""
    if len(columns) < 2 or len(table) < MIN_ROWS or sum_error(columns) < 0.1:
        return columns
    fitting = [c for c in columns if c.is_fraction and not ((c.rough < 0) | (c.rough > 1)).any()]
    if known.options.positive_class is not None and len(fitting) > 1:
        raise selectors.which_column(table, "the probability", fitting)
    if known.options.positive_class is None and 0 < len(fitting) < len(columns):
        options = (with_selector(table, written(table, [column])) for column in fitting[:6])
        raise InputError(
            f"No columns of {table.source} sum to 1. With two classes, pick the one that "
            f"is a probability ({' or '.join(options)}), and name its class (--positive-class)."
            + (f" {SIGMOIDS}" if fitting[1:] else "")
        )
    return fitting if len(fitting) == 1 else columns


def _refuse_top_confidence(table: Table, score: Column, known: Known) -> None:
    """One column serves two classes only, and must be for the same class on every row."""
    others = [c for c in table.others(score) if not c.is_fraction]
    verdicts = [c for c in others if is_called(c, *headings.VERDICTS, headings.LABEL)]
    counts = [len(np.unique(c.coded.codes[c.is_filled])) for c in verdicts]
    is_never_low = len(score) >= MIN_SCORES and ((score.rough >= 0.5) & (score.rough <= 1)).all()
    is_beside_two = is_never_low and any(len(c.coded.texts) == 2 for c in others)
    if is_beside_two or max([*counts, known.classes.count or 0]) > 2:
        raise InputError(f"{table.source} has one score a row, in {score.title}. {ONLY_TOP_CLASS}")


def _pattern(column: Column) -> str:
    return re.sub(r"\d+", "*", column.name or "")


def ranks_in(columns: Sequence[Column]) -> Coded:
    texts = [c.coded.spread(np.array(c.coded.texts, object)) for c in columns]
    return Coded.of(np.column_stack(texts).ravel())


def _names_beside(table: Table, scores: list[Column]) -> list[Column]:
    """Find the columns that name the class of each score, where the scores are ranked.

    They are numbered as the scores are, and name another class in each place of a row.
    """
    if len(scores) < 2 or len(set(map(_pattern, scores))) > 1:
        return []
    runs, found = defaultdict(list), []
    for column in table.others(*scores):
        runs[_pattern(column)].append(column)
    for run in runs.values():
        if len(run) == len(scores) and all(c.name and not c.is_fraction for c in run):
            ranks = ranks_in(run)
            if np.diff(np.sort(ranks.codes.reshape(len(table), -1))).all():
                # Numbers that are no positions are a service's own ids for the classes.
                is_foreign = max(class_number(text) or 0 for text in ranks.texts) >= len(run)
                found.append((is_foreign, run))
    if found:
        return min(found, key=lambda pair: pair[0])[1]
    is_called_top = is_called(scores[0], r".*\b(top|rank) ?\d.*")
    rules_out_chance = is_called_top or (len(table) >= MIN_ROWS and len(scores) > 2)
    is_sorted = all((a.rough >= b.rough).all() for a, b in itertools.pairwise(scores))
    if rules_out_chance and is_sorted and np.ptp(scores[0].rough) > 0:
        option = with_selector(table, f"classes={written(table, scores)}")
        raise InputError(
            f"The scores in every row of {table.source} fall from left to right, like ranked top-k "
            f"output. {ALL_SCORES} If they are classes, say so: {option}"
        )
    return []


def score_roles(table: Table, chosen: Selection, role: str, known: Known) -> Roles:
    ids = Ids.among(table, table.others(*chosen.columns or ()), chosen, known, repeats=False)
    if table.matrix is not None:
        return {"item": ids.role([])}
    # A class may be called "image" or "file".
    taken = [c for c in ids.plain() if c.is_text or not known.heads_a_class(c)]
    taken += chosen.roles.get("names", [])
    if chosen.columns:
        columns = block_of(chosen.columns, role, known).columns
    elif block := find_block(table, table.others(*taken), role, known):
        _refuse_dropped_columns(table, block, role, known, taken)
        columns = _probabilities(table, block.columns, known) if role == "probs" else block.columns
    else:
        raise InputError(
            f"{table.source} has no columns of numbers. Check the file, and its separator."
        )
    roles = {"classes": columns}
    if role in ("logits", "probs") and len(columns) == 1:
        _refuse_top_confidence(table, columns[0], known)
    is_settled = role not in ("logits", "probs") or chosen.roles.keys() & {"classes", "names"}
    if names := chosen.roles.get("names") if is_settled else _names_beside(table, columns):
        roles["names"] = names
    return roles | {"item": ids.role([*columns, *(names or ())])}
