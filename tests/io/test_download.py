import base64
import gzip
import hashlib
import io
import random
import tarfile
import threading
import time
import zlib
from dataclasses import replace
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from humanprior import InputError
from humanprior.io import web
from humanprior.io.download import Downloader, RemoteFile, source_at

CONTENT = random.Random(0).randbytes(512_000)
PACKED = gzip.compress(CONTENT)


def sha256(content):
    return hashlib.sha256(content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers["Range"]))
        fault = server.faults.pop(0) if server.faults else None
        if fault == "stall":
            return time.sleep(0.6)
        if not self.headers["User-Agent"].startswith("humanprior/"):
            return self.send_error(403)
        if server.login not in (None, self.headers["Authorization"]):
            return self.send_error(401)
        if isinstance(fault, tuple):
            return self.answer(fault[0], {"Retry-After": fault[1]}, b"")
        if fault == "busy" or self.path not in server.files:
            return self.send_error(503 if fault else 404)
        ranged = self.headers["Range"] and fault not in ("whole", "whole, cut")
        start = int(self.headers["Range"][6:-1]) if ranged else 0
        start = start // 2 if fault == "shifted" else start
        whole = server.files[self.path]
        coding, encode = server.encoding(start)
        headers = {"Content-Encoding": coding} if coding else {}
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(whole) - 1}/{len(whole)}"
        cut = fault in ("cut", "whole, cut")
        self.answer(206 if start else 200, headers, encode(whole[start:]), cut)

    def answer(self, status, headers, body, cut=False):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if cut else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.files, httpd.faults, httpd.requests = {"/file.bin": CONTENT}, [], []
        httpd.login = None
        httpd.encoding = lambda start: (None, bytes)
        httpd.url = f"http://127.0.0.1:{httpd.server_port}"
        httpd.source = RemoteFile("file.bin", f"{httpd.url}/file.bin", sha256(CONTENT))
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()


@pytest.fixture
def fetcher(tmp_path):
    return Downloader(tmp_path / "cache", timeout=0.3, pause=0)


def kept(fetcher):
    return [file for file in fetcher.cache.rglob("*") if file.is_file() and file.name != ".lock"]


@pytest.mark.parametrize("faults", [["busy", "stall"], ["cut", "whole"], ["cut", "shifted"]])
def test_faults_are_retried(server, fetcher, faults):
    server.faults += faults
    assert fetcher.fetch(replace(server.source, sha256=None)).read_bytes() == CONTENT


def test_a_cut_download_resumes_in_a_later_run_and_is_then_cached(server, fetcher):
    server.faults += ["cut", "busy"]
    fetcher.attempts = 1
    with pytest.raises(InputError):
        fetcher.fetch(server.source)
    for _ in range(2):
        assert fetcher.fetch(server.source).read_bytes() == CONTENT
    assert len(server.requests) == 3
    assert int(server.requests[2][1][6:-1]) > len(CONTENT) // 4


def test_a_wrong_hash_is_named_and_leaves_nothing(server, fetcher):
    server.files["/file.bin"] = b"something else"
    with pytest.raises(InputError, match=f"file.bin.*{sha256(CONTENT)}.*HUMANPRIOR_MIRROR"):
        fetcher.fetch(server.source)
    assert not kept(fetcher)


def test_no_network_names_the_file_and_the_way_out(server, fetcher):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match=r"Cannot get file\.bin.*HUMANPRIOR_MIRROR"):
        fetcher.fetch(server.source)
    assert not kept(fetcher)


def test_a_url_mirror_comes_first_and_a_gap_in_it_falls_through(server, fetcher):
    fetcher.mirror = f"{server.url}/mirror/"
    fetcher.fetch(server.source)
    assert [path for path, _ in server.requests] == ["/mirror/file.bin", "/file.bin"]


@pytest.mark.parametrize("holds", ["archive", "member", "bad member", "nothing"])
def test_a_mirror_may_hold_the_archive_or_just_a_member(server, fetcher, tmp_path, holds):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as tar:
        for name in ("../escape.bin", "set/one.bin"):
            info = tarfile.TarInfo(name)
            info.size = len(CONTENT)
            tar.addfile(info, io.BytesIO(CONTENT))
    server.files["/set.tar.gz"] = packed.getvalue()
    archive = RemoteFile("set.tar.gz", f"{server.url}/set.tar.gz", sha256(packed.getvalue()))
    member = RemoteFile("set/one.bin", None, sha256(CONTENT), archive)
    (tmp_path / "mirror/set").mkdir(parents=True)
    name, content = {
        "archive": ("set.tar.gz", packed.getvalue()),
        "member": ("set/one.bin", CONTENT),
        "bad member": ("set/one.bin", b"bad"),
        "nothing": ("other", b""),
    }[holds]
    (tmp_path / "mirror" / name).write_bytes(content)
    fetcher.mirror = str(tmp_path / "mirror")
    if holds == "bad member":
        with pytest.raises(InputError, match=r"set/one\.bin from .*mirror"):
            fetcher.fetch(member)
    else:
        assert fetcher.fetch(member).read_bytes() == CONTENT
    assert len(server.requests) == (holds == "nothing")
    assert not list(tmp_path.rglob("escape.bin"))


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize(
    ("value", "seconds"), [("7", 7), ("date", 90), ("86400", 300), ("soon", 0), ("-5", 0)]
)
def test_retry_after_sets_the_wait(server, fetcher, monkeypatch, status, value, seconds):
    waits = []
    monkeypatch.setattr(web, "time", SimpleNamespace(sleep=waits.append))
    value = formatdate(time.time() + 90, usegmt=True) if value == "date" else value
    server.faults.append((status, value))
    assert fetcher.fetch(server.source).read_bytes() == CONTENT
    assert waits == [pytest.approx(seconds, rel=0.1)]


def test_attempts_that_make_progress_are_free(server, fetcher):
    server.faults += ["cut", "busy"] * 6
    fetcher.attempts = 2
    assert fetcher.fetch(server.source).read_bytes() == CONTENT
    assert len(server.requests) == 13


@pytest.mark.parametrize(("fault", "asked"), [("whole, cut", 5), ("busy", 4), ("cut", 8)])
def test_no_server_keeps_a_download_going_for_ever(server, fetcher, monkeypatch, fault, asked):
    monkeypatch.setattr(web, "_MOST_CONNECTIONS", 8)
    server.faults += [fault] * 12
    with pytest.raises(InputError, match="Cannot get"):
        fetcher.fetch(server.source)
    assert len(server.requests) == asked


ENCODINGS = {
    "label only": ("set.tar.gz", PACKED, lambda start: ("gzip", bytes)),
    "in transit": ("file.bin", CONTENT, lambda start: ("gzip", gzip.compress)),
    "twice": ("set.tar.gz", PACKED, lambda start: ("x-gzip", gzip.compress)),
    "deflate": ("file.bin", CONTENT, lambda start: ("deflate", zlib.compress)),
    "not ranges": ("set.tgz", PACKED, lambda x: (None, bytes) if x else ("gzip", gzip.compress)),
    "only ranges": ("file.bin", CONTENT, lambda x: ("gzip", gzip.compress) if x else (None, bytes)),
}


@pytest.mark.parametrize("faults", [[], ["cut"]])
@pytest.mark.parametrize("pinned", [True, False])
@pytest.mark.parametrize("case", ENCODINGS)
def test_content_encoding_gives_the_published_file(server, fetcher, case, pinned, faults):
    name, content, server.encoding = ENCODINGS[case]
    server.files[f"/{name}"] = content
    server.faults += faults
    path = fetcher.fetch(
        RemoteFile(name, f"{server.url}/{name}", sha256(content) if pinned else None)
    )
    assert sha256(path.read_bytes()) == sha256(content)
    assert kept(fetcher) == [path]
    if case == "label only" and faults:
        assert [part for _, part in server.requests] == [None, f"bytes={len(PACKED) // 2}-"]


@pytest.mark.parametrize(
    ("name", "content"), [("download", PACKED), ("plain.gz", CONTENT)], ids=["as sent", "unpacked"]
)
def test_the_hash_overrules_the_name_on_what_gzip_means(server, fetcher, name, content):
    server.files["/file.bin"], server.encoding = PACKED, lambda start: ("gzip", bytes)
    assert (
        fetcher.fetch(RemoteFile(name, server.source.url, sha256(content))).read_bytes() == content
    )


def test_a_part_from_the_mirror_is_not_joined_to_one_from_the_origin(server, fetcher):
    server.files["/mirror/file.bin"] = CONTENT[::-1]
    server.faults += ["cut", "busy"]
    fetcher.mirror, fetcher.attempts = f"{server.url}/mirror", 1
    path = fetcher.fetch(replace(server.source, sha256=None))
    assert path.read_bytes() == CONTENT
    assert kept(fetcher) == [path]


def test_a_login_comes_from_netrc(server, fetcher, tmp_path, monkeypatch):
    server.login = f"Basic {base64.b64encode(b'ana:hunter2').decode()}"
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("NETRC", raising=False)
    with pytest.raises(InputError, match=r"HTTP 401.*\.netrc"):
        fetcher.fetch(server.source)
    (tmp_path / ".netrc").write_text("machine 127.0.0.1 login ana password hunter2\n")
    assert fetcher.fetch(server.source).read_bytes() == CONTENT


def test_a_token_comes_from_the_mirrors_address_and_is_never_shown(server, fetcher):
    server.files = {"/private/file.bin?token=hunter2": CONTENT}
    fetcher.mirror = f"{server.url}/private?token=hunter2"
    source = source_at("mirror://file.bin", None)
    path = fetcher.fetch(source)
    assert path.read_bytes() == CONTENT
    assert "hunter2" not in f"{path}{fetcher.record(source, path)}"
    fetcher.mirror = fetcher.mirror.replace("://", "://ana:hunter2@")
    for wrong in (source_at("mirror://other.bin", None), replace(source, sha256="0" * 64)):
        with pytest.raises(InputError, match=r"127\.0\.0\.1") as error:
            fetcher.fetch(wrong)
        assert "hunter2" not in str(error.value)
