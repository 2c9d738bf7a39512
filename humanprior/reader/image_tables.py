"""The tables that come with a user's images, through the same reader as the command's files."""

from collections.abc import Sequence

import numpy as np

from humanprior.core.types import Array, Sparse
from humanprior.data.coded import Coded
from humanprior.data.names import Classes
from humanprior.data.parts import Part
from humanprior.errors import InputError
from humanprior.reader.formats.table import Column
from humanprior.reader.inputs import Files, read_file
from humanprior.reader.roles.ids import looks_like_files
from humanprior.reader.roles.known import Known, Options


def read_image_table(name: str, classes: Classes, options: Options) -> tuple[list[str], Array]:
    """Each image's path, and its label as the file has it."""
    reading, _ = read_file(name, "labels", Known(options, classes))
    if (paths := next(filter(looks_like_files, reading.keys), None)) is None:
        raise InputError(f"{name} needs a column of image paths, beside one of labels.")
    return paths.coded.array().tolist(), reading.part.values.array()


def read_image_votes(
    name: str, images: Sequence[str], labels: Array, classes: Classes, options: Options
) -> dict[str, Array]:
    """The arrays of the targets store. Votes are joined on the image's path or file name."""
    paths = Column(np.array(images, object), "path")
    known = Known(options, classes, True, len(images), "the test images", [paths], needs_ids=True)
    given = {"labels": Part("the labels", Coded(list(classes.names or ()), labels))}
    found = Files(votes=name, options=options).read(known=known, given=given)
    votes: Sparse = found.votes
    answers = {} if found.answers is None else found.answers.arrays()
    return {"votes": votes.toarray()} | {f"answer_{k}": v for k, v in answers.items()}
