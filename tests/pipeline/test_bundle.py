"""The bundle of a study of stored scores, and what the report and `show` say of it."""

import contextlib
import json
import shlex
import shutil
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from humanprior import load
from humanprior.cli.main import main
from humanprior.io.splits import load_splits
from humanprior.pipeline import params
from humanprior.pipeline.bundle import shipped_at
from humanprior.pipeline.experiments import read_results
from humanprior.pipeline.stored import read_study
from humanprior.report import advice
from humanprior.report.card import card
from humanprior.report.contents import sections_of
from humanprior.report.formats import markdown
from humanprior.stages import ship, show
from tests.helpers import ROOT
from tests.pipeline.project import Project
from tests.pipeline.test_stored_scores import NAMES, WORLD, write_inputs

pytestmark = pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")

PATHS = params.Paths("own-scores")
BUNDLE = PATHS.artifacts("bundle")
FROZEN = ROOT / "tests/frozen/bundle-v1"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("bundle"), "own-scores")
    data = write_inputs(project.root / "inputs")
    project.set(study__data=data, study__models=["other", "encoder"], study__features="encoder")
    return project


@pytest.fixture(scope="module", autouse=True)
def imported(project):
    """Runs the study, and makes its folder the current one."""
    modules = project.run_apart()
    params._params.cache_clear()
    with contextlib.chdir(project.root):
        yield modules
    params._params.cache_clear()


def test_the_pipeline_runs_without_labels_or_torch_and_keeps_groups_together(project, imported):
    assert (project.root / "reports/own-scores/index.html").is_file()
    assert "pandas" in imported
    assert "torch" not in imported
    scores = project.tables("own-scores")["scores"]
    assert "nll" not in scores
    assert scores.groupby("method")["nll_human"].mean().idxmin() == "hpc"
    for split in load_splits(PATHS.splits).values():
        assert not set(split.calibration // 3) & set(split.scored // 3)


def probs_of(bundle):
    """By the calibrator, once its ONNX twin is seen to agree."""
    logits = WORLD.logits.astype(np.float32)
    probs = load(bundle / "calibrator.hpc").predict_proba(logits)
    session = onnxruntime.InferenceSession(bundle / "calibrator.onnx")
    np.testing.assert_allclose(session.run(None, {"logits": logits})[0], probs, atol=1e-5)
    return probs


def test_the_reports_command_runs_on_the_bundle():
    shutil.copy("inputs/other.csv", "new-probs.csv")
    main(shlex.split(shipped_at(BUNDLE, PATHS, "other").command)[1:])
    written = pd.read_csv("calibrated.csv", index_col=0).loc["img7.png"]
    found = written[[column for column in written.index if column.endswith(tuple(NAMES))]]
    np.testing.assert_allclose(found.to_numpy(float), probs_of(BUNDLE)[7], atol=1e-4)


def test_the_frozen_bundle_opens_and_a_new_one_has_its_layout():
    expected = np.loadtxt(FROZEN / "expected.csv", delimiter=",")
    calibrator = load(FROZEN / "bundle/calibrator.hpc")
    np.testing.assert_allclose(calibrator.predict_proba(expected[:, :4]), expected[:, 4:])
    assert probs_of(FROZEN / "bundle").shape == WORLD.logits.shape
    for old in (FROZEN / "bundle").iterdir():
        assert (BUNDLE / old.name).is_file()
    old, new = (json.loads((x / "bundle.json").read_text()) for x in (FROZEN / "bundle", BUNDLE))
    assert old.items() <= new.items()
    assert (BUNDLE / "classes.txt").read_text().splitlines() == new["classes"] == NAMES


def test_the_cards_figures_are_those_of_the_held_out_runs(project):
    loss = project.tables("own-scores")["scores"].groupby("method")["nll_human"].mean()
    text = (BUNDLE / "card.md").read_text()
    assert f"| {loss['uncalibrated']:.3f} | {loss['hpc']:.3f} |" in text
    assert "simulated" not in text


def test_simulated_votes_are_marked_on_the_card_and_the_first_screen():
    results = read_results(PATHS)
    about = results.evaluation.about.assign(simulated_votes=True)
    results = results.plus("evaluate", replace(results.evaluation, about=about))
    assert "model-labelled" in card(results, advice.Shipped(Path()), 240)
    assert "model-labelled" in markdown("", sections_of(results)[:1])


def test_a_loss_of_accuracy_is_a_finding_on_the_card():
    results = read_results(PATHS)
    assert results.findings == []
    drops = results.evaluation.accuracy_drops.assign(drop=0.02, at_least=0.0)
    results = results.plus("evaluate", replace(results.evaluation, accuracy_drops=drops))
    text = card(results, advice.Shipped(Path()), 240)
    assert text.index("lowers accuracy by 2.00 points") < text.index("To match")


def test_a_path_is_quoted_for_the_shell():
    folder = Path("my $(study); it's")
    assert shlex.split(advice.Shipped(folder, has_model=True).command)[2] == str(folder)


def test_show_is_a_few_lines(capsys):
    show.main()
    choice, bundle, report = capsys.readouterr().out.strip().splitlines()
    assert "use hpc." in choice
    assert bundle.endswith(str(BUNDLE))
    assert report.endswith("index.html")


def test_a_review_threshold_is_set_on_rows_that_the_fit_left_out(project, tmp_path, monkeypatch):
    shutil.copytree(project.root, tmp_path / "copy")
    copy = Project(tmp_path / "copy")
    copy.set(ship__review_share=0.25)
    monkeypatch.chdir(copy.root)
    params._params.cache_clear()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "The calibrator was fitted on some")
        ship.main()
    params._params.cache_clear()
    rule, study = load(BUNDLE / "calibrator.hpc"), read_study(PATHS)
    reserved = study.splits[study.first_seed].reserved
    assert rule.predict_review(study.sample.logits[reserved]).mean() == pytest.approx(
        0.25, abs=0.02
    )
    text = (BUNDLE / "card.md").read_text()
    assert f"on {len(study.sample) - len(reserved)} held-out rows" in text
    assert f"below {rule.threshold_:.6g}" in text
    metrics = json.loads(PATHS.artifacts("shipped", "metrics.json").read_text())
    assert metrics["review_share"] == pytest.approx(0.25, abs=0.02)


def test_an_override_reaches_every_reader(project, tmp_path, monkeypatch, capsys):
    shutil.copytree(project.root, tmp_path / "copy")
    copy = Project(tmp_path / "copy")
    monkeypatch.chdir(copy.root)
    copy.set(ship__method="temperature")
    params._params.cache_clear()
    ship.main()
    show.main()
    params._params.cache_clear()
    assert load(BUNDLE / "calibrator.hpc").method_name == "temperature"
    for text in (capsys.readouterr().out, (BUNDLE / "card.md").read_text()):
        assert "use temperature on votes. You chose it" in text


def test_dvc_gets_the_figures_of_the_shipped_method_and_the_raw_model(project):
    folder, tables = PATHS.artifacts("shipped"), project.tables("own-scores")
    metrics = json.loads((folder / "metrics.json").read_text())
    method = json.loads((BUNDLE / "bundle.json").read_text())["method"]
    assert metrics["method"] == method
    means = tables["scores"].groupby("method")[["nll_human", "ece_human"]].mean()
    for prefix, row in {"": method, "raw_": "uncalibrated"}.items():
        for name, mean in means.loc[row].items():
            assert metrics[prefix + name] == pytest.approx(mean, abs=1e-5)
        line = pd.read_csv(folder / f"{prefix}reliability.csv")
        assert set(line["method"]) == {row}
        assert line["confidence"].is_monotonic_increasing
