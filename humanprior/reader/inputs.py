"""Read a user's files: parse each, give its columns their roles, and align them all."""

import functools
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from humanprior.core.types import Array
from humanprior.data.align import align
from humanprior.data.answers import without_annotators
from humanprior.data.class_numbers import Numbering
from humanprior.data.class_order import classes_so_far
from humanprior.data.names import Classes
from humanprior.data.parts import FittedColumns, Part, is_opinion, opinion_role, scores_of
from humanprior.data.sample import Sample
from humanprior.data.weights import UNIFORM, with_class_mix
from humanprior.errors import InputError, listing
from humanprior.reader.class_mix import read_class_mix
from humanprior.reader.formats.files import open_file, split_name
from humanprior.reader.formats.nested import spread_columns, spread_rows
from humanprior.reader.formats.table import Grid, Table
from humanprior.reader.roles import headings, ids, sheets
from humanprior.reader.roles.classes import read_classes
from humanprior.reader.roles.exports import refuse_zooniverse
from humanprior.reader.roles.header import below_header
from humanprior.reader.roles.known import Known, Options, Reading
from humanprior.reader.roles.labels import read_labels
from humanprior.reader.roles.matrices import read_matrix
from humanprior.reader.roles.selectors import keys_of, select
from humanprior.reader.roles.votes import read_votes
from humanprior.reader.roles.weights import read_weights

# In the order of reading. The first file sets the items.
_READERS = {
    "logits": read_matrix,
    "probs": read_matrix,
    "features": read_matrix,
    "labels": read_labels,
    "groups": read_labels,
    "votes": read_votes,
    "sample_weight": read_weights,
}


def read_file(name: str, role: str, known: Known, key: str | None = None) -> tuple[Reading, Table]:
    """One file in one role. How it was read goes to standard error."""
    content, selector = open_file(name, headings.KEYS.get(key or role, (key or role,)))
    table = below_header(content, known) if isinstance(content, Grid) else content
    if selector is not None:
        table = table.as_columns()
    if role == "votes":
        refuse_zooniverse(table)
        table = spread_rows(sheets.without_lists(table))
    table = spread_columns(replace(table, decimal=known.options.decimal))
    reading = _READERS[role](table, select(table, selector), role, known)
    unused = dict.fromkeys(
        c.group or c.key for c in table.others(*reading.used) if not ids.is_index(c)
    )
    left_out = f"; not used: {listing(unused, 8)}" if unused else ""
    told = ", ".join(filter(None, reading.told))
    print(f"Read {table.source}: {len(table):,} rows; {told}{left_out}.", file=sys.stderr)
    return reading, table


def _predicted(parts: Mapping[str, Part], classes: Classes) -> Array | None:
    """The model's classes, where its scores are in memory."""
    scores = scores_of(parts)
    if scores is None or not isinstance(scores.values, np.ndarray) or scores.values.ndim != 2:
        return None
    top = scores.values.argmax(axis=1)
    return classes.find(scores.classes.names)[top] if scores.classes.names else top


def _refuse_strays(reading: Reading, found: Sample) -> None:
    """A column of logits that is unlike the others, and that no target names, is no class."""
    votes = [] if found.votes is None else [found.votes.indices]
    named = np.concatenate([*votes, [] if found.labels is None else found.labels])
    width, source = reading.part.values.shape[-1], reading.part.source
    # With a stray among them, the last class's position would be one short of the last column.
    if not len(named) or np.isin([*reading.strays, width - 1], named).all():
        return
    columns = [column for column in reading.used[:width] if column is not None]
    stray = columns[next((i for i in reading.strays if i not in named), reading.strays[0])]
    others = keys_of([c for c in columns if c is not stray]) if width <= 30 else "FIRST:END"
    raise InputError(
        f"In {source}, {stray.title} is unlike the other logits, so it may be no class. If it is "
        f"one, list the classes (--classes). If not, pick the others: {source}::{others}"
    )


def _with_items(known: Known, reading: Reading) -> Known:
    """The first file sets the items. If it has no ids, a file in the same order lends its own."""
    if known.rows is None:
        return replace(known, rows=reading.rows, source=reading.part.source, keys=reading.keys)
    lacks_ids = all(ids.is_weak(key, known.options) for key in known.keys)
    if lacks_ids and reading.part.rows is None and reading.keys:
        return replace(known, source=reading.part.source, keys=[*reading.keys, *known.keys])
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
        known, parts, readings = known or Known(self.options), dict(given or {}), []
        listed, is_asked = read_classes(self.classes) if self.classes else known.classes, False
        for role, name in self.names().items():
            classes = classes_so_far(parts, listed, fitted)
            predicted = functools.cache(functools.partial(_predicted, dict(parts), classes))
            known = replace(known, classes=classes, listed=bool(listed.names), predicted=predicted)
            main = "probs" if "probs" in parts else "logits"
            reading, table = read_file(name, main if is_opinion(role) else role, known)
            parts[role] = reading.part
            readings.append(reading)
            is_asked |= any(ids.is_asked(column, self.options) for column in table.columns)
            known = _with_items(known, reading)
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
        if readings and readings[0].strays:
            _refuse_strays(readings[0], found)
        if self.class_mix is None:
            return found
        mix = read_class_mix(self.class_mix, Known(self.options, Classes.named(found.classes)))
        return with_class_mix(found, mix, f"The class mix {self.class_mix}")
