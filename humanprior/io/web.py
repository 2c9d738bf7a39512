"""Get one file over HTTP, through dropped connections, busy servers and compression."""

import gzip
import shutil
import time
import zlib
from dataclasses import dataclass
from pathlib import Path

import requests
import urllib3
from tqdm import tqdm

from humanprior import __version__
from humanprior.io.atomic import sha256_of

WEB = ("http://", "https://")
# Zenodo turns away the default User-Agent of requests at times, and asks for the client's name.
_HEADERS = {"User-Agent": f"humanprior/{__version__}", "Accept-Encoding": "identity"}
_CHUNK = 2**16
_LONGEST_WAIT_S = 300
# Ends a download whose every connection brings a little more.
_MOST_CONNECTIONS = 1000


class Unavailable(Exception):
    """One place did not give the file. Another may."""

    def __init__(self, reason: str, fix: str = "Check the network and run again") -> None:
        super().__init__(reason)
        self.fix = fix


class _Unusable(Exception):
    """The bytes so far cannot become the file."""


@dataclass(frozen=True)
class Transfer:
    """It fills `partial`, going on from what an earlier run left. The caller checks the hash."""

    url: str
    partial: Path
    name: str
    expected: str | None
    timeout: float
    attempts: int
    pause: float

    @property
    def _packed(self) -> Path:
        """A body labelled as gzip goes here undecoded, so it is never joined to plain bytes."""
        return self.partial.with_name(self.partial.name + "-gzip")

    @property
    def _is_gzip_file(self) -> bool:
        return self.name.lower().endswith((".gz", ".tgz"))

    def run(self) -> None:
        resumed = self._retry()
        if resumed and self.expected not in (None, sha256_of(self.partial)):
            # The earlier part may have come from another file: start once more from zero.
            self._discard()
            self._retry()

    def _retry(self) -> bool:
        """Connect until the file is whole, and say whether it was joined from parts."""
        failures, furthest = 0, self._size()
        for _ in range(_MOST_CONNECTIONS):
            asked = 0.0
            try:
                return self._stream()
            except _Unusable as error:
                self._discard()
                reason = str(error)
            except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
                reason = type(error).__name__
                if isinstance(error, requests.HTTPError) and error.response is not None:
                    status = error.response.status_code
                    reason, asked = f"HTTP {status}", _retry_after(error.response)
                    if status < 500 and status not in (408, 429):
                        break
            # Bytes that a server sends over again are no progress.
            failures = 0 if self._size() > furthest else failures + 1
            furthest = max(furthest, self._size())
            if failures >= self.attempts:
                break
            wait = min(max(asked, self.pause * (2**failures - 1)), _LONGEST_WAIT_S)
            if asked:
                print(f"{self.name}: the server is busy ({reason}). Waiting {wait:.0f} s.")
            time.sleep(wait)
        if reason in ("HTTP 401", "HTTP 403"):
            raise Unavailable(reason, "Check the address, and the host's login in ~/.netrc")
        raise Unavailable(reason)

    def _stream(self) -> bool:
        earlier = self._packed if self._packed.exists() else self.partial
        # What is compressed in transit may differ each time, so it has no place to go on from.
        have = self._size() if earlier == self.partial or self._is_gzip_file else 0
        headers = _HEADERS | ({"Range": f"bytes={have}-"} if have else {})
        with requests.get(self.url, headers=headers, stream=True, timeout=self.timeout) as response:
            if response.status_code == 416:
                raise _Unusable("HTTP 416")
            response.raise_for_status()
            coding = response.headers.get("Content-Encoding", "").lower()
            target = self._packed if coding in ("gzip", "x-gzip") else self.partial
            decode = coding in ("deflate", "br", "zstd")
            if response.status_code != 206:
                have = 0
                self._discard()
            elif (
                decode
                or target != earlier
                or not response.headers.get("Content-Range", "").startswith(f"bytes {have}-")
            ):
                raise _Unusable("its parts do not fit together")
            length = response.headers.get("Content-Length", "")
            total = have + int(length) if length.isdecimal() and not decode else None
            with (
                target.open("ab" if have else "wb") as file,
                tqdm(
                    None, self.name, total, initial=have, unit="B", unit_scale=True, disable=None
                ) as bar,
            ):
                for chunk in response.raw.stream(_CHUNK, decode_content=decode):
                    bar.update(file.write(chunk))
        if target == self._packed:
            self._unpack()
        return have > 0

    def _unpack(self) -> None:
        """The label may mean a file compressed in transit, or a .gz file sent as it is."""
        as_sent = self.expected is not None and sha256_of(self._packed) == self.expected
        if not as_sent:
            try:
                with gzip.open(self._packed) as packed, self.partial.open("wb") as file:
                    gzip_inside = packed.read(2) == b"\x1f\x8b"
                    packed.seek(0)
                    shutil.copyfileobj(packed, file)
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise _Unusable("damaged gzip data") from error
            vouched = self.expected is not None and sha256_of(self.partial) == self.expected
            as_sent = self._is_gzip_file and not (gzip_inside or vouched)
        if as_sent:
            self._packed.replace(self.partial)
        else:
            self._packed.unlink()

    def _size(self) -> int:
        return next((x.stat().st_size for x in (self._packed, self.partial) if x.exists()), 0)

    def _discard(self) -> None:
        self.partial.unlink(missing_ok=True)
        self._packed.unlink(missing_ok=True)


def _retry_after(response: requests.Response) -> float:
    """Read the seconds that the server asks for, as a number or a date."""
    try:
        return urllib3.Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except (urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        return 0
