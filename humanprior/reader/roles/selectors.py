"""What follows `FILE::`: columns, or columns with their roles."""

import fnmatch
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from humanprior.data.names import fold
from humanprior.errors import InputError, listing, unknown
from humanprior.reader.formats.table import Column, Table

ROLES = ("item", "annotator", "label", "count", "time", "classes")
_ALSO_CALLED = {"id": "item", "task": "item", "worker": "annotator", "answer": "label"}


@dataclass(frozen=True)
class Selection:
    columns: list[Column] | None = None
    # An empty list says that no column has the role.
    roles: dict[str, list[Column]] = field(default_factory=dict)

    @property
    def is_picked(self) -> bool:
        return self.columns is not None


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
        count = len(roles[role])
        is_allowed = count >= 1 if role in ("classes", "label") else count <= 1
        if not is_allowed:
            raise InputError(f"{role}={text} fits {count} columns of {table.source}. Name one.")
    return Selection(roles.get("classes"), roles)


def two_readings(
    table: Table, what: str, titles: Sequence[str], selectors: Sequence[str]
) -> InputError:
    """The refusal that gives the exact option for each reading."""
    file = re.sub(r" \(sheet (.*)\)::", r"::sheet=\1,", f"{table.source}::")
    options = " or ".join(shlex.quote(file + selector) for selector in selectors[:6])
    return InputError(
        f"In {table.source}, {what} could be {' or '.join(titles[:6])}. Say which: {options}"
    )


def which_column(
    table: Table, what: str, columns: Sequence[Column], option: str = ""
) -> InputError:
    return two_readings(table, what, [c.title for c in columns], [option + c.key for c in columns])


def with_or_without(
    table: Table, columns: Sequence[Column], doubtful: Column, if_kept: str, if_not: str
) -> InputError:
    selectors = [keys_of(columns), keys_of([c for c in columns if c is not doubtful])]
    return two_readings(table, doubtful.title, [if_kept, if_not], selectors)


def keys_of(columns: Sequence[Column]) -> str:
    return ",".join(column.key for column in columns)
