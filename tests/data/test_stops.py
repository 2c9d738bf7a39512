"""A finding that makes the result wrong stops the work, unless it is accepted by its code."""

import re

import numpy as np
import pandas as pd
import pytest

import humanprior
from humanprior import InputError
from humanprior.core.findings import STOPS
from humanprior.reader.datasets import Folders
from humanprior.reader.own_scores import OwnScores
from tests.helpers import ROOT, simulate

pytestmark = pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")
WORLD = simulate(400, 5, votes=5)


def test_the_manual_explains_every_code_and_every_stop_has_one():
    page = (ROOT / "docs/findings.md").read_text(encoding="utf-8")
    assert set(re.findall(r"(?m)^\| `([a-z-]+)` \|", page)) == set(STOPS)
    source = "".join(x.read_text(encoding="utf-8") for x in (ROOT / "humanprior").rglob("*.py"))
    assert set(re.findall(r'\bstop\(\s*"([a-z-]+)"', source)) <= set(STOPS)


def test_only_the_accepted_code_passes_and_the_saved_file_records_it(tmp_path):
    swapped = WORLD.logits[:100, [1, 0, 2, 3, 4]]
    with humanprior.accept("seen-rows"), pytest.raises(InputError, match="class-order"):
        humanprior.Temperature().fit(swapped, votes=WORLD.votes[:100])
    with humanprior.accept("class-order"):
        humanprior.Temperature().fit(swapped, votes=WORLD.votes[:100]).save(tmp_path / "t.hpc")
    kept = [x.code for x in humanprior.load(tmp_path / "t.hpc").findings_ if x.stops]
    assert kept == ["class-order"]
    with pytest.raises(InputError, match="Did you mean 'class-order'"), humanprior.accept("class"):
        pass


@pytest.mark.parametrize(
    "rule",
    [
        lambda fitted: humanprior.ConformalSets(fitted).conformalize,
        lambda fitted: humanprior.ReviewThreshold(fitted, max_error=0.3).fit,
    ],
)
def test_no_promise_is_made_on_rows_that_the_fit_or_its_prior_has_seen(rule):
    logits, votes = np.split(WORLD.logits, 2), np.split(WORLD.votes, 2)
    with pytest.raises(InputError, match="calibrator was fitted on some"):
        rule(humanprior.HPC().fit(logits[0], votes=votes[0]))(logits[0], votes=votes[0])
    fitted = humanprior.HPC(humanprior.human_prior(votes[1])).fit(logits[0], votes=votes[0])
    with pytest.raises(InputError, match="prior was built from some"):
        rule(fitted)(logits[1], votes=votes[1])


def test_compare_stops_at_a_prior_from_its_own_rows(cli, files):
    cli("prior --votes votes.npy --out p.prior")
    line = "compare --logits logits.npy --votes votes.npy --prior p.prior --out report"
    assert "--accept seen-rows" in cli(line, 2)
    assert not (files / "report").exists()


@pytest.mark.parametrize("ending", ["npy", "csv"])
def test_apply_does_not_calibrate_twice(cli, files, ending):
    cli("fit --logits logits.npy --labels labels.npy --method temperature --out t.hpc")
    cli(f"apply t.hpc --logits logits.npy --out once.{ending}")
    assert "already calibrated" in cli(f"apply t.hpc --probs once.{ending} --out twice.csv", 2)
    assert not (files / "twice.csv").exists()


def test_shuffled_rows_stop_unless_ids_joined_them():
    shuffled = np.random.default_rng(0).permutation(WORLD.labels)
    with pytest.raises(InputError, match="row-order"):
        humanprior.Temperature().fit(WORLD.logits, shuffled)
    ids = [f"item {row}" for row in range(400)]
    answers = pd.DataFrame({"item": ids, "label": shuffled})
    fitted = humanprior.Temperature().fit(pd.DataFrame(WORLD.logits, ids), votes=answers)
    assert "at-chance" in [finding.code for finding in fitted.findings_]


@pytest.mark.parametrize("rows", [100, 300, None])
def test_a_judge_near_chance_is_not_taken_for_shuffled_rows(mirror, rows):
    stored = np.load(mirror / "tasks/rubric_all.npz")
    figures = humanprior.evaluate(stored["logits"][:rows], votes=stored["votes"][:rows])
    assert figures["accuracy_human"] < 0.5


def test_a_study_does_not_calibrate_twice(cli, files):
    cli("fit --logits logits.npy --labels labels.npy --method temperature --out t.hpc")
    cli("apply t.hpc --logits logits.npy --out once.npy")
    data = OwnScores(kind="scores", probs={"mine": "once.npy"}, labels="labels.npy")
    with pytest.raises(InputError, match="already-calibrated"):
        data.load_questions(Folders(files, files))
