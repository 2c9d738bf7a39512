"""A study with scrambled classes stops, unless that is accepted, which everything then records."""

import importlib
import json
import sys
from pathlib import Path

import pandas as pd
import pytest

from humanprior import load
from humanprior.io.samples import read_sample
from humanprior.io.settings import read_yaml
from humanprior.pipeline import params
from humanprior.stages import check
from tests.crowd.world import crowd_world
from tests.pipeline.project import Project
from tests.pipeline.test_stored_scores import IDS, NAMES, WORLD

pytestmark = pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")


@pytest.fixture
def project(tmp_path, monkeypatch, cli):
    """A new project whose inputs lie elsewhere. One item has no vote, for a finding on a file."""
    monkeypatch.chdir(tmp_path)
    cli("init project --study own-scores")
    (shared := tmp_path / "our share").mkdir()
    pd.DataFrame(WORLD.logits[:, [1, 2, 3, 0]], IDS, NAMES).to_csv(shared / "logits.csv")
    pd.DataFrame(WORLD.votes, IDS, NAMES)[1:].to_csv(shared / "votes.csv")
    project = Project(tmp_path / "project")
    methods = {"temperature": {"method": "temperature", "target": "both"}, "hpc": {"method": "hpc"}}
    project.set(study__inputs=str(shared), split__seeds=[1, 2], tune__methods=methods)
    project.set(timing={"batches": [4], "classes": [10]})
    project.set(consensus={"items": 50, "votes_per_item": [1], "calibration_votes": [30]})
    monkeypatch.chdir(project.root)
    monkeypatch.setattr(params.gc, "freeze", lambda: None)
    yield project
    params._params.cache_clear()


def run_stages(monkeypatch, last):
    """Run the stages in this process, each under its guards."""
    check.main()
    stages = list(read_yaml(Path("dvc.yaml"))["stages"])
    for name in stages[1 : stages.index(last) + 1]:
        monkeypatch.setattr(sys, "argv", [name])
        monkeypatch.setattr(params, "_running", [])
        params._params.cache_clear()
        params.run(importlib.import_module(f"humanprior.stages.{name}").main)


def test_scrambled_classes_stop_a_study_unless_it_ships_anyway(project, monkeypatch, capsys):
    with pytest.raises(SystemExit, match="2"):
        run_stages(monkeypatch, "intake")
    assert "`accept: [class-order]`" in capsys.readouterr().err
    project.set(ship__anyway=True)
    run_stages(monkeypatch, "intake")


@pytest.mark.parametrize(("value", "left_out"), [(True, ("w0", "w1")), (False, ())])
def test_a_study_leaves_out_a_random_clicker_unless_told(project, monkeypatch, value, left_out):
    world, inputs = crowd_world(planted=True), project.root.parent / "our share"
    world.logits.to_csv(inputs / "logits.csv")
    world.answers.to_csv(inputs / "votes.csv", index=False)
    run_stages(monkeypatch, "tune" if value else "intake")
    assert read_sample(params.Paths("own-scores").sample).dropped == ("w0",)
    project.set(drop_unreliable=value)
    run_stages(monkeypatch, "intake")
    assert read_sample(params.Paths("own-scores").sample).dropped == left_out


def test_what_is_shipped_records_the_accepted_finding_and_no_folder(project, monkeypatch, tmp_path):
    project.set(accept=["class-order"])
    run_stages(monkeypatch, "report")
    bundle, report = Path("artifacts/own-scores/bundle"), Path("reports/own-scores")
    [finding] = [x for x in load(bundle / "calibrator.hpc").findings_ if x.stops]
    assert finding.code == "class-order"
    assert finding in json.loads((bundle / "bundle.json").read_text())["warnings"]
    for page in (bundle / "card.md", report / "report.md", report / "index.html"):
        assert "class-order, was accepted" in page.read_text()
    for file in (*bundle.rglob("*.*"), *report.rglob("*.*")):
        assert tmp_path.name.encode() not in file.read_bytes(), file


def test_the_report_of_compare_holds_no_folder(project, cli, tmp_path):
    (tmp_path / "our share").rename(tmp_path / "share")
    files = f"--logits {tmp_path}/share/logits.csv --votes {tmp_path}/share/votes.csv"
    cli(f"compare {files} --params params.yaml --quick --ship-anyway --out {tmp_path}/report")
    assert "apply report/calibrator.hpc" in (tmp_path / "report/report.md").read_text()
    for file in (tmp_path / "report").rglob("*.*"):
        assert tmp_path.name.encode() not in file.read_bytes(), file
