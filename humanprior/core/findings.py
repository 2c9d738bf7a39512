"""A finding is what a user must know before trusting a result. This is its one form."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self

from humanprior.core.errors import InputError, unknown

# The code of each finding that stops the work. docs/findings.md explains them.
STOPS = (
    "adapted-decision",
    "already-calibrated",
    "class-order",
    "column-order",
    "feature-names",
    "not-a-batch",
    "not-random",
    "row-order",
    "scorer-input",
    "seen-rows",
)


class CalibrationWarning(UserWarning):
    """The result is usable, but the input suggests that it is not what was wanted.

    Examples
    --------
    >>> import humanprior
    >>> import warnings
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     no_errors = humanprior.Temperature().fit([[3.0, 0.0], [0.0, 3.0]], [0, 1])
    >>> caught[0].category is humanprior.CalibrationWarning
    True
    """


class Finding(str):
    """The sentence itself, with a `code` for its kind, and whether it `stops` the work.

    One that stops the work is kept only where the user accepted it.
    """

    code: str
    stops: bool

    def __new__(cls, code: str, sentence: str, stops: bool = False) -> Self:
        finding = super().__new__(cls, sentence)
        finding.code, finding.stops = code, stops
        return finding

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.code, str(self), self.stops

    def about(self, subject: str) -> "Finding":
        """Return the same finding, led by what it is about, such as a method."""
        return Finding(self.code, f"{subject}: {self}", self.stops)


# Where findings go on this thread. Python's own filters of warnings are shared by all threads.
_collected: ContextVar[list[Finding] | None] = ContextVar("collected", default=None)


def tell(findings: Iterable[Finding]) -> None:
    """Hand the findings to whoever collects them, or else show each as a warning."""
    if (collected := _collected.get()) is not None:
        collected.extend(findings)
        return
    for finding in findings:
        warnings.warn(finding, CalibrationWarning, stacklevel=4)


def warn(code: str, sentence: str) -> None:
    """Tell of one finding that does not stop the work."""
    tell([Finding(code, sentence)])


_accepted: ContextVar[tuple[str, ...]] = ContextVar("accepted", default=())


def stop(code: str, sentence: str) -> None:
    """Stop, since the result would be wrong, unless the user has accepted this kind of finding."""
    if code not in _accepted.get():
        raise InputError(
            f"{sentence} To go on regardless, accept the finding: --accept {code}, "
            f"`accept: [{code}]` in params.yaml, or humanprior.accept({code!r}) in Python."
        )
    tell([Finding(code, f"{sentence} This finding, {code}, was accepted.", stops=True)])


@contextmanager
def accept(*codes: str) -> Iterator[None]:
    """Within a `with` block, go on despite these findings, which would stop the work.

    Each becomes a warning, and is recorded in `findings_`. It holds for the current thread.

    Parameters
    ----------
    *codes : str
        The codes that the errors name.

    Returns
    -------
    context manager
        For a `with` statement.

    Examples
    --------
    >>> import humanprior
    >>> with humanprior.accept("seen-rows", "class-order"):
    ...     humanprior.evaluate([[3.0, 0.0]] * 4, [0, 0, 0, 1])["accuracy"]
    0.75
    """
    for code in set(codes) - set(STOPS):
        raise unknown("finding to accept:", code, STOPS)
    token = _accepted.set((*_accepted.get(), *codes))
    try:
        yield
    finally:
        _accepted.reset(token)


@contextmanager
def collecting() -> Iterator[list[Finding]]:
    """Gather the findings of the block, so that the caller decides who hears them."""
    findings: list[Finding] = []
    token = _collected.set(findings)
    try:
        yield findings
    finally:
        _collected.reset(token)


@contextmanager
def noting() -> Iterator[list[Finding]]:
    """Gather the findings of the block, and pass them on too: one may explain an error."""
    try:
        with collecting() as findings:
            yield findings
    finally:
        tell(findings)


@contextmanager
def quietly() -> Iterator[None]:
    """Drop the findings of the block, for trial fits whose result nobody gets."""
    with collecting(), accept(*STOPS):
        yield


def tell_once_a_code(subject: str, findings: Iterable[Finding]) -> None:
    """Tell the first finding of each code, and count the others."""
    by_code: dict[str, list[Finding]] = {}
    for finding in findings:
        by_code.setdefault(finding.code, []).append(finding)
    for first, *others in by_code.values():
        more = f" ({len(others)} more like this.)" if others else ""
        tell([Finding(first.code, f"{subject}: {first}{more}", first.stops)])
