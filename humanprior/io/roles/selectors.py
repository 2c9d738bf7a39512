"""What follows `FILE::`: columns, or columns with their roles."""

import fnmatch
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from humanprior.core.names import fold
from humanprior.errors import InputError, listing, unknown
from humanprior.io.formats.table import Column, Table

ROLES = ("item", "annotator", "label", "count", "time", "classes")
_ALSO_CALLED = {"id": "item", "task": "item", "worker": "annotator", "answer": "label"}


@dataclass(frozen=True)
class Selection:
    columns: list[Column] | None = None
    # An empty list says that no column has the role.
    roles: dict[str, list[Column]] = field(default_factory=dict)


def _matching(table: Table, part: str) -> list[Column]:
    """A name, a pattern such as `prob_*`, a position from 0, or a range such as `11:21`."""
    named, last = [c for c in table.columns if c.name], max(c.position for c in table.columns) + 1
    found = [c for c in named if part in (c.name, c.group)] or [
        c for c in named if fold(c.key) == fold(part)
    ]
    if len({c.group or c for c in found}) > 1:
        raise InputError(
            f"{table.source} has several columns {part!r}. Pick one by its position, from 0."
        )
    if not found and (match := re.fullmatch(r"(\d{0,9}):(\d{0,9})|(\d{1,9})", part)):
        start, stop = (
            (int(match[3]), int(match[3]) + 1)
            if match[3]
            else (int(match[1] or 0), int(match[2] or last))
        )
        found = [c for c in table.columns if start <= c.position < stop <= last]
    if found := found or [c for c in named if fnmatch.fnmatchcase(c.key.lower(), part.lower())]:
        return found
    names = (
        f" named {listing(dict.fromkeys(repr(c.group or c.name) for c in named), 12)}"
        if named
        else ""
    )
    raise InputError(
        f"{table.source} has no column {part!r}. It has {last}{names}. "
        "Positions count from 0, and a range such as 1:11 leaves out its end."
    )


def _columns(table: Table, text: str) -> list[Column]:
    parts = [text] if any(column.name == text for column in table.columns) else text.split(",")
    return [column for part in parts for column in _matching(table, part.strip())]


def select(table: Table, selector: str | None) -> Selection:
    if selector is None:
        return Selection()
    if not re.match(r"\w+=", selector) or any(
        c.name == selector.split(",")[0] for c in table.columns
    ):
        return Selection(_columns(table, selector))
    roles = {}
    for role, _, text in (part.partition("=") for part in re.split(r",\s*(?=\w+=)", selector)):
        if (role := _ALSO_CALLED.get(role, role)) not in ROLES:
            raise unknown(f"role in {table.source}::{selector}:", role, ROLES)
        roles[role] = [] if text == "none" else _columns(table, text)
        if len(roles[role]) not in {"classes": range(1, 10**9), "label": range(1, 10**9)}.get(
            role, (0, 1)
        ):
            raise InputError(
                f"{role}={text} fits {len(roles[role])} columns of {table.source}. Name one."
            )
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
