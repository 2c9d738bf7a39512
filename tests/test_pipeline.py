"""What reruns when, under the real dvc."""

import json
import shutil

import pytest

from tests.project import TINY_MODEL, Project


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("finished"))
    assert {"check", "extract@digits-digits-cnn", "report@digits"} <= project.dvc("repro")
    project.commit()
    return project


@pytest.fixture
def project(finished, tmp_path):
    return Project(shutil.copytree(finished.root, tmp_path / "copy"))


def kinds(stages):
    return {stage.partition("@")[0] for stage in stages}


def test_a_second_run_does_nothing(finished):
    assert finished.dvc("repro") == set()
    page = (finished.root / "reports/digits/index.html").read_text()
    assert "no human votes" in page
    assert "STUDY=cifar10" in page


def test_a_tuning_experiment_extracts_nothing_and_shows_in_dvc(project):
    ran = project.dvc("exp", "run", "-S", "tune.smoothing=0.5", "evaluate@digits")
    assert kinds(ran) == {"check", "tune", "evaluate"}
    changed = json.loads(project.run("dvc", "metrics", "diff", "--json"))
    assert "hpc.nll" in changed["artifacts/digits/metrics.json"]
    assert "hpc.nll" in project.run("dvc", "exp", "show", "--csv")
    project.run("dvc", "plots", "show")
    assert "target_nll" in (project.root / "dvc_plots/index.html").read_text()


def test_adding_a_backbone_extracts_only_that_one(project):
    project.set(
        models__wide=TINY_MODEL | {"options": {"width": 24}}, study__models=["digits-cnn", "wide"]
    )
    ran = project.dvc("repro", "priors@digits")
    assert ran == {"check", "weights@digits-wide", "extract@digits-wide", "priors@digits"}


def test_editing_a_figure_reruns_only_the_report(project):
    with (project.root / "humanprior/report/sections/reliability.py").open("a") as file:
        file.write("\n_FEWEST_ROWS = 3\n")
    assert project.dvc("repro") == {"check", "report@digits"}
    assert "fewer than 3 images" in (project.root / "reports/digits/report.md").read_text()


def test_a_mistyped_key_stops_the_run_before_any_work(tmp_path):
    project = Project.create(tmp_path)
    project.set(tune__smothing=0.1)
    printed = project.run("dvc", "repro", fails=True)
    assert "'smothing'. Did you mean 'smoothing'?" in printed
    assert not (tmp_path / "data").exists()
