"""Find the columns that hold one number for each class, among whatever else a table has."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from humanprior.data.names import is_numbered, numbered, plain_number
from humanprior.errors import listing
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.roles import headings
from humanprior.reader.roles.headings import is_called
from humanprior.reader.roles.ids import is_index
from humanprior.reader.roles.known import Known
from humanprior.reader.roles.selectors import keys_of, two_readings
from humanprior.reader.roles.unnamed import class_runs, head_numbers, misses_one

_ANY_WORD = "|".join(headings.SCORES.values())
# A hyphen or a space parts only a whole word from the name, so that "x-ray" stays as it is.
_PREFIXED = re.compile(
    rf"(?i)(?P<prefix>(?:.*?[_. ])??(?:{_ANY_WORD})(?:[_.:(\[]+|(?<=\w\w)[ -]+|(?=\d+$)))"
    r"(?P<name>.+?)[)\]]?"
)
_SUFFIX = re.compile("(?i)logit|prob|score|votes|count")
_SURE_PREFIX = r"(.* )?(logit|prob|score|vote|count|emb|feat)\w*\W*"


@dataclass(frozen=True)
class ColumnGroup:
    """`selector` picks these columns. `names` are their headings, less what those share."""

    selector: str
    columns: list[Column]
    names: list[str]

    @classmethod
    def plain(cls, columns: Sequence[Column]) -> "ColumnGroup":
        return cls(keys_of(columns), list(columns), [c.name or "" for c in columns])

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
        return self.is_nested or "*" in self.selector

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
    has_sure_prefix = is_called(block.selector.strip("*"), _SURE_PREFIX)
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


class _Fitness(NamedTuple):
    """Compared in this order: content first, and headings only after it."""

    has_the_roles_values: bool
    has_the_right_width: bool
    names_the_classes: bool
    has_the_roles_heading: bool
    is_whole_votes: bool
    is_an_object: bool


def _fitness(table: Table, block: ColumnGroup, role: str, known: Known) -> _Fitness:
    values, fits = head_numbers(table, block.columns), block.fits(known)
    sums_to_one = values.min() >= 0 and misses_one(values.sum(axis=1)) < 0.1
    is_whole = all(column.is_whole for column in block.columns)
    content = {
        "probs": sums_to_one,
        "logits": not sums_to_one and not is_whole,
        "votes": values.min() >= 0 and (is_whole or sums_to_one),
        "features": True,
    }
    has_heading = is_called(block.selector, rf".*\b({headings.SCORES[role]})\b.*")
    has_width = role == "features" or fits or known.classes.count in (None, len(block.columns))
    return _Fitness(
        has_the_roles_values=bool(content[role]),
        has_the_right_width=has_width,
        names_the_classes=block.is_named and fits and (is_whole or role != "votes"),
        has_the_roles_heading=has_heading and "," not in block.selector,
        is_whole_votes=role == "votes" and is_whole,
        is_an_object=block.is_named and block.is_nested,
    )


def _fittest(table: Table, blocks: list[ColumnGroup], role: str, known: Known) -> ColumnGroup:
    fitness = [_fitness(table, block, role, known) for block in blocks]
    best = [block for block, own in zip(blocks, fitness, strict=True) if own == max(fitness)]
    if len(best) > 1:
        titles = [listing(block.selector.split(","), 3) for block in best]
        raise two_readings(table, f"the {role}", titles, [block.selector for block in best])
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
    runs = class_runs(table, rest, role) if rest and (alone or rivals_a_family) else []
    return [ColumnGroup.plain(run) for run in runs if run]


def find_block(
    table: Table, columns: Sequence[Column], role: str, known: Known, picked: bool
) -> ColumnGroup | None:
    """The role's columns under their class names. With `picked`, the user chose all `columns`."""
    if not picked:
        columns = [c for c in columns if not c.is_text and not is_index(c)]
        # A blank column of counts is a class that nobody chose.
        columns = [c for c in columns if role == "votes" or not c.is_blank]
    found = families(columns, known)
    if role == "features":  # Their families are numbered, as in `emb_0`, or are lists.
        found = [b for b in found if not all(b.names) or all(map(str.isdecimal, b.names))]
    if picked:
        return next(
            (b for b in found if len(b.columns) == len(columns)), ColumnGroup.plain(columns)
        )
    claimed = {column for block in found for column in block.columns}
    found += _beside(table, [c for c in columns if c not in claimed], role, known, not found)
    return _fittest(table, found, role, known) if len(found) > 1 else next(iter(found), None)


def class_names(block: ColumnGroup, role: str, known: Known) -> list[str] | None:
    """None where the columns are only numbered. A prefix goes if it is the role's, or must."""
    has_prefix = "*" in block.selector and not block.selector.startswith("*")
    is_usual = is_called(block.selector.strip("*"), rf"({headings.SCORES[role]})\W*")
    keeps_prefix = has_prefix and not (is_usual or block.fits(known) or is_numbered(block.names))
    names = [c.name or "" for c in block.columns] if keeps_prefix else block.names
    are_positions = tuple(map(plain_number, names)) == numbered(len(names))
    return names if all(names) and (block.fits(known) or not are_positions) else None
