"""The layouts of scores and features, and the questions that their values raise."""

import itertools
import re
from collections.abc import Sequence

import numpy as np

from humanprior.core.errors import InputError
from humanprior.core.types import Array
from humanprior.data.checks import HARD_VERDICTS, SIGMOIDS, SUM_TOLERANCE
from humanprior.data.class_numbers import class_number
from humanprior.reader import headings
from humanprior.reader.formats.table import Column, Table, count_distinct, joined, rough_numbers
from humanprior.reader.headings import called, is_called, not_called
from humanprior.reader.joins import is_plainly_id
from humanprior.reader.known import MIN_ROWS
from humanprior.reader.layouts.families import ColumnGroup, families, group_of
from humanprior.reader.layouts.fits import Fit, Given, Misfit, Outcomes, Rank, stated_if
from humanprior.reader.scores import ALL_SCORES, ranks_in, read_long_scores, read_numbers
from humanprior.reader.selectors import selector_of, two_readings, with_selector, written

# With more columns beside them, features are one part of a wider table, such as scores and votes.
_MAX_BESIDE_FEATURES = 8


def _sum_to_one(columns: Sequence[Column], within: float = 0.1) -> bool:
    """Or to 100, on average over the rows."""
    values = rough_numbers(columns)
    totals = values.sum(axis=1)
    return values.min() >= 0 and min(np.abs(totals / x - 1).mean() for x in (1, 100)) < within


def _is_share(column: Column) -> bool:
    return column.is_fraction and not ((column.rough < 0) | (column.rough > 1)).any()


def _names_beside(table: Table, scores: list[Column]) -> list[Column]:
    """Find the columns that name the class of each score, where the scores are ranked.

    They are numbered as the scores are, and name another class in each place of a row.
    """
    if len(scores) < 2 or len(headings.by_pattern(scores)) > 1:
        return []
    found = []
    for run in headings.by_pattern(table.others(*scores)).values():
        if len(run) == len(scores) and all(c.name and not c.is_fraction for c in run):
            ranks = ranks_in(run)
            if np.diff(np.sort(ranks.codes.reshape(len(table), -1))).all():
                # Numbers that are no positions are a service's own ids for the classes.
                found.append((max(class_number(x) or 0 for x in ranks.texts) >= len(run), run))
    if found:
        return min(found, key=lambda pair: pair[0])[1]
    is_called_top = is_called(scores[0].key, r".*\b(top|rank) ?\d.*")
    rules_out_chance = is_called_top or (len(table) >= MIN_ROWS and len(scores) > 2)
    is_sorted = all((a.rough >= b.rough).all() for a, b in itertools.pairwise(scores))
    if rules_out_chance and is_sorted and np.ptp(scores[0].rough) > 0:
        option = with_selector(table, f"classes={written(table, scores)}")
        raise InputError(
            f"The scores in every row of {table.source} fall from left to right, like ranked top-k "
            f"output. {ALL_SCORES} If they are classes, say so: {option}"
        )
    return []


def _fit(given: Given, columns: list[Column], rank: Rank) -> Fit:
    roles, stated = {"classes": columns}, given.chosen.roles
    is_open = given.role != "features" and not stated.keys() & {"classes", "names"}
    if names := _names_beside(given.table, columns) if is_open and rank else stated.get("names"):
        roles["names"] = names
    return Fit(given, roles, read_numbers, rank)


def _numbers(given: Given) -> list[Column]:
    known = given.known
    columns = [c for c in given.free if not (c.is_text or c.is_blank)]
    others = {c for c in columns if is_plainly_id(c, known.options) or is_called(c, headings.TRIAL)}
    return [c for c in columns if c not in others or known.heads_a_class(c)]


def _has_the_values(columns: list[Column], given: Given) -> bool:
    if given.role == "features":
        return True
    is_whole = all(column.is_whole for column in columns)
    if given.known.multi_label:
        return not is_whole
    return _sum_to_one(columns) if given.role == "probs" else not (is_whole or _sum_to_one(columns))


def _families(given: Given) -> list[ColumnGroup]:
    found = families(_numbers(given), given.known)
    if given.role == "features":  # Their families are numbered, as in `emb_0`, or are lists.
        return [x for x in found if not all(x.names) or all(map(str.isdecimal, x.names))]
    return found


def as_picked(given: Given) -> Outcomes:
    """The columns that the selector picks."""
    if (picked := given.picked("classes")) and len(given.chosen.roles.get("names", ())) != 1:
        yield _fit(given, picked, Rank.STATED)


def under_class_names(given: Given) -> Outcomes:
    """A column under the name of each class."""
    known, numbers = given.known, _numbers(given)
    named = [column for column in numbers if known.heads_a_class(column)]
    if given.picked("classes") != [] or len(named) != known.classes.count:
        return
    yield _fit(given, named, Rank.STATED)
    # The model may have gained a class since the fit.
    more = not_called([c for c in numbers if c.is_fraction and c not in named], *headings.NOTES)
    for column in more if given.role == "logits" and not known.listed else ():
        if re.fullmatch(r"[^_\[.]+", column.key) and column not in unlike_logits([*named, column]):
            others = with_selector(given.table, written(given.table, named))
            fix = f" If it is no class, pick the others: {others}"
            raise known.classes.no_such([column.key], given.table.source, fix)


def in_a_family(given: Given) -> Outcomes:
    """The places of one list, or columns whose headings share a prefix or a suffix."""
    role, known = given.role, given.known
    for group in _families(given) if given.picked("classes") == [] else ():
        columns, heading = group.columns, group.pattern
        roles = {x for x, own in headings.SCORES.items() if is_called(heading, rf".*\b({own})\b.*")}
        is_named = role != "features" and group.fits(known)
        has_width = role == "features" or is_named or known.classes.count in (None, len(columns))
        is_for_role = role in roles or (has_width and "features" not in roles)
        if not (is_for_role and _has_the_values(columns, given)):
            yield _fit(given, columns, Rank.LAST_RESORT)
            continue
        rank = stated_if(has_width and (is_named or role in roles))
        yield _fit(given, group.columns, rank)
        if role == "features" and not group.columns[0].group:
            both = not_called([c for c in _numbers(given) if not c.group], *headings.NOTES)
            if 0 < len(both) - len(group.columns) <= _MAX_BESIDE_FEATURES:
                yield _fit(given, both, rank)


def _without_whole_numbers(columns: list[Column], role: str) -> list[Column]:
    """Beside fractions, whole numbers are labels, ids or votes."""
    if role == "features" or not any(c.is_fraction for c in columns):
        return columns
    # A reference or masked class has one logit, and rounding can leave a rare class only 0 and 1.
    limit = 1 if role == "probs" else 0
    whole = [c for c in columns if c.is_whole]
    whole = [c for c in whole if max(rough_numbers([c]).max(), np.ptp(c.rough)) > limit]
    if len(columns[0]) < MIN_ROWS:  # A few typed scores may be whole by chance, but not like ids.
        whole = [c for c in whole if len(c) >= MIN_ROWS / 2 and c.is_distinct]
    are_percentages = role == "probs" and _sum_to_one(columns, 1e-3)
    return columns if are_percentages else [c for c in columns if c not in whole]


def _summing_to_one(columns: list[Column]) -> list[Column]:
    """Leave out the columns that have no part in the rows' sum of 1, if the others make it."""
    if _sum_to_one(columns, 1e-4):
        return columns
    values = rough_numbers(columns)
    weights = np.linalg.lstsq(values, np.ones(len(values)))[0]
    for whole in (1, 100):
        # The sum cannot show whether a column of tiny values belongs, so it stays.
        is_kept = (weights * whole > 0.5) | (np.abs(values).max(axis=0) < 0.1 * whole)
        kept = list(itertools.compress(columns, is_kept))
        if len(kept) > 1 and _sum_to_one(kept, SUM_TOLERANCE):
            return kept
    return columns


def _plain_probabilities(given: Given, columns: list[Column], plain: list[Column]) -> Outcomes:
    found = columns if _sum_to_one(columns, 1e-4) else _summing_to_one(plain)
    shares, table = list(filter(_is_share, plain)), given.table
    if len(table) < MIN_ROWS or len(plain) < 2 or _sum_to_one(found):
        yield _fit(given, found, Rank.POSSIBLE)
    elif shares and given.known.options.positive_class is not None:
        yield from (_fit(given, [column], Rank.POSSIBLE) for column in shares)
    elif 0 < len(shares) < len(plain):
        options = " or ".join(with_selector(table, written(table, [c])) for c in shares[:6])
        yield Misfit(
            f"no columns sum to 1. {SIGMOIDS + ' ' if shares[1:] else ''}With two classes, pick "
            f"the one that is a probability ({options}), and name its class (--positive-class)",
            len(columns),
        )
    else:
        yield _fit(given, found, Rank.LAST_RESORT)


def in_plain_columns(given: Given) -> Outcomes:
    """The numbers that belong to no family, and that no heading gives another role."""
    role, known = given.role, given.known
    if given.picked("classes") != []:
        return
    claimed = {column for group in _families(given) for column in group.columns}
    columns = [c for c in _numbers(given) if c not in claimed]
    columns = [c for c in columns if not (c.is_whole and is_called(c, *headings.BOOKKEEPING))]
    columns = _without_whole_numbers(columns, role)
    plain = not_called(columns, headings.SUMMARY) or columns
    if not columns:
        yield Misfit(f"it has no columns of numbers. {HARD_VERDICTS} Check the file's separator")
    elif claimed and (role == "features" or sum(c.is_fraction for c in plain) < 2):
        return
    elif role == "probs" and known.multi_label:
        yield _fit(given, [c for c in plain if _is_share(c) or c.is_whole] or plain, Rank.POSSIBLE)
    elif role == "probs":
        yield from _plain_probabilities(given, columns, plain)
    elif role == "features":
        yield _fit(given, plain, Rank.POSSIBLE)
    else:
        # Nothing would show that a class of logits was dropped, so a likely note is asked about.
        sure = [c for c in plain if len(c) < MIN_ROWS or not _is_share(c)] or plain
        widest = [c for c in columns if c.is_fraction or c in plain]
        options = [sure] if sure == widest or known.options.positive_class else [widest, sure]
        yield from (_fit(given, option, Rank.POSSIBLE) for option in options)


def long_scores(given: Given) -> Outcomes:
    """A row for each item and class, with its score."""
    table, stated, known = given.table, given.chosen.roles, given.known
    scores = given.picked("classes") or [c for c in _numbers(given) if c.is_fraction]
    scores = called(scores, headings.SCORES[given.role]) or scores
    if len(scores) > 2 or known.options.positive_class is not None:
        return
    others = [c for c in given.free if not (c.is_fraction or c.is_distinct)]
    named = called(others, headings.LABEL) or list(filter(known.spells_out, others))
    ids = [c for c in others if is_plainly_id(c, known.options)] or others
    items = [given.item] if given.item else [[column] for column in ids]
    classes = stated.get("names") or named or others
    for item, names, score in itertools.product(items, classes, scores):
        if not joined(item).is_distinct and count_distinct(*item, names) == len(table):
            roles = {"item": item, "names": [names], "classes": [score]}
            # Only their sum shows that a column of no usual heading names classes, and not models.
            is_stated = named or "names" in stated or (given.role == "probs" and not scores[1:])
            yield Fit(given, roles, read_long_scores, stated_if(is_stated))


def unlike_logits(columns: Sequence[Column]) -> list[Column]:
    """Find columns such as a latency or a size, whose sign or level is not the others'."""
    if len(columns[0]) < 15 or len(columns) < 3:
        return []
    values = rough_numbers(columns)
    low, middle, high = values.min(axis=0), values.mean(axis=0), values.max(axis=0)
    most_have_both_signs = np.median((values < 0).mean(axis=0)) > 0.15
    is_apart = (middle > np.median(high)) | (middle < np.median(low))
    return list(itertools.compress(columns, is_apart | ((low > 0) & most_have_both_signs)))


def refuse_unnamed(fit: Fit, targets: Array) -> None:
    """Ask about a column of logits that no target names, since no sum shows that it is a class."""
    given, table, columns = fit.given, fit.given.table, fit.values
    unnamed = [columns[i] for i in np.setdiff1d(np.arange(len(columns)), targets)]
    if not (unnamed and len(targets)) or given.known.classes.count or fit.rank is Rank.STATED:
        return
    if group_of(columns, given.known).pattern:
        return
    strays = unlike_logits(columns)
    if 2 * len(strays) > len(columns):
        raise InputError(
            f"The columns of {table.source} are unlike each other, so they are not all logits. "
            "Pick those that hold the model's scores with FILE::COLUMNS."
        )
    # With a stray among them, classes that go by position leave an outer column unnamed.
    outer = {columns[0], columns[-1]}
    doubtful = [c for c in strays if c in unnamed] or (strays if outer & {*unnamed} else [])
    # Where targets are few, or many classes have none, a class may lack them by chance.
    if not doubtful and len(unnamed) <= 2 and not all(c.key.isdecimal() for c in columns):
        for_each = len(targets) / len(columns)
        doubtful = [c for c in unnamed if for_each >= (5 if c in outer else 20)]
    if doubtful:
        options = (columns, [column for column in columns if column is not doubtful[0]])
        selectors = [selector_of(table, {"classes": option}) for option in options]
        titles = ["a class that no target names", "a note"]
        raise two_readings(table, doubtful[0].title, titles, selectors)
