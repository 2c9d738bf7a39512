"""The tables that are no part of a sample: a prior's matrix, and those that list images."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from humanprior.core.errors import InputError, listing
from humanprior.core.findings import warn
from humanprior.core.types import Array
from humanprior.data.names import Classes, column_order, is_numbered, numbered
from humanprior.data.sample import Sample
from humanprior.reader.formats.files import open_file
from humanprior.reader.formats.nested import spread_columns
from humanprior.reader.formats.table import Column, Grid
from humanprior.reader.header import table_below
from humanprior.reader.inputs import Files, read_file
from humanprior.reader.joins import looks_like_files
from humanprior.reader.known import ClassesAndIds, Options
from humanprior.reader.selectors import select, which_column


def read_prior_matrix(name: str, options: Options) -> tuple[Array, Sequence[str] | None]:
    """Read a K×K table and its classes. Rows and columns are each put in order by their names."""
    _, reading = read_file(name, "probs", ClassesAndIds(replace(options, id_column=None)), "prior")
    values, columns = reading.part.values[:], reading.part.classes.names
    rows = reading.keys[0].coded.array().tolist() if reading.keys else []
    if columns and is_numbered(columns):
        values, columns = values[:, column_order(columns, numbered(len(columns)), name)], None
    wanted = numbered(len(rows)) if is_numbered(rows) else columns
    order = column_order(rows, wanted, f"The first column of {name}") if rows and wanted else None
    return values if order is None else values[order], columns


def read_image_paths(name: str, is_image: Callable[[str], bool]) -> tuple[list[str], list[Column]]:
    """Read the one column that names images, and return the other columns too."""
    content, selector = open_file(name, ())
    if isinstance(content, Grid):  # Whatever lies above the first image is a title or the header.
        above = next((i for i, row in enumerate(content.head) if any(map(is_image, row))), 0)
        content = table_below(content, above)
    table = spread_columns(content)
    chosen = select(table, selector)
    columns = chosen.columns or chosen.roles.get("item")
    columns = columns or [
        c for c in table.columns if c.is_text and any(map(is_image, c.coded.texts))
    ]
    if not columns:
        keys = listing(column.key for column in table.columns)
        raise InputError(f"{name} has no column of image paths. Its columns are {keys}.")
    if len(columns) > 1:
        raise which_column(table, "the image paths", columns)
    return columns[0].coded.array().tolist(), table.others(columns[0])


def read_image_table(name: str, classes: Classes, options: Options) -> tuple[list[str], Array]:
    """Each image's path, and its label as the file has it."""
    _, reading = read_file(name, "labels", ClassesAndIds(options, classes))
    if (paths := next(filter(looks_like_files, reading.keys), None)) is None:
        raise InputError(f"{name} needs a column of image paths, beside one of labels.")
    labels = reading.part.values.array()
    if unlabelled := paths.coded.array()[labels == ""].tolist():
        warn(
            "unlabelled-rows",
            f"{name} has no label for {listing(unlabelled)}, so these are left out.",
        )
    return paths.coded.array()[labels != ""].tolist(), labels[labels != ""]


def read_image_targets(files: Files, images: Sequence[str], classes: Classes) -> Sample:
    """Read votes and groups, which are joined on the image's path or file name."""
    paths, is_listed = Column(np.array(images, object), "path"), bool(classes.names)
    known = ClassesAndIds(
        files.options, classes, is_listed, len(images), "the test images", [paths]
    )
    return files.read(known=replace(known, needs_ids=True, partial=True))
