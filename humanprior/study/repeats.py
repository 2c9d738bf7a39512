"""An experiment repeats its fits, and should not repeat their warnings."""

import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from humanprior.errors import CalibrationWarning, warn

T = TypeVar("T")


def recording(work: Callable[..., T], arguments: Sequence[Any]) -> tuple[T, list[str]]:
    """The result of `work(*arguments)`, and the warnings that it would have shown."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CalibrationWarning)
        return work(*arguments), [str(warning.message) for warning in caught]


def warn_once_a_kind(label: str, messages: Iterable[str]) -> None:
    kinds: dict[str, list[str]] = {}
    for message in messages:
        # Methods name themselves first, and one trouble is one kind whichever method meets it.
        text = re.sub(r"^[\w+-]+: ", "", message)
        kinds.setdefault("".join(filter(str.isalpha, text))[:24], []).append(message)
    for first, *others in kinds.values():
        warn(f"{label}: {first}" + (f" ({len(others)} more like this.)" if others else ""))
