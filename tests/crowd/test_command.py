import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import humanprior
from tests.crowd.world import CLASSES, counts_of, crowd_world

WORLD = crowd_world(planted=True)
BASE = "consensus --logits z.csv --votes answers.csv --out out.csv"
PARAMS = "{split: {seeds: [0]}, consensus: {calibration_votes: [30], votes_per_item: [1]}}"
pytestmark = pytest.mark.filterwarnings("ignore:.*unreliable")


@pytest.fixture(autouse=True)
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    WORLD.logits.to_csv("z.csv")
    # The first 50 items have no answers.
    WORLD.answers[150:].sample(frac=1, random_state=0).to_csv("answers.csv", index=False)


def test_the_tables_equal_the_python_twin(cli):
    WORLD.truth[100:140].to_csv("known.csv")
    line = f"{BASE} --labels known.csv --annotators who.tsv --doubts d.parquet --batch next.csv"
    cli(line)
    cli(f"{line} --batch-size 7", warning="w0 seems to click at random")
    found = humanprior.consensus(WORLD.logits, WORLD.answers[150:], labels=WORLD.truth[100:140])

    out = pd.read_csv("out.csv", index_col="id")
    assert list(out) == ["label", "confidence", "votes", "priority", *CLASSES]
    assert out["label"].tolist() == found.items["label"].tolist()
    assert out["votes"].tolist() == [0] * 50 + [3] * 550
    assert out[CLASSES].to_numpy() == pytest.approx(found.next_votes, abs=1e-4)
    who = pd.read_csv("who.tsv", sep="\t")
    assert list(who)[:5] == ["annotator", "answers", "skill", "unreliable", "reason"]
    assert who["annotator"][who["unreliable"]].tolist() == ["w0", "w1"]
    assert pd.read_parquet("d.parquet")["id"].tolist() == found.doubts().index.tolist()
    batch = pd.read_csv("next.csv")
    assert batch["id"].tolist() == found.ask_next(7).index.tolist()
    assert [len(json.loads(names)) for names in batch["answered_by"]] == batch["votes"].tolist()


def test_known_labels_may_be_a_column_with_gaps(cli):
    WORLD.truth.where(np.arange(600) < 40).to_csv("gaps.csv")
    np.save("gaps.npy", np.where(np.arange(600) < 40, WORLD.truth.map(CLASSES.index), -1))
    for name in ("gaps.csv", "gaps.npy"):
        cli(f"{BASE} --labels {name} --class-probs")
        out = pd.read_csv("out.csv")
        assert len(out) == 600
        assert out["label"][:40].tolist() == WORLD.truth[:40].tolist()
        assert (out["priority"][:50] > 0).tolist() == [False] * 40 + [True] * 10
        assert out[CLASSES].max(axis=1).tolist() == out["confidence"].tolist()


def test_a_batch_that_people_have_filled_in_is_kept(cli):
    cli(f"{BASE} --batch next.csv")
    pd.read_csv("next.csv").assign(answer="cat").to_csv(
        "next.csv", index=False, lineterminator="\r\n"
    )
    filled = Path("next.csv").read_bytes()
    cli(f"{BASE} --batch next.csv", warning="kept as next.csv.1.bak")
    assert Path("next.csv.1.bak").read_bytes() == filled


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--out answers.csv", "also an input"),
        ("--batch out.csv", "same name"),
        ("--out out.npy", "Unknown ending"),
        ("--batch-size 3", "Add --batch"),
        ("--votes counts.csv --annotators who.csv", "who gave each answer"),
        ("--votes counts.csv --drop-annotator w0", "who gave each answer"),
        ("--drop-annotator w00", "Did you mean 'w0'"),
    ],
)
def test_bad_requests_are_refused_before_anything_is_written(cli, more, message):
    counts_of(WORLD).to_csv("counts.csv")
    base = BASE.replace("--votes answers.csv", "") if "--votes" in more else BASE
    base = base.replace("--out out.csv", "") if "--out" in more else base
    assert message in cli(f"{base} {more}", 2)
    assert not Path("out.csv").exists()


@pytest.mark.slow
def test_compare_fits_the_crowd_on_all_rows_once(cli, monkeypatch):
    from humanprior.crowd import screening
    from humanprior.study.experiments import consensus

    fits, fit = [], screening.fitted_crowd
    monkeypatch.setattr(screening, "fitted_crowd", lambda *given: fits.append(1) or fit(*given))
    # In this process, where the fits can be counted.
    monkeypatch.setattr(consensus, "run_all", lambda _, work, tasks: [work(*x) for x in tasks])
    WORLD.answers.to_csv("answers.csv", index=False)
    Path("p.yaml").write_text(PARAMS)
    cli("compare --logits z.csv --votes answers.csv --params p.yaml --out r", warning="w0")
    assert len(fits) == 1
    assert "seems to click at random" in Path("r/index.html").read_text()


def test_names_stay_text_in_the_tables(cli):
    WORLD.logits.rename(columns={"cat": "label"}).to_csv("z.csv")
    WORLD.answers.replace({"w0": "=1+1", "cat": "label"}).to_csv("answers.csv", index=False)
    cli(f"{BASE} --annotators who.csv")
    assert Path("out.csv").read_text().startswith("id,label_,confidence,votes,priority,label,dog")
    assert "\n'=1+1," in Path("who.csv").read_text()


@pytest.mark.filterwarnings("ignore:.*have no votes", "ignore:.*has no row for")
def test_fit_leaves_out_the_clicker_and_each_option_says_whom(cli):
    def fitted(options, **expected):
        cli(
            f"fit --logits z.csv --votes answers.csv --method temperature --out t.hpc {options}",
            **expected,
        )
        return humanprior.load("t.hpc").beta_

    usual = fitted("", warning="w0 seems to click .* left out. To keep them, use --keep-unreliable")
    kept = fitted("--keep-unreliable", warning="w0 .* w1 .* use --drop-unreliable")
    flagged = fitted("--drop-unreliable", warning="answers are left out")
    assert usual == fitted("--drop-annotator w0")
    assert flagged == fitted("--drop-annotator w0 --drop-annotator w1")
    assert kept < usual < flagged


def test_rows_that_were_exported_five_times_count_once(cli):
    WORLD.answers.to_csv("answers.csv", index=False)
    cli(BASE)
    once = Path("out.csv").read_text()
    theirs = WORLD.answers[WORLD.answers["annotator"] == "w0"]
    pd.concat([WORLD.answers, *[theirs] * 4]).to_csv("answers.csv", index=False)
    cli(BASE, warning=f"{4 * len(theirs)} answers repeat")
    assert Path("out.csv").read_text() == once


def test_a_sheet_with_no_answers_yet_gives_a_first_batch(cli):
    WORLD.answers.head(0).to_csv("answers.csv", index=False)
    cli(f"{BASE} --batch next.csv", warning="no answers yet")
    assert len(pd.read_csv("next.csv")) == 100
