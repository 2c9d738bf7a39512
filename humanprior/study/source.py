"""What a study is built from, whether it began as images or as stored scores."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from humanprior.core.types import Array, Sparse
from humanprior.data.targets import Answers

# A backbone is calibrated, a rival is scored as it is, and an encoder only gives embeddings.
Role = Literal["backbone", "encoder", "rival"]


@dataclass(frozen=True)
class Source:
    """A source holds the held-out rows' targets, and each model's outputs on those rows."""

    classes: tuple[str, ...]
    # For each row its label, or else its plurality vote, or else -1.
    labels: Array
    votes: Sparse | None
    # `arrays(model, name)` gives one of a model's arrays, such as "test_logits", or None.
    arrays: Callable[[str, str], Any]
    training_votes: tuple[Array, Array] | None = None
    answers: Answers | None = None
    # The columns of the table of annotators, if the crowd model has been fitted already.
    annotators: dict[str, Array] | None = None
    models: Mapping[str, Role] = field(default_factory=dict)
    has_labels: bool = True
    # Whether models gave the votes, and not people.
    simulated_votes: bool = False
    # Each row's level of corruption, from 0, where the data set has such levels.
    severity: Array | None = None
    # The name of each class's group, where the data set has groups of its own.
    class_groups: Array | None = None
    # An integer for each row, equal for rows that must share a fold and a side of each split.
    groups: Array | None = None
