"""What a prior remembers of the rows that it was built from: hashes, and none of their values."""

import hashlib
from dataclasses import dataclass, field

import numpy as np

from humanprior.core.blocks import join, map_blocks
from humanprior.core.numerics import unit_rows
from humanprior.core.types import Array, Rows, Sparse
from humanprior.data import targets
from humanprior.data.leakage import (
    Sketch,
    counts_agree_too_well,
    hash_disputed_votes,
    hash_top_three,
    scramble,
    shares_rows,
    sketch_of,
)
from humanprior.data.sample import Sample

# With more rows a class than this, the labels alone give nothing away.
_FEW_ROWS_A_CLASS = 30


@dataclass(frozen=True)
class Origin:
    """`labels` is a hash of the labels in their order. Older priors have no sketches."""

    labels: str
    sketches: dict[str, Sketch] = field(default_factory=dict)


def _hash_sequence(labels: Array) -> str:
    """Hash the labels in their order, whichever way the classes are numbered."""
    _, firsts, classes = np.unique(np.maximum(labels, 0), return_index=True, return_inverse=True)
    return hashlib.sha256(firsts[classes].astype("<i8").tobytes()).hexdigest()[:16]


def _hash_features(features: Rows) -> Array:
    return join(map_blocks(lambda block, _: hash_top_three(unit_rows(block)), features))


def fingerprint(labels: Array, *, votes: Sparse | None = None, units: Rows | None = None) -> Origin:
    """Hash the rows that a prior is built from, so that a fit can tell when it meets them again."""
    sketches = {"labels": sketch_of(scramble(labels))}
    if votes is not None:
        sketches["votes"] = sketch_of(hash_disputed_votes(votes, labels))
    if units is not None:
        sketches[f"features {units.shape[1]}"] = sketch_of(_hash_features(units))
    return Origin(_hash_sequence(labels), sketches)


def _same_labels(sketch: Sketch, labels: Array, n_classes: int) -> bool:
    """Tell whether the class counts match in a way that two stratified draws would not."""
    counts, own = sketch["counts"], sketch_of(scramble(labels))
    if sketch["rows"] > _FEW_ROWS_A_CLASS * n_classes or len(np.unique(counts)) < 3:
        return False
    if all(np.array_equal(sketch[key], own[key]) for key in own):
        return True
    return len(counts) < n_classes and shares_rows(sketch, scramble(labels))


def overlaps(origin: Origin, sample: Sample, position: Array) -> bool:
    """Tell whether the sample has some of those rows. Its class i is the prior's `position[i]`."""
    sketches, votes = origin.sketches, sample.votes
    answers = [] if sample.labels is None else [sample.labels]
    answers += [] if votes is None else [np.maximum(targets.plurality(votes), 0)]
    if any(origin.labels == _hash_sequence(classes) for classes in answers):
        return True
    if "votes" in sketches and votes is not None:
        votes = votes[:, np.argsort(position)]
        hashes = (hash_disputed_votes(votes, position[classes]) for classes in answers)
        tests = shares_rows, counts_agree_too_well
        return any(test(sketches["votes"], each) for each in hashes for test in tests)
    for values in (sample.features, sample.logits):
        sketch = None if values is None else sketches.get(f"features {values.shape[1]}")
        if sketch and values is not None and shares_rows(sketch, _hash_features(values)):
            return True
    return "labels" in sketches and any(
        _same_labels(sketches["labels"], position[classes], sample.n_classes) for classes in answers
    )
