import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from humanprior import InputError
from humanprior.io.download import Downloader, HubFile, source_at
from tests.helpers import ROOT


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("o/r@main/a/b@c.bin", "o/r/a/b@c.bin"),
        ("datasets/o/r@v1/f", "datasets/o/r@v1/f"),
        ("o/r@refs/pr/3/f", "o/r@refs%2Fpr%2F3/f"),
        ("spaces/o/r@a%2Fb/f", "spaces/o/r@a%2Fb/f"),
    ],
)
def test_a_name_holds_the_kind_and_the_revision(address, name):
    assert source_at(f"hf://{address}", None).name == name


@pytest.mark.parametrize("address", ["o/r", "o/r/", "o/r@/f", "datasets/o/r", "o/r/../../../f"])
def test_an_address_of_no_file_is_refused(address):
    with pytest.raises(InputError, match="names no file"):
        source_at(f"hf://{address}", None)


@pytest.fixture
def fetcher(tmp_path, monkeypatch):
    """The mirror holds main and v1. The hub holds every revision."""
    for folder, content in {"r": "mirror main", "r@v1": "mirror v1"}.items():
        (tmp_path / "o" / folder).mkdir(parents=True)
        (tmp_path / "o" / folder / "f").write_text(content)

    def cached(file):
        (tmp_path / "hub").write_text(f"hub {file.revision}")
        return tmp_path / "hub"

    monkeypatch.setattr(HubFile, "cached", cached)
    return Downloader(tmp_path / "cache", str(tmp_path))


def read(fetcher, revision, content=None):
    return fetcher.fetch(
        source_at(f"hf://o/r{revision}/f", content and sha256(content))
    ).read_text()


def test_revisions_are_kept_apart_in_the_mirror_and_the_cache(fetcher):
    found = [read(fetcher, revision) for revision in ("", "@main", "@v1", "@v2", "@v3")]
    assert found == ["mirror main", "mirror main", "mirror v1", "hub v2", "hub v3"]


@pytest.mark.parametrize("content", ["mirror main", "hub v2"])
@pytest.mark.parametrize("in_pins", [True, False])
def test_a_hash_decides_whether_the_copy_without_a_revision_will_do(fetcher, content, in_pins):
    fetcher.pins = {"o/r@v2/f": sha256(content), "o/r/f": sha256("other")} if in_pins else {}
    assert read(fetcher, "@v2", None if in_pins else content) == content


def test_a_pin_without_a_revision_is_checked_but_lends_no_other_revision(fetcher):
    fetcher.pins = {"o/r/f": sha256("mirror main")}
    assert read(fetcher, "") == "mirror main"
    with pytest.raises(InputError, match=r"new hash for o/r@v2/f in params\.yaml"):
        read(fetcher, "@v2")
    fetcher.pins = {"o/r/f": sha256("hub v2")}
    assert read(fetcher, "@v2", "replaced") == "hub v2"


def test_a_missing_client_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(InputError, match=r"humanprior\[pipeline\]"):
        read(Downloader(tmp_path), "")


FILES = {
    "/o/r/resolve/main/f": "model",
    "/o/r/resolve/refs%2Fpr%2F3/f": "proposed",
    "/datasets/o/r/resolve/v1/a/f": "dataset",
    "/spaces/o/r/resolve/main/f": "space",
    "/o/gated/resolve/main/f": "for members",
}
ERRORS = {
    "/o/r/resolve/main/absent": (404, "EntryNotFound"),
    "/o/r/resolve/v9/f": (404, "RevisionNotFound"),
    "/o/barred/resolve/main/f": (403, ""),
}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        body = FILES.get(self.path, "")
        status, code = (200, "") if body else ERRORS.get(self.path, (404, "RepoNotFound"))
        if "/gated/" in self.path and self.headers["Authorization"] != "Bearer made-up":
            status, code = 401, "GatedRepo"
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        if body:
            self.send_header("X-Repo-Commit", sha256(body)[:40])
            self.send_header("ETag", f'"{sha256(body)}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(FILES.get(self.path, "").encode())

    def log_message(self, *_):
        pass


FETCH = """
import json, pathlib, sys
from humanprior import InputError
from humanprior.io.download import Downloader, source_at

folder, results = pathlib.Path(sys.argv[1]), {}
for address, sha256 in json.loads(sys.argv[2]).items():
    try:
        results[address] = str(Downloader(folder).fetch(source_at("hf://" + address, sha256)))
    except InputError as error:
        results[address] = str(error)
print(json.dumps(results))
"""


@pytest.fixture
def hub(tmp_path):
    """The client reads its settings on import, so each `fetch` is a new process."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as httpd:
        httpd.requests = []

        def fetch(cache, wanted, **settings):
            ours = ("HF_", "HUGGING", "TRANSFORMERS_")
            env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
            env |= settings | {
                "HF_ENDPOINT": f"http://127.0.0.1:{httpd.server_port}",
                "HF_HOME": str(tmp_path / "home"),
            }
            command = [sys.executable, "-c", FETCH, str(tmp_path / cache), json.dumps(wanted)]
            done = subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            return json.loads(done.stdout.splitlines()[-1])

        httpd.fetch = fetch
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()


def test_the_token_the_hub_cache_and_offline_mode_are_honoured(hub):
    contents = {
        "o/r/f": "model",
        "o/r@refs/pr/3/f": "proposed",
        "datasets/o/r@v1/a/f": "dataset",
        "spaces/o/r/f": "space",
        "o/gated/f": "for members",
    }
    wanted = dict.fromkeys(contents)
    online = hub.fetch("first", wanted | {"o/r@main/f": sha256("other")}, HF_TOKEN="made-up")
    assert f"has sha256 {sha256('model')}" in online["o/r@main/f"]
    for address, content in contents.items():
        assert Path(online[address]).read_text() == content
        Path(online[address]).write_text("spoilt")

    # Neither the refused hash nor the spoilt copies have reached the hub cache.
    hub.requests.clear()
    offline = hub.fetch("second", wanted | {"o/r@v2/f": None}, HF_HUB_OFFLINE="1")
    assert "Unset HF_HUB_OFFLINE" in offline.pop("o/r@v2/f")
    assert {address: Path(path).read_text() for address, path in offline.items()} == contents
    assert not hub.requests


def test_each_refusal_gives_its_own_advice(hub):
    advice = {
        "o/gated/f": "Ask for access on its page, then set HF_TOKEN",
        "datasets/o/absent/f": "no dataset o/absent, or it is private",
        "o/r/absent": "o/r has no file absent",
        "o/r@v9/f": "o/r has no revision v9",
        "o/barred/f": "(HTTP 403). Check that you may read it",
        "o/two words/f": "not a valid repository name",
    }
    messages = hub.fetch("cache", dict.fromkeys(advice))
    for address, words in advice.items():
        assert words in messages[address]
        assert f"as {address} and set HUMANPRIOR_MIRROR" in messages[address]
