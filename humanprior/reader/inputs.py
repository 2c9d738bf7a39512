"""Read a user's files, and align them all.

Each file is parsed into a table, and a layout gives its columns their roles. Only those roles are
read, and they are printed as a selector, so that the user can check the reading and pin it.
"""

import functools
import itertools
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from humanprior.core.errors import EmptyError, InputError, listing
from humanprior.core.findings import quietly
from humanprior.core.types import Array
from humanprior.data.align import align
from humanprior.data.answers import without_annotators
from humanprior.data.class_order import classes_so_far
from humanprior.data.coded import match
from humanprior.data.names import Classes
from humanprior.data.parts import FittedColumns, Part, is_opinion, opinion_role, scores_of
from humanprior.data.questions import ONLY
from humanprior.data.sample import Sample
from humanprior.data.weights import UNIFORM, with_class_mix
from humanprior.reader import headings, joins
from humanprior.reader.class_lists import read_class_mix, read_classes
from humanprior.reader.formats.files import files_in, open_file, split_name
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.header import below_header
from humanprior.reader.known import ClassesAndIds, Options, Reading
from humanprior.reader.layouts.fits import Fit
from humanprior.reader.layouts.roles import LAYOUTS, fit_of
from humanprior.reader.layouts.scores import refuse_unnamed
from humanprior.reader.questions import Picked, check_one_question, of_question
from humanprior.reader.selectors import selector_of, with_selector, written

ReadFile = tuple[Fit, Reading]


def open_table(name: str, key: str, known: ClassesAndIds) -> Picked:
    """Return a file's table and the rest of its selector. `key` is the role that picks an array."""
    tables = {} if known.questions is None else known.tables
    if (place := f"{key}:{name}") not in tables:
        content, selector = open_file(name, headings.KEYS.get(key, (key,)))
        tables[place] = below_header(content, known), selector
    return tables[place]


def _find_fit(name: str, role: str, known: ClassesAndIds, key: str | None = None) -> Fit:
    table, selector = open_table(name, key or role, known)
    if known.question != ONLY:
        table, selector = of_question(table, selector, role, known)
    else:
        check_one_question(table, selector, known)
    return fit_of(table, selector, role, known)


def _is_cut(table: Table, known: ClassesAndIds) -> bool:
    """Whether the table was cut down to one question's column, which no selector gives."""
    return known.question != ONLY and "where=" not in table.prefix


def _is_news(role: str, known: ClassesAndIds) -> bool:
    """Every label is read as the first one is, and the scores were read before them all."""
    if known.question == ONLY or not known.multi_label:
        return True
    return role not in ("logits", "probs") and known.question in (known.questions or ())[:1]


def read_file(name: str, role: str, known: ClassesAndIds, key: str | None = None) -> ReadFile:
    """Read one file in one role. How it was read goes to standard error."""
    fit = _find_fit(name, role, known, key)
    given, table, reading = fit.given, fit.given.table, fit.read()
    ids = given.item or [c for c in reading.keys[:1] if c in table.columns]
    roles = given.chosen.roles | ({} if "items" in fit.roles else {"item": ids}) | fit.roles
    used = itertools.chain(*(columns for role, columns in roles.items() if role != "note"))
    unused = dict.fromkeys(c.group or c.key for c in table.others(*used) if not joins.is_index(c))
    line = f"Read {table.source}: {len(table):,} rows; {', '.join(filter(None, reading.told))}"
    line += f"; not used: {listing(unused, 40)}." if unused else "."
    if reading.keys[1:] and not given.item:
        del roles["item"]  # A later file may share any of them.
    if len(table.columns) > 1 and not (table.is_array or _is_cut(table, known)):
        line += f" Same as {with_selector(table, selector_of(table, roles, role))}"
    if _is_news(role, known):
        print(line, file=sys.stderr)
    return fit, replace(reading, part=replace(reading.part, joined_by_id=bool(given.link)))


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


def _with_items(known: ClassesAndIds, fit: Fit, reading: Reading) -> ClassesAndIds:
    """The first file sets the items. If it has no ids, a file in the same order lends its own."""
    table, keys = fit.given.table, reading.keys
    if known.rows is None:
        columns = table.columns if len(table) == reading.rows else []
        return replace(known, rows=reading.rows, source=table.source, keys=keys, columns=columns)
    lacks_ids = all(joins.is_weak(key, known.options) for key in known.keys)
    if lacks_ids and not fit.given.link and reading.rows == known.rows and keys:
        return replace(known, source=table.source, keys=[*keys, *known.keys])
    return known


def _with_items_of_all(names: Sequence[str], known: ClassesAndIds) -> ClassesAndIds:
    """With no other input, no file of votes need list every item."""
    ids, heading = list[str](), None
    for name in names:
        try:
            with quietly():
                reading = (fit := _find_fit(name, "votes", known)).read()
        except EmptyError:
            continue
        if not reading.keys or joins.is_weak(reading.keys[0], known.options):
            return _with_items(known, fit, reading)
        own, heading = reading.keys[0].coded.array(), heading or reading.keys[0].name
        ids += dict.fromkeys(own[match(ids, own.tolist()) < 0].tolist())
    keys = [Column.of(ids, heading)]
    return replace(known, rows=len(ids), source="the votes", keys=keys) if ids else known


def _named_by_file(files: Mapping[str, ReadFile]) -> list[Part]:
    """Name the annotator after the file, where one of several has one answer for each item."""
    names, parts = list(files), [reading.part for _, reading in files.values()]
    fits, stems = [fit for fit, _ in files.values()], [split_name(name)[0].stem for name in names]
    lone = {i: fit.values[0].key for i, fit in enumerate(fits) if fit.is_one_person and fits[1:]}
    for i, heading in lone.items():
        if parts[i].annotator is None or list(lone.values()).count(heading) > 1:
            person = stems[i] if stems.count(stems[i]) == 1 else names[i]
            parts[i] = replace(parts[i], annotator=np.full(len(parts[i].values), person))
    return parts


def _refuse_people_as_judges(verdicts: Fit, *others: Fit) -> None:
    """One file may hold both, or a copy of the other's column, but no column may count as both."""
    table, judges = verdicts.given.table, {column.name for column in verdicts.values} - {None}
    for fit in others:
        is_suspect = fit.given.table.source == table.source or len(judges) > 1
        if is_suspect and fit.roles and (both := judges & {column.name for column in fit.values}):
            raise InputError(
                f"In {table.source}, {listing(sorted(map(str, both)))} would be read as verdicts "
                f"and as {fit.given.role}. Pick the columns of each with FILE::COLUMNS. If the "
                "columns are questions, say so with FILE::questions=COLUMNS."
            )


@dataclass(frozen=True)
class Files:
    """Each is a path, or `path::selector` to pick a key or columns, or to state their roles."""

    logits: str | None = None
    probs: str | None = None
    verdicts: str | None = None
    labels: str | None = None
    # One file, or one for each rater or batch. A folder stands for its files.
    votes: str | Sequence[str] | None = None
    features: str | None = None
    groups: str | None = None
    classes: str | None = None
    options: Options = Options()
    # Other models' scores, which are logits or probabilities as the main ones are.
    opinions: tuple[str, ...] = ()
    sample_weight: str | None = None
    class_mix: str | None = None
    # Whether the classes are grades, and whether each column is a yes-or-no question of its own.
    ordered: bool = False
    multi_label: bool = False

    @property
    def scores(self) -> str | None:
        """The model's file, whichever kind it is."""
        return self.logits or self.probs or self.verdicts

    def vote_files(self) -> list[str]:
        names = [self.votes] if isinstance(self.votes, str) else self.votes or ()
        return list(dict.fromkeys(file for name in names for file in files_in(name)))

    def names(self) -> dict[str, str]:
        """Return each role's file. The first sets the items."""
        names = {role: name for role in LAYOUTS if (name := getattr(self, role))}
        if self.votes and not isinstance(self.votes, str):
            names["votes"] = " and ".join(self.votes)
        return names | {opinion_role(i): name for i, name in enumerate(self.opinions, 1)}

    def paths(self) -> list[Path]:
        names = [*replace(self, votes=None).names().values(), *self.vote_files()]
        mix = [self.class_mix] if self.class_mix and self.class_mix != UNIFORM else []
        return list(dict.fromkeys(split_name(name)[0] for name in [*names, *mix]))

    def _read_role(
        self, role: str, known: ClassesAndIds
    ) -> tuple[dict[str, ReadFile], ClassesAndIds]:
        """Read the files of one role, by their names. Also return what is then known."""
        names, files = self.vote_files() if role == "votes" else [self.names()[role]], {}
        if names[1:] and known.rows is None:
            known = _with_items_of_all(names, known)
        main = "probs" if self.probs else "logits"
        for name in names:
            try:
                files[name] = read_file(name, main if is_opinion(role) else role, known)
            except EmptyError:
                # Before the first round of labelling, there are no votes yet.
                if role != "votes" or not (known.partial and (known.rows or self.labels)):
                    raise
                continue
            known = _with_items(known, *files[name])
        return files, known

    def read(
        self,
        fitted: FittedColumns | None = None,
        keep_zeros: bool = False,
        known: ClassesAndIds | None = None,
    ) -> Sample:
        """`known` is for a caller that has the items or the classes already."""
        start = known = known or ClassesAndIds(self.options)
        parts, fits, names = dict[str, Part](), list[Fit](), self.names()
        listed, more_votes = (
            read_classes(self.classes, known.question) if self.classes else known.classes,
            list[Part](),
        )
        # With no scores, the votes set the items wherever some may lack their label.
        labels_wait = known.partial and not self.scores
        for role in sorted(names, key=lambda role: labels_wait and role == "labels"):
            classes = classes_so_far(parts, listed, fitted)
            predicted = functools.cache(functools.partial(_predicted, dict(parts), classes))
            known = replace(known, classes=classes, listed=bool(listed.names), predicted=predicted)
            try:
                files, known = self._read_role(role, known)
            except joins.LateIds as late:
                table = fits[0].given.table
                [name] = shlex.split(with_selector(table, f"item={written(table, late.args)}"))
                pinned: Any = {next(iter(names)): name}
                return replace(self, **pinned).read(fitted, keep_zeros, start)
            if files:
                parts[role], *more = _named_by_file(files)
                fits, more_votes = fits + [fit for fit, _ in files.values()], more_votes + more
        columns = (column for fit in fits for column in fit.given.table.columns)
        is_named = self.options.id_column not in (None, "none", "index")
        if is_named and not any(joins.is_asked(column, self.options) for column in columns):
            raise InputError(
                f"No input has a column {self.options.id_column!r}. Check --id-column."
            )
        if self.verdicts and not _is_cut(fits[0].given.table, known):
            _refuse_people_as_judges(*fits)
        found = align(
            parts,
            known.rows or 0,
            more_votes=more_votes,
            listed=listed,
            fitted=fitted,
            numbering=self.options.numbering,
            ids=known.keys[0].coded.array() if known.keys else None,
            keep_zeros=keep_zeros,
            partial=known.partial,
            ordered=self.ordered,
        )
        if self.options.drop_annotator and self.votes:
            found, dropped = without_annotators(found, self.options.drop_annotator, names["votes"])
            print(f"Left out {dropped:,} answers of {names['votes']}, as asked.", file=sys.stderr)
        if self.logits and fits[0].roles:
            refuse_unnamed(fits[0], _targets(found))
        if self.class_mix is None:
            return found
        known = ClassesAndIds(self.options, Classes.named(found.classes))
        mix = read_class_mix(self.class_mix, known)
        return with_class_mix(found, mix, f"The class mix {self.class_mix}")
