import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import humanprior
from humanprior import CalibrationWarning, InputError, ReviewThreshold
from humanprior.decisions.guarantee import (
    ErrorCurve,
    fewest_rows,
    guaranteed_threshold,
    guided_threshold,
)
from humanprior.io.store import Store
from tests.helpers import ROOT, simulate

HELD = simulate(3000, seed=1, beta=1.0)


@pytest.fixture(scope="module")
def calibrator(data):
    return humanprior.Temperature().fit(data.logits, data.labels)


def test_the_limit_fails_no_more_often_than_the_confidence_allows():
    # An item errs with probability 0.4·(1 − c), so those above t err at 0.2·(1 − t).
    rng, found = np.random.default_rng(0), []
    for _ in range(1000):
        confidences = rng.random(1500)
        wrong = rng.random(1500) < 0.4 * (1 - confidences)
        found.append(guaranteed_threshold(confidences, wrong, 0.1, 0.9, rng))
    assert 0.02 < np.mean(np.array(found) < 0.5) <= 0.1
    assert np.median(found) < 0.62


def test_the_fewest_rows_are_those_that_a_binomial_test_needs():
    rows, rng = fewest_rows(0.02, 0.95), np.random.default_rng(0)
    assert binomtest(0, rows - rows // 10, 0.02, alternative="less").pvalue <= 0.05
    found = [
        guaranteed_threshold(rng.random(n), np.zeros(n, bool), 0.02, 0.95, rng)
        for n in (rows, rows - 1)
    ]
    assert found == [0, np.inf]


def test_a_budget_is_kept_and_the_least_sure_rows_are_reviewed(calibrator):
    rule = ReviewThreshold(calibrator, review_share=0.1).fit(HELD.logits, HELD.labels)
    least_sure = np.argsort(calibrator.predict_proba(HELD.logits).max(axis=1))[:300]
    review = rule.predict_review(HELD.logits)
    assert set(np.flatnonzero(review)) == set(least_sure)
    assert rule.error_ == pytest.approx((HELD.logits.argmax(1) != HELD.labels)[~review].mean())


def test_votes_set_a_floor_on_the_error(calibrator):
    rule = ReviewThreshold(calibrator, max_error=0.25).fit(HELD.logits, votes=HELD.votes)
    assert 0.15 < rule.error_ < 0.25
    with pytest.warns(CalibrationWarning, match="No threshold"):
        rule.set_params(max_error=0.05).fit(HELD.logits, votes=HELD.votes)
    assert rule.predict_review(HELD.logits).all()


def test_few_rows_copies_and_seen_rows_are_pointed_out(calibrator, data):
    rule = ReviewThreshold(calibrator, max_error=0.02)
    with pytest.warns(CalibrationWarning, match="50 rows are too few"):
        rule.fit(HELD.logits, HELD.labels, groups=np.arange(3000) % 50)
    assert (rule.reviewed_, rule.error_) == (1, None)
    with pytest.raises(InputError, match="fitted on some or all"):
        ReviewThreshold(calibrator, review_share=0.2).fit(data.logits, data.labels)


@pytest.mark.parametrize(
    "settings",
    [{}, {"max_error": 2}, {"review_share": 1}, {"max_error": 0.1, "review_share": 0.1}],
)
def test_bad_goals_are_refused(calibrator, settings):
    with pytest.raises(InputError, match=r"max_error|review_share"):
        ReviewThreshold(calibrator, **settings).fit(HELD.logits, HELD.labels)


def test_the_commands_write_review_in_every_format(cli, files, calibrator):
    calibrator.save("model.hpc")
    np.savez("held.npz", logits=HELD.logits, labels=HELD.labels)
    held = "--logits held.npz::logits --labels held.npz::labels"
    assert "95% confidence" in cli(
        f"threshold --calibrator model.hpc {held} --max-error 0.05 --out rule.hpc"
    )
    rule = ReviewThreshold(calibrator, max_error=0.05).fit(HELD.logits, HELD.labels)
    expected = rule.predict_review(np.load("logits.npy"))
    assert 0 < expected.mean() < 1
    readers = {
        "csv": lambda: pd.read_csv("out.csv")["review"],
        "tsv": lambda: pd.read_csv("out.tsv", sep="\t")["review"],
        "parquet": lambda: pd.read_parquet("out.parquet")["review"],
        "zarr": lambda: Store(files / "out.zarr", "predictions").read("review"),
        "npy": lambda: np.load("out.review.npy"),
    }
    for ending, read in readers.items():
        for top in ("--top-k 2", "", ""):  # Each run replaces the one before.
            cli(f"apply rule.hpc --logits logits.npy {top} --out out.{ending}")
        np.testing.assert_array_equal(read(), expected, strict=True)
    assert "600" in cli("evaluate --probs out.csv --labels labels.npy")
    cli("apply model.hpc --logits logits.npy --out out.npy")
    assert not (files / "out.review.npy").exists()
    np.save("out.review.npy", expected)
    cli("apply rule.hpc --logits held.npz::logits --out out.npy", warning="out.review.npy.1.bak")
    np.testing.assert_array_equal(np.load("out.review.npy.1.bak"), expected)

    figures = json.loads(cli(f"evaluate --calibrator rule.hpc {held} --json"))
    assert (figures["reviewed"], figures["kept_error"]) == (rule.reviewed_, rule.error_)
    assert f"threshold: {rule.threshold_:.4g}" in cli("show rule.hpc")
    adapting = "apply rule.hpc --logits logits.npy --adapt quality --out out.csv"
    assert "adapted-decision" in cli(adapting, status=2)
    cli(f"{adapting} --accept adapted-decision", warning="accepted")
    assert "review" not in pd.read_csv("out.csv")


def test_a_stored_threshold_still_decides_the_same():
    stored = np.load(ROOT / "tests/frozen/v2/new-data.npz")
    rule = humanprior.load(ROOT / "tests/frozen/v2/review.hpc")
    np.testing.assert_array_equal(rule.predict_review(stored["logits"]), stored["review"])


def test_a_guided_walk_keeps_its_guarantee_and_needs_fewer_rows():
    # Those above t err at 0.2·(1 − t), so every threshold below 0.5 breaks the limit.
    rng, guided, plain = np.random.default_rng(0), [], []
    for _ in range(500):
        confidences = -np.sort(-rng.random((2, 400)), axis=1)
        wrong = rng.random((2, 400)) < 0.4 * (1 - confidences)
        guide = ErrorCurve(confidences[0], np.arange(1, 401), wrong[0].cumsum())
        guided.append(guided_threshold(confidences[1], wrong[1], 0.1, 0.9, guide))
        plain.append(guaranteed_threshold(confidences[1], wrong[1], 0.1, 0.9, rng))
    assert 0.01 < np.mean(np.array(guided) < 0.5) <= 0.1
    assert np.minimum(guided, 1).mean() < np.minimum(plain, 1).mean()
