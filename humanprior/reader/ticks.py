"""Turn multi-label answers into a yes or a no for one label: from ticks, or from sets in cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from humanprior.core.errors import InputError, listing
from humanprior.core.types import Array
from humanprior.data.coded import Coded, text_of
from humanprior.data.names import Classes, fold, numbered
from humanprior.data.questions import NO_YES
from humanprior.reader import headings
from humanprior.reader.formats.table import Column, Table, count_distinct
from humanprior.reader.known import ClassesAndIds

_TICKS = dict.fromkeys(("0", "0.0", "false", "no", "n"), NO_YES[0])
_TICKS |= dict.fromkeys(("1", "1.0", "true", "yes", "y", "x", "✓"), NO_YES[1])
_BY_CHANCE = 1e-6
_EMPTY_SET = ("none", "[]", "{}")


def is_ticks(column: Column, known: ClassesAndIds) -> bool:
    texts = [x for x in column.coded.texts if fold(x) not in column.gaps and not known.abstains(x)]
    are_shares = column.is_fraction and not ((column.rough < 0) | (column.rough > 1)).any()
    return are_shares or all(fold(text) in _TICKS for text in texts)


def _refuse_unrated(is_blank: Array, known: ClassesAndIds, source: str) -> None:
    """A blank row has no label, unless the file may be a sheet that is only partly filled in."""
    filled = len(is_blank) - int(np.argmin(is_blank[::-1]))
    chance = (is_blank[:filled].sum() + 1) / (filled + 2)
    stops_early = chance ** (len(is_blank) - filled) < _BY_CHANCE
    if is_blank.any() and (stops_early or (known.partial and len(is_blank) == known.rows)):
        raise InputError(
            f"{source} has {is_blank.sum():,} blank rows, which could have no label or be unrated. "
            "Write 'none', or 0 under each label, where no label applies, or drop the unrated rows."
        )


def as_no_yes(
    own: Column, every: Sequence[Column], known: ClassesAndIds, source: str
) -> list[Column]:
    """Spell one label's ticks as its classes, or its shares as a column for each class."""
    if not is_ticks(own, known):
        raise InputError(
            f"In {source}, {own.title} has {listing(own.coded.texts)}. With --multi-label, give 0 "
            "or 1, yes or no, or the share of people who said yes."
        )
    if any(column.is_fraction for column in every):
        shares = zip((1 - own.rough, own.rough), NO_YES, strict=True)
        return [Column(values, name, own.position) for values, name in shares]
    # Where only the ticks are written, a blank is a no.
    has_no = any(_TICKS.get(fold(text)) == NO_YES[0] for c in every for text in c.coded.texts)
    if not has_no:
        _refuse_unrated(~np.any([column.is_filled for column in every], axis=0), known, source)
    words = _TICKS if has_no else _TICKS | {"": NO_YES[0]}
    return [replace(own, cells=own.coded.spread([words.get(fold(x), x) for x in own.coded.texts]))]


def _as_text(cell: Any) -> str:
    is_list = isinstance(cell, list | tuple | np.ndarray)
    return ("|".join(map(text_of, cell)) or "[]") if is_list else text_of(cell)


@dataclass(frozen=True)
class _Sets:
    """A column's distinct sets of labels, with None for a gap, and each row's place among them."""

    each: list[list[str] | None]
    codes: Array

    @classmethod
    def of(cls, column: Column) -> "_Sets":
        """Read cells such as `sport|money` or `["sport", "money"]`."""
        cells = column.coded
        if isinstance(column.cells, np.ndarray) and column.cells.dtype == object:
            cells = Coded.merged(map(_as_text, column.cells), np.arange(len(column)))

        def labels(text: str) -> list[str] | None:
            if fold(text) in (*_EMPTY_SET, *column.gaps):
                return [] if fold(text) in _EMPTY_SET else None
            return [word for part in re.split("[,;|]", text) if (word := part.strip("[]{}'\" "))]

        return cls(list(map(labels, cells.texts)), cells.codes)

    @property
    def words(self) -> list[str]:
        return sorted({word for own in self.each for word in own or ()})

    @property
    def has_several(self) -> bool:
        return any(own and own[1:] for own in self.each)

    def by_name(self, labels: Classes) -> "_Sets":
        """Spell out sets that list the labels' positions from 0, or a flag for each label."""
        names, words = np.array(labels.names), set(self.words)
        if not (self.has_several and words <= set(numbered(len(names)))):
            return self
        lengths = {len(own) for own in self.each if own is not None}
        kind = bool if words <= {"0", "1"} and lengths == {len(names)} else int
        if kind is int and (labels.find(self.words) >= 0).all():
            return self
        each = [own and names[np.array(own).astype(int).astype(kind)].tolist() for own in self.each]
        return replace(self, each=each)


def words_in_sets(column: Column) -> list[str]:
    """List the labels in a column, if some cell has several."""
    sets = _Sets.of(column)
    return sets.words if sets.has_several else []


def from_sets(table: Table, columns: list[Column], known: ClassesAndIds) -> dict[Column, Column]:
    """Turn each column of sets into a yes or a no for the question's label."""
    labels = Classes.named(known.questions)
    found = {column: _Sets.of(column).by_name(labels) for column in columns}
    found = {c: sets for c, sets in found.items() if (labels.find(sets.words) >= 0).any()}
    if odd := [sets.words for sets in found.values() if (labels.find(sets.words) < 0).any()]:
        raise labels.no_such(odd[0], table.source)
    owners = headings.called(table.columns, *headings.ITEM, headings.ANNOTATOR)
    is_long = owners and count_distinct(*owners) < len(table)
    is_long = is_long and not any(sets.has_several for sets in found.values())
    # Where no cell says "none", a blank may mean that.
    has_blanks = any("" in column.coded.texts for column in found)
    has_blanks &= not any([] in sets.each for sets in found.values())
    if found and (is_long or (has_blanks and len(found) > 1)):
        raise InputError(
            f"{table.source} does not show whether a label was denied, or nobody was asked. Give "
            "all of a person's labels for an item in one cell, and 'none' where none applies."
        )
    for column in found if has_blanks else ():
        _refuse_unrated(~column.is_filled, known, table.source)
    wanted, gap = labels.index(known.question), NO_YES[0] if has_blanks else ""

    def answers(sets: _Sets) -> Array:
        said = [gap if own is None else NO_YES[wanted in labels.find(own)] for own in sets.each]
        return np.array(said)[sets.codes]

    return {column: replace(column, cells=answers(sets)) for column, sets in found.items()}
