"""Several questions, and several labels, give what each would give alone."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.special import expit, xlogy
from sklearn.linear_model import LogisticRegression

import humanprior

pytestmark = pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")

LABELS = ["sport", "money", "=travel"]
FAST = "--method temperature-bias"


def tags(n, seed, rates=(-1, 0, -2)):
    rng = np.random.default_rng(seed)
    odds = rng.normal(rates, 2, (n, 3))
    ids = pd.Index([f"n{seed}-{i}" for i in range(n)], name="id")
    ticks = (rng.random((n, 3)) < expit(odds)).astype(int)
    return pd.DataFrame(2 * odds + 2, ids, LABELS), pd.DataFrame(ticks, ids, LABELS)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("fit", "set", "new")):
        for table, kind in zip(tags(120, seed), ("z", "y"), strict=True):
            table.to_csv(f"{name}_{kind}.csv")


def as_sets(ticks, mark, empty):
    return ticks.apply(lambda row: mark.join(row.index[row == 1]) or empty, axis=1).rename("tags")


def as_long(ticks):
    return (
        ticks.replace({0: "no", 1: "yes"}).rename_axis(columns="question").stack().rename("label")
    )


FORMS = {
    "other order": lambda y: y.iloc[::-1, ::-1].to_csv("y.csv"),
    "booleans": lambda y: y.astype(bool).assign(note="fine").to_csv("y.csv"),
    "only ticks": lambda y: y.replace({0: "", 1: "x"}).to_csv("y.csv"),
    "sets": lambda y: as_sets(y, "|", "").to_csv("y.csv"),
    "sets with none": lambda y: as_sets(y, ", ", "none").to_csv("y.csv"),
    "long": lambda y: as_long(y).to_csv("y.csv"),
    "prefixed": lambda y: y.add_prefix("label_").to_csv("y.csv"),
    "flags": lambda y: y.apply(list, axis=1).rename("tags").reset_index().to_parquet("y.parquet"),
    "positions": lambda y: (
        y.apply(lambda x: np.flatnonzero(x).tolist(), axis=1).rename("tags").to_csv("y.csv")
    ),
    "array": lambda y: np.save("y.npy", y.to_numpy()),
    "lists": lambda y: (
        as_sets(y, "|", "")
        .map(lambda x: x.split("|") if x else [])
        .reset_index()
        .to_json("y.jsonl", orient="records", lines=True)
    ),
}


@pytest.mark.parametrize("option", ["labels", "votes"])
@pytest.mark.parametrize("form", FORMS)
def test_ticks_in_any_form_give_each_labels_own_figures(cli, form, option):
    logits, ticks = tags(120, 0)
    FORMS[form](ticks)
    [file] = Path().glob("y.*")
    found = json.loads(cli(f"evaluate --multi-label --logits fit_z.csv --{option} {file} --json"))
    losses = -(xlogy(ticks, expit(logits)) + xlogy(1 - ticks, expit(-logits))).mean()
    name = "nll" if option == "labels" else "nll_human"
    assert {k: v[name] for k, v in found["questions"].items()} == pytest.approx(dict(losses))
    assert found[name] == pytest.approx(losses.mean())


def test_a_row_for_each_tick_is_refused_since_it_hides_who_was_asked(cli):
    long = as_long(tags(120, 0)[1])
    long[long == "yes"].reset_index()[["id", "question"]].to_csv(
        "y.csv", index=False, header=["id", "tag"]
    )
    assert "in one cell" in cli("evaluate --multi-label --logits fit_z.csv --votes y.csv", 2)


@pytest.mark.parametrize("form", ["sets", "only ticks"])
@pytest.mark.parametrize("command", ["estimate", "evaluate"])
def test_a_sheet_that_is_partly_filled_in_is_not_read_as_no_labels(cli, form, command):
    ticks = tags(120, 0)[1]
    ticks[60:] = 0
    FORMS[form](ticks)
    assert "blank rows" in cli(f"{command} --multi-label --logits fit_z.csv --labels y.csv", 2)


def test_one_file_holds_every_labels_calibrator_threshold_and_sets(cli):
    cli(f"fit --multi-label --logits fit_z.csv --labels fit_y.csv {FAST} --out a.hpc")
    rows = "--logits set_z.csv --labels set_y.csv"
    cli(f"threshold --calibrator a.hpc {rows} --review-share 0.2 --out b.hpc")
    cli(f"conformalize --calibrator b.hpc {rows} --out c.hpc")
    (logits, ticks), new = tags(120, 0), tags(120, 2)[0]
    new.iloc[:, ::-1].to_csv("new_z.csv")
    cli("apply c.hpc --logits new_z.csv --out out.parquet")
    out, loaded = pd.read_parquet("out.parquet"), humanprior.load("c.hpc")
    assert out.columns[:4].tolist() == ["id", *LABELS]
    for label in LABELS:
        alone = humanprior.make_calibrator("temperature-bias")
        alone.fit(np.c_[np.zeros(120), logits[label]], ticks[label])
        wanted = alone.predict_proba(np.c_[np.zeros(120), new[label]])[:, 1]
        np.testing.assert_allclose(out[label], wanted, atol=1e-6)
    review, sets = loaded.predict_review(new), loaded.predict_sets(new)
    assert 0.1 < review.mean() < 0.3
    assert out["money_review"].tolist() == review[:, 1].tolist()
    assert ["yes" in x for x in out["money_set"]] == sets[:, 1, 1].tolist()
    cli("export c.hpc --out c.onnx")
    session = onnxruntime.InferenceSession("c.onnx")
    exported = session.run(["probs", "review", "sets"], {"logits": np.float32(new)})
    for found, wanted in zip(exported, (out[LABELS], review, sets), strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_rare_labels_do_as_well_as_platt_scaling():
    (logits, ticks), (new, truth) = tags(100, 0, (-5, -4, -3)), tags(4000, 1, (-5, -4, -3))
    ours = humanprior.PerQuestion(multi_label=True).fit(logits, ticks).predict_proba(new)
    fits = {x: LogisticRegression(C=1e6).fit(logits[[x]], ticks[x]) for x in LABELS}
    platt = np.column_stack([fit.predict_proba(new[[x]])[:, 1] for x, fit in fits.items()])
    mine, theirs = (
        -(xlogy(truth, p) + xlogy(1 - truth, 1 - p)).mean(axis=None) for p in (ours, platt)
    )
    assert mine < theirs


def test_a_label_that_no_row_has_is_learnt_to_be_rare():
    logits = np.random.default_rng(0).normal(0, 1, (100, 2))
    labels = np.c_[np.zeros(100), logits[:, 1] > 0]
    each = humanprior.PerQuestion(multi_label=True).fit(logits, labels)
    assert each.predict_proba(logits)[:, 0].mean() < 0.1


def rubric(n=80, seed=0):
    """Two questions with classes of their own."""
    rng, tables = np.random.default_rng(seed), []
    for question, classes in {
        "tone/style": ["kind", "rude"],
        "facts": ["no", "some", "all"],
    }.items():
        truth = rng.choice(classes, n)
        said = [np.where(rng.random(n) < 0.7, truth, rng.choice(classes, n)) for _ in range(3)]
        table = dict(zip(("verdict", "anna", "ben"), said, strict=True))
        tables.append(
            pd.DataFrame({"item": [f"s{seed}-{i}" for i in range(n)], "question": question} | table)
        )
    table = pd.concat(tables).sort_values("item", kind="stable")
    votes = table.melt(["item", "question"], ["anna", "ben"], "annotator", "answer")
    table[["item", "question", "verdict"]].to_csv("v.csv", index=False)
    votes.to_csv("a.csv", index=False)
    return table[["item", "question", "verdict"]], votes


def test_each_question_gives_what_it_gives_alone(cli):
    verdicts, votes = rubric()
    found = json.loads(cli("evaluate --verdicts v.csv --votes a.csv --json"))
    one = "::where=question:facts"
    alone = json.loads(cli(f"evaluate --verdicts v.csv{one} --votes a.csv{one} --json"))
    assert found["questions"]["facts"] == alone
    assert (
        json.loads(cli(f"evaluate --verdicts v.csv{one},verdict --votes a.csv{one} --json"))
        == alone
    )
    in_python = humanprior.evaluate(verdicts=verdicts, votes=votes)
    assert in_python["questions"]["facts"] == pytest.approx(alone)
    assert found["accuracy_human"] == pytest.approx(
        np.mean([x["accuracy_human"] for x in found["questions"].values()])
    )
    verdicts.pivot(index="item", columns="question", values="verdict").to_csv("wide.csv")
    assert json.loads(cli("evaluate --verdicts wide.csv --votes a.csv --json")) == found


def test_one_file_holds_every_question(cli):
    rubric()
    cli(f"fit --verdicts v.csv --votes a.csv {FAST} --out q.hpc")
    new = rubric(10, seed=1)[0]
    cli("apply q.hpc --verdicts v.csv --out out.csv")
    out, wanted = pd.read_csv("out.csv"), humanprior.load("q.hpc").predict_proba(verdicts=new)
    facts = out[out["question"] == "facts"]
    np.testing.assert_allclose(facts[["all", "no", "some"]], wanted["facts"], atol=1e-6)
    assert facts["kind"].isna().all()
    cli("export q.hpc --out q.onnx")
    outputs = onnxruntime.InferenceSession("q.onnx").get_outputs()
    assert [x.name for x in outputs] == ["tone/style/probs", "facts/probs"]
    new.replace({"facts": "length"}).to_csv("v.csv", index=False)
    assert "'length'" in cli("apply q.hpc --verdicts v.csv --out out.csv", status=2)


def test_a_batch_of_several_questions_is_read_back(cli):
    rubric()
    line = "consensus --votes a.csv --out out.csv --batch next.csv --batch-size 3"
    cli(line)
    batch = pd.read_csv("next.csv").assign(annotator="cleo")
    batch["answer"] = batch["question"].map({"facts": "all", "tone/style": "kind"})
    batch.to_csv("next.csv", index=False)
    cli(line)
    assert pd.read_csv("out.csv").groupby("question")["votes"].sum().tolist() == [163, 163]


def test_a_question_that_only_a_later_file_has_is_kept(cli):
    votes = rubric()[1]
    votes[votes["question"] == "facts"].assign(question="length").to_csv("b.csv", index=False)
    cli("consensus --votes a.csv --votes b.csv --out out.csv")
    assert set(pd.read_csv("out.csv")["question"]) == {"tone/style", "facts", "length"}


def test_compare_writes_a_report_for_each_question_and_one_calibrator(cli):
    rubric()
    Path("p.yaml").write_text(
        "split: {seeds: [1]}\nstudy: {skip: [auto, matrix, dirichlet, vector]}"
    )
    cli("compare --verdicts v.csv --votes a.csv --params p.yaml --quick --out report")
    assert 'href="1-tone_style/index.html"' in Path("report/index.html").read_text()
    assert "--verdicts" in Path("report/2-facts/report.md").read_text()
    assert [*humanprior.load("report/calibrator.hpc").estimators_] == ["tone/style", "facts"]
