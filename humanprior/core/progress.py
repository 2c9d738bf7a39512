"""Progress on standard error, for the commands. The library alone stays silent."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")

_DELAY_S = 2


@dataclass
class _Display:
    """What standard error shows. A process has one of these, as it has one standard error."""

    label: str | None = None
    counter: Any = None


_display = _Display()


@contextmanager
def showing_progress(label: str) -> Iterator[None]:
    """Draw a bar for slow steps, and for each pass over an array on disk."""
    before, _display.label = _display.label, label
    try:
        yield
    finally:
        _display.label = before


def with_progress(steps: Sequence[T], unit: str, delay_s: float = _DELAY_S) -> Iterable[T]:
    """Within `showing_progress`, draw a bar once the steps have taken this long."""
    if (label := _display.label) is None or len(steps) < 2:
        return steps
    from tqdm import tqdm

    bar: Iterable[T] = tqdm(steps, label, unit=unit, leave=False, mininterval=0.5, delay=delay_s)
    return bar


@contextmanager
def counting_passes() -> Iterator[None]:
    """Count each `tick` of a search, whose length is not known, once it has taken a while."""
    if (label := _display.label) is None or _display.counter is not None:
        yield
        return
    from tqdm import tqdm

    with tqdm(desc=label, unit=" passes", leave=False, mininterval=0.5, delay=_DELAY_S) as counter:
        _display.counter = counter
        try:
            yield
        finally:
            _display.counter = None


def tick() -> None:
    if _display.counter is not None:
        _display.counter.update()
