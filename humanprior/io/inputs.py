"""A user's files, joined row by row and class by class. The command and the pipeline share this."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from humanprior.core import checks, targets
from humanprior.core.answers import Answers
from humanprior.core.blocks import map_blocks, take_rows
from humanprior.core.names import column_order, fold
from humanprior.core.sample import Sample, make_sample
from humanprior.core.types import Array
from humanprior.errors import InputError, listing, warn
from humanprior.io.reading import labels as label_files
from humanprior.io.reading import matrices, vocabulary
from humanprior.io.reading.files import ArrayFile, open_file, split_name
from humanprior.io.reading.ids import Ids, check_distinct, match, rows_for
from humanprior.io.reading.matrices import Matrix
from humanprior.io.reading.table import Options, Table
from humanprior.io.reading.votes import Ballots, read_votes
from humanprior.priors.prior import Prior

ROLES = ("logits", "probs", "features", "labels", "votes", "groups")


@dataclass
class Joined:
    """The first file read sets the items. Each later one is brought into their order."""

    options: Options = field(default_factory=Options)
    classes: tuple[str, ...] | None = None
    n_classes: int | None = None
    rows: int | None = None
    ids: Ids | None = None
    values: dict[str, Any] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    answers: Answers | None = None
    unlabelled: Array | None = None

    def open(self, role: str, name: str) -> tuple[ArrayFile | Table, str | None]:
        self.sources[role] = name
        content, selector = open_file(name, role, self.classes or (), self.options)
        return matrices.settle_header(content, self.rows) if isinstance(
            content, Table
        ) else content, selector

    def name_classes(self, names: tuple[str, ...] | None) -> None:
        self.classes = self.classes or names
        self.n_classes = self.n_classes or (len(self.classes) if self.classes else None)

    def order_of(self, source: str, ids: Ids | None, length: int) -> Array | None:
        """For each item, its row in this file or -1. None where the orders are the same."""
        order = None if self.rows is None else rows_for(self.ids, ids, self.options)
        if order is None and self.rows not in (None, length):
            first = next(iter(self.sources.values()))
            raise InputError(
                f"{source} has {length} rows, but {first} has {self.rows}. Give one row for each "
                "item, in the same order, or an id column in both."
            )
        if order is None:
            self.rows, self.ids = (
                length,
                self.ids if self.ids and not self.ids.weak else ids or self.ids,
            )
        return order

    def _missing(self, order: Array) -> str:
        names = self.ids.values[order < 0] if self.ids else np.flatnonzero(order < 0)
        return f"{len(names)} items ({listing(names)})"

    def add_matrix(self, role: str, name: str) -> None:
        matrix = matrices.read_matrix(
            *self.open(role, name), name, role, self.classes, self.options
        )
        if role != "features":
            matrix = matrices.two_columns(matrix, role, self.classes, self.options.positive_class)
            matrix = matrix.in_order_of(self.classes)
            self.name_classes(matrix.names)
            self.n_classes = matrix.values.shape[-1]
        order = self.order_of(name, matrix.ids, matrix.values.shape[0])
        if order is not None and (order < 0).any():
            raise InputError(f"{name} has no row for {self._missing(order)}. Add them.")
        values = matrix.values if order is None else take_rows(matrix.values, order)
        self.values[role] = matrices.as_fractions(values) if role == "probs" else values

    def indices(self, values: Array, rows: Array, source: str) -> Array:
        """Class indices from the names or numbers given for the items at `rows`."""
        if self.n_classes is None and not label_files.are_numbers(values, None):
            self.name_classes(_classes_in(values, source))
        found = label_files.as_indices(values, source, self.classes, self.n_classes, self.options)
        if label_files.are_numbers(values, self.classes) and found.min() > 0:
            label_files.refuse_doubtful_start(found, source, self._predicted(rows), self.options)
        return found

    def _predicted(self, rows: Array) -> Array | None:
        scores = self.values.get("logits", self.values.get("probs"))
        if scores is None or len(scores.shape) != 2:
            return self.values["labels"][rows] if "labels" in self.values else None
        return np.concatenate(list(map_blocks(lambda block, _: block.argmax(axis=1), scores)))[rows]

    def add_labels(self, role: str, name: str) -> None:
        found = label_files.read_labels(*self.open(role, name), name, self.options)
        order = self.order_of(name, found.ids, len(found.values))
        rows = np.arange(len(found.values)) if order is None else np.flatnonzero(order >= 0)
        values = found.values if order is None else found.values[order[rows]]
        if order is not None and (order < 0).any():
            warn(f"{name} has no row for {self._missing(order)}, so these are left out.")
            self.unlabelled = (order < 0) | (False if self.unlabelled is None else self.unlabelled)
        indices = np.zeros(self.rows or 0, np.int64)
        indices[rows] = (
            np.unique(values, return_inverse=True)[1].ravel()
            if role == "groups"
            else self.indices(values, rows, name)
        )
        self.values[role] = indices

    def read_votes(self, name: str) -> Matrix | Ballots:
        found = read_votes(
            *self.open("votes", name), name, self.classes, self.n_classes, self.options
        )
        if isinstance(found, Matrix) and found.names and not self.classes and self.n_classes:
            warn(
                "The scores have no class names, so their columns are taken to be those of "
                f"{name}: {listing(found.names)}. If not, give --classes."
            )
        if isinstance(found, Matrix):
            self.name_classes(found.names)
            self.n_classes = self.n_classes or found.values.shape[-1]
        return found

    def add_votes(self, found: Matrix | Ballots) -> None:
        if isinstance(found, Ballots):
            self.answers = self._answers(found)
            self.values["votes"] = self.answers.counts()
            return
        votes = checks.check_votes(
            found.in_order_of(self.classes).values, self.n_classes, found.source
        )
        order = self.order_of(found.source, found.ids, votes.shape[0])
        self._report_unvoted(order, found.source)
        self.values["votes"] = (
            votes if order is None else targets.scale_rows(votes[np.maximum(order, 0)], order >= 0)
        )

    def _report_unvoted(self, order: Array | None, source: str) -> None:
        if order is not None and (order < 0).any():
            warn(f"{source} has no row for {self._missing(order)}.")

    def _answers(self, ballots: Ballots) -> Answers:
        if self.n_classes is None:
            self.name_classes(
                None
                if label_files.are_numbers(ballots.without_gaps(None).answer, None)
                else _classes_in(ballots.answer, ballots.source)
            )
        ballots = ballots.without_gaps(self.classes)
        if ballots.is_long and ballots.ids and self.rows is not None:
            row_of = match(self._items_for(ballots.ids), ballots.ids)
            order = np.where(np.isin(np.arange(self.rows), row_of), 0, -1)
        else:
            found = self.order_of(ballots.source, ballots.ids, ballots.n_items)
            order = np.arange(ballots.n_items) if found is None else found
            row_of = np.full(ballots.n_items, -1)
            row_of[order[order >= 0]] = np.flatnonzero(order >= 0)
        self._report_unvoted(order, ballots.source)
        keep = row_of[ballots.item] >= 0
        rows = row_of[ballots.item[keep]]
        chosen = self.indices(ballots.answer[keep], rows, ballots.source)
        extras = (None if x is None else x[keep] for x in (ballots.annotator, ballots.age_days))
        width = self.n_classes or 1 + int(max(chosen.max(), np.max(self.values.get("labels", 0))))
        return Answers((self.rows or 0, width), rows, chosen, ballots.count[keep], *extras)

    def _items_for(self, wanted: Ids) -> Ids:
        """A long table's items are row numbers where the other files have no ids."""
        if self.ids is not None:
            check_distinct(self.ids)
            return self.ids
        rows, numbers = self.rows or 0, set(wanted.values.tolist())
        if not all(text.isdecimal() for text in numbers):
            raise InputError(
                f"{wanted.source} names its items ({listing(wanted.values, 3)}), but the other "
                "files have no ids. Add an id column to the scores or the labels."
            )
        first = int("0" not in numbers and str(rows) in numbers)
        if "0" not in numbers:
            warn(
                f"The items of {wanted.source} are taken as row numbers that count from {first}. "
                "If not, add an id column to the scores."
            )
        return Ids("the row numbers", "row", (first + np.arange(rows)).astype(str))


def _classes_in(names: Array, source: str) -> tuple[str, ...]:
    """With nothing else to go by: the names that occur, sorted, each in its commonest spelling."""
    distinct, counts = np.unique(np.array(names.tolist(), dtype=str), return_counts=True)
    spelling = {
        fold(name): name for name in distinct[np.argsort(counts, kind="stable")].tolist() if name
    }
    if doubtful := vocabulary.GAPS & set(spelling):
        raise InputError(
            f"{spelling[min(doubtful)]!r} in {source} could be a class or a gap. List the classes "
            "(--classes)."
        )
    return tuple(sorted(spelling.values()))


@dataclass(frozen=True)
class Files:
    """Each is a path, or `path::selector` to pick a key or columns."""

    logits: str | None = None
    probs: str | None = None
    labels: str | None = None
    votes: str | None = None
    features: str | None = None
    groups: str | None = None
    classes: str | None = None
    options: Options = field(default_factory=Options)

    def paths(self) -> list[Path]:
        return list(
            dict.fromkeys(split_name(name)[0] for role in ROLES if (name := getattr(self, role)))
        )

    def read(self, fitted_classes: Sequence[str] | None = None) -> Joined:
        joined, listed = (
            Joined(self.options),
            self.classes and label_files.read_classes(self.classes),
        )
        joined.name_classes(listed or (tuple(fitted_classes) if fitted_classes else None))
        for role in ("logits", "probs", "features"):
            if name := getattr(self, role):
                joined.add_matrix(role, name)
        # Votes are opened before the labels, which may need their class names, and joined after
        # them, since they may need the labels' ids.
        votes = joined.read_votes(self.votes) if self.votes else None
        for role in ("labels", "groups"):
            if name := getattr(self, role):
                joined.add_labels(role, name)
        if votes is not None:
            joined.add_votes(votes)
        if (
            listed
            and fitted_classes
            and column_order(listed, fitted_classes, str(self.classes)) is not None
        ):
            raise InputError(
                f"{self.classes} lists the calibrator's classes in another order: "
                f"{listing(fitted_classes)}. Put the names in the scores' header instead."
            )
        if joined.unlabelled is not None:
            keep = np.flatnonzero(~joined.unlabelled)
            joined.values = {
                k: v[keep] if k == "votes" else take_rows(v, keep) for k, v in joined.values.items()
            }
            joined.answers = joined.answers and joined.answers.take(keep)
            joined.ids = joined.ids and replace(joined.ids, values=joined.ids.values[keep])
        return joined


def sample_of(joined: Joined, keep_zeros: bool = False) -> Sample:
    return make_sample(
        **joined.values, classes=joined.classes, sources=joined.sources, keep_zeros=keep_zeros
    )


def read_prior_matrix(name: str, options: Options) -> Prior:
    """A K×K table. Rows that have names are put in the order of the columns."""
    joined = Joined(options)
    matrix = matrices.read_matrix(*joined.open("prior", name), name, "probs", None, options)
    values = matrices.as_fractions(matrix.values[:])
    if matrix.names and matrix.ids and not matrix.ids.weak:
        order = column_order(
            matrix.ids.values.tolist(), matrix.names, f"The first column of {name}"
        )
        values = values if order is None else values[order]
    try:
        return Prior(values, matrix.names)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
