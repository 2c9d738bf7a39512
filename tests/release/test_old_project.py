"""A project that a release's `init` made says what to do, and then runs."""

import sysconfig

import pytest

from humanprior import InputError
from humanprior.io.settings import read_yaml, validate
from humanprior.io.template import PACKAGE, SCRIPTS
from humanprior.stages import check
from humanprior.stages.schema import Params
from tests.helpers import ROOT
from tests.pipeline.project import Project
from tests.pipeline.test_stored_scores import write_inputs

FROZEN = ROOT / "tests/frozen/v1"
PROJECTS = ROOT / "tests/frozen/8d95c63/projects"
# `init` writes absolute paths, which the frozen files hold as these placeholders.
PLACES = {
    "@PACKAGE@": PACKAGE.as_posix(),
    "@SCRIPTS@": SCRIPTS.as_posix(),
    "@SITE@": sysconfig.get_path("purelib"),
}


def restore(name, folder, **environment):
    """A frozen project. Its files end in .in and have -- for /, so that git and DVC ignore them."""
    for file in (PROJECTS / name).iterdir():
        text = file.read_text(encoding="utf-8")
        for placeholder, path in PLACES.items():
            text = text.replace(placeholder, path)
        target = folder / file.stem.replace("--", "/")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text, encoding="utf-8")
    return Project(folder, **environment)


@pytest.mark.parametrize("name", ["own-images", "own-scores", "presets"])
def test_an_older_project_is_told_to_run_init(tmp_path, monkeypatch, name):
    restore(name, tmp_path)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"older humanprior .* Run `humanprior init \.`"):
        check.main()


def test_the_first_releases_params_are_valid():
    assert validate(Params, read_yaml(FROZEN / "params.yaml"), "").study.name == "digits"


@pytest.mark.slow
def test_an_older_project_runs_to_the_report_after_init(tmp_path):
    project = restore("own-scores", tmp_path, PYTHONPATH=str(ROOT))
    write_inputs(tmp_path / "inputs")
    project.set(split__seeds=[1, 2], timing={"batches": [4], "classes": [10]})
    project.run("git", "init", "--quiet")
    assert "Run `humanprior init .`" in project.run("dvc", "repro", fails=True)
    project.run("humanprior", "init", ".")
    assert {"ship@own-scores", "report@own-scores"} <= project.dvc("repro")
    loss = project.tables("own-scores")["scores"].groupby("method")["nll_human"].mean()
    assert loss["hpc"] < loss["uncalibrated"]
    assert "hpc" in (tmp_path / "reports/own-scores/report.md").read_text()
    assert (tmp_path / "artifacts/own-scores/bundle/calibrator.hpc").is_file()
