import copy
import shutil

import pytest

from humanprior import InputError
from humanprior.io.settings import read_yaml, validate
from humanprior.pipeline.params import CHECKSUMS, stages_of, value_at
from humanprior.stages import switch
from humanprior.stages.schema import Params
from humanprior.study.settings import Tuning
from tests.helpers import ROOT
from tests.pipeline.test_stage_imports import folders_imported_by

PARAMS, STAGES = read_yaml(ROOT / "params.yaml"), read_yaml(ROOT / "dvc.yaml")["stages"]


@pytest.mark.parametrize("name", PARAMS["studies"])
def test_every_preset_is_valid(name):
    assert validate(Params, PARAMS | {"study": PARAMS["studies"][name]}, "").study.name == name


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("study.calibration_share", 10, "study.calibration_share is 10"),
        ("study.name", "a; rm", "study.name is 'a; rm'"),
        ("study.models", ["resnet65"], "Did you mean 'resnet56'"),
        ("study.main_prior", "humans", "study.main_prior"),
        ("study.data.kind", "mnist", "mnist"),
        ("study.priors.human.votse", "train", "Did you mean 'votes'"),
        ("study.priors.dinov2-neighbour.encoder", "dino", "dinov2-neighbour.encoder"),
        ("split.seeds", [1, 1], "given twice"),
        ("models.resnet20.architecture", "resnet20", "library/name"),
        ("tune.methods.hpc.settings", {"alpha": 3}, "alpha is 3"),
        ("tune.methods.hpc.method", "hcp", "Unknown method 'hcp'"),
    ],
)
def test_a_bad_value_is_named(key, value, message):
    params = place = copy.deepcopy(PARAMS | {"study": copy.deepcopy(PARAMS["studies"]["cifar10"])})
    *parents, last = key.split(".")
    for parent in parents:
        place = place[parent]
    place[last] = value
    with pytest.raises(InputError) as error:
        validate(Params, params, "params.yaml")
    assert message in str(error.value)


def test_no_key_is_one_that_the_run_cache_ignores():
    def keys(value):
        children = (
            value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        )
        return set(value if isinstance(value, dict) else ()).union(*map(keys, children))

    assert not {"size", "nfiles"} & (keys(PARAMS) | keys(Params.model_json_schema()))


def test_each_stage_depends_on_its_script_and_on_just_the_code_that_it_imports():
    assert {path.stem for path in (ROOT / "stages").glob("*.py")} == set(STAGES)
    for name in STAGES.keys() - {"check"}:
        deps = STAGES[name]["deps"]
        listed = {x.removeprefix("humanprior/") for x in deps if x.startswith("humanprior/")}
        assert f"stages/{name}.py" in deps
        assert listed | {f"{name}.py"} == folders_imported_by(name) | {f"{name}.py"}, name


def test_a_stage_that_can_find_the_inputs_lists_them_so_that_ci_pulls_them():
    stages = [x for x in stages_of({"stages": STAGES}, PARAMS) if "study.inputs" in x.keys]
    assert {"extract", "evaluate"} <= {stage.name for stage in stages}
    assert [stage.name for stage in stages if "inputs" not in stage.deps] == []


@pytest.mark.parametrize("name", PARAMS["studies"])
def test_dvc_finds_every_key_and_can_pull_every_dependency_of_a_preset(name):
    params = PARAMS | {"study": PARAMS["studies"][name]}
    stages = list(stages_of({"stages": STAGES}, params))
    for key in {key for stage in stages for key in stage.keys if key}:
        section, _, last = key.rpartition(".")
        assert last in value_at(params, section)
    # Git tracks the checksums, so they are never pulled.
    pulled = [out for stage in stages for out in stage.outs if not out.startswith(CHECKSUMS)]
    for dep in {dep for stage in stages for dep in stage.deps}:
        assert not any(out.startswith(f"{dep}/") for out in pulled)


def test_params_yaml_shows_the_defaults_and_needs_few_keys():
    needed = ("name", "inputs", "data", "models", "priors", "main_prior", "target")
    study = {key: PARAMS["studies"]["own-images"][key] for key in needed} | {
        "shift": {"models": []}
    }
    short, full = (
        validate(Params, params, "").model_dump(exclude={"study", "studies", "tune"})
        for params in ({"study": study, "models": PARAMS["models"]}, PARAMS)
    )
    assert short == full
    assert list(Tuning().methods) == list(PARAMS["tune"]["methods"])


def test_switching_keeps_comments_and_never_loses_an_edit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "params.yaml"
    shutil.copy(ROOT / "params.yaml", path)
    switch.main("cifar10")
    assert read_yaml(path) == PARAMS | {"study": PARAMS["studies"]["cifar10"]}
    assert "# Every key is checked" in path.read_text()
    path.write_text(edited := path.read_text().replace("name: cifar10", "name: mine", 1))
    switch.main("digits")
    assert edited in [backup.read_text() for backup in tmp_path.glob("*.bak")]
