"""Verified, resumable downloads, from a mirror first."""

import hashlib
import os
import shutil
import tarfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

import requests
from filelock import FileLock
from tqdm import tqdm

from humanprior.core.atomic import replacing
from humanprior.errors import InputError
from humanprior.io.hashing import sha256_of

MIRROR = "HUMANPRIOR_MIRROR"
_CHUNK = 2**16
_WEB = ("http://", "https://")


@dataclass(frozen=True)
class Source:
    """A file: `name` is its path in a mirror. A member of an `archive` has no address."""

    name: str
    url: str | None = None
    sha256: str | None = None
    archive: "Source | None" = None


class _Unavailable(Exception):
    pass


def source_at(address: str, sha256: str | None) -> Source | None:
    """For a URL, `hf://owner/repo[@revision]/file` or `mirror://file`. None for a local path."""
    if address.startswith(_WEB):
        return Source(address.partition("?")[0].rsplit("/", 1)[-1], address, sha256)
    if address.startswith("mirror://"):
        return Source(address.removeprefix("mirror://"), None, sha256)
    if not address.startswith("hf://"):
        return None
    try:
        owner, repo, file = address.removeprefix("hf://").split("/", 2)
    except ValueError:
        raise InputError(f"{address} names no file. Write hf://owner/repo/file.") from None
    repo, _, revision = repo.partition("@")
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    url = f"{hub}/{owner}/{repo}/resolve/{revision or 'main'}/{file}"
    return Source(f"{owner}/{repo}/{file}", url, sha256)


@dataclass
class Downloader:
    """Keeps finished and partial files in `cache`. `pins` replaces the hashes of named files."""

    cache: Path
    mirror: str | None = None
    pins: dict[str, str] = field(default_factory=dict)
    timeout: float = 60
    attempts: int = 4
    pause: float = 1

    def fetch(self, source: Source) -> Path:
        """The path of a verified copy."""
        expected = self.expected_hash(source)
        origin = source.archive or source
        key = (
            expected
            or hashlib.sha256(
                f"{source.name}{origin.url}{self.expected_hash(origin)}".encode()
            ).hexdigest()
        )
        path = self.cache / key[:32] / Path(source.name).name
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(".lock")):
            if not (path.exists() and expected in (None, sha256_of(path))):
                path.unlink(missing_ok=True)
                self._obtain(source, path, expected)
        return path

    def expected_hash(self, source: Source) -> str | None:
        # A replaced archive vouches for its own members.
        replaced = source.archive is not None and source.archive.name in self.pins
        return self.pins.get(source.name, None if replaced else source.sha256)

    def _obtain(self, source: Source, path: Path, expected: str | None) -> None:
        partial = path.with_name(path.name + ".part")
        mirrored = self.mirror and (expected or source.archive is None)
        places = [self._in_mirror(source.name)] if mirrored else []
        failures = []
        for place in [*places, *filter(None, [source.url])]:
            try:
                resumed = self._copy(place, partial, source.name)
                if resumed and expected not in (None, sha256_of(partial)):
                    # The earlier part may have come from another file: start once more from zero.
                    partial.unlink()
                    self._copy(place, partial, source.name)
            except _Unavailable as error:
                failures.append(f"{place} ({error})")
            else:
                return _accept(partial, path, expected, source.name, place)
        if source.archive is not None:
            archive = self.fetch(source.archive)
            _copy_member(archive, source.name, partial)
            return _accept(partial, path, expected, source.name, source.archive.name)
        tried = f"Tried {'; '.join(failures)}." if failures else "It has no public address."
        raise InputError(
            f"Cannot get {source.name}. {tried} Check the network and run again, or put the file "
            f"in a folder as {source.name} and set {MIRROR} to that folder."
        )

    def _in_mirror(self, name: str) -> str:
        root = str(self.mirror).rstrip("/")
        return f"{root}/{quote(name) if root.startswith(_WEB) else name}"

    def _copy(self, place: str, partial: Path, name: str) -> bool:
        """Fill `partial` from a path or URL. True if it went on from an earlier part."""
        if not place.startswith(_WEB):
            if not Path(place).is_file():
                raise _Unavailable("no such file")
            shutil.copyfile(place, partial)
            return False
        resumed = partial.exists()
        for attempt in range(self.attempts):
            time.sleep(self.pause * (2**attempt - 1))
            try:
                self._stream(place, partial, name)
            except requests.RequestException as error:
                status = getattr(error.response, "status_code", None)
                reason = f"HTTP {status}" if status else type(error).__name__
                if status and status < 500 and status not in (408, 416, 429):
                    break
            else:
                return resumed
        raise _Unavailable(reason)

    def _stream(self, url: str, partial: Path, name: str) -> None:
        have = partial.stat().st_size if partial.exists() else 0
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
        with requests.get(url, headers=headers, stream=True, timeout=self.timeout) as response:
            if response.status_code == 416:
                partial.unlink()
            response.raise_for_status()
            have = have if response.status_code == 206 else 0
            length = response.headers.get("Content-Length")
            total = have + int(length) if length else None
            with (
                partial.open("ab" if have else "wb") as file,
                tqdm(desc=name, total=total, initial=have, unit="B", unit_scale=True) as bar,
            ):
                for chunk in response.iter_content(_CHUNK):
                    bar.update(file.write(chunk))

    def record(self, source: Source, path: Path) -> dict[str, str]:
        """What provenance says of a fetched file."""
        expected = self.expected_hash(source)
        replaced = expected != source.sha256
        check = (
            "replaced in params" if replaced else "pinned" if expected else "recorded, not pinned"
        )
        return {"file": source.name, "sha256": expected or sha256_of(path), "hash": check}

    def fetch_into(self, sources: Sequence[Source], folder: Path) -> list[dict[str, str]]:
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


def _accept(partial: Path, path: Path, expected: str | None, name: str, place: str) -> None:
    found = sha256_of(partial)
    if expected not in (None, found):
        partial.unlink()
        raise InputError(
            f"{name} from {place} has sha256 {found}, but {expected} was expected, so it was not "
            f"kept. Put an intact copy in the {MIRROR} folder, or move the bad one out of it. If "
            "the change is meant, give the new hash in params.yaml (study.pins)."
        )
    if expected is None:
        print(f"{name} has no pinned hash. Its sha256 is {found}.")
    partial.replace(path)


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
