"""Whatever order of DVC commands and edits came before, a user gets the figures of a clean run.

These tests see only what a user sees: a project from `init`, the real dvc and git, and the results.
"""

import json
import os
import random
import re
import shutil
import subprocess
import sys
from functools import cache, reduce
from operator import getitem
from pathlib import Path

import pandas as pd
import pytest

from humanprior.io.settings import read_yaml
from tests.helpers import ROOT, simulate
from tests.pipeline.project import Project

pytestmark = pytest.mark.slow

STUDY = "own-scores"
CLASSES = ["cat", "dog", "fox"]
WORLD = simulate(200, len(CLASSES), votes=5)
# What a user edits in these tests, as it is in the finished project, and a second value of each.
FIRST = {"smoothing": 0.01, "seed": 42, "sharpness": 1}
SECOND = {"smoothing": 0.5, "seed": 7, "sharpness": 2}
# Python runs this at start-up. It saves the user's edit when one stage begins to store its results.
EDITOR = """
import os, sys

def save_edit(event, arguments):
    if event == "os.mkdir" and "own-scores" in str(arguments[0]) and os.path.exists("edited.yaml"):
        os.replace("edited.yaml", "params.yaml")

if os.environ.get("DVC_STAGE", "").partition("@")[0] == {stage!r}:
    sys.addaudithook(save_edit)
"""


def write_table(project, name, values):
    table = pd.DataFrame(values, columns=CLASSES).rename_axis("id")
    table.to_csv(project.root / "inputs" / f"{name}.csv")


def edit(project, smoothing, seed, sharpness):
    project.set(tune__smoothing=smoothing, split__seeds=[seed])
    write_table(project, "logits", sharpness * WORLD.logits)


def init(root, study=STUDY):
    project = Project(root)
    project.run(sys.executable, "-m", "humanprior", "init", ".", "--study", study)
    return project


def new_project(root, **state):
    """A project from `init`, cut down to one seed, two methods and tiny experiments."""
    project = init(root)
    write_table(project, "votes", WORLD.votes)
    project.set(
        tune__methods={
            "temperature": {"method": "temperature", "target": "both"},
            "hpc": {"method": "hpc"},
        },
        timing={"batches": [4], "classes": [10]},
        consensus={"items": 50, "votes_per_item": [1], "calibration_votes": [30]},
    )
    edit(project, **FIRST | state)
    return project


def figures(project):
    return project.tables(STUDY)["scores"].to_csv()


def final_figures(project):
    """The figures that the stages after `evaluate` give to a user."""
    artifacts = project.root / "artifacts" / STUDY
    files = [*sorted(artifacts.rglob("metrics.json")), artifacts / "bundle/calibrator.hpc"]
    return [figures(project), *(file.read_bytes() for file in files)]


def kinds(stages):
    return {stage.partition("@")[0] for stage in stages}


def attempt(project, *arguments):
    """Run dvc where a stage may go on or refuse. Both are right if nothing wrong is kept."""
    subprocess.run(["dvc", *arguments], cwd=project.root, env=project.environment)


def clone(project, folder, *options):
    project.run("git", "clone", "--quiet", *options, ".", str(folder))
    return Project(folder)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The project after a whole run, committed and pushed. Tests change only copies of it."""
    project = new_project(tmp_path_factory.mktemp("finished"))
    project.run("dvc", "remote", "add", "--default", "team", str(tmp_path_factory.mktemp("remote")))
    assert {"tune", "evaluate", "ship", "report"} <= kinds(project.dvc("repro"))
    project.commit()
    project.run("dvc", "push")
    return project


@pytest.fixture
def project(finished, tmp_path):
    return Project(shutil.copytree(finished.root, tmp_path / "copy"))


@pytest.fixture(scope="module")
def clean(finished, tmp_path_factory):
    """The figures of a new project, with no cache and no history, that differs in these values."""

    @cache
    def run(*values):
        state = dict(zip(FIRST, values, strict=True))
        if state == FIRST:
            return figures(finished)
        project = new_project(tmp_path_factory.mktemp("clean"), **state)
        project.dvc("repro", "evaluate")
        assert figures(project) != figures(finished), "Such an edit could not show a stale result."
        return figures(project)

    return lambda **changes: run(*(FIRST | changes).values())


def test_a_forced_partial_run_and_a_revert_give_the_first_figures(project, finished, clean):
    project.set(tune__smoothing=0.5)
    project.dvc("repro", "-f", "--downstream", "tune")
    assert figures(project) == clean(smoothing=0.5)
    project.set(tune__smoothing=0.01)
    project.dvc("repro")
    assert final_figures(project) == final_figures(finished)


@pytest.mark.parametrize("stage", ["prepare", "tune"])
def test_an_edit_during_a_run_leaves_no_wrong_figures_in_the_run_cache(
    project, clean, tmp_path, stage
):
    edited = shutil.copy(project.root / "params.yaml", project.root / "edited.yaml")
    project.set(tune__smoothing=0.5)
    if stage == "prepare":
        (project.root / "inputs/notes.txt").write_text("A new input makes this stage run.")
    (tmp_path / "sitecustomize.py").write_text(EDITOR.format(stage=stage))
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    attempt(Project(project.root, PYTHONPATH=path), "repro", "evaluate")
    assert not edited.exists(), "The edit was never saved."
    for smoothing in (0.01, 0.5):
        project.set(tune__smoothing=smoothing)
        project.dvc("repro", "evaluate")
        assert figures(project) == clean(smoothing=smoothing)


def test_dvc_sees_a_changed_param_without_running_another_stage(project, clean):
    project.set(tune__smoothing=0.5)
    status = json.loads(project.run("dvc", "status", "--json", "tune", "intake"))
    assert kinds(status) == {"tune"}
    assert "params.yaml" in str(status)
    planned = kinds(project.dvc("repro", "--dry"))
    assert "tune" in planned
    assert not planned & {"prepare", "split", "intake", "priors"}
    assert kinds(project.dvc("repro", "-s", "tune", "evaluate")) == {"tune", "evaluate"}
    assert figures(project) == clean(smoothing=0.5)


@pytest.mark.parametrize("study", ["own-scores", "own-images"])
def test_init_writes_no_absolute_path(tmp_path, study):
    assert absolute_paths(init(tmp_path, study)) == []


def test_a_run_writes_no_absolute_path_to_a_tracked_file(project):
    project.run("git", "rm", "--quiet", ".dvc/config")  # It names the remote that the user chose.
    assert absolute_paths(project) == []


def absolute_paths(project):
    names = project.run("git", "ls-files", "--cached", "--others", "--exclude-standard").split()
    assert {"dvc.yaml", "params.yaml"} <= set(names)
    tops = {path.parts[1] for path in (ROOT, project.root, Path(sys.prefix))}
    pattern = rf"(?<![\w.}}*])/(?:{'|'.join(map(re.escape, tops))})/\S*"
    return [x for name in names for x in re.findall(pattern, (project.root / name).read_text())]


def test_a_colleague_whose_git_changes_line_ends_pulls_and_runs_nothing(finished, tmp_path):
    colleague = clone(finished, tmp_path / "colleague", "--config", "core.autocrlf=true")
    colleague.run("dvc", "pull")
    assert colleague.dvc("repro") == set()
    assert final_figures(colleague) == final_figures(finished)


def test_a_colleague_runs_nothing_after_a_model_was_dropped(project, tmp_path):
    write_table(project, "other", WORLD.logits[:, ::-1] / 4 + WORLD.logits)
    project.set(study__data__logits__other="other.csv", study__models=["mine", "other"])
    assert f"intake@{STUDY}" in project.dvc("repro", "intake")
    project.set(study__models=["mine"])
    project.dvc("repro")
    project.commit()
    project.run("dvc", "push")
    colleague = clone(project, tmp_path / "colleague")
    colleague.run("dvc", "pull")
    assert colleague.dvc("repro") == set()


@pytest.mark.parametrize(
    ("study", "overrides"),
    [
        ("own-scores", {"study.data.classes": CLASSES, "study.data.labels": "labels.csv"}),
        (
            "own-images",
            {
                "study.data.classes": CLASSES,
                "models.mine.input.px": 64,
                "models.mine.options": {"num_classes": 3},
                "extract.shard_rows": 64,
                "cluster.scheduler": "scheduler",
            },
        ),
    ],
)
def test_the_keys_that_users_change_are_set_without_a_plus(tmp_path, study, overrides):
    overrides = overrides | {
        "study.calibration_share": 0.4,
        "split.seeds": [1, 2],
        "tune.smoothing": 0.5,
        "ship.method": "temperature",
        "ship.review_share": 0.1,
        "ship.confidence": 0.9,
        "study.data.reading.id_column": "id",
    }
    project = init(tmp_path, study)
    project.commit()
    # DVC's overrides take no quotes around the keys of a mapping.
    options = [f"-S{key}={value}".replace("'", "") for key, value in overrides.items()]
    assert project.dvc("exp", "run", *options, "check") == {"check"}
    params = read_yaml(tmp_path / "params.yaml")
    assert {key: reduce(getitem, key.split("."), params) for key in overrides} == overrides


def walk(seed):
    """Yield an edited state, a partial run in it, and the state after a revert or another edit."""
    rng, state = random.Random(seed), dict(FIRST)

    def toggle(key):
        state[key] = SECOND[key] if state[key] == FIRST[key] else FIRST[key]
        return dict(state)

    # The stages through which each value reaches the figures. A partial run skips one of them.
    routes = {
        "smoothing": ["priors", "tune", "evaluate"],
        "seed": ["split", "priors", "tune", "evaluate"],
        "sharpness": ["prepare", "intake", "tune", "evaluate"],
    }
    modes = [["-s"], ["-f", "-s"], ["--downstream"]]
    for key, mode in zip(rng.sample(list(routes), 3), rng.sample(modes, 3), strict=True):
        skipped = rng.choice(routes[key])
        stages = [x for x in routes[key] if x != skipped] if "-s" in mode else ["evaluate"]
        yield toggle(key), [*mode, *stages], toggle(rng.choice([key, *FIRST]))


def test_random_edits_partial_runs_and_reverts_end_in_the_figures_of_a_clean_run(
    project, finished, clean
):
    for before, partial_run, after in walk(seed=2):
        edit(project, **before)
        attempt(project, "repro", *partial_run)
        edit(project, **after)
        project.dvc("repro", "evaluate")
        assert figures(project) == clean(**after), (before, partial_run, after)
    project.run("git", "checkout", "params.yaml", "inputs.dvc")
    project.run("dvc", "checkout", "inputs")
    project.dvc("repro")
    assert final_figures(project) == final_figures(finished)
