"""What the sources of stored scores share: no images, and every model's outputs from files."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from humanprior.core.blocks import take_rows
from humanprior.core.errors import InputError, listing
from humanprior.core.numerics import centre, relative_logits
from humanprior.core.types import Array, Rows
from humanprior.data import targets
from humanprior.data.align import align
from humanprior.data.names import Classes, numbered
from humanprior.data.sample import Sample
from humanprior.reader.datasets import Dataset, Prepared, target_arrays
from humanprior.reader.formats.table import Column
from humanprior.reader.inputs import read_file
from humanprior.reader.roles.known import Known, Options
from humanprior.vision.specs import Role


class StoredScores(Dataset):
    """A data set of this kind gives each model's outputs, so nothing is extracted."""

    def roles(self) -> dict[str, Role]:
        """Return the role of each model that `study.models` may name."""
        raise NotImplementedError

    @property
    def has_severities(self) -> bool:
        """Whether its rows come at several levels of corruption, for the shift experiment."""
        return False


def read_beside(first: Sample, name: str, role: str, options: Options) -> Array:
    """Read another file's logits or features, in the row and class order of `first`."""
    n_items, n_classes = first.logits.shape
    classes = Classes.named(first.classes) if first.classes else Classes(count=n_classes)
    keys = [] if first.ids is None else [Column(first.ids, options.id_column or "id")]
    known = Known(options, classes, rows=n_items, source="the first model's scores", keys=keys)
    part = read_file(name, role, known).reading.part
    if part.rows is not None:
        if lacking := np.setdiff1d(np.arange(n_items), part.rows).tolist():
            ids = listing(keys[0].coded.array()[lacking]) if keys else listing(lacking)
            raise InputError(f"{name} has no row for {len(lacking)} items ({ids}). Add them.")
        rows = np.argsort(part.rows, kind="stable")[-n_items:]
        part = replace(part, values=take_rows(part.values, rows), rows=None)
    found = align({role: part}, n_items, listed=classes)
    values: Rows = found.features if role == "features" else found.logits  # type: ignore[assignment]
    return np.asarray(values[:])


def prepared(
    found: Sample, logits: Mapping[str, Array], features: Mapping[str, Array], **more: Array
) -> Prepared:
    """Build the stores from the targets in `found`, and from each model's outputs.

    A model without features has its logits as an embedding.
    """
    n_classes = next(iter(logits.values())).shape[1]
    labels = targets.plurality(found.votes) if found.labels is None else found.labels
    arrays = {"classes": np.array(found.classes or numbered(n_classes)), "labels": labels, **more}
    arrays |= target_arrays(found)
    embeddings = {name: relative_logits(centre(z)) for name, z in logits.items()} | dict(features)
    scores = {name: {"test_features": values} for name, values in embeddings.items()}
    for name, values in logits.items():
        scores[name] |= {"test_logits": values, "classes": arrays["classes"]}
    for own in scores.values() if found.ids is not None else ():
        own["test_ids"] = np.asarray(found.ids)
    return Prepared({}, arrays, scores=scores, has_labels=found.labels is not None)
