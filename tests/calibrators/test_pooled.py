"""Second opinions, from Python and from the command."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from scipy.special import softmax

import humanprior
from humanprior import CalibrationWarning, ConformalSets, InputError, Pooled, evaluate

NAMES = list("abcd")


def witnesses(n, seed):
    """Independent views of the label. The true log-odds are 0.5·first + 3·second + 0·noise."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 4, n)
    first, second = (1.5 * (1.5 * np.eye(4)[labels] + rng.normal(size=(n, 4))) for _ in "12")
    return labels, 2 * first, second / 3, rng.normal(size=(n, 4))


LABELS, FIRST, SECOND, NOISE = witnesses(300, 0)


@pytest.fixture(scope="module")
def pool():
    return Pooled(inner="bcts").fit(FIRST, LABELS, opinions=[SECOND], classes=NAMES)


def test_it_finds_the_true_weights_and_names_a_useless_member():
    labels, first, second, noise = witnesses(6000, 1)
    with (
        pytest.warns(CalibrationWarning, match="model of opinion 2"),
        humanprior.accept("row-order"),
    ):
        pool = Pooled(inner="temperature").fit(first, labels, opinions=[second, noise])
    factors = pool.weights_ * [member["beta"] for member in pool.members_]
    np.testing.assert_allclose(factors, [0.5, 3, 0], rtol=0.06, atol=0.03)
    alone = humanprior.Temperature().fit(second, labels)
    assert pool.members_[1]["nll"] == pytest.approx(-alone.score(second, labels), rel=1e-5)


def test_it_nears_the_best_possible_on_new_rows():
    labels, first, second, _ = witnesses(3000, 2)
    pool = Pooled().fit(FIRST, LABELS, opinions=[SECOND])
    best = evaluate(0.5 * first + 3 * second, labels)["nll"]
    assert evaluate(first, labels, opinions=[second], calibrator=pool)["nll"] < 1.05 * best


def test_probabilities_and_named_columns_give_the_same(pool):
    expected = pool.predict_proba(FIRST, opinions=[SECOND])
    first, second = (pd.DataFrame(softmax(z, axis=1), columns=NAMES) for z in (FIRST, SECOND))
    found = pool.predict_proba(probs=first, opinions=[second[NAMES[::-1]]])
    np.testing.assert_allclose(found, expected, atol=1e-9)
    with pytest.warns(CalibrationWarning, match="order"):
        found = pool.predict_proba(probs=first[NAMES[::-1]], opinions=[second])
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_only_the_main_model_masks_a_class(pool):
    probs = pool.predict_proba([[-np.inf, 0, 1, 2]], opinions=[[[0, -np.inf, -1, -2]]])[0]
    assert probs[0] == 0 < probs[1]


@pytest.mark.parametrize(
    ("opinions", "message"),
    [
        (None, "needs the scores of 1 more"),
        ([SECOND, SECOND], "got 2"),
        (SECOND, "must be a list"),
        ([SECOND[:5]], "opinion 1 has 5 rows"),
        ([SECOND[:, :3]], "opinion 1 has 3 columns"),
        ([softmax(SECOND, axis=1)], "opinion 1 was given as logits"),
    ],
)
def test_bad_opinions_are_refused(pool, opinions, message):
    with pytest.raises(InputError, match=message):
        pool.predict(FIRST, opinions=opinions)


def test_other_methods_say_that_they_ignore_opinions():
    with pytest.warns(CalibrationWarning, match="ignored"):
        humanprior.Temperature().fit(FIRST, LABELS, opinions=[SECOND])


def test_conformal_sets_cover(pool):
    labels, first, second, _ = witnesses(4000, 3)
    sets = ConformalSets(pool).conformalize(first[:2000], labels[:2000], opinions=[second[:2000]])
    members = sets.predict_sets(first[2000:], opinions=[second[2000:]])
    assert members[np.arange(2000), labels[2000:]].mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("inner", ["hpc", "hpc-adaptive"])
def test_exports_match_numpy(inner, tmp_path):
    features = np.eye(4)[LABELS] + NOISE
    pool = Pooled(np.full((4, 4), 0.25), inner=inner)
    pool.fit(FIRST, LABELS, opinions=[SECOND, SECOND + NOISE], features=features)
    logits, features, *opinions = np.float32([FIRST, features, SECOND, SECOND + NOISE])
    logits[0, 1] = opinions[0][1, 2] = -np.inf
    expected = pool.predict_proba(logits, features=features, opinions=opinions)
    inputs = {"logits": logits, "opinion1": opinions[0], "opinion2": opinions[1]}
    inputs |= {"features": features} if inner == "hpc-adaptive" else {}
    humanprior.export_onnx(pool, tmp_path / "pool.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "pool.onnx")
    np.testing.assert_allclose(session.run(None, inputs)[0], expected, atol=1e-5)
    found = humanprior.to_torch(pool)(
        torch.tensor(logits), torch.tensor(features), [*map(torch.tensor, opinions)]
    )
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_command_joins_opinions_by_id_and_class_name(pool, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ids = pd.Index([f"item{i}" for i in range(300)], name="id")
    pd.DataFrame(FIRST, ids, NAMES).to_csv("first.csv")
    pd.DataFrame(SECOND + NOISE, ids, NAMES).to_csv("third.csv")
    pd.DataFrame(SECOND, ids, NAMES).iloc[::-1, ::-1].to_csv("second.csv")
    pd.DataFrame(SECOND, ids, NAMES)[1:].to_csv("short.csv")
    pd.DataFrame({"label": np.array(NAMES)[LABELS]}, ids).to_csv("labels.csv")
    fit = "fit --method pooled --set inner=bcts --logits first.csv --labels labels.csv --out p.hpc"
    assert "an ensemble of 2 models" in cli(f"{fit} --opinion second.csv")
    assert f"second.csv: weight {pool.weights_[1]:.3f}, NLL" in cli("show p.hpc")
    apply = "apply p.hpc --logits first.csv"
    cli(f"{apply} --opinion second.csv --out probs.npy")
    expected = pool.predict_proba(FIRST, opinions=[SECOND])
    np.testing.assert_allclose(np.load("probs.npy"), expected, atol=1e-5)
    assert "--opinion" in cli(fit, 2)
    assert "--opinion" in cli(f"{apply} --out probs.npy", 2)
    assert "no row for 1 items" in cli(f"{fit} --opinion short.csv", 2)
    assert "input" in cli(f"{apply} --opinion second.csv --out second.csv", 2)
    cli(f"{fit} --opinion second.csv --opinion third.csv")
    swapped = f"{apply} --opinion third.csv --opinion second.csv --out probs.npy"
    assert "order of the fit" in cli(swapped, 2)
