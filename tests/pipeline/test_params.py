import copy
import shutil

import pytest

from humanprior import InputError
from humanprior.io.settings import read_yaml, validate
from humanprior.pipeline.code import closure
from humanprior.pipeline.schema import Params
from humanprior.stages import switch
from humanprior.study.settings import Tuning
from tests.helpers import ROOT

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


def test_each_stage_has_a_script_and_depends_on_no_code_that_it_does_not_use():
    assert {path.stem for path in (ROOT / "stages").glob("*.py")} == set(STAGES)
    for name, stage in STAGES.items():
        assert name == "check" or stage["deps"][0].startswith(f"artifacts/.code/{name}")
    assert not any("calibrators" in file.parts for file in closure("extract"))
    assert not any("report" in file.parts for file in closure("evaluate"))
    assert ROOT / "humanprior/report/render.html" in closure("report")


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
