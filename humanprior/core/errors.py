"""The one error that the package raises on purpose, and how a program reports it."""

import codecs
import difflib
import importlib
import io
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType


class InputError(ValueError):
    """A `ValueError` for bad input. Its message names the input, the value and the fix.

    Examples
    --------
    >>> import humanprior
    >>> try:
    ...     humanprior.HPC().predict_proba([[3.0, 0.0]])
    ... except humanprior.InputError as error:
    ...     print(error)
    This HPC is not fitted yet. Call fit first.
    """


class EmptyError(InputError):
    """An input holds nothing, as the votes do before the first round of labelling."""


def unknown(what: str, value: object, choices: Iterable[object]) -> InputError:
    """The error for a name that is not among `choices`, with the nearest one."""
    names = [str(choice) for choice in choices]
    close = difflib.get_close_matches(str(value), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"Unknown {what} {value!r}.{hint} Choose from: {listing(names, 30)}.")


def listing(values: Iterable[object], limit: int = 5) -> str:
    texts = [str(value) for value in values]
    rest = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra holds it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise missing_extra(module, extra) from error


def missing_extra(module: str, extra: str) -> InputError:
    return InputError(
        f"This needs {module}, which comes with humanprior[{extra}]. " + _how_to_add(extra)
    )


def _how_to_add(extra: str) -> str:
    """From where this copy came. The bare name would ask an index for someone else's package."""
    import json
    import shlex
    from importlib import metadata
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    try:
        origin = json.loads(metadata.distribution("humanprior").read_text("direct_url.json") or "")
        url = origin["url"]
    except (metadata.PackageNotFoundError, ValueError, KeyError):
        return f'In a clone of humanprior, run: pip install ".[{extra}]"'
    inside = origin.get("subdirectory")
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if url.startswith("file:"):
        path = url2pathname(urlsplit(url).path)
        wanted = f"{os.path.join(path, inside) if inside else path}[{extra}]"
    else:
        wanted = f"humanprior[{extra}] @ {url}" + (f"#subdirectory={inside}" if inside else "")
    editable = "--editable " if origin.get("dir_info", {}).get("editable") else ""
    quoted = f'"{wanted}"' if os.name == "nt" else shlex.quote(wanted)
    return f"Run: pip install {editable}{quoted}"


def _print_any_text() -> None:
    """Redirected output has the system's encoding, which on Windows lacks most signs."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and (
            stream.errors == "strict" or codecs.lookup(stream.encoding).name != "utf-8"
        ):
            stream.reconfigure(errors="backslashreplace")


@contextmanager
def reported() -> Iterator[None]:
    """Wrap a program: print warnings as single lines, and end with status 2 on bad input.

    Ctrl-C and a closed output pipe end it with no traceback. A sign that the output's encoding
    lacks is escaped.
    """
    _print_any_text()
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(
            f"Warning: {message}", file=sys.stderr
        )
        try:
            try:
                yield
            finally:
                # A closed pipe must show here, and not as Python exits.
                if sys.stdout is not None:
                    sys.stdout.flush()
        except BrokenPipeError:
            # The reader has left, as `head` does. Drop what is unwritten, with SIGPIPE's status.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise SystemExit(141) from None
        except InputError as error:
            print(f"Error: {error}", file=sys.stderr)
            raise SystemExit(2) from None
        except KeyboardInterrupt:
            raise SystemExit(130) from None
