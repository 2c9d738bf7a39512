import re

import pytest
from pydantic import BaseModel

from humanprior.io.settings import parse_yaml, read_yaml, validate
from humanprior.pipeline.params import value_at
from humanprior.pipeline.project_files import declared_keys, params_text
from humanprior.stages.schema import Params
from tests.pipeline.project import Project
from tests.release.test_old_project import restore

PAPER = {"sweeps", "theory", "claims"}


@pytest.mark.parametrize("study", ["own-images", "own-scores"])
def test_a_users_study_is_short_and_has_none_of_the_papers_stages(cli, tmp_path, study):
    cli(f"init {tmp_path} --study {study}")
    params = tmp_path / "params.yaml"
    top, _ = params.read_text().split("# The other keys, with their defaults.")
    assert len(top.strip().splitlines()) <= 45
    assert validate(Params, read_yaml(params), "").study.name == study
    assert params.read_text() == params_text(study)
    pipeline = (tmp_path / "dvc.yaml").read_text()
    assert {"tune", "report"} <= set(read_yaml(tmp_path / "dvc.yaml")["stages"])
    assert [name for name in (*PAPER, "alpha.csv") if name in pipeline] == []
    runs_models = [name in pipeline for name in ("weights", "extract", "checksum")]
    assert runs_models == [study == "own-images"] * 3
    cli(f"init {tmp_path}")
    assert (tmp_path / "dvc.yaml").read_text() == pipeline


def keys_of(settings, above=""):
    """Every key of the schema, down to the entries that a user names, such as priors."""
    for name, value in settings:
        if isinstance(value, BaseModel):
            yield from keys_of(value, f"{above}{name}.")
        elif f"{above}{name}" == "models" and value:
            yield from keys_of(value["mine"], "models.mine.")
        else:
            yield f"{above}{name}"


@pytest.mark.parametrize(
    ("study", "unused"),
    [
        ("own-images", ()),
        (
            "own-scores",
            ("models", "download", "extract", "cluster", "shift", "ship.damage", "study.precision"),
        ),
    ],
)
def test_a_starter_has_every_key_of_its_stages_so_that_dvc_can_set_it(study, unused):
    params = parse_yaml(params_text(study), "")
    unused += ("studies", "sweeps", "theory", *(("study.shift", "study.pins") if unused else ()))
    keys = (key for key in keys_of(validate(Params, params, "")) if not key.startswith(unused))
    places = (key.rpartition(".") for key in keys)
    assert [(a, last) for a, _, last in places if last not in (value_at(params, a) or ())] == []


def test_a_new_project_keeps_its_inputs_out_of_git_and_a_clone_gets_no_new_ones(cli, tmp_path):
    (tmp_path / "new/inputs").mkdir(parents=True)
    (tmp_path / "new/inputs/before.csv").write_text("1")
    cli(f"init {tmp_path}/new --study own-scores")
    (tmp_path / "new/inputs/after.csv").write_text("2")
    (project := Project(tmp_path / "new")).commit()
    assert project.run("git", "ls-files", "inputs*").split() == ["inputs.dvc"]
    assert (tmp_path / "new/inputs/before.csv").read_text() == "1"
    project.run("git", "clone", "--quiet", ".", "../clone")
    cli(f"init {tmp_path}/clone")
    assert not (tmp_path / "clone/inputs").exists()


def test_inputs_that_git_tracks_stay_in_git(cli, tmp_path):
    (tmp_path / "inputs").mkdir()
    (tmp_path / "inputs/votes.csv").write_text("1")
    (project := Project(tmp_path)).run("git", "init", "--quiet")
    project.commit()
    for _ in ("new", "update"):
        cli(f"init {tmp_path} --study own-scores")
        project.run("git", "add", "--all")
        listed = project.run("git", "ls-files", "inputs*").split()
        assert listed == ["inputs/README.md", "inputs/votes.csv"]


def test_without_a_study_every_stage_and_preset_is_there_and_params_are_kept(cli, tmp_path):
    cli(f"init {tmp_path}")
    assert set(read_yaml(tmp_path / "dvc.yaml")["stages"]) >= PAPER
    assert "has a params.yaml already" in cli(f"init {tmp_path} --study own-scores", 2)
    assert "cifar10" in read_yaml(tmp_path / "params.yaml")["studies"]


@pytest.mark.parametrize("name", ["own-images", "own-scores", "presets"])
def test_an_update_adds_keys_and_keeps_values_and_comments(cli, tmp_path, name):
    restore(name, tmp_path)
    path = tmp_path / "params.yaml"
    old, before = path.read_text(), validate(Params, read_yaml(path), "")
    cli(f"init {tmp_path}")
    new, params = path.read_text(), read_yaml(path)
    after = validate(Params, params, "")
    models = {name: model for name, model in after.models.items() if model}
    assert after.model_copy(update={"models": models}).model_dump() == before.model_dump()
    assert not any(x.input.model_fields_set for name, x in models.items() if name == "mine")
    assert re.findall("# .*", new) == re.findall("# .*", old)
    assert "method" in params["ship"]
    assert name == "presets" or "classes" in params["study"]["data"]
    for key in filter(None, declared_keys(read_yaml(tmp_path / "dvc.yaml"), params)):
        section, _, last = key.rpartition(".")
        assert last in value_at(params, section)
    for file in ("dvc.yaml", "versions.txt"):
        assert not re.search(r"[\s\"'\[]/\w", (tmp_path / file).read_text())
    cli(f"init {tmp_path}")
    assert path.read_text() == new
