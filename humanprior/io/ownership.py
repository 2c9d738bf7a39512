"""The rule for every writer: replace only our own output, and never an input or a read-only file.

An output is recognised from its own content, so it may be copied or renamed.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from humanprior.errors import InputError
from humanprior.io.atomic import replacing

_FIX = "Name another output, or move it away."
# macOS leaves this in every folder that is looked at.
_LITTER = ".DS_Store"

_inputs: ContextVar[tuple[Path, ...]] = ContextVar("inputs", default=())


@dataclass(frozen=True)
class Kind:
    """A kind of output. A folder has `parts`, which tests a path relative to that folder."""

    name: str
    is_ours: Callable[[Path], bool]
    parts: Callable[[Path], Callable[[str], object]] | None = None


@contextmanager
def protecting(inputs: Iterable[Path]) -> Iterator[None]:
    """Within the block, no output replaces one of `inputs`, or goes inside one."""
    token = _inputs.set(tuple(path for path in inputs if os.path.exists(path)))
    try:
        yield
    finally:
        _inputs.reset(token)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _tree(path: Path) -> list[Path]:
    return [path, *sorted(path.rglob("*"))] if path.is_dir() else [path]


def _identities(paths: Iterable[Path]) -> set[tuple[int, int]]:
    """Identify files, so that links and other spellings of one path compare equal."""
    found = (path.stat() for path in paths if os.path.exists(path))
    return {(status.st_dev, status.st_ino) for status in found}


def _whole(source: Path) -> Path:
    """The Zarr store that holds this path, or else the path itself."""
    while source.is_dir() and source != source.parent:
        if not any((source.parent / name).is_file() for name in ("zarr.json", ".zgroup")):
            break
        source = source.parent
    return source


def _clash_with_inputs(target: Path) -> str | None:
    itself, above = _identities([target]), _identities(target.parents)
    for source in _inputs.get():
        real = _real(source)
        if itself & _identities([real]):
            return f"is also an input ({source})"
        if itself & _identities(real.parents):
            return f"holds the input {source}"
        if above & _identities([real, _whole(real)]):
            return f"is inside the folder or store of the input {source}"
        # A folder of parts may link to files that lie elsewhere.
        if itself and real.is_dir() and itself & _identities(_tree(real)):
            return f"is part of the input {source}"
    return None


def _is_read_only(path: Path) -> bool:
    # The mode counts too, since root may write anything.
    return not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK))


def _stranger(folder: Path, is_part: Callable[[str], object]) -> str | None:
    for path in _tree(folder)[1:]:
        name = path.relative_to(folder).as_posix()
        if path.is_symlink() or not (path.name == _LITTER or is_part(name)):
            return name
    return None


def _objection(target: Path, kind: Kind) -> str | None:
    """The reason that `target` must not be replaced, or None if it may be."""
    try:
        # Other errors, such as a name that is too long, are reported before the work.
        target.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    foreign = f"is not {kind.name} that humanprior wrote"
    if target.is_file():
        if target.stat().st_size and (kind.parts or not kind.is_ours(target)):
            return foreign
    elif not target.is_dir():
        return "is not a plain file or folder"
    elif kind.parts is None:
        return "is a folder, where a file is to be written"
    elif any(path.name != _LITTER for path in target.iterdir()):
        if not kind.is_ours(target):
            return foreign
        if name := _stranger(target, kind.parts(target)):
            return f"holds {name}, which is no part of {kind.name} that humanprior wrote"
    for path in filter(_is_read_only, _tree(target)):
        return "is read-only" if path == target else f"holds the read-only {path}"
    return None


def check_output(path: str | os.PathLike[str], kind: Kind) -> None:
    """Raise unless an output of this kind may be written at `path`."""
    try:
        target = _real(Path(path))
        if clash := _clash_with_inputs(target):
            raise InputError(f"{path} {clash}, so it is not written. Name another output.")
        if _identities([target]) & _identities([Path(), *_real(Path()).parents]):
            raise InputError(
                f"{path} is the current folder or one above it. Name an output inside it."
            )
        if objection := _objection(target, kind):
            raise InputError(f"{path} {objection}, so it is not replaced. {_FIX}")
        place = next(folder for folder in target.parents if folder.exists())
        if not (place.is_dir() and os.access(place, os.W_OK | os.X_OK)):
            raise InputError(
                f"Cannot write {path}: {place} is not a folder that may be written to. "
                "Choose another place."
            )
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Choose another place."
        ) from error


@contextmanager
def replacing_own(path: str | os.PathLike[str], kind: Kind) -> Iterator[Path]:
    """`replacing`, after `check_output`. A symbolic link stays, and its target is written."""
    check_output(path, kind)
    with replacing(_real(Path(path))) as draft:
        yield draft
        # Writing can take hours, in which a user may have put something there.
        check_output(path, kind)


def remove_own(path: Path, kind: Kind) -> bool:
    """Remove a stale file if the rule would let it be replaced, and say whether it is gone."""
    try:
        check_output(path, kind)
        if path.is_symlink() or not kind.is_ours(path):
            return False
        path.unlink()
    except (InputError, OSError):
        return False
    return True
