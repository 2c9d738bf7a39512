"""A user with only labels asks to match people, in `fit`, `compare` and a project."""

import hashlib
import json
import shutil

import numpy as np
import pandas as pd
import pytest

import humanprior
from humanprior import InputError
from humanprior.cli.main import main
from humanprior.crowd.intake import make_sample
from humanprior.decisions.base import calibrator_of
from humanprior.report import advice
from humanprior.study.experiments import evaluate
from humanprior.study.experiments.results import Results
from humanprior.study.from_sample import tuned_from_sample
from humanprior.study.settings import Shipping, Tuning
from humanprior.study.shipping import with_choice
from humanprior.study.splits import Splitting
from tests.experiments.small_study import METHODS, WITH_NO_VOTES
from tests.helpers import simulate
from tests.pipeline.project import Project

pytestmark = pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")

# The model is calibrated for the labels already, so any assumed share costs NLL on them.
WORLD = simulate(1200, 4, beta=1, alpha=0)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("logits", "labels", "votes"):
        np.save(name, getattr(WORLD, name))
    return ["--logits=logits.npy", "--labels=labels.npy", "--target=people"]


def scored(target, methods=WITH_NO_VOTES, **inputs):
    tuned = tuned_from_sample(
        "model",
        make_sample(WORLD.logits, **({"labels": WORLD.labels} | inputs)),
        target=target,
        share=0.3,
        splitting=Splitting(seeds=[1]),
        tuning=Tuning(methods=methods, max_accuracy_drop=1),
        groups={},
    )
    return {"evaluate": evaluate.run(tuned)}


def test_fit_uses_votes_where_there_are_any_and_else_states_its_assumption(files, capsys):
    main(["fit", *files, "--set=confusion_share=0.04", "--out=none.hpc"])
    assert "It aims to match people. It assumes that 4% of" in capsys.readouterr().out
    assert humanprior.load("none.hpc").method_name == "hpc-no-votes"
    main(["fit", *files, "--votes=votes.npy", "--method=temperature", "--out=some.hpc"])
    assert humanprior.load("some.hpc").target_ == "votes"


def test_fit_refuses_a_method_that_cannot_match_people_without_votes(files, capsys):
    with pytest.raises(SystemExit):
        main(["fit", *files, "--method=temperature", "--out=none.hpc"])
    assert "temperature needs votes to match people" in capsys.readouterr().err


def test_compare_ships_it(files, tmp_path):
    (tmp_path / "p.yaml").write_text(
        json.dumps({"split": {"seeds": [1]}, "tune": {"methods": WITH_NO_VOTES}})
    )
    main(["compare", *files, "--quick", "--params=p.yaml", "--out=report"])
    assert humanprior.load("report/calibrator.hpc").method_name == "hpc-no-votes"
    assert "cannot be checked" in (tmp_path / "report/report.md").read_text()


@pytest.mark.parametrize(("target", "named"), [("people", None), ("labels", "hpc-no-votes")])
def test_its_loss_on_the_labels_is_not_held_against_it(target, named):
    results = with_choice(Results(scored(target), named), Shipping(), False)
    from_raw = results.evaluation.pairs.query("reference == 'uncalibrated'").set_index("method")
    assert from_raw.loc["hpc-no-votes", "gain"] < 0
    assert not {"worse-than-raw", "no-clear-gain"} & {x.code for x in results.findings}
    headline = advice.headline(results)
    assert all(x in headline for x in ("to people", "20%", "confusion_share", "cannot be checked"))
    assert "true labels" not in headline


def test_with_votes_people_means_the_votes():
    results = with_choice(Results(scored("people", votes=WORLD.votes)), Shipping(), False)
    assert (results.about.target, results.override) == ("votes", None)


def test_a_study_that_cannot_ship_it_stops():
    with pytest.raises(InputError, match="needs hpc-no-votes"):
        scored("people", METHODS)
    with pytest.raises(InputError, match="hpc, which needs votes to match people"):
        with_choice(Results(scored("people"), "hpc"), Shipping(), False)


@pytest.mark.slow
def test_one_edit_ships_it_with_promises_and_the_report_needs_no_inputs(tmp_path):
    project, inputs = Project(tmp_path), tmp_path / "inputs"
    project.run("git", "init", "--quiet")
    main(["init", str(tmp_path), "--study=own-scores"])
    ids = pd.Index([f"img{row}.png" for row in range(len(WORLD.labels))], name="image")
    names = np.array(["cat", "dog", "fox", "owl"])
    pd.DataFrame(WORLD.logits, ids, names).to_csv(inputs / "logits.csv")
    pd.Series(names[WORLD.labels], ids, name="label").to_csv(inputs / "labels.csv")
    labels_hash = hashlib.sha256((inputs / "labels.csv").read_bytes()).hexdigest()
    project.set(
        study__data__votes=None,
        study__data__labels="labels.csv",
        study__priors={"main": {"kind": "centroid", "encoder": "mine"}},
        split__seeds=[1],
        study__target="people",
        ship__max_error=0.1,
        ship__coverage=0.9,
    )
    project.dvc("repro")
    bundle = tmp_path / "artifacts/own-scores/bundle"
    assert calibrator_of(humanprior.load(bundle / "calibrator.hpc")).method_name == "hpc-no-votes"
    card = (bundle / "card.md").read_text()
    assert all(
        x in card for x in ("to people", "2.5%", "cannot be checked", "## Review", "## Sets")
    )
    assert "to the true labels" not in card
    shutil.rmtree(inputs)
    shutil.rmtree(report := tmp_path / "reports/own-scores")
    project.dvc("repro", "--single-item", "--force", "report")
    assert "cannot be checked" in (report / "report.md").read_text()
    hashes = pd.read_csv(report / "tables/files.csv", index_col=0)["sha256"]
    assert list(hashes.index) == ["logits.csv", "labels.csv"]
    assert hashes["labels.csv"] == labels_hash
