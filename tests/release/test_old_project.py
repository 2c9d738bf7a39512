"""A project that a release's `init` made runs unchanged."""

import json
import sysconfig

import pytest

from humanprior.io.settings import read_yaml, validate
from humanprior.io.template import PACKAGE, SCRIPTS
from humanprior.stages.schema import Params
from tests.helpers import ROOT
from tests.pipeline.project import TINY_MODEL, Project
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
def test_a_second_release_project_has_valid_params_and_a_script_for_each_stage(tmp_path, name):
    restore(name, tmp_path)
    params = validate(Params, read_yaml(tmp_path / "params.yaml"), "params.yaml")
    assert params.study.name == ("digits" if name == "presets" else name)
    assert set(read_yaml(tmp_path / "dvc.yaml")["stages"]) <= {x.stem for x in SCRIPTS.glob("*.py")}


@pytest.mark.slow
def test_a_second_release_project_of_scores_runs_to_the_report(tmp_path):
    project = restore("own-scores", tmp_path, PYTHONPATH=str(ROOT))
    write_inputs(tmp_path / "inputs")
    project.set(split__seeds=[1, 2], timing={"batches": [4], "classes": [10]})
    project.run("git", "init", "--quiet")
    assert {"ship@own-scores", "report@own-scores"} <= project.dvc("repro")
    loss = project.tables("own-scores")["scores"].groupby("method")["nll_human"].mean()
    assert loss["hpc"] < loss["uncalibrated"]
    assert "hpc" in (tmp_path / "reports/own-scores/report.md").read_text()
    assert (tmp_path / "artifacts/own-scores/bundle/calibrator.hpc").is_file()


@pytest.mark.slow
def test_a_first_release_project_runs_to_the_report(tmp_path):
    pipeline = (FROZEN / "dvc.yaml.in").read_text()
    watched = f"package: {json.dumps(PACKAGE.as_posix())}"
    (tmp_path / "dvc.yaml").write_text(pipeline.replace("package: humanprior", watched))
    (tmp_path / "inputs").mkdir()
    (tmp_path / ".dvcignore").write_text("__pycache__\n")
    project, params = Project(tmp_path, PYTHONPATH=str(ROOT)), read_yaml(FROZEN / "params.yaml")
    params["tune"]["methods"] = {k: params["tune"]["methods"][k] for k in ("temperature", "hpc")}
    params["sweeps"] = {key: values[1:2] for key, values in params["sweeps"].items()}
    project.write_params(params)
    project.set(study__models=["digits-cnn"], study__shift__models=[], split__seeds=[1, 2])
    project.set(timing={"batches": [4], "classes": [10]}, **{"models__digits-cnn": TINY_MODEL})
    project.run("git", "init", "--quiet")
    project.run("dvc", "init")
    assert "report@digits" in project.dvc("repro")
    assert "hpc" in (tmp_path / "reports/digits/report.md").read_text()
