"""Columns that belong together, as one list or under headings such as `prob_cat` and `prob_dog`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from humanprior.data.names import is_numbered, numbered, plain_number
from humanprior.reader import headings
from humanprior.reader.formats.table import Column
from humanprior.reader.headings import is_called
from humanprior.reader.known import ClassesAndIds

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
    """`pattern` is what the headings share, or their list's name. `names` are the rest."""

    pattern: str
    columns: list[Column]
    names: list[str]

    @classmethod
    def plain(cls, columns: Sequence[Column]) -> "ColumnGroup":
        return cls("", list(columns), [c.name or "" for c in columns])

    def fits(self, known: ClassesAndIds) -> bool:
        return bool((known.classes.find(self.names) >= 0).all())


def _splits(column: Column, known: ClassesAndIds) -> Iterator[tuple[str, str]]:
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


def families(columns: Sequence[Column], known: ClassesAndIds) -> list[ColumnGroup]:
    """Columns that came from one list, or whose headings share a prefix or a suffix."""
    columns = [c for c in columns if c.group or not is_called(c, headings.SUMMARY)]
    found: dict[str, dict[Column, str]] = defaultdict(dict)
    for column in columns:
        for pattern, name in _splits(column, known):
            if not is_called(name, "total|sum") or known.classes.index(name) >= 0:
                found[pattern][column] = name
    blocks = [
        ColumnGroup(key, [*own], [*own.values()]) for key, own in found.items() if len(own) > 1
    ]
    claimed = {column for block in blocks for column in block.columns}
    # A short prefix may be part of a name, as in "x_ray", unless it explains every column.
    if all(c in claimed or c.is_whole for c in columns):
        return blocks
    return [
        block
        for block in blocks
        if block.columns[0].group
        or is_called(block.pattern.strip("*"), _SURE_PREFIX)
        or is_numbered(block.names)
        or block.fits(known)
    ]


def group_of(columns: Sequence[Column], known: ClassesAndIds) -> ColumnGroup:
    """Group exactly these columns, as one family if they are one."""
    whole = (x for x in families(columns, known) if len(x.columns) == len(columns))
    return next(whole, ColumnGroup.plain(columns))


def class_names(block: ColumnGroup, role: str, known: ClassesAndIds) -> list[str] | None:
    """None where the columns are only numbered. A prefix goes if it is the role's, or must."""
    has_prefix = "*" in block.pattern and not block.pattern.startswith("*")
    is_usual = is_called(block.pattern.strip("*"), rf"({headings.SCORES[role]})\W*")
    keeps_prefix = has_prefix and not (is_usual or block.fits(known) or is_numbered(block.names))
    names = [c.name or "" for c in block.columns] if keeps_prefix else block.names
    are_positions = tuple(map(plain_number, names)) == numbered(len(names))
    return names if all(names) and (block.fits(known) or not are_positions) else None
