"""How the command starts and ends."""

import io
import os
import subprocess
import sys

import pytest

from humanprior.cli.main import COMMANDS
from humanprior.core.errors import reported

EVALUATE = ["evaluate", "--logits", "logits.npy", "--labels", "labels.npy"]


def run(before="", after="", stdout=subprocess.PIPE):
    code = f"import sys\n{before}\nfrom humanprior.cli.main import main\nmain()\n{after}"
    command = [sys.executable, "-c", code, *EVALUATE]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True)


def test_only_the_command_that_runs_is_imported(files):
    modules = run(after="print(*sys.modules)").stdout.split()
    assert [name for name in COMMANDS if f"humanprior.cli.{name}" in modules] == ["evaluate"]


def test_help_lists_every_command(cli):
    assert set(COMMANDS) <= set(cli("--help").split())


def test_ctrl_c_during_imports_is_quiet(files):
    done = run("""
def interrupt(event, details):
    if event == "import" and details[0] == "numpy":
        raise KeyboardInterrupt
sys.addaudithook(interrupt)
""")
    assert (done.returncode, done.stderr) == (130, "")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_reader_that_has_left_causes_no_traceback(files, monkeypatch, unbuffered):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    reading, writing = os.pipe()
    os.close(reading)
    done = run(stdout=writing)
    os.close(writing)
    assert done.returncode == 141
    assert "BrokenPipe" not in done.stderr


@pytest.mark.parametrize("command", ["fit", "conformalize", "prior"])
def test_the_root_folder_is_refused_as_an_output(cli, files, command):
    scores = "" if command == "prior" else "--logits logits.npy"
    assert "Name another output" in cli(f"{command} {scores} --votes votes.npy --out /", 2)


def test_signs_that_the_outputs_encoding_lacks_are_escaped(files):
    fit = "fit --logits logits.npy --labels labels.npy --votes votes.npy --out 猫.hpc"
    done = subprocess.run(
        [sys.executable, "-m", "humanprior", *fit.split()],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr
    assert rb" \u2192 " in done.stdout
    assert rb"\u732b.hpc" in done.stdout


@pytest.mark.parametrize(
    ("encoding", "errors", "expected"),
    [("cp1252", "surrogateescape", r"\u03b1 \u2192 é"), ("utf-8", "strict", "α → é")],
)
def test_a_stage_prints_as_much_as_the_encoding_has(monkeypatch, encoding, errors, expected):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding, errors))
    with reported():
        print("α → é", end="")
    assert sys.stdout.buffer.getvalue().decode(encoding) == expected
