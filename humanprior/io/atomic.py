"""Write to a temporary name, then rename, so that a failed run loses nothing.

A writer of NAME has up to three hidden files beside it: its draft `.NAME.ID.tmp`, the folder that
it replaces `.NAME.ID.old`, and `.NAME.ID.lck`, which it keeps locked. The system drops the lock
when the writer dies, which tells a later one that it may clear up.
"""

import hashlib
import itertools
import os
import platform
import re
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from humanprior.core.errors import InputError

_LOCK_NAME = re.compile(r"\.(.+)\.[0-9a-f]{8}\.lck")
_DRAFT_NAME = re.compile(r"\..+\.[0-9a-f]{8}\.tmp")
# The content of a lock, so that a user's file of such a name is never taken for one.
_MARK = b"humanprior is writing on "


def remove(path: Path) -> None:
    """Delete a file, a link or a whole folder, if it exists."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _move_into_place(source: Path, target: Path) -> None:
    if not (source.is_dir() and target.exists()):
        os.replace(source, target)
        return
    # A folder cannot be renamed over another, so the old one steps aside first.
    old = source.with_suffix(".old")
    os.replace(target, old)
    try:
        os.replace(source, target)
    except BaseException:
        os.replace(old, target)
        raise
    # Renamed first, so that an old folder which outlives its writer is always whole.
    os.replace(old, source)
    remove(source)


def _lock(file: BinaryIO) -> None:
    """Lock a file. Raise OSError if another holds the lock, or if the file system has no locks."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _mark() -> bytes:
    return _MARK + platform.node().encode(errors="replace")


@contextmanager
def _claimed(draft: Path) -> Iterator[None]:
    lock = draft.with_suffix(".lck")
    file = lock.open("xb", buffering=0)
    try:
        # With no lock there is no mark, and so nobody clears this draft.
        with suppress(OSError):
            _lock(file)
            file.write(_mark())
        yield
    finally:
        file.close()
        with suppress(OSError):
            lock.unlink()


def _clear_if_dead(lock: Path, its_target: Path, target: Path) -> None:
    # An empty lock may be one that its writer is about to take.
    if lock.is_symlink() or not (lock.is_file() and lock.stat().st_size):
        return
    with lock.open("r+b") as file:
        _lock(file)
        mark = file.read(1000)
        # A shared folder may not show another machine's locks, so its other drafts stay.
        if not (mark.startswith(_MARK) if its_target == target else mark == _mark()):
            return
        remove(lock.with_suffix(".tmp"))
        old = lock.with_suffix(".old")
        if old.exists() and not os.path.lexists(its_target):
            os.replace(old, its_target)
        remove(old)
    lock.unlink()


def _clear_dead_drafts(target: Path) -> None:
    """Remove what dead writers left beside `target`. A failure here never stops the write."""
    with suppress(OSError):
        for name in os.listdir(target.parent):
            if match := _LOCK_NAME.fullmatch(name):
                with suppress(OSError):
                    _clear_if_dead(target.parent / name, target.parent / match[1], target)


@contextmanager
def failure_reported(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn the system's refusal to write `path` into an error that says what to do."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Choose another place."
        ) from error


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write a file or folder to. It becomes `path` once the block succeeds."""
    target = Path(os.path.abspath(path))
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.tmp")
    with failure_reported(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        _clear_dead_drafts(target)
        with _claimed(draft):
            try:
                yield draft
                _move_into_place(draft, target)
            finally:
                remove(draft)


def is_in_draft(path: Path) -> bool:
    """Say whether a path lies in a folder that `replacing` has yet to put in place."""
    return any(_DRAFT_NAME.fullmatch(folder.name) for folder in path.parents)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text, with the same line ends on every system."""
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def _backup_name(path: Path) -> Path:
    """Find the first free name of `NAME.1.bak`, `NAME.2.bak` and so on.

    A file's new name is taken at once, so that two commands cannot both choose it. A folder needs
    no such care, since it cannot be renamed over anything that holds data.
    """
    for number in itertools.count(1):
        name = path.with_name(f"{path.name}.{number}.bak")
        with suppress(FileExistsError):
            if not os.path.lexists(name):
                if not path.is_dir():
                    name.touch(exist_ok=False)
                break
    return name


def keep_backup(path: Path) -> Path:
    """Copy a file to a free name beside it, and return that name."""
    with failure_reported(path), replacing(backup := _backup_name(path)) as draft:
        shutil.copyfile(path, draft)
    return backup


def set_aside(path: Path) -> Path:
    """Move a file or folder to a free name beside it, and return that name."""
    return path.replace(_backup_name(path))


def sha256_of(path: Path) -> str:
    """Return the SHA-256 of a file's content, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksum(folder: Path) -> str:
    """Hash the names and contents of a folder's files."""
    files = {x.relative_to(folder).as_posix(): x for x in folder.rglob("*") if x.is_file()}
    lines = "".join(f"{sha256_of(files[name])}  {name}\n" for name in sorted(files))
    return hashlib.sha256(lines.encode()).hexdigest()


def hash_record(name: str, path: Path) -> dict[str, str]:
    """Return the line of a report's provenance for a user's file or folder."""
    if path.is_dir():
        return {"file": name, "sha256": checksum(path), "hash": "local folder"}
    return {"file": name, "sha256": sha256_of(path), "hash": "local file"}
