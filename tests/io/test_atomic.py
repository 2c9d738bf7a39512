"""What a killed writer leaves, and who clears it."""

import os
import subprocess
import sys

import pytest

from humanprior.io.atomic import replacing, write_text
from tests.helpers import ROOT

WRITER = """
import os, sys
from humanprior.io.atomic import replacing

def wait():
    print(flush=True)
    sys.stdin.read()

if sys.argv[2] == "between renames":
    rename = os.replace
    os.replace = lambda *paths: (rename(*paths), wait())
with replacing(sys.argv[1]) as draft:
    draft.mkdir()
    (draft / "part").write_text("new")
    if sys.argv[2] == "writing":
        wait()
"""


@pytest.mark.parametrize("moment", ["writing", "between renames"])
def test_drafts_are_cleared_once_their_writer_is_dead_and_nothing_is_lost(tmp_path, moment):
    (target := tmp_path / "out").mkdir()
    (target / "part").write_text("old")
    users = {f".out.0123abcd.{end}" for end in ("tmp", "old", "lck")}
    for name in users:
        (tmp_path / name).write_text("mine")
    command = [sys.executable, "-c", WRITER, target, moment]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as live:
        live.stdout.readline()
        before = set(os.listdir(tmp_path))
        write_text(tmp_path / "other", "")
        after = set(os.listdir(tmp_path))
        live.kill()
    assert len(before - users - {"out"}) >= 2
    assert after == before | {"other"}
    write_text(tmp_path / "other", "")
    assert set(os.listdir(tmp_path)) == users | {"out", "other"}
    assert (target / "part").read_text() == "old"


def test_a_draft_of_this_process_is_alive_too(tmp_path):
    with replacing(tmp_path / "out") as draft:
        draft.write_text("slow")
        write_text(tmp_path / "out", "quick")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["slow"]
