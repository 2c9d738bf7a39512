"""Download files from a mirror, the web or the Hugging Face hub, and check their hashes."""

import hashlib
import os
import re
import shutil
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

from filelock import FileLock

from humanprior.core.errors import InputError, require
from humanprior.io.atomic import replacing, sha256_of
from humanprior.io.private import without_credentials
from humanprior.io.web import WEB, Transfer, Unavailable

MIRROR = "HUMANPRIOR_MIRROR"
HUB = "hf://"
_ADDRESS = re.compile(
    r"hf://(?:(?P<kind>dataset|space)s/)?+(?P<repo>[^/@]+/[^/@]+)"
    # As on the hub, only these revisions hold a bare slash. Others write it as %2F.
    r"(?:@(?P<revision>refs/(?:pr|convert)/[^/]+|[^/]+))?/(?P<file>.+)"
)


@dataclass(frozen=True)
class HubFile:
    """A file on the Hugging Face hub. The hub's client gets it, with the user's token and cache."""

    kind: str
    repo: str
    revision: str
    file: str

    @classmethod
    def at(cls, address: str) -> Self:
        found = _ADDRESS.fullmatch(address)
        if not found or {"", ".", ".."} & set(re.split(r"[/\\]", address.removeprefix(HUB))):
            raise InputError(
                f"{address} names no file. Write hf://OWNER/REPO[@REVISION]/FILE, with datasets/ "
                "or spaces/ before OWNER if the repository is not a model."
            )
        revision = unquote(found["revision"] or "main")
        return cls(found["kind"] or "model", found["repo"], revision, found["file"])

    @property
    def name(self) -> str:
        """Give the file's path in a mirror, and its key among pins."""
        kind = "" if self.kind == "model" else f"{self.kind}s/"
        revision = "" if self.revision == "main" else f"@{quote(self.revision, safe='')}"
        return f"{kind}{self.repo}{revision}/{self.file}"

    @property
    def name_on_main(self) -> str:
        return replace(self, revision="main").name

    def cached(self) -> Path:
        """Fetch the file into the user's hub cache. Other programs share that, so only read it."""
        hub = require("huggingface_hub", "pipeline")
        try:
            return Path(
                hub.hf_hub_download(
                    self.repo, self.file, repo_type=self.kind, revision=self.revision
                )
            )
        except Exception as error:
            # The client's transports, which change between versions, share no base class.
            raise self._explain(error) from error

    def _explain(self, error: BaseException) -> Unavailable:
        from huggingface_hub import constants, errors

        log_in = "set HF_TOKEN or run `hf auth login`"
        if isinstance(error, errors.GatedRepoError):
            return Unavailable(
                f"{self.repo} is gated", f"Ask for access on its page, then {log_in}"
            )
        if isinstance(error, errors.RepositoryNotFoundError):
            return Unavailable(
                f"there is no {self.kind} {self.repo}, or it is private",
                f"Check the name, or {log_in}",
            )
        if isinstance(error, errors.RevisionNotFoundError):
            return Unavailable(f"{self.repo} has no revision {self.revision}", "Check the revision")
        if isinstance(error, errors.LocalEntryNotFoundError):
            if constants.HF_HUB_OFFLINE:
                return Unavailable(
                    "offline mode is on, and the hub cache does not hold it",
                    "Unset HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE",
                )
            # The client wraps whatever stopped it from asking the hub.
            error = error.__cause__ or error
        elif isinstance(error, errors.EntryNotFoundError):
            return Unavailable(f"{self.repo} has no file {self.file}", "Check the file's name")
        if isinstance(error, errors.HFValidationError):
            return Unavailable(f"{self.repo} is not a valid repository name", "Check the name")
        if isinstance(error, OSError) and error.filename:
            return Unavailable(
                f"{error.filename}: {error.strerror}", "Set HF_HUB_CACHE to a writable folder"
            )
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403):
            return Unavailable(f"HTTP {status}", f"Check that you may read it, and {log_in}")
        return Unavailable(
            f"HTTP {status}" if status else type(error).__name__,
            "Check the network, HF_ENDPOINT and the free space for the hub cache, and run again",
        )


@dataclass(frozen=True)
class RemoteFile:
    """A file to get. Its `name` is its path in a mirror. A member of an `archive` has no address.

    `url` may be an `hf://` address. At a revision, `name_on_main` is the name without it.
    """

    name: str
    url: str | None = None
    sha256: str | None = None
    archive: "RemoteFile | None" = None
    name_on_main: str | None = None


def source_at(address: str, sha256: str | None) -> RemoteFile | None:
    """Describe a URL, an `hf://` address or `mirror://file`. Return None for a local path."""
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
    """It keeps whole and partial files in `cache`. `pins` replaces the hashes of named files."""

    cache: Path
    mirror: str | None = None
    pins: dict[str, str] = field(default_factory=dict)
    timeout: float = 60
    attempts: int = 4
    pause: float = 1

    def fetch(self, source: RemoteFile) -> Path:
        """Return the path of a verified copy, and download it first if the cache has none."""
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
        """Return the hash, if any file that has it will do, whatever its name.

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
            shown = without_credentials(place)
            try:
                self._copy(place, partial, source.name, expected)
                if place == on_main and sha256_of(partial) != expected:
                    partial.unlink()
                    raise Unavailable("another revision")
            except Unavailable as error:
                failures.append(f"{shown} ({error})")
                fix = error.fix
            else:
                return _accept(partial, path, expected, source.name, shown)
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
        mirror = str(self.mirror)
        if not mirror.startswith(WEB):
            return f"{mirror.rstrip('/')}/{name}"
        root, *query = mirror.partition("?")
        return "".join([f"{root.rstrip('/')}/{quote(name)}", *query])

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
        """Describe a fetched file and its hash, for the provenance of a report."""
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
