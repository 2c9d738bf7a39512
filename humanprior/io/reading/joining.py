"""Bring each file's rows and classes into the order of the first."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from humanprior.core import checks, targets
from humanprior.core.answers import Answers
from humanprior.core.blocks import map_blocks, take_rows
from humanprior.core.names import fold, numbered
from humanprior.core.sample import doubtful_positions
from humanprior.core.types import Array
from humanprior.errors import InputError, listing, warn
from humanprior.io.reading import labels as label_files
from humanprior.io.reading import matrices, vocabulary
from humanprior.io.reading.files import ArrayFile, open_file
from humanprior.io.reading.ids import Ids, check_distinct, match, rows_for
from humanprior.io.reading.matrices import Matrix
from humanprior.io.reading.table import Options, Table, word
from humanprior.io.reading.votes import Ballots, read_votes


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
    rows_from: str = "the other input"
    headings: set[str] = field(default_factory=set)
    # The scores' columns were moved into a calibrator's order, so a bare position is ambiguous.
    reordered: bool = False

    def open(self, role: str, name: str) -> tuple[ArrayFile | Table, str | None]:
        self.sources[role] = name
        content, selector = open_file(name, role, self.classes or (), self.options)
        if isinstance(content, ArrayFile):
            return content, selector
        self.headings |= {word(column.name or "") for column in content.columns}
        return matrices.settle_header(content, self.rows), selector

    def name_classes(self, names: tuple[str, ...] | None) -> None:
        self.classes = self.classes or names
        self.n_classes = self.n_classes or (len(self.classes) if self.classes else None)

    def order_of(self, source: str, ids: Ids | None, length: int) -> Array | None:
        """For each item, its row in this file or -1. None where the orders are the same."""
        order = None if self.rows is None else rows_for(self.ids, ids, self.options)
        if order is None and self.rows not in (None, length):
            layout = " If it has a row for each vote, add --votes-layout long."
            raise InputError(
                f"{source} has {length} rows, but {self.rows_from} has {self.rows}. Give one row "
                "for each item, in the same order, or an id column in both."
                + layout
                * (source == self.sources.get("votes") and length > (self.rows or 0))
            )
        if self.rows is None:
            self.rows, self.rows_from = length, source
        if order is None and (self.ids is None or self.ids.weak):
            self.ids = ids or self.ids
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
            ordered = matrix.in_order_of(self.classes)
            matrix, self.reordered = ordered, ordered is not matrix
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
        if self.reordered and label_files.are_numbers(values, self.classes):
            raise doubtful_positions(source)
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
        if found.classes is not None and role == "labels" and values.dtype.kind in "fiu":
            self.name_classes(checks.check_classes(found.classes.tolist(), self.n_classes))
            values = found.classes.astype(str)[
                label_files.as_indices(values, name, None, len(found.classes), self.options)
            ]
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
        if self.reordered and not found.names:
            raise doubtful_positions(found.source)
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
        rows, numbers = self.rows or 0, set(wanted.values.tolist())
        if self.ids and not (self.ids.weak and self.ids.values.tolist() == list(numbered(rows))):
            check_distinct(self.ids)
            return self.ids
        if not all(text.isdecimal() for text in numbers):
            raise InputError(
                f"{wanted.source} names its items ({listing(wanted.values, 3)}), but the other "
                "files have no ids. Add an id column to the scores or the labels."
            )
        first = int("0" not in numbers and str(rows) in numbers)
        if "0" not in numbers and not first:
            raise InputError(
                f"The items of {wanted.source} could be row numbers from 0 or from 1. Add an id "
                "column to the scores, or a row with an empty label for item 0 or the last item."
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
