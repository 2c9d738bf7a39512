import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from humanprior import CalibrationWarning, evaluate
from humanprior.metrics import calibration, significance
from humanprior.metrics.calibration import aurc
from tests import reference
from tests.helpers import simulate


@given(st.integers(0, 10_000), st.integers(3, 12))
def test_metrics_equal_independent_ones(seed, k):
    world = simulate(200, k, seed, spread=2, beta=1.5)
    p, y, h, every = world.probs, world.labels, reference.shares(world.votes), np.arange(k)
    confidence, top = p.max(axis=1), p.argmax(axis=1)
    wrong = (top != y)[np.argsort(-confidence)]
    expected = {
        "accuracy": metrics.accuracy_score(y, top),
        "nll": metrics.log_loss(y, p, labels=every),
        "brier": metrics.brier_score_loss(y, p, labels=every),
        "ece": reference.ece(confidence, top == y),
        "ece_classwise": np.mean([reference.ece(p[:, c], y == c) for c in every]),
        "aurc": np.mean([wrong[:n].mean() for n in range(1, 201)]),
        "nll_human": metrics.log_loss(np.tile(every, 200), p.repeat(k, 0), sample_weight=h.ravel()),
        "kl_human": stats.entropy(h, p, axis=1).mean(),
        "brier_human": ((p - h) ** 2).sum(axis=1).mean(),
        "ece_human": reference.ece(confidence, h[np.arange(200), top]),
    }
    for scores in ({"logits": world.logits}, {"probs": p}):
        found = evaluate(**scores, labels=y, votes=world.votes)
        assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_reliability_equals_scikit_learn(data):
    confidence, right = data.probs.max(axis=1), data.probs.argmax(axis=1) == data.labels
    bins = calibration.reliability(confidence, right * 1.0)
    np.testing.assert_allclose(
        [bins.outcome, bins.confidence], calibration_curve(right, confidence, n_bins=15)
    )


def test_confidence_of_exactly_zero_or_one_is_counted():
    assert calibration.reliability(np.array([0.0, 1.0]), np.array([1.0, 0.0])).ece() == 1
    assert evaluate(probs=[[1, 0], [1, 0], [0, 1], [0, 1]], labels=[0, 0, 1, 0])[
        "ece"
    ] == pytest.approx(0.25)


def test_debiasing_removes_much_of_the_noise_and_none_of_a_real_gap():
    rng = np.random.default_rng(0)
    confidence = rng.uniform(0.3, 1, (200, 500))
    pairs = list(zip(confidence, (rng.random(confidence.shape) < confidence) * 1.0, strict=True))
    plain, debiased = (
        np.mean([f(calibration.reliability(*p)) for p in pairs])
        for f in (calibration.Reliability.ece, calibration.Reliability.debiased_ece)
    )
    assert debiased < 0.65 * plain
    overconfident = calibration.reliability(np.full(1000, 0.9), np.arange(1000) % 2.0)
    assert overconfident.debiased_ece() == pytest.approx(0.4)


def test_tied_confidences_give_an_aurc_that_ignores_row_order():
    risks = calibration.selective_risks(np.ones(4), np.array([0.0, 1, 1, 1]))
    np.testing.assert_allclose(risks, 0.25)


def test_extreme_logits_are_scored_in_log_space_and_zeros_are_floored():
    assert evaluate([[1e4, -1e4]], [1])["nll"] == 2e4
    masked = evaluate([[0, -np.inf]], [1])
    assert (masked["nll"], masked["floored"]) == (pytest.approx(-np.log(1e-12)), 1)


def test_items_without_votes_are_left_out(data):
    votes = data.votes.copy()
    votes[:100] = 0
    with pytest.warns(CalibrationWarning, match="100 of 600 rows"):
        found = evaluate(data.logits, votes=votes)
    rest = evaluate(data.logits[100:], votes=votes[100:])
    assert found | {"rows": 500} == pytest.approx(rest)


def test_seed_statistics_equal_scipy():
    first, second = np.random.default_rng(0).normal(size=(2, 5)) + np.array([[2], [0]])
    test = stats.ttest_rel(first, second)
    assert significance.paired_t_test(first - second, 3) == pytest.approx(3 * test.pvalue)
    assert significance.seed_interval(first - second) == pytest.approx(
        tuple(test.confidence_interval())
    )


def test_the_bootstrap_does_not_count_an_image_once_for_each_seed():
    losses = np.random.default_rng(0).exponential(size=400)
    draws = significance.bootstrap_means(5 * losses[:, None], np.full(400, 5))
    assert draws.std() == pytest.approx(stats.sem(losses), rel=0.06)


@pytest.mark.parametrize("weights", [None, np.ones(3)])
def test_rounding_does_not_break_a_tie_in_the_risk_coverage_curve(weights):
    confidence, outcome = np.array([0.7, np.nextafter(0.7, 1), 0.7 - 1e-9]), np.array([1, 0, 1])
    assert aurc(confidence, outcome, weights) == pytest.approx((1 / 2 + 1 / 2 + 1 / 3) / 3)
