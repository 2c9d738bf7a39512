"""A model on all items and people on a few give each class's true share."""

import json

import numpy as np
import pandas as pd
import pytest

import humanprior
from humanprior import InputError

N = 2000


def world(accuracy, rates=(0.5, 0.42, 0.08)):
    """The judge's errors all fall on the first class."""
    rng = np.random.default_rng(0)
    truth = rng.choice(len(rates), N, p=rates)
    if not accuracy:
        return truth, rng.permutation(truth)
    return truth, np.where(rng.random(N) < accuracy, truth, 0)


def rated(truth, rows):
    return np.where(np.isin(np.arange(N), rows), truth, -1)


def draws(truth, verdicts, count):
    rng, classes = np.random.default_rng(1), range(truth.max() + 1)
    for _ in range(count):
        labels = rated(truth, rng.choice(N, 100, replace=False))
        yield humanprior.estimate(verdicts=verdicts, labels=labels, classes=classes)


@pytest.mark.parametrize(("accuracy", "most"), [(0, 1.02), (0.8, 0.7), (0.99, 0.3)])
def test_intervals_cover_and_a_judge_never_does_harm(accuracy, most):
    truth, verdicts = world(accuracy)
    shares, found = np.bincount(truth) / N, pd.DataFrame(draws(truth, verdicts, 200))
    low, high, ours, alone = (np.stack(found[x]) for x in ("low", "high", "share", "ratings_share"))
    assert ((low <= shares) & (shares <= high)).mean(axis=0).min() >= 0.93
    assert np.linalg.norm(ours - shares) < most * np.linalg.norm(alone - shares)
    assert np.allclose(ours.sum(axis=1), 1)
    assert (found["worth"].mean() > 150) == bool(accuracy)


def test_with_every_item_rated_the_share_is_theirs():
    truth, verdicts = world(0.8)
    found = humanprior.estimate(verdicts=verdicts, labels=truth)
    for name in ("share", "low", "high"):
        assert found[name] == pytest.approx(np.bincount(truth) / N)


def test_items_that_were_chosen_by_the_model_are_refused():
    truth, verdicts = world(0.8)
    with pytest.raises(InputError, match=r"not a random sample: 100% .* are '0'|0% .* are '1'"):
        humanprior.estimate(
            verdicts=verdicts, labels=rated(truth, np.flatnonzero(verdicts == 0)[:100])
        )
    logits = np.random.default_rng(0).normal(size=(N, 3))
    unsure = np.argsort(np.ptp(logits, axis=1))[:100]
    with pytest.raises(InputError, match="sure of"):
        humanprior.estimate(logits, rated(truth, unsure))


def test_each_group_is_corrected_for_its_own_bias_and_may_be_rated_at_its_own_rate(
    cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    rng, is_own = np.random.default_rng(0), np.arange(N) < 400
    passes = rng.random(N) < np.where(is_own, 0.2, 0.7)
    table = pd.DataFrame(
        {"id": [f"a{i}" for i in range(N)], "system": np.where(is_own, "own", "x")}
    )
    # The judge passes all of its own system's answers.
    table["verdict"], table["label"] = (
        np.where(x, "pass", "fail") for x in (passes | is_own, passes)
    )
    table[["id", "system", "verdict"]].to_csv("all.csv", index=False)
    table.groupby("system").sample(150, random_state=0)[["id", "label"]].to_csv(
        "few.csv", index=False
    )
    line = "estimate --verdicts all.csv --labels few.csv"
    found = json.loads(cli(f"{line} --groups all.csv::system --json"))
    assert found["classes"] == ["fail", "pass"]
    each = [(found, passes), (found["groups"]["own"], passes[is_own])]
    for own, truth in [*each, (found["groups"]["x"], passes[~is_own])]:
        assert truth.mean() - 0.12 < own["low"][1] < truth.mean() < own["high"][1]
    assert found["groups"]["own"]["model_share"] == [0, 1]
    assert "Group own" in cli(f"{line} --groups all.csv::system")


def test_too_few_ratings_are_refused():
    truth, verdicts = world(0.8)
    with pytest.raises(InputError, match="Only 5 items"):
        humanprior.estimate(verdicts=verdicts, labels=rated(truth, range(5)), classes=range(3))
