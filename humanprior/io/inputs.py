"""A user's files, joined row by row and class by class. The command and the pipeline share this."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from humanprior.core.blocks import take_rows
from humanprior.core.names import column_order, is_numbered, numbered
from humanprior.core.sample import Sample, make_sample
from humanprior.errors import InputError
from humanprior.io.reading import labels as label_files
from humanprior.io.reading import matrices
from humanprior.io.reading.files import split_name
from humanprior.io.reading.joining import Joined
from humanprior.io.reading.table import Options, word
from humanprior.priors.prior import Prior

_ROLES = ("logits", "probs", "features", "labels", "votes", "groups")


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
            dict.fromkeys(split_name(name)[0] for role in _ROLES if (name := getattr(self, role)))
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
        joined.reordered &= not listed
        # Votes are opened before the labels, which may need their class names, and joined after
        # them, since they may need the labels' ids.
        votes = joined.read_votes(self.votes) if self.votes else None
        for role in ("labels", "groups"):
            if name := getattr(self, role):
                joined.add_labels(role, name)
        if votes is not None:
            joined.add_votes(votes)
        asked, is_json = (
            self.options.id_column,
            str(self.votes).partition("::")[0].endswith(".json"),
        )
        if (
            asked not in (None, "none", "index")
            and word(str(asked)) not in joined.headings
            and not is_json
        ):
            raise InputError(f"No input has a column {asked!r}. Check --id-column.")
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
    rows = [] if matrix.ids is None else matrix.ids.values.tolist()
    wanted = numbered(len(rows)) if is_numbered(rows) else matrix.names
    if rows and wanted:
        order = column_order(rows, wanted, f"The first column of {name}")
        values = values if order is None else values[order]
    try:
        return Prior(values, matrix.names)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
