"""Work question by question. This is the one wrapper: all else knows only a single question."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from humanprior.core.errors import InputError, listing
from humanprior.core.findings import collecting, tell
from humanprior.core.types import Array
from humanprior.data.names import free_name, slug

T = TypeVar("T")
U = TypeVar("U")

# The name of the question, where there is only one.
ONLY = ""
# The classes of each label of a multi-label task.
NO_YES = ("no", "yes")


@contextmanager
def about(question: str) -> Iterator[None]:
    """Lead the block's findings and errors with the question's name."""
    if question == ONLY:
        yield
        return
    try:
        with collecting() as findings:
            yield
    except InputError as error:
        raise type(error)(f"For {question!r}: {error}") from None
    finally:
        tell(finding.about(f"For {question!r}") for finding in findings)


@dataclass(frozen=True)
class Questions(Generic[T]):
    """Something for each question, by its name. With `multi_label`, each is a label."""

    parts: Mapping[str, T]
    multi_label: bool = False

    @classmethod
    def one(cls, part: T) -> "Questions[T]":
        return cls({ONLY: part})

    @property
    def are_several(self) -> bool:
        """Whether the questions have names. There may still be only one."""
        return ONLY not in self.parts

    @property
    def first(self) -> T:
        return next(iter(self.parts.values()))

    def part(self, question: str) -> T:
        """Return a question's own part. A part that has no name serves every question."""
        if self.are_several and question not in self.parts:
            asked = f"the question {question!r}" if question else "an input that names no question"
            raise InputError(
                f"The calibrator is for the questions {listing(self.parts, 12)}, and not for "
                f"{asked}. Give it those, in a column 'question' or in a column for each."
            )
        return self.parts[question if self.are_several else ONLY]

    def names(self) -> "Questions[str]":
        return Questions({name: name for name in self.parts}, self.multi_label)

    def map(self, work: Callable[..., U], *others: "Questions[Any]") -> "Questions[U]":
        """Call `work` with each part, and with the same question's part of the `others`."""
        done = {}
        for name, part in self.parts.items():
            beside = [other.part(name) for other in others]
            with about(name):
                done[name] = work(part, *beside)
        return Questions(done, self.multi_label)

    def folders(self) -> "Questions[str]":
        """Name a folder for each question, whatever signs its name has."""
        folders = (f"{i}-{slug(name)[:40]}" for i, name in enumerate(self.parts, 1))
        return Questions(dict(zip(self.parts, folders, strict=True)), self.multi_label)


def as_text(texts: Questions[str]) -> str:
    """Put each question's text under its name."""
    if not texts.are_several:
        return texts.first
    return "\n\n".join(f"== {name} ==\n{text}" for name, text in texts.parts.items())


def as_json(results: Questions[dict[str, Any]]) -> dict[str, Any]:
    return {"questions": dict(results.parts)} if results.are_several else results.first


def as_table(tables: Questions[Iterable[dict[str, Array]]]) -> Iterable[dict[str, Array]]:
    """Stack the questions' blocks of columns, with a column `question` after the first.

    A class that a question lacks gets NaN.
    """
    if not tables.are_several:
        return tables.first
    blocks = [(name, block) for name, own in tables.parts.items() for block in own]
    first, *rest = dict.fromkeys(heading for _, block in blocks for heading in block)
    question = free_name("question", [first, *rest])
    return (
        {first: block[first], question: np.full(len(block[first]), name)}
        | {x: block.get(x, np.full(len(block[first]), np.nan)) for x in rest}
        for name, block in blocks
    )


def both_classes(scores: Array, are_probs: bool) -> Array:
    """Turn one label's sigmoids, or their logits, into the scores of no and of yes."""
    scores = scores.astype(np.result_type(scores, np.float32))
    return np.column_stack([1 - scores if are_probs else np.zeros_like(scores), scores])
