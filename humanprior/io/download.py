"""Verified, resumable downloads, from a mirror first."""

import hashlib
import os
import shutil
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock

from humanprior.errors import InputError
from humanprior.io.atomic import replacing, sha256_of
from humanprior.io.hub import HUB, HubFile
from humanprior.io.web import WEB, Transfer, Unavailable

MIRROR = "HUMANPRIOR_MIRROR"


@dataclass(frozen=True)
class RemoteFile:
    """A file: `name` is its path in a mirror. A member of an `archive` has no address.

    `url` may be an `hf://` address. At a revision, `name_on_main` is the name without it.
    """

    name: str
    url: str | None = None
    sha256: str | None = None
    archive: "RemoteFile | None" = None
    name_on_main: str | None = None


def source_at(address: str, sha256: str | None) -> RemoteFile | None:
    """For a URL, an `hf://` address or `mirror://file`. None for a local path."""
    if address.startswith(WEB):
        return RemoteFile(address.partition("?")[0].rsplit("/", 1)[-1], address, sha256)
    if address.startswith("mirror://"):
        return RemoteFile(address.removeprefix("mirror://"), None, sha256)
    if not address.startswith(HUB):
        return None
    file = HubFile.at(address)
    on_main = None if file.name == file.name_on_main else file.name_on_main
    return RemoteFile(file.name, HUB + file.name, sha256, name_on_main=on_main)


@dataclass
class Downloader:
    """Keeps finished and partial files in `cache`. `pins` replaces the hashes of named files."""

    cache: Path
    mirror: str | None = None
    pins: dict[str, str] = field(default_factory=dict)
    timeout: float = 60
    attempts: int = 4
    pause: float = 1

    def fetch(self, source: RemoteFile) -> Path:
        """The path of a verified copy."""
        expected = self.expected_hash(source)
        origin = source.archive or source
        key = self._voucher(source) or _digest(
            f"{source.name}{origin.url}{self.expected_hash(origin)}"
        )
        path = self.cache / key[:32] / Path(source.name).name
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(".lock")):
            if not (path.exists() and expected in (None, sha256_of(path))):
                path.unlink(missing_ok=True)
                self._obtain(source, path, expected)
        return path

    def expected_hash(self, source: RemoteFile) -> str | None:
        # A replaced archive vouches for its own members.
        replaced = source.archive is not None and source.archive.name in self.pins
        own = None if replaced else source.sha256
        return self.pins.get(source.name) or self.pins.get(source.name_on_main or "", own)

    def _voucher(self, source: RemoteFile) -> str | None:
        """The hash, if any file that has it will do, whatever its name.

        A pin that names no revision may be meant for another one. It is checked, but no more.
        """
        expected = self.expected_hash(source)
        meant = source.name in self.pins or expected == source.sha256
        return expected if meant or source.name_on_main is None else None

    def _obtain(self, source: RemoteFile, path: Path, expected: str | None) -> None:
        mirrored = self.mirror and (expected or source.archive is None)
        own = self._in_mirror(source.name) if mirrored else None
        on_main = None
        if self.mirror and source.name_on_main and self._voucher(source):
            on_main = self._in_mirror(source.name_on_main)
        failures, fix = [], "Check the network and run again"
        for place in filter(None, [own, on_main, source.url]):
            # Two places may hold different files, so their parts are kept apart.
            partial = path.with_name(f".part-{_digest(place)[:16]}")
            try:
                self._copy(place, partial, source.name, expected)
                if place == on_main and sha256_of(partial) != expected:
                    partial.unlink()
                    raise Unavailable("another revision")
            except Unavailable as error:
                failures.append(f"{place} ({error})")
                fix = error.fix
            else:
                return _accept(partial, path, expected, source.name, place)
        if source.archive is not None:
            archive = self.fetch(source.archive)
            partial = path.with_name(".part-member")
            _copy_member(archive, source.name, partial)
            return _accept(partial, path, expected, source.name, source.archive.name)
        tried = f"Tried {'; '.join(failures)}." if failures else "It has no public address."
        raise InputError(
            f"Cannot get {source.name}. {tried} {fix}, or put the file "
            f"in a folder as {source.name} and set {MIRROR} to that folder."
        )

    def _in_mirror(self, name: str) -> str:
        root = str(self.mirror).rstrip("/")
        return f"{root}/{quote(name) if root.startswith(WEB) else name}"

    def _copy(self, place: str, partial: Path, name: str, expected: str | None) -> None:
        """Fill `partial` from a URL, the hub or a path."""
        if place.startswith(WEB):
            Transfer(place, partial, name, expected, self.timeout, self.attempts, self.pause).run()
        elif place.startswith(HUB):
            # Through a link, a change to our file or its permissions would reach the hub cache.
            shutil.copyfile(HubFile.at(place).cached(), partial)
        elif Path(place).is_file():
            shutil.copyfile(place, partial)
        else:
            raise Unavailable("no such file")

    def record(self, source: RemoteFile, path: Path) -> dict[str, str]:
        """What provenance says of a fetched file."""
        expected = self.expected_hash(source)
        replaced = expected != source.sha256
        check = (
            "replaced in params" if replaced else "pinned" if expected else "recorded, not pinned"
        )
        return {"file": source.name, "sha256": expected or sha256_of(path), "hash": check}

    def fetch_into(self, sources: Sequence[RemoteFile], folder: Path) -> list[dict[str, str]]:
        records = []
        for source in sources:
            path = self.fetch(source)
            with replacing(folder / source.name) as draft:
                try:
                    os.link(path, draft)
                except OSError:
                    shutil.copyfile(path, draft)
            records.append(self.record(source, path))
        return records


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _accept(partial: Path, path: Path, expected: str | None, name: str, place: str) -> None:
    found = sha256_of(partial)
    if expected not in (None, found):
        partial.unlink()
        fix = (
            "If the hub cache's copy is damaged, renew it with `hf download --force-download`."
            if place.startswith(HUB)
            else f"Put an intact copy in the {MIRROR} folder, or move the bad one out of it."
        )
        raise InputError(
            f"{name} from {place} has sha256 {found}, but {expected} was expected, so it was not "
            f"kept. {fix} If the change is meant, give the new hash for {name} in params.yaml "
            "(study.pins)."
        )
    if expected is None:
        print(f"{name} has no pinned hash. Its sha256 is {found}.")
    partial.replace(path)
    for unfinished in path.parent.glob(".part-*"):
        unfinished.unlink()


def _copy_member(archive: Path, name: str, target: Path) -> None:
    """Only the named member is read, and never to a path that the archive chooses."""
    try:
        with tarfile.open(archive, "r|*") as tar:
            for member in tar:
                wanted = member.isfile() and member.name.removeprefix("./") == name
                if wanted and (content := tar.extractfile(member)):
                    with target.open("wb") as file:
                        shutil.copyfileobj(content, file)
                    return
    except (tarfile.TarError, EOFError) as error:
        raise InputError(f"{archive.name} is not a readable tar archive ({error}).") from error
    raise InputError(f"{archive.name} has no member {name}. Use the official archive.")
