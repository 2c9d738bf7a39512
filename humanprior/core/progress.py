"""Progress on standard error, for the commands. The library alone stays silent."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

_label: ContextVar[str | None] = ContextVar("progress_label", default=None)
_counter: ContextVar[Any] = ContextVar("progress_counter", default=None)
_DELAY_S = 2


@contextmanager
def showing_progress(label: str) -> Iterator[None]:
    """Draw a bar for slow steps, and for each pass over an array on disk."""
    token = _label.set(label)
    try:
        yield
    finally:
        _label.reset(token)


def with_progress(steps: Sequence[T], unit: str, delay_s: float = _DELAY_S) -> Iterable[T]:
    """Within `showing_progress`, draw a bar once the steps have taken this long."""
    if (label := _label.get()) is None or len(steps) < 2:
        return steps
    from tqdm import tqdm

    bar: Iterable[T] = tqdm(steps, label, unit=unit, leave=False, mininterval=0.5, delay=delay_s)
    return bar


@contextmanager
def counting_passes() -> Iterator[None]:
    """For a search, whose length is not known: count each `tick`, once it has taken a while."""
    if (label := _label.get()) is None or _counter.get() is not None:
        yield
        return
    from tqdm import tqdm

    with tqdm(desc=label, unit=" passes", leave=False, mininterval=0.5, delay=_DELAY_S) as counter:
        token = _counter.set(counter)
        try:
            yield
        finally:
            _counter.reset(token)


def tick() -> None:
    if (counter := _counter.get()) is not None:
        counter.update()
