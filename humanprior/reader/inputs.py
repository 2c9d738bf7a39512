"""Read a user's files, and align them all.

Each file is parsed into a table. `roles` finds a map of its columns to roles, and the readers obey
only that map, which is printed as a selector so that the user can check it and pin it.
"""

import functools
import itertools
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from humanprior.core.errors import InputError, listing
from humanprior.core.types import Array
from humanprior.data.align import align
from humanprior.data.answers import without_annotators
from humanprior.data.class_numbers import Numbering
from humanprior.data.class_order import classes_so_far
from humanprior.data.names import Classes
from humanprior.data.parts import FittedColumns, Part, is_opinion, opinion_role, scores_of
from humanprior.data.sample import Sample
from humanprior.data.weights import UNIFORM, with_class_mix
from humanprior.reader.class_lists import read_class_mix, read_classes
from humanprior.reader.formats.files import open_file, split_name
from humanprior.reader.formats.nested import spread_columns, spread_rows
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.read_answers import read_answers, read_labels
from humanprior.reader.read_scores import read_numbers
from humanprior.reader.roles import headings, joins, long_table
from humanprior.reader.roles.blocks import ColumnGroup, block_of
from humanprior.reader.roles.header import below_header
from humanprior.reader.roles.known import Known, Options, Reading
from humanprior.reader.roles.labels import label_roles
from humanprior.reader.roles.scores import refuse_unnamed, score_roles, unlike_logits
from humanprior.reader.roles.selectors import Roles, Selection, select, selector_of, with_selector
from humanprior.reader.roles.votes import split_answers, vote_roles

# How each file's roles are found and then read. The first file sets the items.
_READERS = {
    "logits": (score_roles, read_numbers),
    "probs": (score_roles, read_numbers),
    "features": (score_roles, read_numbers),
    "labels": (label_roles, read_labels),
    "groups": (label_roles, read_labels),
    "votes": (vote_roles, read_answers),
    "sample_weight": (label_roles, read_numbers),
}


@dataclass(frozen=True)
class ReadFile:
    table: Table
    roles: Roles
    reading: Reading
    # The logits, if neither the user nor their headings say that each is a class.
    unsure: ColumnGroup | None

    def with_item(self, item: Column) -> str:
        """Return the file's name, with the selector that makes this column its ids."""
        # Classes that are only a guess stay open, or they would pass for the user's choice.
        settled = {} if self.unsure else self.roles
        roles = {role: [c for c in own if c is not item] for role, own in settled.items()}
        return shlex.split(_pinned(self.table, roles | {"item": [item]}))[0]


def _pinned(table: Table, roles: Roles, role: str = "") -> str:
    return with_selector(table, selector_of(table, roles, role))


def _is_counts(table: Table, known: Known) -> bool:
    """An array of votes holds counts, unless it has names, or NaN for gaps as cleanlab's has."""
    if table.matrix is None or known.options.votes_layout or table.matrix.dtype.kind in "US":
        return table.matrix is not None and known.options.votes_layout == "counts"
    return not (isinstance(table.matrix, np.ndarray) and np.isnan(table.matrix).any())


def _mapped(
    table: Table, selector: str | None, role: str, known: Known
) -> tuple[Table, Selection, Roles]:
    """Spread any lists in the table's cells, and find its map."""
    table = spread_columns(replace(table, decimal=known.options.decimal))
    if role == "votes":
        table = split_answers(table, known)
    if words := {*map(str.lower, known.options.abstain)}:
        table = replace(table, columns=[replace(c, gaps=c.gaps | words) for c in table.columns])
    chosen = select(table, selector)
    find_roles = _READERS[role][0] if table.matrix is None else score_roles
    return table, chosen, find_roles(table, chosen, role, known)


def read_file(name: str, role: str, known: Known, key: str | None = None) -> ReadFile:
    """Read one file in one role. How it was read goes to standard error."""
    content, selector = open_file(name, headings.KEYS.get(key or role, (key or role,)))
    table = below_header(content, known)
    takes_selector = table.matrix is None or selector is not None
    is_matrix = _is_counts(table, known) if role == "votes" else _READERS[role][0] is score_roles
    if role == "votes" and not (is_matrix or takes_selector or known.options.votes_layout):
        known = replace(known, options=replace(known.options, votes_layout="annotators"))
    table = table if is_matrix and selector is None else table.as_columns()
    longer, lists = table, list[int]()
    if role == "votes":
        long_table.refuse_zooniverse(table)
        if (typed := long_table.typed_in(table)) is not table:
            table, selector = typed, selector or "item=id"
        longer, lists = spread_rows(table)
    longer, chosen, roles = _mapped(longer, selector, role, known)
    answers = roles.get("label") or roles.get("classes", [])
    if lists and all(column.position not in lists for column in answers):
        # The lists hold no answers, so a row for each entry would count an answer several times.
        longer, chosen, roles = _mapped(table, selector, role, known)
    table, is_counts = longer, role == "votes" and not roles.keys() & {"label", "annotator"}
    reading = (read_numbers if is_counts else _READERS[role][1])(table, roles, role, known)

    unused = table.others(*itertools.chain(*roles.values()))
    names = dict.fromkeys(c.group or c.key for c in unused if not joins.is_index(c))
    line = f"Read {table.source}: {len(table):,} rows; {', '.join(filter(None, reading.told))}"
    line += f"; not used: {listing(names, 8)}." if names else "."
    if takes_selector and len(table.columns) > 1:
        line += f" Same as {_pinned(table, roles, role)}"
    print(line, file=sys.stderr)
    is_open = role == "logits" and not (chosen.columns or known.classes.count)
    block = block_of(roles["classes"], role, known) if is_open and "classes" in roles else None
    return ReadFile(table, roles, reading, None if not block or block.is_family else block)


def _predicted(parts: Mapping[str, Part], classes: Classes) -> Array | None:
    """The model's classes, where its scores are in memory."""
    scores = scores_of(parts)
    if scores is None or not isinstance(scores.values, np.ndarray) or scores.values.ndim != 2:
        return None
    top = scores.values.argmax(axis=1)
    return classes.find(scores.classes.names)[top] if scores.classes.names else top


def _targets(found: Sample) -> Array:
    """List the class of every label and answer. A table of counts names all its classes."""
    if found.votes is not None and found.answers is None:
        return np.arange(found.n_classes)
    parts = (found.answers and found.answers.label, found.labels)
    named = np.concatenate([[], *(part for part in parts if part is not None)])
    return named[named >= 0]


def _with_items(known: Known, file: ReadFile) -> Known:
    """The first file sets the items. If it has no ids, a file in the same order lends its own."""
    reading, source = file.reading, file.table.source
    if known.rows is None:
        known = replace(known, rows=reading.rows, source=source, keys=reading.keys)
        if any(joins.is_plainly_id(key, known.options) for key in known.keys):
            return known
        strays = unlike_logits(file.unsure.columns) if file.unsure else []
        spare = [
            c for c in file.table.others(*itertools.chain(*file.roles.values())) if c.is_fraction
        ]
        return replace(known, decimals=[*spare, *strays])
    if joins.lacks_ids(known) and reading.part.rows is None and reading.keys:
        return replace(known, source=source, keys=[*reading.keys, *known.keys])
    return known


@dataclass(frozen=True)
class Files:
    """Each is a path, or `path::selector` to pick a key or columns, or to state their roles."""

    logits: str | None = None
    probs: str | None = None
    labels: str | None = None
    votes: str | None = None
    features: str | None = None
    groups: str | None = None
    classes: str | None = None
    options: Options = Options()
    # Other models' scores, which are logits or probabilities as the main ones are.
    opinions: tuple[str, ...] = ()
    sample_weight: str | None = None
    class_mix: str | None = None

    def names(self) -> dict[str, str]:
        names = {role: name for role in _READERS if (name := getattr(self, role))}
        return names | {opinion_role(i): name for i, name in enumerate(self.opinions, 1)}

    def paths(self) -> list[Path]:
        mix = [self.class_mix] if self.class_mix and self.class_mix != UNIFORM else []
        return list(dict.fromkeys(split_name(name)[0] for name in [*self.names().values(), *mix]))

    def read(
        self,
        fitted: FittedColumns | None = None,
        keep_zeros: bool = False,
        known: Known | None = None,
        given: Mapping[str, Part] | None = None,
    ) -> Sample:
        """`known` and `given` are for a caller that has the items, and some parts, already."""
        start = known = known or Known(self.options)
        parts, files = dict(given or {}), list[ReadFile]()
        listed, is_asked = read_classes(self.classes) if self.classes else known.classes, False
        for role, name in self.names().items():
            classes = classes_so_far(parts, listed, fitted)
            predicted = functools.cache(functools.partial(_predicted, dict(parts), classes))
            known = replace(known, classes=classes, listed=bool(listed.names), predicted=predicted)
            main = "probs" if "probs" in parts else "logits"
            try:
                file = read_file(name, main if is_opinion(role) else role, known)
            except joins.LateIds as late:
                pinned: Any = {next(iter(self.names())): files[0].with_item(*late.args)}
                return replace(self, **pinned).read(fitted, keep_zeros, start)
            parts[role] = file.reading.part
            files.append(file)
            is_asked |= any(joins.is_asked(column, self.options) for column in file.table.columns)
            known = _with_items(known, file)
        if self.options.id_column not in (None, "none", "index") and not is_asked:
            raise InputError(
                f"No input has a column {self.options.id_column!r}. Check --id-column."
            )
        found = align(
            parts,
            known.rows or 0,
            listed=listed,
            fitted=fitted,
            numbering=Numbering(self.options.first_label, self.options.class_numbers),
            ids=known.keys[0].coded.array() if known.keys else None,
            keep_zeros=keep_zeros,
            partial=known.partial,
        )
        if self.options.drop_annotator and self.votes:
            found, dropped = without_annotators(found, self.options.drop_annotator, self.votes)
            print(f"Left out {dropped:,} answers of {self.votes}, as asked.", file=sys.stderr)
        if files and files[0].unsure:
            refuse_unnamed(files[0].table, files[0].unsure, _targets(found))
        if self.class_mix is None:
            return found
        mix = read_class_mix(self.class_mix, Known(self.options, Classes.named(found.classes)))
        return with_class_mix(found, mix, f"The class mix {self.class_mix}")
