"""Try every layout on a table, and read it only if all that fit best give the same result.

A layout is a function that yields each way in which it fits, or a `Misfit` with the reason.
What the values look like may add a rival, which raises a question. It never ranks a fit.
"""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from humanprior.core.errors import InputError, listing
from humanprior.core.findings import quietly
from humanprior.core.types import Array
from humanprior.data.align import align
from humanprior.reader import headings, joins, selectors
from humanprior.reader.formats.table import Column, Table, joined
from humanprior.reader.known import ClassesAndIds, Reading
from humanprior.reader.selectors import MAX_OPTIONS, VALUES, Roles, Selection

_NO_LAYOUT = "no layout has these columns. Check the selector and --votes-layout"


@dataclass(frozen=True)
class Misfit:
    """Why a layout does not fit. The nearest layout is the one that explained most `columns`."""

    reason: str
    columns: int = 0


class Rank(IntEnum):
    LAST_RESORT = 0
    POSSIBLE = 1
    # By a selector, or by headings that name classes or roles.
    STATED = 2


def stated_if(fact: object) -> Rank:
    return Rank.STATED if fact else Rank.POSSIBLE


@dataclass(frozen=True)
class Given:
    """All that a layout goes by: a table, its selector, its role, the classes and the ids."""

    table: Table
    chosen: Selection
    role: str
    known: ClassesAndIds

    @cached_property
    def _stated_ids(self) -> list[Column] | None:
        options = self.known.options
        asked = [c for c in self.table.columns if joins.is_asked(c, options)][:1]
        return self.chosen.roles.get("item", [] if options.id_column == "none" else asked or None)

    @cached_property
    def link(self) -> joins.Link | None:
        """The join with the known ids, if a column holds them."""
        known, stated = self.known, self._stated_ids
        if stated is not None:
            return self.link_on(stated) if stated else None
        others = (headings.ANNOTATOR, headings.ANSWER, headings.LABEL, headings.ONE_ANNOTATOR)
        columns = headings.not_called(self.table.others(*self.chosen.taken), *others)
        counts = {c for c in columns if c.is_whole and known.heads_a_class(c)}
        columns = [c for c in columns if c not in counts and not c.is_list_place]
        columns = [c for c in columns if not (c.is_typed and c.is_fraction)]
        # A lone column holds the values, unless they are in an array beside it.
        has_more = self.table.columns[1:] or self.table.matrix is not None
        has_ids = has_more and (known.keys or known.columns)
        return joins.find_link(self.table, columns, known) if has_ids else None

    def link_on(self, item: list[Column]) -> joins.Link | None:
        known = self.known
        theirs = [c for own in item for c in known.columns if c.name == own.name]
        if len(theirs) == len(item) > 1:
            known = replace(known, keys=[joined(theirs), *known.keys])
        return joins.find_link(self.table, [joined(item)], known, is_stated=True)

    @cached_property
    def item(self) -> list[Column] | None:
        """The columns that name the items, as stated or joined. None where that is still open."""
        return [self.link.column] if self.link and not self._stated_ids else self._stated_ids

    @cached_property
    def free(self) -> list[Column]:
        """The columns that have no role yet."""
        columns = self.table.others(*self.chosen.taken, *self.item or ())
        return [column for column in columns if not joins.is_index(column)]

    def picked(self, role: str) -> list[Column] | None:
        """Return the columns that the selector offers this role. None if it states another."""
        roles = self.chosen.roles
        return roles.get(role, None if roles.keys() & set(VALUES) else self.chosen.columns)

    def states(self, layout: str, role: str) -> bool:
        """Whether the user chose this layout of votes, or gave columns this role."""
        return self.known.options.votes_layout == layout or bool(self.chosen.roles.get(role))

    def ids_beside(self, roles: Roles) -> list[Column]:
        """Where a row is an item, return each column that could be its id, the likeliest first."""
        if self.item is not None:
            return [joined(self.item)] if self.item else []
        others = self.table.others(*itertools.chain(*roles.values()), *self.chosen.taken)
        others = headings.not_called(others, headings.ANNOTATOR)
        return joins.possible_ids(others, self.known.options)

    def rows(self, ids: Sequence[Column], repeats: bool = False) -> tuple[Array | None, str]:
        """Return each row's item, or None for the same order, and in words how they match."""
        table, known = self.table, self.known
        if known.rows is None:
            return None, ""
        if link := self.link or joins.link_by_order(table, ids, known):
            return joins.linked_rows(table, link, known, repeats), f"joined on {link.column.title}"
        return None, "rows matched by order"


@dataclass(frozen=True)
class Fit:
    """One way to read a table: the columns of each role, and the function that reads them."""

    given: Given
    roles: Roles
    reader: Callable[[Given, Roles], Reading]
    rank: Rank = Rank.POSSIBLE
    # The value of --votes-layout that picks it.
    layout: str = ""

    def read(self) -> Reading:
        return self.reader(self.given, self.roles)

    @property
    def values(self) -> list[Column]:
        return next(self.roles[role] for role in VALUES if role in self.roles)

    @property
    def is_one_person(self) -> bool:
        """Whether it reads one answer for each item."""
        return self.layout == "annotators" and len(self.values) == 1

    def selector(self) -> str:
        given, roles = self.given, self.given.chosen.roles | self.roles
        if given.role != "votes" and not given.chosen.roles and "item" not in roles:
            return selectors.written(given.table, self.values)
        return selectors.selector_of(given.table, roles, given.role)


Outcomes = Iterator[Fit | Misfit]
Layout = Callable[[Given], Outcomes]


def _result(fit: Fit) -> Hashable:
    """Return what a fit reads, in a form that is equal wherever two readings agree."""
    role, known, reading = fit.given.role, fit.given.known, fit.read()
    if role not in ("votes", "labels"):
        return np.asarray(reading.part.values).tobytes()
    numbering = replace(known.options.numbering, first=known.options.first_label or 0)
    parts, count = {role: reading.part}, known.rows or reading.rows
    found = align(parts, count, listed=known.classes, numbering=numbering, partial=True)
    if not found.targets:
        return None
    targets = found.distribution("labels") if found.votes is None else found.votes
    ids = reading.keys[0].coded.array() if reading.keys and not known.rows else np.arange(count)
    entries = targets.tocoo()
    names = np.array(found.class_names)[entries.col]
    return frozenset(zip(ids[entries.row].tolist(), names.tolist(), entries.data, strict=True))


def _question(fits: Sequence[Fit]) -> InputError:
    """Ask which fit is meant, and name each by what sets it apart."""
    given, has_one_layout = fits[0].given, len({fit.layout for fit in fits}) == 1
    shared = set.intersection(*({*itertools.chain(*fit.roles.values())} for fit in fits))

    def title(fit: Fit) -> str:
        own = [c for c in itertools.chain(*fit.roles.values()) if c not in shared]
        names = dict.fromkeys(f"column {c.group!r}" if c.group else c.title for c in own)
        if not has_one_layout:
            return f"read with --votes-layout {fit.layout}"
        if shared & set(fit.values):
            return f"read with {listing(names, 3) or 'no further column'}"
        return f"in {listing(names, 3)}"

    what = {"probs": "probabilities", "sample_weight": "weights"}.get(given.role, given.role)
    titles, options = list(dict.fromkeys(map(title, fits))), [fit.selector() for fit in fits]
    return selectors.two_readings(given.table, f"the {what}", titles, options)


def settle(givens: Sequence[Given], layouts: Sequence[Layout]) -> Fit:
    """Return the one way to read a file, whose nested lists may make it several tables."""
    found = [outcome for given in givens for layout in layouts for outcome in layout(given)]
    fits = [x for x in found if isinstance(x, Fit) and not any(c.is_borrowed for c in x.values)]
    if not fits:
        misfits = [x for x in found if isinstance(x, Misfit)] or [Misfit(_NO_LAYOUT)]
        nearest = max(misfits, key=lambda misfit: misfit.columns)
        raise InputError(f"{givens[0].table.source} cannot be read, since {nearest.reason}.")
    best = max(fit.rank for fit in fits)
    if len(fits := [fit for fit in fits if fit.rank == best]) == 1:
        return fits[0]
    by_result, errors = dict[Hashable, Fit](), []
    # Each layout's first fit comes first, so that a long question offers every layout.
    firsts = {fit.layout: fit for fit in reversed(fits)}.values()
    for fit in sorted(fits, key=lambda fit: not any(fit is first for first in firsts)):
        try:
            with quietly():
                by_result.setdefault(_result(fit), fit)
        except InputError as error:
            # A flaw in one reading does not make another right.
            by_result.setdefault(fit.selector(), fit)
            errors.append(str(error))
        if len(by_result) == MAX_OPTIONS:
            break
    if len(by_result) > 1:
        raise InputError(" ".join([*errors[:1], str(_question(list(by_result.values())))]))
    return fits[0]
