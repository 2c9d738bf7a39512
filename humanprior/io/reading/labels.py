"""Labels and class lists."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from humanprior.core.checks import check_classes, check_labels
from humanprior.core.names import class_indices, find_classes
from humanprior.core.types import Array
from humanprior.errors import InputError, listing
from humanprior.io.reading import vocabulary
from humanprior.io.reading.files import ArrayFile, open_file, split_name
from humanprior.io.reading.ids import Ids, find_ids, ids_beside, is_index
from humanprior.io.reading.numbers import NUMBER
from humanprior.io.reading.table import Column, Options, Table, word
from humanprior.io.reading.text import read_text


@dataclass(frozen=True)
class Labels:
    """Numbers or names, as the file has them."""

    source: str
    values: Array
    ids: Ids | None = None
    # The names that the file itself gives its numbers.
    classes: Array | None = None


def _listed(table: Table, selector: str | None) -> list[str]:
    """A table's names, in the order of its column of class numbers if it has one."""
    if table.doubtful_header and table.columns[0].is_text:
        table = table.without_first_row()
    columns = (
        table.select(selector)
        if selector
        else [c for c in table.columns if c.is_text] or table.columns
    )
    if len(columns) > 1:
        raise InputError(
            f"{table.source} has several columns. Pick the one with the names: "
            f"{table.source}::COLUMN."
        )
    names = columns[0].texts()
    for column in sorted(table.columns, key=is_index):
        if (
            column is not columns[0]
            and column.is_whole
            and column.is_distinct
            and not column.is_text
        ):
            return list(names[np.argsort(table.numbers([column])[:, 0])])
    return list(names)


def read_classes(name: str) -> tuple[str, ...]:
    """One name on each line, a JSON list or index map, or a table's column."""
    path, selector = split_name(name)
    if selector is None and path.suffix.lower() in (".txt", ".names", ""):
        names = [line.strip() for line in read_text(path).split("\n") if line.strip()]
    elif path.suffix.lower() == ".json":
        try:
            names = json.loads(read_text(path))
            names = (
                [names[str(i)] for i in range(len(names))] if isinstance(names, dict) else [*names]
            )
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise InputError(
                f'{path} must hold a list of names, or a map such as {{"0": "cat"}}.'
            ) from error
    else:
        content, selector = open_file(name, "classes", (), Options())
        names = (
            list(content.values[:].ravel())
            if isinstance(content, ArrayFile)
            else _listed(content, selector)
        )
    if len(names) < 2:
        raise InputError(f"{path} lists {len(names)} classes. Give at least two, one on each line.")
    try:
        return check_classes(names)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_labels(
    content: ArrayFile | Table, selector: str | None, source: str, options: Options
) -> Labels:
    if isinstance(content, ArrayFile):
        values = np.asarray(content.values[:])
        is_one_hot = values.ndim == 2 and values.shape[1] > 1 and values.dtype.kind in "fiub"
        if is_one_hot and ((values == 0) | (values == 1)).all() and (values.sum(axis=1) == 1).all():
            values = values.argmax(axis=1)
        return Labels(source, values, ids_beside(content, source, options), content.classes)
    ids, columns = find_ids(content, options)
    if selector is not None:
        columns = content.select(selector)
    elif len(columns) != 1:
        columns = (
            list(filter(None, [content.find(vocabulary.LABELS)])) or columns or content.columns
        )
    if len(columns) != 1:
        raise InputError(
            f"{source} has several columns ({listing(c.name or c.position for c in columns)}). "
            f"Pick the labels: {source.partition('::')[0]}::COLUMN."
        )
    texts = columns[0].texts()
    if (texts == "").any():
        raise InputError(
            f"{source}, {content.place(int((texts == '').argmax()))}: the label is empty. Fill it "
            "in, or drop that row."
        )
    return Labels(source, texts, ids)


def as_indices(
    values: Array,
    source: str,
    classes: Sequence[str] | None,
    n_classes: int | None,
    options: Options,
) -> Array:
    """Names are looked up. Numbers are names too if the classes are called so, and else indices."""
    by_value = classes and all(NUMBER.fullmatch(x) or word(x) in ("true", "false") for x in classes)
    if values.dtype.kind in "fiub" and by_value:
        values = Column(0, None, values.ravel()).texts()
    if values.dtype.kind in "UT":
        distinct, inverse = np.unique(
            np.array(values.tolist(), dtype=str).ravel(), return_inverse=True
        )
        if classes and (found := find_classes(distinct.tolist(), classes)).min() >= 0:
            return found[inverse]
        # "3.0" and "class_3" are both 3.
        plain = [
            re.sub(r"(?i)^(?:class[ _]?)?(\d+)(?:[.,]0*)?$", r"\1", x) for x in distinct.tolist()
        ]
        numeric = [bool(NUMBER.fullmatch(text)) for text in plain]
        if classes and (find_classes(plain, classes) >= 0).all():
            return find_classes(plain, classes)[inverse]
        if classes and not all(numeric):
            return class_indices(values, classes, source)
        if {word(text) for text in plain} <= {"true", "false"}:
            return np.array([word(text) == "true" for text in plain], dtype=np.int64)[inverse]
        try:
            values = np.array([float(text.replace(",", ".")) for text in plain])[inverse]
        except ValueError:
            values = distinct[np.argsort(numeric, kind="stable")]
    if options.first_label and values.dtype.kind in "fiu":
        if (values == 0).any():
            raise InputError(
                f"{source} has a class 0, but --first-label is 1. Number all files alike."
            )
        values = values.astype(float) - options.first_label
    return check_labels(values, n_classes, source)


def refuse_doubtful_start(
    indices: Array, source: str, predicted: Array | None, options: Options
) -> None:
    """Numbers without a 0 may count from 1. Predictions can clear them, by agreeing as they are."""
    if options.first_label is not None or not indices.size or indices.min() == 0:
        return
    if predicted is None or np.sum(indices - 1 == predicted) > np.sum(indices == predicted):
        raise InputError(
            f"{source} has no class 0, so it may count from 1. Say which: --first-label 1 or "
            "--first-label 0."
        )


def are_numbers(values: Array, classes: Sequence[str] | None) -> bool:
    """Whether `as_indices` takes these for indices."""
    first = str(values.flat[0]) if values.size else ""
    return bool(NUMBER.fullmatch(first)) and not (classes and all(map(NUMBER.fullmatch, classes)))
