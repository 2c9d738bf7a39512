import pytest

from humanprior.io.settings import read_yaml, validate
from humanprior.pipeline.schema import Params

PAPER = {"sweeps", "theory", "claims"}


@pytest.mark.parametrize("study", ["own-images", "own-scores"])
def test_a_users_study_is_short_and_has_none_of_the_papers_stages(cli, tmp_path, study):
    cli(f"init {tmp_path} --study {study}")
    params = tmp_path / "params.yaml"
    assert len(params.read_text().splitlines()) <= 32
    assert validate(Params, read_yaml(params), "").study.name == study
    pipeline = (tmp_path / "dvc.yaml").read_text()
    assert {"tune", "report"} <= set(read_yaml(tmp_path / "dvc.yaml")["stages"])
    assert [name for name in (*PAPER, "alpha.csv") if name in pipeline] == []
    cli(f"init {tmp_path}")
    assert (tmp_path / "dvc.yaml").read_text() == pipeline


def test_without_a_study_every_stage_and_preset_is_there_and_params_are_kept(cli, tmp_path):
    cli(f"init {tmp_path}")
    assert set(read_yaml(tmp_path / "dvc.yaml")["stages"]) >= PAPER
    assert "has a params.yaml already" in cli(f"init {tmp_path} --study own-scores", 2)
    assert "cifar10" in read_yaml(tmp_path / "params.yaml")["studies"]
