"""A labelling team's work, with or without a model, from the command's own files."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import humanprior
from tests.crowd.world import CLASSES, counts_of, crowd_world

WORLD = crowd_world(n=300)
BASE = "consensus --votes answers.csv --out out.csv"
pytestmark = pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")


@pytest.fixture(autouse=True)
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    WORLD.logits.to_csv("z.csv")
    WORLD.answers.to_csv("answers.csv", index=False)
    Path("classes.txt").write_text("\n".join(CLASSES))


def fill(name, column, truth=WORLD.truth, **more):
    sheet = pd.read_csv(name)
    sheet = sheet.assign(**{column: truth[sheet["id"]].to_numpy()}, **more)
    sheet.to_csv(name, index=False)
    return sheet


def votes():
    return pd.read_csv("out.csv", index_col="id")["votes"]


def test_with_no_scores_every_table_is_written_and_equals_the_twin(cli):
    printed = cli(f"{BASE} --annotators who.csv --doubts d.csv --batch next.csv")
    out, found = pd.read_csv("out.csv", index_col="id"), humanprior.consensus(votes=WORLD.answers)
    assert out["label"].to_dict() == found.items["label"].to_dict()
    assert list(out)[4:] == CLASSES
    assert (out["label"] == WORLD.truth[out.index]).mean() > 0.9
    assert pd.read_csv("who.csv")["annotator"].tolist() == found.annotators.index.tolist()
    assert pd.read_csv("d.csv")["id"].tolist() == found.doubts().index.tolist()
    assert pd.read_csv("next.csv")["id"].tolist() == found.ask_next(100).index.tolist()
    assert f"alpha is {found.agreement.alpha:.3f}" in printed
    assert "untested" in printed
    assert "The scores" not in printed


def test_with_no_scores_numbers_stay_the_numbers_that_they_are(cli):
    grades = dict(zip(CLASSES, [1, 2, 3, 5, 10], strict=True))
    ids = dict(zip(WORLD.truth.index, range(7, 3000, 10), strict=True))
    answers = WORLD.answers.assign(
        item=WORLD.answers["item"].map(ids), label=WORLD.answers["label"].map(grades)
    )
    answers.sample(frac=1, random_state=0).to_csv("answers.csv", index=False)
    Path("known.csv").write_text("item,truth\n17,10\n7,1\n")
    cli(f"{BASE} --labels known.csv")
    out = pd.read_csv("out.csv", index_col="id")["label"]
    found = humanprior.consensus(votes=answers, labels={17: 10, 7: 1})
    assert out.index.tolist() == found.items.index.tolist() == list(ids.values())
    assert out.tolist() == found.items["label"].tolist()
    assert out.tolist()[:2] == [1, 10]
    assert (out.to_numpy() == WORLD.truth.map(grades).to_numpy()).mean() > 0.9


@pytest.mark.parametrize("cut", [450, 601])
def test_with_no_scores_each_file_brings_its_items(cli, cut):
    cli(BASE)
    whole = pd.read_csv("out.csv", index_col="id")
    WORLD.answers[:cut].to_csv("answers.csv", index=False)
    WORLD.answers[cut:].to_csv("later.csv", index=False)
    cli(f"{BASE} --votes later.csv")
    assert votes().to_dict() == whole["votes"].to_dict()
    labels = pd.read_csv("out.csv", index_col="id")["label"]
    assert (labels[whole.index] == whole["label"]).mean() > 0.98


def test_counts_with_no_scores_keep_their_index(cli):
    counts = counts_of(WORLD)
    counts.to_csv("answers.csv")
    cli(BASE)
    assert votes().index.equals(counts.index)
    assert humanprior.consensus(votes=counts).class_probs.index.equals(counts.index)


@pytest.mark.parametrize("text", ["a,-1\nb,1\nc,0", "a,cat\nb,cat", "a,\nb,"])
def test_classes_that_the_answers_do_not_settle_are_asked_for(cli, text):
    Path("answers.csv").write_text(f"item,label\n{text}\n")
    assert "--classes" in cli(BASE, 2)


@pytest.mark.parametrize("start", ["--logits z.csv", "--classes classes.txt"])
@pytest.mark.parametrize("is_named", [True, False])
def test_the_same_command_gathers_every_round(cli, start, is_named):
    WORLD.answers[::3].assign(annotator="", label="").to_csv("answers.csv", index=False)
    before, expected = Path("answers.csv").read_bytes(), pd.Series(0, WORLD.truth.index)
    line = f"{BASE} {start} --batch next.csv --batch-size 200"
    cli(line + " --annotators who.csv")
    for turn in range(3):
        sheet = fill("next.csv", "answer", annotator=f"w{turn}" if is_named else "")
        expected[sheet["id"]] += 1
        for _ in range(2):
            cli(line)
            assert votes().to_dict() == expected.to_dict()
        assert pd.read_csv("next.csv")["answer"].isna().all()
    assert Path("answers.csv").read_bytes() == before
    cli(f"{BASE} {start} " + " ".join(f"--votes next.round-{n}.csv" for n in (1, 2, 3)))
    assert votes().to_dict() == expected.to_dict()


@pytest.mark.parametrize("name", ["new", ""])
def test_answers_that_were_also_copied_by_hand_count_once(cli, name):
    cli(f"{BASE} --batch next.csv")
    sheet = fill("next.csv", "label", annotator=name).rename(columns={"id": "item"})
    copied = sheet[list(WORLD.answers)].assign(annotator="new")
    pd.concat([WORLD.answers, copied]).to_csv("answers.csv", index=False)
    for _ in range(2):
        cli(f"{BASE} --batch next.csv")
        assert votes().sum() == 1000


@pytest.mark.parametrize("name", ["new", ""])
def test_a_batch_that_is_saved_again_with_more_answers_counts_each_once(cli, name):
    cli(f"{BASE} --batch next.csv")
    sheet = fill("next.csv", "answer", annotator=name)
    for done in (40, 100):
        sheet.assign(answer=sheet["answer"][:done]).to_csv("next.csv", index=False)
        cli(f"{BASE} --batch next.csv")
        assert votes().sum() == 900 + done


def test_a_mistyped_answer_stops_the_run_and_the_batch_stays(cli):
    cli(f"{BASE} --batch next.csv")
    fill("next.csv", "answer", WORLD.truth.replace("cat", "kat"))
    typed = Path("next.csv").read_bytes()
    assert "'kat'" in cli(f"{BASE} --batch next.csv", 2)
    assert "also an input" in cli(f"{BASE} --votes next.csv --batch next.csv", 2)
    assert Path("next.csv").read_bytes() == typed


def test_sheets_go_back_in_beside_scores_that_have_no_ids(cli):
    np.save("z.npy", WORLD.logits)
    line, truth = "consensus --logits z.npy --out out.csv", WORLD.truth.map(CLASSES.index)
    cli(f"{line} --batch next.csv --batch-size 9 --check check.csv")
    asked = fill("next.csv", "label", truth.reset_index(drop=True))["id"]
    checked = fill("check.csv", "checked_label", truth.reset_index(drop=True))
    assert "Tested on 100" in cli(f"{line} --votes next.csv --labels check.csv")
    assert set(votes().index[votes() == 1]) == set(asked)
    labels = pd.read_csv("out.csv")["label"][checked["id"]]
    assert labels.tolist() == checked["checked_label"].tolist()


def test_only_the_random_sample_is_presented_as_a_test(cli):
    WORLD.truth[:120].to_csv("known.csv")
    printed = cli(f"{BASE} --labels known.csv --check check.csv")
    assert "do not test it" in printed
    assert "Tested" not in printed
    found = humanprior.consensus(votes=WORLD.answers)
    drawn = found.to_check()
    ids = pd.read_csv("check.csv")["id"]
    assert ids[:100].tolist() == drawn.tolist()
    assert set(ids) >= set(WORLD.truth.index[:120])

    # The checker differs from the crowd on every fifth item, which only an honest test shows.
    truth = WORLD.truth[drawn].where(np.arange(100) % 5 > 0, "owl")
    truth.rename("checked_label").rename_axis("id").to_csv("check.csv")
    tested = re.search(r"Tested on .*", cli(f"{BASE} --labels check.csv"))[0]
    assert f"{(found.items['label'][drawn] == truth).mean():.0%} were right" in tested
    assert tested in humanprior.consensus(votes=WORLD.answers, labels=truth).notes


@pytest.mark.parametrize("more", ["", "--votes answers.csv"])
@pytest.mark.parametrize("scores", ["", "--logits z.csv"])
def test_known_labels_work_before_any_answer(cli, scores, more):
    WORLD.answers.head(0).to_csv("answers.csv", index=False)
    WORLD.truth.where(np.arange(300) < 40).to_csv("known.csv")
    cli(f"consensus {scores} {more} --labels known.csv --out out.csv --batch next.csv")
    assert pd.read_csv("out.csv")["label"][:40].tolist() == WORLD.truth[:40].tolist()
    assert not set(pd.read_csv("next.csv")["id"]) & set(WORLD.truth.index[:40])


def test_it_says_whether_the_scores_helped():
    shuffled = WORLD.logits.sample(frac=1, random_state=0).set_axis(WORLD.logits.index)
    for logits, helped in (WORLD.logits, True), (shuffled, False):
        (note,) = (x for x in humanprior.consensus(logits, WORLD.answers).notes if "scores" in x)
        assert ("The scores helped" in note) == helped
