"""An upgrade reruns the stages that it affects, wherever the environment lies."""

import shutil
import sys
from importlib.metadata import version
from typing import get_args

import pytest

from humanprior.datasets.stored import StoredScores
from humanprior.io.settings import read_yaml
from humanprior.pipeline.dependencies import FOLDER, write_dependencies
from humanprior.pipeline.libraries import STORED_KINDS, study_versions, version_files
from humanprior.pipeline.sources import AnyDataset
from tests.helpers import ROOT
from tests.pipeline.project import HALF_COMPILED, TINY_MODEL, Project, install

PARAMS = read_yaml(ROOT / "params.yaml")
STAGES = read_yaml(ROOT / "dvc.yaml") | {"vars": [{"package": ROOT / "humanprior"}]}
MODELS = {
    "plain": TINY_MODEL,
    "library": {"architecture": "timm/resnet18"},
    "factory": {"architecture": "file/nets/net.py:build"},
}


def test_an_upgrade_changes_only_the_stages_that_the_library_computes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "inputs/nets").mkdir(parents=True)
    (tmp_path / "inputs/nets/net.py").write_text("from layers import head")
    (tmp_path / "inputs/layers.py").write_text("def head():\n    import timm, yaml")
    study = PARAMS["studies"]["digits"] | {"models": list(MODELS)}

    def notes():
        write_dependencies(STAGES, PARAMS | {"study": study, "models": MODELS})
        return {file.name: file.read_text() for file in FOLDER.iterdir()}

    def changed_by(**versions):
        with monkeypatch.context() as patch:
            patch.syspath_prepend(install(tmp_path / "-".join(versions), **versions))
            return {name for name, text in notes().items() if text != before[name]}

    before = notes()
    assert changed_by(matplotlib="99") == {"report"}
    assert changed_by(timm="99") == {"weights-library", "weights-factory"}
    assert changed_by(PyYAML="99") == {"weights-factory"}
    assert changed_by(torch="99") == {f"weights-{name}" for name in MODELS}
    by_numpy = changed_by(numpy="99")
    assert {"extract", "tune", "evaluate"} <= by_numpy
    assert "download" not in by_numpy
    assert not {"weights-plain", "extract"} & changed_by(pandas="99", onnx="99")
    build = version("torch").partition("+")[0] + "+other"
    assert changed_by(torch=build, transformers="99", tqdm="99") == set()


def test_stored_scores_depend_on_no_models_library():
    kinds = [x for x in get_args(get_args(AnyDataset)[0]) if issubclass(x, StoredScores)]
    assert {get_args(x.model_fields["kind"].annotation)[0] for x in kinds} == set(STORED_KINDS)
    # The other preset's model has the same name as these scores.
    assert study_versions(PARAMS | {"study": PARAMS["studies"]["own-images"]})
    assert study_versions(PARAMS | {"study": PARAMS["studies"]["own-scores"]}) == {}


def test_the_main_libraries_each_have_a_file_to_watch():
    watched = {file.parent.name for file in version_files()}
    assert {"numpy", "scipy", "pandas", "sklearn", "PIL", "matplotlib", "torch", "timm"} <= watched


@pytest.mark.slow
def test_a_project_with_its_environment_inside_runs_in_a_copy_and_sees_upgrades(tmp_path):
    site = tmp_path / ".venv/site"
    for name in ("humanprior", "stages", "inputs"):
        shutil.copytree(ROOT / name, site / name, ignore=HALF_COMPILED)
    (site / ".dvc").mkdir()
    for name in ("dvc.yaml", ".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore"):
        shutil.copy(ROOT / name, site / name)
    (install(site, timm="1") / "timm").mkdir()
    (site / "timm/__init__.py").write_text("__version__ = '1'")
    project = Project(tmp_path, PYTHONPATH=str(site))
    project.run(sys.executable, "-m", "humanprior", "init", ".", "--study", "own-images")
    project.commit()
    assert project.dvc("exp", "run", "--temp", "check") == {"check"}
    project.dvc("repro", "check")
    assert "up to date" in project.run("dvc", "status", "check")
    shutil.rmtree(site / "timm-1.dist-info")
    (install(site, timm="99") / "timm/__init__.py").write_text("__version__ = '99'")
    assert project.dvc("repro", "check") == {"check"}
    assert "timm==99" in (tmp_path / FOLDER / "weights-mine").read_text()
    with (site / "humanprior/priors/embedding.py").open("a") as file:
        file.write("# A new release.\n")
    assert project.dvc("repro", "check") == {"check"}
