"""Class order is the model's, and Python aligns rows and classes as the command does."""

import json

import numpy as np
import pandas as pd
import pytest

import humanprior
from humanprior import HPC, AdaptiveHPC, CalibrationWarning, InputError, Temperature, evaluate
from tests.helpers import simulate

WORLD = simulate(400, 12, votes=3)
# As ImageFolder sorts its folders: 0, 1, 10, 11, 2...
FOLDERS = np.array(sorted(map(str, range(12))))
SCORES = pd.DataFrame(WORLD.logits, columns=FOLDERS)
RIGHT = evaluate(WORLD.logits, WORLD.labels, votes=WORLD.votes)
NAMES = np.array([*"abcdefghijkl"])
IDS = np.array([f"img{row}.png" for row in range(400)])
ITEM, ANSWER = (np.repeat(x, WORLD.votes[WORLD.votes > 0]) for x in np.nonzero(WORLD.votes))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_numbered_columns_keep_the_models_order_through_to_torch(cli):
    import torch

    SCORES.to_csv("z.csv", index=False)
    pd.DataFrame({"label": FOLDERS[WORLD.labels]}).to_csv("y.csv", index=False)
    cli("fit --logits z.csv --labels y.csv --class-numbers names --method bcts --out m.hpc")
    calibrator = humanprior.load("m.hpc")
    assert calibrator.classes_.tolist() == FOLDERS.tolist()
    expected = humanprior.make_calibrator("bcts").fit(WORLD.logits, WORLD.labels)
    found = humanprior.to_torch(calibrator)(torch.tensor(WORLD.logits).float())
    np.testing.assert_allclose(found, expected.predict_proba(WORLD.logits), atol=1e-4)


@pytest.mark.parametrize("meaning", ["names", "positions"])
def test_integer_labels_beside_such_names_are_called_ambiguous(cli, meaning):
    labels = FOLDERS[WORLD.labels].astype(int) if meaning == "names" else WORLD.labels
    with pytest.warns(CalibrationWarning, match=f"ambiguous.*read as {meaning}"):
        assert evaluate(SCORES, labels)["nll"] == pytest.approx(RIGHT["nll"])
    SCORES.to_csv("z.csv", index=False)
    np.save("y.npy", labels)
    found = cli(f"evaluate --logits z.csv --labels y.npy --class-numbers {meaning} --json")
    assert json.loads(found)["nll"] == pytest.approx(RIGHT["nll"])


def test_they_are_refused_where_the_model_cannot_tell():
    with pytest.raises(InputError, match="--class-numbers"):
        evaluate(SCORES[:3], [2, 3, 4])


@pytest.mark.parametrize("first", [0, 1])
def test_classes_called_one_to_twelve_take_their_names_or_positions(first):
    frame = pd.DataFrame(WORLD.logits, columns=range(1, 13))
    assert evaluate(frame, WORLD.labels + first)["nll"] == pytest.approx(RIGHT["nll"])


def test_named_features_are_matched_by_name_after_loading_too(cli):
    features = pd.DataFrame(WORLD.features).add_prefix("f")
    fitted = AdaptiveHPC(WORLD.prior).fit(WORLD.logits, WORLD.labels, features=features)
    fitted.save("m.hpc")
    expected, turned = fitted.predict_proba(WORLD.logits, features=features), features.iloc[:, ::-1]
    found = humanprior.load("m.hpc").predict_proba(WORLD.logits, features=turned)
    np.testing.assert_allclose(found, expected)
    turned.to_csv("f.csv", index=False)
    np.save("z.npy", WORLD.logits)
    cli("apply m.hpc --logits z.npy --features f.csv --out p.npy")
    np.testing.assert_allclose(np.load("p.npy"), expected)
    with pytest.raises(InputError, match="lacks the features 'f3'"):
        fitted.predict_proba(WORLD.logits, features=features.rename(columns={"f3": "g3"}))


def test_an_order_that_cannot_be_checked_or_shown_is_warned_of():
    frame = pd.DataFrame(WORLD.logits, columns=NAMES)
    with pytest.warns(CalibrationWarning, match="calibrator has no class names"):
        Temperature().fit(WORLD.logits, WORLD.labels).predict_proba(frame)
    named = Temperature().fit(frame, WORLD.labels)
    with pytest.warns(CalibrationWarning, match="not the order of the input"):
        found = named.predict_proba(frame.iloc[:, ::-1])
    np.testing.assert_allclose(found, named.predict_proba(frame))


@pytest.mark.parametrize("headings", [("item", "annotator"), ("task", "worker")])
def test_python_takes_a_long_table_of_answers(headings):
    order = np.random.default_rng(0).permutation(len(ITEM))
    item, who = headings
    by_name = pd.DataFrame(
        {item: IDS[ITEM], who: np.arange(len(ITEM)) % 97, "label": NAMES[ANSWER]}
    ).iloc[order]
    frame = pd.DataFrame(WORLD.logits, IDS, NAMES)
    for scores, votes in ((frame, by_name), (WORLD.logits, {item: ITEM, "label": ANSWER})):
        assert evaluate(scores, WORLD.labels, votes=votes) == pytest.approx(RIGHT)
        assert HPC().fit(scores, votes=votes).alpha_ == pytest.approx(
            HPC().fit(WORLD.logits, votes=WORLD.votes).alpha_
        )
    labels = pd.Series(NAMES[WORLD.labels], IDS)
    np.testing.assert_allclose(
        humanprior.human_prior(by_name, labels), humanprior.human_prior(WORLD.votes, WORLD.labels)
    )
    with pytest.raises(InputError, match="as its index"):
        evaluate(WORLD.logits, votes=by_name, classes=NAMES)


def test_a_row_without_a_label_is_left_out_before_its_scores_are_checked(cli):
    probs = pd.DataFrame(WORLD.probs, IDS, NAMES)
    pd.concat([probs, probs.sum().to_frame("Total").T]).to_csv("p.csv", index_label="id")
    pd.Series(NAMES[WORLD.labels], IDS, name="label").to_csv("y.csv", index_label="id")
    found = cli("evaluate --probs p.csv --labels y.csv --json", warning="no row for 1 items")
    assert json.loads(found)["nll"] == pytest.approx(RIGHT["nll"])


def test_labels_in_scientific_notation_are_numbers(cli):
    np.save("z.npy", WORLD.logits)
    np.savetxt("y.txt", WORLD.labels, "%.2E")
    found = cli("evaluate --logits z.npy --labels y.txt --json")
    assert json.loads(found)["nll"] == pytest.approx(RIGHT["nll"])
