"""The map of roles to columns, and its written form: the selector that follows `FILE::`."""

import fnmatch
import itertools
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from humanprior.core.errors import InputError, listing, unknown
from humanprior.data.names import fold
from humanprior.reader.formats.table import Column, Table

# An empty list says that no column has the role.
Roles = dict[str, list[Column]]

# The roles that hold what is read. A reading has one of them.
VALUES = ("label", "classes", "items")
ROLES = (
    "item",
    "items",
    "annotator",
    "label",
    "count",
    "time",
    "status",
    "classes",
    "names",
    "note",
)
_ONE_COLUMN = ("annotator", "count", "time")
_ALSO_CALLED = {"id": "item", "task": "item", "worker": "annotator", "answer": "label"}
_ALSO_CALLED |= {"features": "classes", "groups": "label", "sample_weight": "label"}
_ALSO_CALLED |= {"verdicts": "label"}
MAX_OPTIONS = 10
# A longer list of headings is written as a range.
_SHORT = 60


@dataclass(frozen=True)
class Selection:
    """What the user stated: columns with no role, or a part of the map."""

    columns: list[Column] = field(default_factory=list)
    roles: Roles = field(default_factory=dict)

    @property
    def taken(self) -> list[Column]:
        return [*self.columns, *itertools.chain(*self.roles.values())]


def _at_positions(table: Table, part: str, width: int) -> list[Column]:
    if re.fullmatch(r"\d{1,9}", part):
        return [c for c in table.columns if c.position == int(part)]
    if not (ends := re.fullmatch(r"(\d{0,9}):(\d{0,9})", part)):
        return []
    start, stop = int(ends[1] or 0), int(ends[2] or width)
    return [c for c in table.columns if start <= c.position < stop <= width]


def _matching(table: Table, part: str) -> list[Column]:
    """A name, a pattern such as `prob_*`, a position from 0, or a range such as `11:21`."""
    named, width = [c for c in table.columns if c.name], max(c.position for c in table.columns) + 1
    found = [c for c in named if part in (c.name, c.group)]
    found = found or [c for c in named if fold(c.key) == fold(part)]
    if len({c.group or c for c in found}) > 1:
        raise InputError(
            f"{table.source} has several columns {part!r}. Pick one by its position, from 0."
        )
    found = found or _at_positions(table, part, width)
    found = found or [c for c in named if fnmatch.fnmatchcase(c.key.lower(), part.lower())]
    if found:
        return found
    names = listing(dict.fromkeys(repr(c.group or c.name) for c in named), 12)
    has = f"{width} named {names}" if named else width
    raise InputError(
        f"{table.source} has no column {part!r}. It has {has}. "
        "Positions count from 0, and a range such as 1:11 leaves out its end."
    )


def _columns(table: Table, text: str) -> list[Column]:
    parts = [text] if any(column.name == text for column in table.columns) else text.split(",")
    return [column for part in parts for column in _matching(table, part.strip())]


def some_rows(table: Table, selector: str | None) -> tuple[Table, str | None]:
    """Keep the rows that `where=COLUMN:VALUE` names, and return the rest of the selector."""
    if not (found := re.search(r"(?:^|,)where=(.+?)(?=,\w+=|$)", selector or "")):
        return table, selector
    name = next((c.key for c in table.columns if found[1].startswith(f"{c.key}:")), found[1])
    cells, value = _matching(table, name)[0].coded, found[1].removeprefix(f"{name}:")
    rest = found.string.replace(found[0], "", 1)
    if value not in cells.texts:  # Columns may follow it.
        value, _, columns = value.partition(",")
        rest = columns + rest
    if value not in cells.texts:
        raise unknown(f"value of {name!r} in {table.source}:", value, cells.texts)
    kept = table.take((cells.codes == cells.texts.index(value)).nonzero()[0])
    kept = replace(kept, prefix=f"{table.prefix}where={name}:{value},")
    return some_rows(kept, rest.lstrip(",") or None)


def select(table: Table, selector: str | None) -> Selection:
    if selector is None:
        return Selection()
    is_heading = any(c.name == selector.split(",")[0] for c in table.columns)
    if is_heading or not re.match(r"\w+=", selector):
        return Selection(_columns(table, selector))
    roles = {}
    for part in re.split(r",\s*(?=\w+=)", selector):
        name, _, text = part.partition("=")
        role = _ALSO_CALLED.get(name, name)
        if role not in ROLES:
            raise unknown(f"role in {table.source}::{selector}:", role, ROLES)
        roles[role] = [] if text == "none" else _columns(table, text)
        if (count := len(roles[role])) > 1 and role in _ONE_COLUMN:
            raise InputError(f"{role}={text} fits {count} columns of {table.source}. Name one.")
        if not count and role in VALUES:
            raise InputError(f"{role}=none leaves nothing in {table.source}. Name a column.")
    return Selection(roles=roles)


def written(table: Table, columns: Sequence[Column]) -> str:
    """Write the text that picks exactly these columns: their headings, or else a shorter form."""
    keys = [column.key for column in columns]
    runs = itertools.groupby(enumerate(columns), lambda pair: pair[1].position - pair[0])
    places = [[column.position for _, column in run] for _, run in runs]
    forms = [",".join(dict.fromkeys(c.group or c.key for c in columns)), ",".join(keys)]
    ranges = ",".join(f"{run[0]}:{run[-1] + 1}" for run in places)
    forms.insert(len(forms) if all(c.name for c in columns) or len(keys) == 1 else 0, ranges)
    for form in sorted(forms, key=lambda form: max(len(form), _SHORT)):
        with suppress(InputError):
            if form != "none" and "=" not in form and _columns(table, form) == list(columns):
                return form
    return ",".join(keys)


def with_selector(table: Table, selector: str) -> str:
    """Write `FILE::SELECTOR` as a shell takes it."""
    return shlex.quote(f"{table.source}::{table.prefix}{selector}")


def selector_of(table: Table, roles: Roles, option: str = "") -> str:
    """Write a map. A file of features, groups or weights has that `option` as its main role."""
    names = {_ALSO_CALLED.get(option): option}
    texts = {role: written(table, roles[role]) if roles[role] else "none" for role in roles}
    return ",".join(f"{names.get(role, role)}={texts[role]}" for role in ROLES if role in roles)


def two_readings(
    table: Table, what: str, titles: Sequence[str], selectors: Sequence[str]
) -> InputError:
    """The refusal that gives the exact option for each reading."""
    options = " or ".join(with_selector(table, selector) for selector in selectors[:MAX_OPTIONS])
    return InputError(
        f"In {table.source}, {what} could be {' or '.join(titles[:MAX_OPTIONS])}. "
        f"Say which: {options}"
    )


def which_column(
    table: Table, what: str, columns: Sequence[Column], option: str = ""
) -> InputError:
    selectors = [option + written(table, [column]) for column in columns[:MAX_OPTIONS]]
    return two_readings(table, what, [column.title for column in columns], selectors)
