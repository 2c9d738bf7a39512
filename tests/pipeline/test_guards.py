"""A stage runs only under the params, versions and inputs that DVC will record for it."""

import sys
from pathlib import Path

import pytest

from humanprior.io.settings import read_yaml
from humanprior.pipeline import params
from humanprior.pipeline.project_files import params_text, pipeline_text
from humanprior.pipeline.versions import PINS, pins_text
from humanprior.stages import check


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a function as a stage of a new project, and return the error that it ends with."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(params.gc, "freeze", lambda: None)
    Path("params.yaml").write_text(params_text("own-images"))
    Path("dvc.yaml").write_text(pipeline_text(read_yaml(Path("params.yaml"))))
    Path(PINS).write_text(pins_text(["timm", "torch"]))

    def run(stage, main=lambda *_: None):
        monkeypatch.setattr(sys, "argv", stage.split())
        monkeypatch.setattr(params, "_running", [])
        params._params.cache_clear()
        try:
            params.run(main)
        except SystemExit as stop:
            return f"{stop.code}: {capsys.readouterr().err}"

    yield run
    params._params.cache_clear()


def edit(old, new, name="params.yaml"):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def test_a_stage_reads_only_the_params_that_it_declares(run):
    assert run("split", lambda: params.given("split.seeds")) is None
    for key in ("tune.smoothing", "study", "splitting"):
        assert f"split reads {key}," in run("split", lambda key=key: params.given(key))
    assert "reads models.other" in run("weights mine", lambda _: params.given("models.other"))
    edit("params: [split,", "params: [tune, split,", "dvc.yaml")
    assert run("split", lambda: params.given("tune.smoothing")) is None


def test_a_stage_leaves_no_output_if_its_params_change_while_it_runs(run):
    (out := Path("artifacts/own-images/splits.zarr")).mkdir(parents=True)
    assert run("split", lambda: edit("smoothing: 0.01", "smoothing: 0.5")) is None
    assert out.exists()
    assert "changed while split ran" in run("split", lambda: edit("[42,", "[41,"))
    assert not out.exists()


def test_a_stage_refuses_another_study_or_model_than_dvc_started_with(run, monkeypatch):
    assert "no longer has this stage" in run("extract dropped")
    monkeypatch.setenv("DVC_STAGE", "split@former")
    assert "no longer has this stage" in run("split")


def test_a_stage_refuses_versions_other_than_the_pinned_ones(run):
    edit("# code ", "# code 0", PINS)
    assert run("split").startswith("2: Error: This environment differs from versions.txt")


def test_a_stage_refuses_outputs_that_are_newer_than_their_checksums(run):
    for folder in ("data/own-images/weights/mine", "artifacts/own-images/outputs/mine.zarr"):
        Path(folder).mkdir(parents=True)
        (file := Path(folder, "values")).write_text("first")
    assert "outputs/mine is missing" in run("intake")
    assert run("checksum mine", params.write_checksums) is None
    assert run("intake") is None
    file.write_text("second")
    assert "differs from artifacts/.checksums" in run("intake")


def test_check_adds_the_keys_that_dvc_needs(run):
    whole = read_yaml(Path("params.yaml"))
    edit("  features: null  # the model whose embeddings some methods get\n", "")
    edit("fit_copies: 2, ", "")
    check.main()
    assert read_yaml(Path("params.yaml")) == whole


def test_a_project_of_stored_scores_says_so_when_it_is_given_images(run):
    Path("dvc.yaml").write_text(pipeline_text({"study": {"data": {"kind": "scores"}}}))
    assert "only the stages for stored scores. Run `humanprior init .`" in run("other", check.main)


@pytest.mark.parametrize(
    "change",
    [lambda x: x.write_text("other"), Path.unlink, lambda x: x.with_name("new.png").touch()],
)
def test_a_stage_leaves_no_output_if_an_input_changes_while_it_runs(run, change):
    (out := Path("data/own-images/sample.zarr")).mkdir(parents=True)
    Path("inputs/test").mkdir(parents=True)
    (file := Path("inputs/test/a.png")).write_text("one")
    assert run("prepare", file.read_text) is None
    assert out.exists()
    assert ".png changed while prepare ran" in run("prepare", lambda: change(file))
    assert not out.exists()


def test_no_stage_runs_with_a_secret_in_its_params(run):
    edit("weights: null", "weights: https://ana:hunter2@example.com/w.pt")
    for error in (run("download"), run("other", check.main)):
        assert "under models.mine.weights" in error
        assert "hunter2" not in error


def test_an_older_project_gets_the_key_that_accepts_findings(run):
    whole = read_yaml(Path("params.yaml"))
    edit("accept: []", "")
    check.main()
    assert read_yaml(Path("params.yaml"))["accept"] == whole["accept"] == []
