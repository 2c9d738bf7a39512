"""A project from `init` pins its versions, and notices another environment."""

import shutil
import sys
from importlib.metadata import version

import pytest

from humanprior.io.settings import read_yaml
from humanprior.pipeline import versions
from humanprior.pipeline.project_files import libraries_to_pin, params_text
from tests.helpers import ROOT
from tests.pipeline.project import HALF_COMPILED, PROJECT_FILES, TINY_MODEL, Project, install

PARAMS = read_yaml(ROOT / "params.yaml")
MODELS = {
    "plain": TINY_MODEL,
    "library": {"architecture": "timm/resnet18"},
    "factory": {"architecture": "file/nets/net.py:build", "input": {"px": 32}},
}


def test_a_models_libraries_include_what_its_factory_imports(tmp_path):
    (tmp_path / "inputs/nets").mkdir(parents=True)
    (tmp_path / "inputs/nets/net.py").write_text("from layers import head")
    (tmp_path / "inputs/layers.py").write_text("def head():\n    import timm, yaml")
    found = {
        name: set(versions.model_versions(model["architecture"], tmp_path / "inputs"))
        for name, model in MODELS.items()
    }
    assert found == {
        "plain": {"torch"},
        "library": {"torch", "timm"},
        "factory": {"torch", "timm", "PyYAML"},
    }
    study = PARAMS["studies"]["digits"] | {"models": list(MODELS)}
    assert "PyYAML" in libraries_to_pin({"study": study, "models": MODELS}, tmp_path)


def test_stored_scores_depend_on_no_models_library(tmp_path):
    (path := tmp_path / "params.yaml").write_text(params_text("own-scores"))
    assert libraries_to_pin(read_yaml(path), tmp_path) == set()


def test_another_release_differs_from_the_pins_and_another_build_does_not(tmp_path, monkeypatch):
    (path := tmp_path / versions.PINS).write_text(versions.pins_text(["torch"]))
    pins, numpy = versions.read_pins(path), version("numpy")
    build = version("torch").partition("+")[0] + "+other"
    monkeypatch.syspath_prepend(install(tmp_path / "same", torch=build, tqdm="99"))
    assert versions.differences(pins) == []
    monkeypatch.syspath_prepend(install(tmp_path / "newer", numpy="99"))
    assert versions.differences(pins) == [f"numpy is 99, not {numpy}"]


@pytest.mark.slow
def test_a_project_with_its_environment_inside_runs_in_a_copy_and_sees_upgrades(tmp_path):
    site = tmp_path / ".venv/site"
    for name in ("humanprior", "stages", "inputs"):
        shutil.copytree(ROOT / name, site / name, ignore=HALF_COMPILED)
    (site / ".dvc").mkdir()
    for name in PROJECT_FILES:
        shutil.copy(ROOT / name, site / name)
    project, init = Project(tmp_path, PYTHONPATH=str(site)), ("-m", "humanprior", "init", ".")
    project.run(sys.executable, *init, "--study", "own-images")
    project.commit()
    assert project.dvc("exp", "run", "--temp", "check") == {"check"}
    project.dvc("repro", "check")
    with (site / "humanprior/priors/embedding.py").open("a") as file:
        file.write("# A new release.\n")
    assert "differs from versions.txt: humanprior is" in project.run("dvc", "repro", fails=True)
    project.run(sys.executable, *init)
    assert project.dvc("repro", "check") == {"check"}
