"""Exports of real tools give what a clean copy gives. cases/README.md has the format."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import humanprior
from humanprior.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::humanprior.errors.CalibrationWarning")

CASES = Path(__file__).parent / "cases"
MORE = zipfile.ZipFile(CASES / "more.zip")
NAMES = sorted(
    {path.parent.name for path in CASES.glob("*/case.json")}
    | {name.partition("/")[0] for name in MORE.namelist()}
)


def outcome(command, capsys):
    """The status, the figures or the prior's entries by name, and standard error."""
    try:
        main(command)
    except SystemExit as stop:
        return stop.code, None, capsys.readouterr().err
    printed = capsys.readouterr()
    if command[0] != "prior":
        return 0, json.loads(printed.out), printed.err
    prior = humanprior.load("out.prior")
    names = prior.classes or range(prior.n_classes)
    entries = {(names[i], names[j]): value for (i, j), value in np.ndenumerate(prior.matrix)}
    return 0, entries, printed.err


@pytest.mark.parametrize("name", NAMES)
def test_a_file_gives_the_clean_result_or_an_allowed_refusal(name, tmp_path, monkeypatch, capsys):
    if (CASES / name).is_dir():
        shutil.copytree(CASES / name, tmp_path / name)
    else:
        MORE.extractall(tmp_path, [x for x in MORE.namelist() if x.startswith(f"{name}/")])
    monkeypatch.chdir(tmp_path / name)
    case = json.loads(Path("case.json").read_text(encoding="utf-8"))
    status, found, said = outcome(case["command"], capsys)
    if case.get("must_refuse") or (status and case.get("refusal_ok")):
        assert status == 2, said
        assert re.search(case.get("message_must_match", ""), said.partition("Error: ")[2]), said
    else:
        assert status == 0, said
        assert found == pytest.approx(outcome(case["clean"], capsys)[1], rel=1e-4, abs=1e-5), said
