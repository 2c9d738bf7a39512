"""Find the columns that hold one number for each class, among whatever else a table has."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from humanprior.core.errors import InputError, listing
from humanprior.core.types import Array
from humanprior.data.checks import SUM_TOLERANCE
from humanprior.data.names import is_numbered, numbered, plain_number
from humanprior.reader.formats.table import Column, Table, rough_numbers
from humanprior.reader.roles import headings
from humanprior.reader.roles.headings import is_called
from humanprior.reader.roles.joins import is_index
from humanprior.reader.roles.known import MIN_ROWS, Known
from humanprior.reader.roles.selectors import selector_of, two_readings, with_selector, written

_ANY_WORD = "|".join(headings.SCORES.values())
# A hyphen or a space parts only a whole word from the name, so that "x-ray" stays as it is.
_PREFIXED = re.compile(
    rf"(?i)(?P<prefix>(?:.*?[_. ])??(?:{_ANY_WORD})(?:[_.:(\[]+|(?<=\w\w)[ -]+|(?=\d+$)))"
    r"(?P<name>.+?)[)\]]?"
)
_SUFFIX = re.compile("(?i)logit|prob|score|votes|count")
_SURE_PREFIX = r"(.* )?(logit|prob|score|vote|count|emb|feat)\w*\W*"
# A sum this near to 1 is exact, for all that a text file shows.
_EXACT = 1e-4
# Notes before the probabilities are few, and the search for their end costs a pass for each.
_MAX_LEADING_NOTES = 64
_PLAIN_NOTES = (headings.LABEL, headings.TRUTH, headings.PREDICTION, headings.SUMMARY, "fold|split")


@dataclass(frozen=True)
class ColumnGroup:
    """`pattern` is what the headings share, or their list's name. `names` are the rest."""

    pattern: str
    columns: list[Column]
    names: list[str]

    @classmethod
    def plain(cls, columns: Sequence[Column]) -> "ColumnGroup":
        return cls("", list(columns), [c.name or "" for c in columns])

    @property
    def is_named(self) -> bool:
        return all(self.names) and not is_numbered(self.names)

    @property
    def is_nested(self) -> bool:
        """Whether it came from one column of lists or objects."""
        return bool(self.columns[0].group)

    @property
    def is_family(self) -> bool:
        """Whether a list or a pattern of headings shows where it ends."""
        return bool(self.pattern)

    def fits(self, known: Known) -> bool:
        return bool((known.classes.find(self.names) >= 0).all())


def _splits(column: Column, known: Known) -> Iterator[tuple[str, str]]:
    """Each way to part a heading into a pattern and a class name: `prob_*` and `cat`."""
    heading = column.name or ""
    if column.group:
        is_key = heading.startswith(f"{column.group}.")
        yield column.group, heading.removeprefix(f"{column.group}.") if is_key else ""
        return
    if known.heads_a_class(column):
        return
    usual = _PREFIXED.fullmatch(heading)
    if usual:
        yield f"{usual['prefix']}*", usual["name"]
    for gap in re.finditer(r"[_.: -]+", heading):
        before, after = heading[: gap.start()], heading[gap.end() :]
        # A number after an unknown word more often counts annotators than classes.
        is_new = not after.isdecimal() and not (usual and usual["name"] == after)
        if is_new and known.classes.index(after) >= 0:
            yield f"{before}{gap[0]}*", after
        if known.classes.index(before) >= 0 or _SUFFIX.fullmatch(after):
            yield f"*{gap[0]}{after}", before


def _is_sure_family(block: ColumnGroup, known: Known) -> bool:
    has_sure_prefix = is_called(block.pattern.strip("*"), _SURE_PREFIX)
    return block.is_nested or has_sure_prefix or is_numbered(block.names) or block.fits(known)


def families(columns: Sequence[Column], known: Known) -> list[ColumnGroup]:
    """Columns that came from one list, or whose headings share a prefix or a suffix."""
    columns = [c for c in columns if not is_called(c, headings.SUMMARY)]
    found: dict[str, dict[Column, str]] = defaultdict(dict)
    for column in columns:
        for pattern, name in _splits(column, known):
            found[pattern][column] = name
    blocks = [
        ColumnGroup(key, [*own], [*own.values()]) for key, own in found.items() if len(own) > 1
    ]
    claimed = {column for block in blocks for column in block.columns}
    # A short prefix may be part of a name, as in "x_ray", unless it explains every column.
    if all(c in claimed or c.is_whole for c in columns):
        return blocks
    return [block for block in blocks if _is_sure_family(block, known)]


def block_of(columns: Sequence[Column], role: str, known: Known) -> ColumnGroup:
    """Group exactly these columns, as one family if they are one."""
    whole = (b for b in _families_for(columns, role, known) if len(b.columns) == len(columns))
    return next(whole, ColumnGroup.plain(columns))


def _families_for(columns: Sequence[Column], role: str, known: Known) -> list[ColumnGroup]:
    found = families(columns, known)
    if role == "features":  # Their families are numbered, as in `emb_0`, or are lists.
        return [b for b in found if not all(b.names) or all(map(str.isdecimal, b.names))]
    return found


def _misses_one(totals: Array) -> Array:
    """How far the rows' sums are from 1, or from 100 as a share of that."""
    return np.minimum(np.abs(totals - 1).mean(axis=0), np.abs(totals / 100 - 1).mean(axis=0))


def sum_error(columns: Sequence[Column]) -> float:
    totals = np.sum([column.rough for column in columns], axis=0)
    return float(_misses_one(totals[np.isfinite(totals)])) if np.isfinite(totals).any() else 1.0


def _summing_to_one(columns: list[Column]) -> list[list[Column]]:
    """The widest runs of columns that come nearest to a sum of 1, if that is near enough."""
    values = rough_numbers(columns)
    sums = np.pad(values.cumsum(axis=1), ((0, 0), (1, 0)))
    without = _misses_one(sums[:, -1:] - values)  # A note may also lie among the classes.
    if without.min() < min(SUM_TOLERANCE, (_misses_one(sums[:, -1]) - _EXACT) / 2):
        return [[column for i, column in enumerate(columns) if i != without.argmin()]]
    means, starts = sums.mean(axis=0, keepdims=True), range(min(len(columns), _MAX_LEADING_NOTES))
    errors = np.array([_misses_one(means - means[0, start]) for start in starts])
    for start, stop in np.argwhere(errors < SUM_TOLERANCE):  # The means rule most runs out.
        errors[start, stop] = _misses_one(sums[:, stop] - sums[:, start])
    if errors.min() >= SUM_TOLERANCE:
        return [columns]
    widest, reached = [], 0
    for start, is_near in enumerate(errors <= 2 * errors.min() + _EXACT):
        stop = np.flatnonzero(is_near).max(initial=0)
        if stop > max(reached, start + 1):
            widest.append(columns[start:stop])
            reached = stop
    return widest or [columns]


def alike(numbers: list[Column]) -> list[Column]:
    """Where most columns hold whole numbers, fractions beside them are no votes."""
    whole = [column for column in numbers if column.is_whole]
    return whole if 2 * len(whole) > len(numbers) else numbers


def _counts(table: Table, columns: list[Column]) -> list[Column]:
    """Leave out totals and notes. A count takes votes from the others, so it steadies their sum."""
    columns = alike(columns)
    values = rough_numbers(columns)
    totals, zeros, kept = values.sum(axis=1), (values == 0).mean(axis=0), []
    zeros_are_common = len(values) >= MIN_ROWS and np.median(zeros) > 0.2
    for column, own, own_zeros in zip(columns, values.T, zeros, strict=True):
        if len(columns) > 2 and np.array_equal(2 * own, totals):
            continue
        is_like_ids = column.is_whole and own_zeros < 0.1 and len(np.unique(own)) > MIN_ROWS
        is_odd = is_like_ids or is_called(column, *headings.NOTES) or zeros_are_common * own.all()
        if not is_odd or np.var(totals) < np.var(totals - own):
            kept.append(column)
        elif np.ptp(own) and not is_called(column, *_PLAIN_NOTES):
            if column.is_distinct and (zeros_are_common or np.ptp(own) == len(own) - 1):
                continue
            other = {"classes": [c for c in columns if c is not column]}
            if is_like_ids and len(columns) < 4 and not column.is_distinct:
                other = {"item": [column], "label": other["classes"][-1:]}
            selectors = [selector_of(table, roles) for roles in ({"classes": columns}, other)]
            raise two_readings(table, column.title, ["a class", "an id or a note"], selectors)
    return kept


def _without_whole_numbers(table: Table, columns: list[Column], role: str) -> list[Column]:
    """Beside fractions, whole numbers are labels, ids or votes."""
    if not any(c.is_fraction for c in columns):
        return columns
    # A reference or masked class has one logit, and rounding can leave a rare class only 0 and 1.
    limit, whole = 1 if role == "probs" else 0, []
    for column in (c for c in columns if c.is_whole):
        values = rough_numbers([column])
        whole += [column] if max(values.max(), np.ptp(values)) > limit else []
    if len(table) < MIN_ROWS:  # A few typed scores may be whole by chance, but not like ids.
        whole = [c for c in whole if len(c) >= MIN_ROWS / 2 and c.is_distinct]
    others = [c for c in columns if c not in whole]
    if whole and whole[0].name is None:
        raise InputError(
            f"In {table.source}, {whole[0].title} holds whole numbers, like labels, ids or votes, "
            f"beside the {role}. Pick the columns, as in "
            f"{with_selector(table, written(table, others))}"
        )
    are_percentages = role == "probs" and sum_error(columns) < 10 * _EXACT
    return columns if are_percentages else others


def _class_runs(table: Table, columns: list[Column], role: str) -> list[list[Column]]:
    """Each set of `columns` that could be the role's."""
    if role == "votes":
        return [_counts(table, columns)]
    kept = [c for c in columns if not (c.is_whole and is_called(c, *headings.BOOKKEEPING))]
    if role != "features":
        kept = _without_whole_numbers(table, kept, role)
    summaries = [c for c in kept if is_called(c, headings.SUMMARY)]
    plain = [c for c in kept if c not in summaries]
    if role == "probs":
        is_complete = len(kept) < 2 or sum_error(kept) <= _EXACT
        return [kept] if is_complete else _summing_to_one(plain or kept)
    doubtful = [c for c in summaries if c.is_fraction]
    if role == "logits" and doubtful and plain:
        # Probabilities must sum to 1, but nothing would show that a class of logits was dropped.
        selectors = [written(table, option) for option in (kept, plain)]
        raise two_readings(table, doubtful[0].title, ["a class", "a summary"], selectors)
    return [plain or kept]


class _Fitness(NamedTuple):
    """Compared in this order: content first, and headings only after it."""

    has_the_roles_values: bool
    has_the_right_width: bool
    names_the_classes: bool
    has_the_roles_heading: bool
    is_whole_votes: bool
    is_an_object: bool


def _fitness(block: ColumnGroup, role: str, known: Known) -> _Fitness:
    is_positive, fits = not any((c.rough < 0).any() for c in block.columns), block.fits(known)
    sums_to_one = is_positive and sum_error(block.columns) < 0.1
    is_whole = all(column.is_whole for column in block.columns)
    content = {
        "probs": sums_to_one,
        "logits": not sums_to_one and not is_whole,
        "votes": is_positive and (is_whole or sums_to_one),
        "features": True,
    }
    has_heading = is_called(block.pattern, rf".*\b({headings.SCORES[role]})\b.*")
    has_width = role == "features" or fits or known.classes.count in (None, len(block.columns))
    return _Fitness(
        has_the_roles_values=bool(content[role]),
        has_the_right_width=has_width,
        names_the_classes=block.is_named and fits and (is_whole or role != "votes"),
        has_the_roles_heading=has_heading,
        is_whole_votes=role == "votes" and is_whole,
        is_an_object=block.is_named and block.is_nested,
    )


def _fittest(table: Table, blocks: list[ColumnGroup], role: str, known: Known) -> ColumnGroup:
    fitness = [_fitness(block, role, known) for block in blocks]
    best = [block for block, own in zip(blocks, fitness, strict=True) if own == max(fitness)]
    if len(best) > 1:
        selectors = [block.pattern or written(table, block.columns) for block in best]
        titles = [listing(selector.split(","), 3) for selector in selectors]
        raise two_readings(table, f"the {role}", titles, selectors)
    return best[0]


def _beside(
    table: Table, rest: list[Column], role: str, known: Known, alone: bool
) -> list[ColumnGroup]:
    """The blocks among columns of no family. With `alone`, the table has no family either."""
    if role != "features":
        named = [c for c in rest if known.heads_a_class(c)]
        if len(named) > 1 and len(named) == known.classes.count:
            return [ColumnGroup.plain(named)]
    fractions = [c for c in rest if c.is_fraction and not is_called(c, headings.SUMMARY)]
    rivals_a_family = role != "features" and len(fractions) > 1
    runs = _class_runs(table, rest, role) if rest and (alone or rivals_a_family) else []
    return [ColumnGroup.plain(run) for run in runs if run]


def find_block(
    table: Table, columns: Sequence[Column], role: str, known: Known
) -> ColumnGroup | None:
    """Find the role's columns among `columns`."""
    columns = [c for c in columns if not c.is_text and not is_index(c)]
    # A blank column of counts is a class that nobody chose.
    columns = [c for c in columns if role == "votes" or not c.is_blank]
    found = _families_for(columns, role, known)
    claimed = {column for block in found for column in block.columns}
    found += _beside(table, [c for c in columns if c not in claimed], role, known, not found)
    return _fittest(table, found, role, known) if len(found) > 1 else next(iter(found), None)


def class_names(block: ColumnGroup, role: str, known: Known) -> list[str] | None:
    """None where the columns are only numbered. A prefix goes if it is the role's, or must."""
    has_prefix = "*" in block.pattern and not block.pattern.startswith("*")
    is_usual = is_called(block.pattern.strip("*"), rf"({headings.SCORES[role]})\W*")
    keeps_prefix = has_prefix and not (is_usual or block.fits(known) or is_numbered(block.names))
    names = [c.name or "" for c in block.columns] if keeps_prefix else block.names
    are_positions = tuple(map(plain_number, names)) == numbered(len(names))
    return names if all(names) and (block.fits(known) or not are_positions) else None
