"""The manual's loop, as a team runs it on its own images, votes and model."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.pipeline.project import Project
from tests.pipeline.test_dvc_sequences import clone, init, kinds
from tests.vision.test_own_images import COLOURS, HEADLESS

CI_JOB = ("repro", "--pull", "--allow-missing")
METRICS = "artifacts/own-images/shipped/metrics.json"


def add_images(folder, numbers):
    for name, colour in COLOURS.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in numbers:
            shade = np.random.default_rng([number, *colour]).normal(colour, 55).clip(0, 255)
            Image.new("RGB", (16, 16), tuple(map(int, shade))).save(folder / name / f"{number}.png")


def write_votes(inputs, agreeing):
    images = sorted((path.relative_to(inputs) for path in inputs.glob("test/*/*")), reverse=True)
    counts = [[agreeing if name == x.parent.name else 1 for name in COLOURS] for x in images]
    paths = pd.Index([x.as_posix() for x in images], name="path")
    pd.DataFrame(counts, paths, list(COLOURS)).to_csv(inputs / "votes.csv")


def new_project(root):
    project, inputs = init(root, "own-images"), root / "inputs"
    add_images(inputs / "train", range(100, 115))
    add_images(inputs / "test", range(40))
    write_votes(inputs, 8)
    (inputs / "net.py").write_text(HEADLESS)
    project.set(
        models__mine__architecture="file/net.py:build",
        models__mine__input__px=16,
        study__data__votes="votes.csv",
        study__target="votes",
        study__priors={"main": {"kind": "human"}},
        study__proxy_prior=None,
        study__shift={"models": ["mine"], "images": 60, "corruptions": ["fog"], "severities": [5]},
        study__skip=[],
        extract__precision="float32",
        split__seeds=[42],
        shift__fit_corruptions=["speckle_noise", "darkness"],
        tune__methods={
            "temperature": {"method": "temperature", "target": "both"},
            "hpc": {"method": "hpc"},
        },
    )
    return project


def contents(folder):
    return {x.relative_to(folder): x.read_bytes() for x in folder.rglob("*") if x.is_file()}


@pytest.mark.slow
def test_run_push_clone_experiment_add_data_compare_and_release(tmp_path):
    (root := tmp_path / "project").mkdir()
    project = new_project(root)
    printed = project.run("dvc", "repro").rpartition("Running stage")[2]
    assert "To match mine to the votes" in printed
    assert "Bundle: artifacts/own-images/bundle\nReport: reports/own-images/index.html" in printed
    tables = project.tables("own-images")
    assert tables["scores"].query("method != 'constant'")["accuracy"].min() > 0.75
    np.testing.assert_allclose(tables["prior"]["share"][:3], [0.8, 0.1, 0.1])
    assert "regenerated" in (root / "reports/own-images/report.md").read_text()

    project.run("dvc", "remote", "add", "--default", "team", str(tmp_path / "remote"))
    project.run("dvc", "push")
    project.commit()
    assert project.run("git", "ls-files", "inputs*").split() == ["inputs.dvc"]

    # CI has no images until a stage that lists them is stale.
    ci = clone(project, tmp_path / "ci")
    assert ci.dvc(*CI_JOB) == set()
    assert not (ci.root / "inputs").exists()
    ci.set(shift__seed=1)
    ran = kinds(ci.dvc(*CI_JOB))
    assert {"extract_damage", "extract_shift", "ship", "report"} <= ran
    assert not ran & {"prepare", "weights", "extract", "tune"}
    assert contents(ci.root / "inputs") == contents(root / "inputs")
    ci.run("dvc", "push")

    ran = kinds(project.dvc("exp", "run", "-S", "tune.smoothing=0.2", "tune"))
    assert ran == {"check", "tune"}

    # The earlier images have new votes, and are not extracted again.
    add_images(root / "inputs/test", range(40, 50))
    write_votes(root / "inputs", 18)
    assert "Reused 165 of 195 rows, and extracted 30." in project.run("dvc", "repro")
    changed = json.loads(project.run("dvc", "metrics", "diff", "--json"))
    assert changed[METRICS]["nll_human"]["diff"] < 0

    project.run("dvc", "push")
    project.commit()
    project.run("git", "tag", "--annotate", "bundle@v1.0.0", "--message", "Release the bundle")
    release = (str(root), "bundle", "--rev", "v1.0.0", "--out", "bundle")
    Project(tmp_path).run("dvc", "artifacts", "get", *release)
    assert (tmp_path / "bundle/calibrator.hpc").is_file()
    assert contents(tmp_path / "bundle") == contents(root / "artifacts/own-images/bundle")
