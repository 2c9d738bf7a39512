"""Exports of real tools give what a clean copy gives. cases/README.md has the format."""

import json
import re
import shlex
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import humanprior
from humanprior.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")

CASES = Path(__file__).parent / "cases"
MORE = zipfile.ZipFile(CASES / "more.zip")
NAMES = sorted(
    {path.parent.name for path in CASES.glob("*/case.json")}
    | {name.partition("/")[0] for name in MORE.namelist()}
)
# These need several files, a list of classes or other answers, or their clean ids are spelled anew.
NO_OPTION_IS_ENOUGH = {
    "excel-sheet-per-rater",
    "item-in-several-columns",
    "minus-one-is-an-answer",
    "mturk-two-items-per-hit",
    "multilabel-sets-in-cells",
    "multilabel-ticks-as-counts",
}
# A selector, or a flag with its value, as a message prints them for the shell.
ADVICE = re.compile(
    r"'[^' ]+\.\w+::[^']+'|[\w.-]+\.\w+::[^\s)]*[^\s).]|--abstain(?:=-1| '[^']+'| \w+)"
    r"|--(?:votes-layout|first-label|header|decimal|class-numbers|id-column) [a-z\d]\w*"
)


def outcome(command, capsys):
    """The status, the figures or the entries of the output by name, and standard error."""
    try:
        main(command)
    except SystemExit as stop:
        return stop.code, None, capsys.readouterr().err
    printed = capsys.readouterr()
    if command[0] == "consensus":
        table = pd.read_csv("out.csv", index_col=0).select_dtypes("number")
        return 0, table.stack().dropna().to_dict(), printed.err
    if command[0] != "prior":
        return 0, json.loads(printed.out), printed.err
    prior = humanprior.load("out.prior")
    names = prior.classes or range(prior.n_classes)
    entries = {(names[i], names[j]): value for (i, j), value in np.ndenumerate(prior.matrix)}
    return 0, entries, printed.err


def unpacked(name, folder, monkeypatch):
    if (CASES / name).is_dir():
        shutil.copytree(CASES / name, folder / name)
    else:
        MORE.extractall(folder, [x for x in MORE.namelist() if x.startswith(f"{name}/")])
    monkeypatch.chdir(folder / name)
    return json.loads(Path("case.json").read_text(encoding="utf-8"))


def following(command, advice, n_read):
    """The command with a flag added, or with a selector on the file that was being read."""
    words = shlex.split(advice)
    if advice.startswith("--"):
        return [*command, *words]
    order = ("--logits", "--probs", "--features", "--labels", "--votes")
    places = [i + 1 for flag in order for i, word in enumerate(command) if word == flag]
    own = [i for i in places if command[i].partition("::")[0] == words[0].partition("::")[0]]
    place = next((i for i in places[n_read:] if i in own), own[0])
    return [words[0] if i == place else word for i, word in enumerate(command)]


def pinned(command, said):
    for n_read, line in enumerate(re.findall(r"(?m)^Read .*", said)):
        if selector := line.partition(" Same as ")[2]:
            command = following(command, selector, n_read)
    return command


@pytest.mark.parametrize("name", NAMES)
def test_a_file_gives_the_clean_result_or_a_refusal_whose_advice_does(
    name, tmp_path, monkeypatch, capsys
):
    case = unpacked(name, tmp_path, monkeypatch)
    status, found, said = outcome(case["command"], capsys)
    if not (case.get("must_refuse") or (status and case.get("refusal_ok"))):
        assert status == 0, said
        clean = outcome(case.get("clean", case["command"]), capsys)[1]
        assert found == pytest.approx(clean, rel=1e-4, abs=1e-5), said
        again = outcome(pinned(case["command"], said), capsys)
        assert again[1] == found, again[2]
        return
    assert status == 2, said
    before, _, message = said.partition("Error: ")
    assert re.search(case.get("message_must_match", ""), f"Error: {message}"), said
    if advice := ADVICE.findall(message):
        tries = [following(case["command"], x, before.count("Read ")) for x in advice]
        results = [outcome(command, capsys) for command in tries]
        assert {result[0] for result in results} <= {0, 2}
        if not case.get("must_refuse") and name not in NO_OPTION_IS_ENOUGH:
            clean = pytest.approx(outcome(case["clean"], capsys)[1], rel=1e-4, abs=1e-5)
            assert any(result[1] == clean for result in results), [x[2] for x in results]
