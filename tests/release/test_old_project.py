"""A project that the first release's `init` made runs unchanged."""

import json

from humanprior.io.settings import read_yaml
from humanprior.io.template import PACKAGE
from tests.helpers import ROOT
from tests.pipeline.project import TINY_MODEL, Project

FROZEN = ROOT / "tests/frozen/v1"


def test_its_dvc_yaml_and_params_run_to_the_report(tmp_path):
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
