"""The tables that come with a user's images, through the same reader as the command's files."""

from collections.abc import Sequence

import numpy as np

from humanprior.core.types import Array
from humanprior.errors import InputError
from humanprior.io.reading.files import open_file
from humanprior.io.reading.ids import Ids
from humanprior.io.reading.joining import Joined
from humanprior.io.reading.labels import Labels, read_labels
from humanprior.io.reading.table import Options


def read_image_table(name: str, options: Options) -> tuple[list[str], Labels]:
    """Each image's path, and the labels as the file has them."""
    content, selector = open_file(name, "labels", (), options)
    labels = read_labels(content, selector, name, options)
    if labels.ids is None or labels.ids.weak:
        raise InputError(
            f"{name} needs a column of image paths. Call it path, beside one called label."
        )
    return labels.ids.values.tolist(), labels


def read_image_votes(
    name: str, images: Sequence[str], labels: Array, classes: Sequence[str], options: Options
) -> dict[str, Array]:
    """The arrays of the targets store. Votes are joined on the image's path or file name."""
    ids = Ids("the test images", "path", np.array(images))
    joined = Joined(
        options,
        tuple(classes),
        len(classes),
        len(images),
        ids,
        {"labels": labels},
        {"images": ids.source},
    )
    found = joined.read_votes(name)
    if found.ids is None or found.ids.weak:
        raise InputError(
            f"{name} does not say which image each row is for. Add a column called path."
        )
    joined.add_votes(found)
    answers = {} if joined.answers is None else joined.answers.arrays()
    return {"votes": joined.values["votes"].toarray()} | {
        f"answer_{k}": v for k, v in answers.items()
    }
