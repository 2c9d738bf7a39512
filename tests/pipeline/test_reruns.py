"""What reruns when, under the real dvc."""

import json
import shutil
from importlib.metadata import version
from pathlib import Path

import pytest

from humanprior.io.settings import read_yaml
from humanprior.pipeline.params import CHECKSUMS, stages_of
from tests.helpers import ROOT
from tests.pipeline.project import TINY_MODEL, Project, install

STAGES = read_yaml(ROOT / "dvc.yaml")["stages"]
METRICS = "artifacts/digits/shipped/metrics.json"


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    return tmp_path_factory.mktemp("traces")


@pytest.fixture(scope="module")
def finished(tmp_path_factory, traces):
    tracing = {"PYTHONPATH": str(ROOT / "tests/pipeline/tracing"), "STAGE_TRACES": str(traces)}
    project = Project.create(tmp_path_factory.mktemp("finished"), **tracing)
    project.set(
        study__shift={
            "models": ["digits-cnn"],
            "images": 100,
            "corruptions": ["fog"],
            "severities": [5],
        }
    )
    assert {"check", "extract@digits-digits-cnn", "report@digits"} <= project.dvc("repro")
    project.commit()
    return Project(project.root)


@pytest.fixture
def project(finished, tmp_path):
    return Project(shutil.copytree(finished.root, tmp_path / "copy"))


def kinds(stages):
    return {stage.partition("@")[0] for stage in stages}


def test_a_second_run_does_nothing_whatever_a_killed_stage_left(finished):
    outputs = finished.root / "artifacts/digits/outputs"
    left = [outputs / f".digits-cnn.zarr.0123abcd.{end}" for end in ("tmp", "old", "lck")]
    for draft in left:
        draft.write_text("half")
    assert finished.dvc("repro") == set()
    for draft in left:
        draft.unlink()
    page = (finished.root / "reports/digits/index.html").read_text()
    assert "This study has no votes" in page
    assert "humanprior predict artifacts/digits/bundle " in page


def is_under(name, declared):
    return any(f"{name}/".startswith(f"{x}/") for x in declared)


@pytest.mark.parametrize("name", [name for name in STAGES if name != "check"])
def test_a_stage_declares_all_that_it_opens_and_imports(finished, traces, name):
    stages = stages_of({"stages": STAGES}, read_yaml(finished.root / "params.yaml"))
    stage = next(stage for stage in stages if stage.name == name)
    trace, declared = json.loads((traces / f"{name}.json").read_text()), stage.deps + stage.outs
    for folder in (dep for dep in stage.deps if dep.startswith(CHECKSUMS)):
        files = (x for x in (finished.root / folder).rglob("*") if x.is_file())
        declared += [file.read_text().split()[1] for file in files]
    stored = [x for x in trace["opened"] if x.startswith(("data/", "artifacts/", "inputs/"))]
    # A hidden draft becomes one of the stage's own outputs.
    assert [x for x in stored if "/." not in x and not is_under(x, declared)] == []

    ours = [Path(x) for x in trace["imported"] if Path(x).is_relative_to(finished.root)]
    # The package imports pickles.py, which only matters to a user's own pickles.
    code = [x for x in ours if x.name not in ("__init__.py", "pickles.py")]
    assert code
    assert [x for x in code if not is_under(x.relative_to(finished.root), declared)] == []


@pytest.mark.slow
def test_a_section_that_is_left_out_takes_its_defaults(project):
    params = read_yaml(project.root / "params.yaml")
    for section in ("download", "cluster", "conformal", "studies"):
        del params[section]
    del params["study"]["pins"], params["split"]["conformal_share"]
    before = project.tables("digits", "conformal")["conformal"]
    project.write_params(params)
    # `check` writes the defaults back, and they are the values of the last run.
    assert project.dvc("repro", "evaluate@digits") == {"check"}
    assert project.dvc("repro", "-f", "-s", "evaluate@digits") == {"evaluate@digits"}
    assert read_yaml(project.root / "params.yaml")["study"]["pins"] == {}
    assert project.tables("digits", "conformal")["conformal"].equals(before)


def test_a_tuning_experiment_extracts_nothing_and_shows_in_dvc(project):
    ran = project.dvc("exp", "run", "-S", "tune.smoothing=0.5", "ship@digits")
    assert kinds(ran) == {"check", "tune", "evaluate", "ship"}
    changed = json.loads(project.run("dvc", "metrics", "diff", "--all", "--json"))
    assert "nll" in changed[METRICS]
    assert "raw_nll" in project.run("dvc", "exp", "show", "--csv")
    project.run("dvc", "plots", "show")
    page = (project.root / "dvc_plots/index.html").read_text()
    assert "target_nll" in page
    assert "uncalibrated" in page


@pytest.mark.slow
def test_adding_a_backbone_extracts_only_that_one(project):
    project.set(
        models__wide=TINY_MODEL | {"options": {"width": 24}}, study__models=["digits-cnn", "wide"]
    )
    ran = project.dvc("repro", "priors@digits")
    of_model = {f"{name}@digits-wide" for name in ("weights", "extract", "checksum")}
    assert ran == {"check", *of_model, "intake@digits", "priors@digits"}


@pytest.mark.slow
def test_editing_a_figure_reruns_only_the_report_and_the_card(project):
    with (project.root / "humanprior/report/sections/reliability.py").open("a") as file:
        file.write("\n_FEWEST_ROWS = 3\n")
    assert project.dvc("repro") == {"check", "ship@digits", "report@digits"}
    assert "fewer than 3 " in (project.root / "reports/digits/report.md").read_text()


def test_a_mistyped_key_stops_the_run_before_any_work(tmp_path):
    project = Project.create(tmp_path)
    project.set(tune__smothing=0.1)
    printed = project.run("dvc", "repro", fails=True)
    assert "'smothing'. Did you mean 'smoothing'?" in printed
    assert not (tmp_path / "data").exists()


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.slow)])
def remote(request, tmp_path):
    """The arguments of `dvc remote add` and `modify`, and the environment that goes with them."""
    if request.param == "folder":
        yield str(tmp_path / "remote"), [], {}
        return
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
    environment = {k.upper(): v for k, v in keys.items()} | {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_DEFAULT_REGION": "us-east-1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        boto3.client("s3", endpoint_url=endpoint).create_bucket(Bucket="cache")
    yield "s3://cache/dvc", ["endpointurl", endpoint], environment
    server.stop()


def test_a_colleague_pulls_and_tunes_without_extracting(project, remote, tmp_path):
    url, option, environment = remote
    project.environment |= environment
    project.run("dvc", "remote", "add", "--default", "team", url)
    if option:
        project.run("dvc", "remote", "modify", "team", *option)
    project.commit()
    project.run("dvc", "push")
    project.run("git", "clone", "--quiet", ".", str(tmp_path / "colleague"))
    # Another platform's build of torch, and another release of a library that the study never uses.
    torch = version("torch").partition("+")[0]
    site = install(tmp_path / "site", torch=f"{torch}+other", transformers="99")
    colleague = Project(tmp_path / "colleague", PYTHONPATH=str(site), **environment)
    colleague.run("dvc", "pull")
    assert colleague.dvc("repro") == set()
    if option:
        return  # What follows never touches the remote, so one kind of remote is enough for it.
    assert kinds(colleague.dvc("exp", "run", "-S", "tune.smoothing=0.2", "tune@digits")) == {
        "check",
        "tune",
    }


@pytest.mark.slow
def test_a_queued_experiment_runs_its_own_code_and_params(project):
    project.run(
        "dvc",
        "exp",
        "run",
        "--queue",
        "--name",
        "queued",
        "-S",
        "tune.smoothing=0.9",
        "-S",
        "ship.method=hpc",
        "ship@digits",
    )
    # A run that imported the workspace's code would now fail.
    (project.root / "stages/tune.py").write_text("raise SystemExit(1)")
    try:
        project.run("dvc", "exp", "run", "--run-all")
    finally:
        project.run("dvc", "queue", "stop", "--kill")
    changed = json.loads(project.run("dvc", "exp", "diff", "HEAD", "queued", "--json"))
    assert "nll" in changed["metrics"][METRICS]


@pytest.mark.slow
def test_switching_studies_and_back_runs_nothing(project):
    other = read_yaml(project.root / "params.yaml")["study"]
    project.set(studies__digits=other, studies__other=other | {"name": "other"})
    project.dvc("repro")  # The report ends with a copy of the params, and so of the presets.
    both = ("-S", "studies.other.calibration_share=0.4", "-S", "study=${studies.other}")
    assert "prepare@other" in project.dvc("exp", "run", *both, "prepare@other")
    assert "calibration_share: 0.4" in project.run("git", "diff", "params.yaml")
    project.set(studies__other__calibration_share=other["calibration_share"])
    assert project.dvc("exp", "run", "-S", "study=${studies.digits}") == set()
