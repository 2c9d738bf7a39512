"""The one rule for what a writer may replace, and the record on which it rests.

Beside each output NAME lies a record, `.NAME.humanprior`, of its kind and of the size and checksum
of each of its files. An output that still matches its record is replaced. Anything else at that
name is kept as `NAME.1.bak`, with a warning. An input, a read-only file and a folder that is not
labelled as ours are refused.

Each output has a record of its own, so commands that share a folder share no file. A record holds
no time and no absolute path, so it may be committed, or tracked by DVC. It is written after the
output, so a crash between the two costs at most one needless backup.
"""

import json
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from humanprior.core.errors import InputError
from humanprior.core.findings import warn
from humanprior.io.atomic import failure_reported, is_in_draft, replacing, set_aside, write_text

VERSION = 1
# macOS leaves this in every folder that is looked at.
_LITTER = ".DS_Store"


@dataclass(frozen=True)
class Kind:
    """A kind of output. Records store its `name`, so a name never changes.

    A kind of folder has a `label`: the name of a file that every release has put in such a folder,
    and a text that the file holds. A label lets a folder be set aside, and never be deleted.
    """

    name: str
    label: tuple[str, str] | None = None


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _tree(path: Path) -> list[Path]:
    return [path, *sorted(path.rglob("*"))] if path.is_dir() else [path]


def _identities(paths: Iterable[Path]) -> set[tuple[int, int]]:
    """Identify files, so that links and other spellings of one path compare equal."""
    found = (path.stat() for path in paths if os.path.exists(path))
    return {(status.st_dev, status.st_ino) for status in found}


def _whole(source: Path) -> Path:
    """Return the Zarr store that holds this path, or else the path itself."""
    while source.is_dir() and source != source.parent:
        if not any((source.parent / name).is_file() for name in ("zarr.json", ".zgroup")):
            break
        source = source.parent
    return source


def _clash_with_inputs(target: Path, inputs: Iterable[Path]) -> str | None:
    itself, above = _identities([target]), _identities(target.parents)
    for source in filter(os.path.exists, inputs):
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


def _is_labelled(folder: Path, name: str, text: str) -> bool:
    return (folder / name).is_file() and text.encode() in (folder / name).read_bytes()


def _objection(target: Path, kind: Kind) -> str | None:
    """Return the reason that `target` must stay where it is, or None if there is none."""
    try:
        # Other errors, such as a name that is too long, are reported before the work.
        target.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if target.is_dir():
        if kind.label is None:
            return "is a folder, where a file is to be written"
        is_empty = all(path.name == _LITTER for path in target.iterdir())
        if not (is_empty or _is_labelled(target, *kind.label)):
            return f"is a folder that humanprior did not write as its {kind.name}"
    elif not target.is_file():
        return "is not a plain file or folder"
    for path in _tree(target):
        if not path.is_symlink() and _is_read_only(path):
            return "is read-only" if path == target else f"holds the read-only {path}"
    return None


def check_not_input(path: Path, inputs: Iterable[Path]) -> None:
    """Raise if `path` is one of `inputs` under any name, holds one, or lies inside one."""
    with failure_reported(path):
        if clash := _clash_with_inputs(_real(path), inputs):
            raise InputError(f"{path} {clash}, so it is not written. Name another output.")


def check_output(path: str | os.PathLike[str], kind: Kind, inputs: Iterable[Path] = ()) -> None:
    """Raise unless an output of this kind may be written at `path`. Call it before the work."""
    check_not_input(Path(path), inputs)
    with failure_reported(path):
        target = _real(Path(path))
        if _identities([target]) & _identities([Path(), *_real(Path()).parents]):
            raise InputError(
                f"{path} is the current folder or one above it. Name an output inside it."
            )
        if objection := _objection(target, kind):
            raise InputError(
                f"{path} {objection}, so it is not replaced. Name another output, or move it away."
            )
        place = next(folder for folder in target.parents if folder.exists())
        if not (place.is_dir() and os.access(place, os.W_OK | os.X_OK)):
            raise InputError(
                f"Cannot write {path}: {place} is not a folder that may be written to. "
                "Choose another place."
            )


def _record_path(target: Path) -> Path:
    return target.with_name(f".{target.name}.humanprior")


def _files(output: Path) -> dict[str, Path]:
    """List the files of an output by their paths within it. A lone file has the path "."."""
    return {
        path.relative_to(output).as_posix(): path
        for path in _tree(output)
        if path.is_symlink() or not (path.is_dir() or (path.name == _LITTER and path != output))
    }


def _fingerprint(path: Path) -> dict[str, int]:
    """Measure a file. CRC-32 shows an edit, as it does in a zip file, at the speed of reading."""
    checksum = 0
    with path.open("rb") as file:
        while piece := file.read(2**20):
            checksum = zlib.crc32(piece, checksum)
        return {"bytes": file.tell(), "crc32": checksum}


def _matches(target: Path, recorded: dict[str, Any]) -> bool:
    """Say whether `target` holds just the recorded files. It stops at the first that differs."""
    found = _files(target)
    return found.keys() == recorded.keys() and all(
        path.is_file() and not path.is_symlink() and _fingerprint(path) == recorded[name]
        for name, path in found.items()
    )


def written_as(path: str | os.PathLike[str]) -> str | None:
    """Return the name of an output's kind, or None unless we wrote it and it is unchanged."""
    target = _real(Path(path))
    # A record that is missing, damaged or newer vouches for nothing.
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads(_record_path(target).read_bytes())
        if record["version"] == VERSION and _matches(target, dict(record["files"])):
            return str(record["kind"])
    return None


def _is_empty(target: Path) -> bool:
    if target.is_dir():
        return not _files(target)
    return not (target.exists() and target.stat().st_size)


@contextmanager
def replacing_own(path: str | os.PathLike[str], kind: Kind) -> Iterator[Path]:
    """Yield a path to write to, then put it at `path` by this module's rule, and record it.

    A symbolic link stays, and its target is written. The parts of a folder that is itself being
    written get no records of their own.
    """
    check_output(path, kind)
    target, kept = _real(Path(path)), None
    with replacing(target) as draft:
        yield draft
        files = {name: _fingerprint(file) for name, file in _files(draft).items()}
        # Writing can take hours, in which a user may have put something there.
        check_output(path, kind)
        if not (_is_empty(target) or written_as(target)):
            kept = set_aside(target)
        elif target.exists() and target.is_dir() != draft.is_dir():
            target.unlink()
    if not is_in_draft(target):
        record = {"version": VERSION, "kind": kind.name, "files": files}
        write_text(_record_path(target), json.dumps(record, indent=1) + "\n")
    if kept:
        shown = kept if Path(path).is_symlink() else Path(path).with_name(kept.name)
        warn(
            "backup-kept",
            f"The old {path} is kept as {shown}, since it was changed after humanprior wrote it, "
            "or there is no record that humanprior did.",
        )


def remove_own(path: Path, kind: Kind, inputs: Iterable[Path]) -> bool:
    """Remove a stale file of this kind if it is ours and unchanged, and say whether it is gone."""
    try:
        check_output(path, kind, inputs)
        if path.is_symlink() or written_as(path) != kind.name:
            return False
        path.unlink()
        _record_path(path).unlink()
    except (InputError, OSError):
        return False
    return True
