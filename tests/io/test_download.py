import hashlib
import io
import tarfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from humanprior import InputError
from humanprior.io.download import Downloader, Source

CONTENT = bytes(range(256)) * 2000


def sha256(content):
    return hashlib.sha256(content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers["Range"]))
        fault = server.faults.pop(0) if server.faults else None
        if fault == "stall":
            return time.sleep(0.6)
        if fault == "busy" or self.path not in server.files:
            return self.send_error(503 if fault else 404)
        start = (
            int(self.headers["Range"][6:-1]) if self.headers["Range"] and fault != "whole" else 0
        )
        body = server.files[self.path][start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.files, httpd.faults, httpd.requests = {"/file.bin": CONTENT}, [], []
        httpd.url = f"http://127.0.0.1:{httpd.server_port}"
        httpd.source = Source("file.bin", f"{httpd.url}/file.bin", sha256(CONTENT))
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()


@pytest.fixture
def fetcher(tmp_path):
    return Downloader(tmp_path / "cache", timeout=0.3, pause=0)


def kept(fetcher):
    return [file for file in fetcher.cache.rglob("*") if file.is_file() and file.name != ".lock"]


@pytest.mark.parametrize("faults", [["busy", "stall"], ["cut", "whole"]])
def test_faults_are_retried(server, fetcher, faults):
    server.faults += faults
    assert fetcher.fetch(server.source).read_bytes() == CONTENT


def test_a_cut_download_resumes_in_a_later_run_and_is_then_cached(server, fetcher):
    server.faults.append("cut")
    fetcher.attempts = 1
    with pytest.raises(InputError):
        fetcher.fetch(server.source)
    for _ in range(2):
        assert fetcher.fetch(server.source).read_bytes() == CONTENT
    assert len(server.requests) == 2
    assert int(server.requests[1][1][6:-1]) > len(CONTENT) // 4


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
    archive = Source("set.tar.gz", f"{server.url}/set.tar.gz", sha256(packed.getvalue()))
    member = Source("set/one.bin", None, sha256(CONTENT), archive)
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
