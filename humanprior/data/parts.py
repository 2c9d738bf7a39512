"""The inputs of alignment, each in its own order, and the columns a calibrator expects."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from humanprior.core.types import Array
from humanprior.data.names import Classes

# The roles that give a model's output, of which an input has one.
SCORES = ("logits", "probs", "verdicts")


@dataclass(frozen=True)
class Part:
    """One input, in its own order: a matrix, or `Coded` labels, groups or single answers."""

    source: str
    values: Any
    # For each row, its item or -1. None where the rows go by order.
    rows: Array | None = None
    # What the input itself calls its columns, or its numbered labels.
    classes: Classes = Classes()
    # False where the columns' order is ours, since each row listed the classes in its own.
    in_order: bool = True
    joined_by_id: bool = False
    # Of single answers, where known.
    count: Array | None = None
    annotator: Array | None = None
    age_days: Array | None = None


class Judges(NamedTuple):
    """Whose verdicts stand in for scores."""

    names: tuple[str, ...]
    # The lowest and the highest grade, where they grade more finely than the two classes do.
    scale: tuple[float, float] | None = None

    @classmethod
    def stored(cls, values: Any) -> "Judges | None":
        """Restore what JSON has turned into lists."""
        return cls(*(x and tuple(x) for x in values)) if values else None


@dataclass(frozen=True)
class FittedColumns:
    """The columns that a calibrator was fitted on."""

    classes: Classes
    features: tuple[str, ...] | None = None
    judges: Judges | None = None
    ordered: bool = False


def opinion_role(number: int) -> str:
    return f"opinion {number}"


def is_opinion(role: str) -> bool:
    return role.startswith("opinion ")


def scores_of(parts: Mapping[str, Part]) -> Part | None:
    return parts.get("logits", parts.get("probs"))
