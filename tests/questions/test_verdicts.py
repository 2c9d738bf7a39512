"""Hard verdicts stand in for scores."""

import json

import krippendorff
import numpy as np
import onnxruntime
import pandas as pd
import pytest

import humanprior
from humanprior import InputError

pytestmark = pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")

NAMES = np.array(["bad", "fair", "good"])
# What people say, given each verdict. The judge's "fair" mostly means good.
GIVEN = np.array([[0.8, 0.15, 0.05], [0.1, 0.3, 0.6], [0.02, 0.08, 0.9]])


def world(n, seed=0):
    rng = np.random.default_rng(seed)
    verdicts = rng.integers(0, 3, n)
    return verdicts, rng.multinomial(3, GIVEN[verdicts])


def write(name, n, seed, first=0):
    verdicts, votes = world(n, seed)
    ids = [f"item{first + i}" for i in range(n)]
    noise = np.random.default_rng(seed + 9).choice(NAMES, n)
    table = {"id": ids, "prompt": [f"Say {x} words" for x in ids]}
    pd.DataFrame(table | {"able": NAMES[verdicts], "idle": noise}).to_csv(
        f"{name}.csv", index=False
    )
    answers = [
        (ids[i], f"p{j}", x)
        for i in range(n)
        for j, x in enumerate(np.random.default_rng(i).permutation(NAMES.repeat(votes[i])))
    ]
    pd.DataFrame(answers, columns=["item", "annotator", "answer"]).to_csv(
        f"{name}_votes.csv", index=False
    )
    return verdicts, votes


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_fit_gives_what_people_say_after_each_verdict():
    verdicts, votes = world(1500)
    fit = humanprior.Auto().fit(verdicts=NAMES[verdicts], votes=votes, classes=NAMES)
    np.testing.assert_allclose(fit.predict_proba(verdicts=NAMES), GIVEN, atol=0.04)
    with pytest.raises(InputError, match="fitted on verdicts"):
        fit.predict_proba(np.eye(3) - 2)


def test_a_judge_who_never_names_the_class_still_tells_it():
    verdicts, votes = world(600)
    given = {"verdicts": NAMES[(verdicts + 1) % 3], "votes": votes, "classes": NAMES}
    humanprior.Auto().fit(**given).save("j.hpc")
    found = humanprior.load("j.hpc").predict_proba(verdicts=NAMES[[1, 2, 0]])
    np.testing.assert_allclose(found, GIVEN, atol=0.06)


def test_judges_are_weighed_matched_by_name_and_exported(cli):
    write("fit", 300, 0)
    cli("fit --verdicts fit.csv --votes fit_votes.csv --method dirichlet --out j.hpc")
    fit = humanprior.load("j.hpc")
    assert fit.judge_weights_[0] > 0.85
    new = pd.DataFrame({"id": [*"abc"], "idle": ["bad", "good", ""], "able": NAMES})
    new.to_csv("new.csv", index=False)
    cli("apply j.hpc --verdicts new.csv --out out.csv")
    probs = pd.read_csv("out.csv", index_col="id")
    np.testing.assert_allclose(probs, GIVEN, atol=0.12)
    cli("export j.hpc --out j.onnx")
    positions = np.float32([[0, 0], [1, 2], [2, -1]])
    [exported] = onnxruntime.InferenceSession("j.onnx").run(None, {"verdicts": positions})
    np.testing.assert_allclose(exported, probs, atol=1e-5)
    new.drop(columns="idle").to_csv("new.csv", index=False)
    assert "able, idle" in cli("apply j.hpc --verdicts new.csv --out out.csv", status=2)


def test_the_rows_of_a_fit_are_known_again_and_others_with_their_ids_are_not(cli):
    write("fit", 80, 0)
    write("new", 80, 1)
    cli("fit --verdicts fit.csv::able --votes fit_votes.csv --method temperature --out j.hpc")
    line = "evaluate --calibrator j.hpc --verdicts {0}.csv --votes {0}_votes.csv"
    assert "seen-rows" in cli(line.format("fit"), status=2)
    assert "nll_human" in cli(line.format("new"))


def test_evaluate_puts_the_judge_beside_people(cli):
    verdicts, votes = write("v", 200, 0)
    found = json.loads(cli("evaluate --verdicts v.csv::able --votes v_votes.csv --json"))
    pairs = [verdicts.repeat(3), np.concatenate([np.arange(3).repeat(x) for x in votes])]
    wanted = {
        "agreement_judge": np.mean(pairs[0] == pairs[1]),
        "agreement_people": np.mean((votes * (votes - 1)).sum(axis=1) / 6),
        "alpha_judge": krippendorff.alpha(np.array(pairs), level_of_measurement="nominal"),
        "alpha_people": krippendorff.alpha(value_counts=votes, level_of_measurement="nominal"),
    }
    for name, value in wanted.items():
        assert found[name] == pytest.approx(value)
        assert value - 0.12 < found[f"{name}_low"] < value < found[f"{name}_high"] < value + 0.12
    assert "nll_human" not in found


def test_in_a_consensus_judges_are_no_annotators(cli):
    write("v", 100, 0)
    cli("consensus --verdicts v.csv --votes v_votes.csv --out out.csv --annotators who.csv")
    assert pd.read_csv("who.csv")["annotator"].tolist() == ["p0", "p1", "p2"]
    assert (pd.read_csv("out.csv")["votes"] == 3).all()


def test_a_verdict_that_is_no_class_stops_unless_it_is_set_aside(cli):
    write("v", 60, 0)
    table = pd.read_csv("v.csv")
    table.loc[3, "able"] = "timeout"
    table.to_csv("v.csv", index=False)
    line = "evaluate --verdicts v.csv --votes v_votes.csv"
    assert "'timeout'" in cli(line, status=2)
    assert "agreement_judge" in cli(f"{line} --abstain timeout")


def test_peoples_column_never_counts_as_a_judge(cli):
    verdicts, votes = world(60)
    table = {"id": range(60), "gpt": NAMES[verdicts], "anna": NAMES[votes.argmax(axis=1)]}
    pd.DataFrame(table).to_csv("both.csv", index=False)
    assert "anna would be read as" in cli("estimate --verdicts both.csv --labels both.csv::anna", 2)


def test_finer_grades_predict_two_ordered_classes():
    rng = np.random.default_rng(0)
    grades = rng.integers(1, 6, 2000)
    chances = 1 / (1 + np.exp(4.0 - np.arange(1, 6)))
    given = {"verdicts": grades, "labels": (rng.random(2000) < chances[grades - 1]).astype(int)}
    with pytest.raises(InputError, match="--ordered"):
        humanprior.Auto().fit(**given)
    humanprior.make_calibrator("ordered-logit").fit(**given, ordered=True).save("g.hpc")
    found = humanprior.load("g.hpc").predict_proba(verdicts=[2, 4])
    np.testing.assert_allclose(found[:, 1], chances[[1, 3]], atol=0.03)


def test_a_judge_may_add_a_grade_that_no_person_gave():
    given = {"verdicts": [1, 2, 3, 4] * 5, "labels": [2, 2, 3, 4] * 5}
    assert humanprior.estimate(**given)["classes"] == ["1", "2", "3", "4"]


def test_a_judges_column_in_the_ratings_is_no_annotator(cli):
    verdicts, votes = world(200)
    table = pd.DataFrame(
        {"id": range(200), "gpt": NAMES[verdicts], "anna": NAMES[votes.argmax(axis=1)]}
    )
    table[["id", "gpt"]].to_csv("v.csv", index=False)
    table[:80].to_csv("sheet.csv", index=False)
    line = "estimate --verdicts v.csv --json --votes sheet.csv"
    assert cli(line) == cli(f"{line}::anna")


def test_judges_who_tie_count_half_and_a_gap_counts_not_at_all(cli):
    rows = [("a", "x", "yes"), ("a", "y", "no"), ("b", "x", "no"), ("b", "y", "no"), ("c", "x", "")]
    pd.DataFrame(rows, columns=["id", "judge", "verdict"]).to_csv("v.csv", index=False)
    pd.DataFrame({"id": [*"abc"], "label": ["yes", "no", "no"]}).to_csv("y.csv", index=False)
    found = json.loads(cli("evaluate --verdicts v.csv --labels y.csv --json"))
    assert [found[f"agreement_judge{x}"] for x in ("", "[x]", "[y]")] == [0.75, 1, 0.5]


def test_a_verdict_of_minus_one_is_asked_about():
    with pytest.raises(InputError, match="could be a class or a gap"):
        humanprior.estimate(verdicts=[-1, 0, 1] * 9, labels=[-1, 0, 1] * 9)


def test_series_go_by_their_index():
    verdicts = pd.Series(["pass", "fail"] * 50, [f"a{i}" for i in range(100)])
    groups, rated = pd.Series(["x", "y"] * 50, verdicts.index)[::-1], verdicts[39:9:-1]
    found = humanprior.estimate(verdicts=verdicts, votes=rated, groups=groups)
    assert found["groups"]["x"]["model_share"] == [0, 1]
    assert humanprior.evaluate(verdicts=verdicts, labels=rated)["agreement_judge"] == 1


def test_a_judge_does_not_overrule_people_who_agree(mirror):
    verdicts, answers = (
        pd.read_csv(mirror / f"judges/summeval/{x}.csv").query("question == 'coherence'")
        for x in ("verdicts", "answers")
    )
    answers = answers.assign(answer=answers["answer"] >= 4).drop(columns="question")
    found = humanprior.consensus(verdicts=verdicts.set_index("item")["gpt-4o"] >= 4, votes=answers)
    majority = answers.groupby("item")["answer"].mean() > 0.5
    assert ((found.items["label"] == "True") == majority).mean() > 0.97


def test_a_judge_who_counts_from_another_start_is_asked_about():
    given = {"verdicts": [0, 1, 2, 3, 4] * 5, "labels": [1, 2, 3, 4, 5] * 5}
    with pytest.raises(InputError, match="another start"):
        humanprior.estimate(**given)
    assert humanprior.estimate(**given, classes=range(6))["share"][5] == pytest.approx(0.2)


@pytest.mark.parametrize("classes", [None, [0, 1]])
def test_an_opinion_beside_verdicts_is_refused(classes):
    with pytest.raises(InputError, match="no --opinion"):
        humanprior.evaluate(
            verdicts=[0, 1], labels=[0, 1], opinions=[np.eye(2) - 2], classes=classes
        )
