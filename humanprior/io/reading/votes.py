"""Votes as counts, as one column for each annotator, or as a long table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from humanprior.core.names import find_classes, fold
from humanprior.core.types import Array
from humanprior.errors import InputError, listing, warn
from humanprior.io.reading import vocabulary
from humanprior.io.reading.files import ArrayFile
from humanprior.io.reading.ids import Ids, find_ids, ids_beside
from humanprior.io.reading.matrices import Matrix, class_columns, read_matrix
from humanprior.io.reading.table import Column, Options, Table, word

LAYOUTS = ("counts", "annotators", "long")


@dataclass(frozen=True)
class Ballots:
    """Single answers, still as text. `item` is a row of the file, or of `ids` if it has any."""

    source: str
    n_items: int
    ids: Ids | None
    item: Array
    answer: Array
    annotator: Array | None
    count: Array
    age_days: Array | None = None
    is_long: bool = False

    def without_gaps(self, classes: Sequence[str] | None) -> "Ballots":
        distinct, inverse = np.unique(self.answer, return_inverse=True)
        named = find_classes(distinct.tolist(), classes or ()) >= 0
        gap = np.array([fold(text) in vocabulary.GAPS for text in distinct.tolist()]) & ~named
        keep = ~gap[inverse]
        if not keep.any():
            raise InputError(f"{self.source} holds no vote at all. Check the file.")
        kept = {
            key: value[keep] for key, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        return replace(self, **kept)


def _ages(column: Column | None) -> Array | None:
    """Days before the latest answer, from ISO dates or Unix seconds. None for other forms."""
    if column is None:
        return None
    import pandas as pd

    if column.is_text:
        times = pd.to_datetime(column.texts(), format="ISO8601", utc=True, errors="coerce")
    else:
        times = pd.to_datetime(
            pd.to_numeric(column.texts(), errors="coerce"), unit="s", errors="coerce"
        )
    return None if times.isna().all() else np.asarray((times.max() - times) / pd.Timedelta(days=1))


def _is_verdict(column: Column) -> bool:
    return bool(vocabulary.VERDICTS.search(word(column.name or "")))


def _refuse_second_answer(table: Table, answer: Column, others: list[Column]) -> None:
    """A column with the same values may be the real answers, and `answer` the true label."""
    values = set(answer.texts()) - {""}
    for column in others:
        theirs = set(column.texts()) - {""}
        if 2 * len(values & theirs) > len(values | theirs) and not _is_verdict(column):
            raise InputError(
                f"In {table.source}, the answers could be {answer.title} or {column.title}. Pick "
                f"the columns: {table.source}::ITEM,ANNOTATOR,LABEL."
            )


def _long(table: Table, selector: str | None, options: Options) -> Ballots:
    joining = replace(options, id_column=None) if options.id_column == "none" else options
    ids, rest = find_ids(table, joining, repeats=True)
    who, answer = table.find(vocabulary.ANNOTATORS), table.find(vocabulary.ANSWERS)
    # A row that names its annotator is one answer, whatever else it counts.
    counted = None if who or selector else table.find(vocabulary.COUNTS)
    if selector is not None or table.columns[0].name is None:
        item, *rest = table.columns if selector is None else table.select(selector)
        ids = Ids(table.source, item.name or "id", item.texts())
        who = rest[0] if len(rest) == 2 else None
        answer = rest[-1] if len(rest) in (1, 2) else None
    elif answer is not None:
        _refuse_second_answer(
            table, answer, [c for c in rest if all(c is not x for x in (answer, who, counted))]
        )
    if ids is None or ids.weak or answer is None:
        raise InputError(
            f"{table.source} needs columns for the item and the label. Pick them in this order: "
            f"{table.source}::ITEM,ANNOTATOR,LABEL."
        )
    if (ids.values == "").any():
        raise InputError(
            f"{table.source}, {table.place(int((ids.values == '').argmax()))}: the item is empty. "
            "Fill it in on every row."
        )
    distinct, item_of = np.unique(ids.values, return_inverse=True)
    annotators = None if who is None else who.texts()
    if annotators is not None and (
        again := len(item_of) - len(set(zip(item_of, annotators, strict=True)))
    ):
        warn(
            f"In {table.source}, {again} answers repeat an annotator's item. Each counts as a vote."
        )
    counts = (
        np.ones(len(table)) if counted is None else table.numbers([counted], 0)[:, 0].astype(float)
    )
    ages = _ages(table.find(vocabulary.TIMES))
    return Ballots(
        table.source,
        len(distinct),
        replace(ids, values=distinct),
        item_of,
        answer.texts(),
        annotators,
        counts,
        ages,
        True,
    )


def _by_annotator(table: Table, ids: Ids | None, columns: list[Column]) -> Ballots:
    answers = np.column_stack([column.texts() for column in columns])
    item, annotator = np.indices(answers.shape).reshape(2, -1)
    return Ballots(
        table.source, len(table), ids, item, answers.ravel(), annotator, np.ones(answers.size)
    )


def _is_long(table: Table, ids: Ids | None, n_classes: int | None) -> bool:
    """Its items repeat. With no header, they are a first column too varied to be classes."""
    first = table.columns[0]
    if first.name is None:
        many = len(np.unique(first.cells)) > 2 * (n_classes or np.inf)
        return (
            len(table.columns) in (2, 3)
            and many
            and not first.is_distinct
            and table.columns[-1].is_text
        )
    if ids is None or ids.weak or not table.find(vocabulary.ANSWERS):
        return False
    return bool(table.find(vocabulary.ANNOTATORS)) or len(np.unique(ids.values)) < len(table)


def _layout(
    table: Table,
    ids: Ids | None,
    columns: list[Column],
    classes: Sequence[str] | None,
    n_classes: int | None,
) -> str:
    numeric = [c for c in class_columns(columns, "votes", classes, picked=False) if not c.is_text]
    names = [column.name or "" for column in numeric]
    if classes and len(names) > 1 and (find_classes(names, classes) >= 0).all():
        return "counts"
    if _is_long(table, ids, n_classes):
        return "long"
    if _each_an_annotator(columns) or (len(numeric) < 2 and any(c.is_text for c in columns)):
        return "annotators"
    values = table.numbers(numeric, 0) if numeric else np.zeros((1, 1))
    limit = n_classes or values.shape[1]
    could_be_answers = (values == values.round()).all() and values.max() <= limit
    like_counts = np.ptp(values.sum(axis=1)) == 0 or (limit > 3 and np.mean(values == 0) > 0.5)
    if not could_be_answers or (values.shape[1] == limit and like_counts):
        return "counts"
    raise InputError(
        f"The {values.shape[1]} columns of {table.source} could be counts by class or answers by "
        f"annotator. Say which: --votes-layout {', '.join(LAYOUTS)}."
    )


def _each_an_annotator(columns: list[Column]) -> list[Column]:
    found = [
        c
        for c in columns
        if vocabulary.ONE_ANNOTATOR.fullmatch(word(c.name or ""))
        and not c.is_called(vocabulary.HEADINGS)
        and not _is_verdict(c)
    ]
    return found if 2 * len(found) > len(columns) else []


def read_votes(
    content: ArrayFile | Table,
    selector: str | None,
    source: str,
    classes: Sequence[str] | None,
    n_classes: int | None,
    options: Options,
) -> Matrix | Ballots:
    if isinstance(content, ArrayFile):
        if options.votes_layout in (None, "counts") and content.values.dtype.kind != "U":
            return read_matrix(content, None, source, "votes", classes, options)
        values = np.asarray(content.values[:]).reshape(content.values.shape[0], -1)
        table = Table(source, [Column(i, None, column) for i, column in enumerate(values.T)])
        if options.votes_layout == "long":
            return _long(table, None, options)
        return _by_annotator(table, ids_beside(content, source, options), table.columns)
    ids, columns = find_ids(content, options, repeats=True)
    columns = columns if selector is None else content.select(selector)
    if not columns:
        raise InputError(f"{source} has no columns of votes. Check the file.")
    layout = options.votes_layout or _layout(content, ids, columns, classes, n_classes)
    if layout == "counts":
        return read_matrix(content, selector, source, "votes", classes, options)
    if layout == "long":
        return _long(content, selector, options)
    return _by_annotator(
        content, ids, columns if selector else _annotators(content, columns, classes)
    )


def _annotators(table: Table, columns: list[Column], classes: Sequence[str] | None) -> list[Column]:
    """Without the true label and any remarks that sit beside the answers."""

    def answers(column: Column) -> bool:
        texts = [
            text for text in np.unique(column.texts()).tolist() if fold(text) not in vocabulary.GAPS
        ]
        named = (
            not (classes and texts and column.is_text) or (find_classes(texts, classes) >= 0).any()
        )
        return bool(named) and not column.is_called(vocabulary.NOTES) and not _is_verdict(column)

    kept = _each_an_annotator(columns) or [*filter(answers, columns)] or columns
    if others := [column.title for column in columns if all(column is not c for c in kept)]:
        warn(
            f"In {table.source}, these are not read as annotators: {listing(others)}. To choose, "
            "use FILE::COLUMNS."
        )
    return kept
