"""Write to a temporary name, then rename, so that a failed run loses nothing."""

import itertools
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from humanprior.errors import InputError


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def move_into_place(source: Path, target: Path) -> None:
    if not (source.is_dir() and target.exists()):
        os.replace(source, target)
        return
    # A folder cannot be renamed over another, so the old one steps aside first.
    old = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.old")
    os.replace(target, old)
    try:
        os.replace(source, target)
    except BaseException:
        os.replace(old, target)
        raise
    remove(old)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write a file or folder to. It becomes `path` once the block succeeds."""
    target = Path(os.path.abspath(path))
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            move_into_place(draft, target)
        finally:
            remove(draft)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Choose another place."
        ) from error


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def keep_backup(path: Path) -> Path:
    """Copy a file to the first free name of `NAME.1.bak`, `NAME.2.bak`..."""
    names = (path.with_name(f"{path.name}.{n}.bak") for n in itertools.count(1))
    return Path(shutil.copyfile(path, next(name for name in names if not os.path.lexists(name))))
