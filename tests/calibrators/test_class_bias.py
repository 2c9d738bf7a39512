"""Models that are wrong in how common they take each class to be."""

import numpy as np
import pytest
from scipy.special import softmax

from humanprior import Auto, CalibrationWarning, Temperature, make_calibrator
from tests import reference


def world(n, bias, seed=0, votes=1):
    """Scores that lack `bias` and are twice too sure, their votes, and the true probabilities."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, 1.5, (n, len(bias)))
    truth = softmax(logits + bias, axis=1)
    return 2 * logits, rng.multinomial(votes, truth), truth


def loss(fitted, bias):
    logits, _, truth = world(3000, bias, seed=99)
    return reference.nll(fitted.predict_proba(logits), truth)


def test_many_rows_recover_the_bias():
    logits, votes, _ = world(5000, [1.5, 0, -1.5], votes=10)
    fitted = make_calibrator("temperature-bias").fit(logits, votes=votes)
    assert fitted.beta_ == pytest.approx(0.5, abs=0.02)
    np.testing.assert_allclose(fitted.bias_, [1.5, 0, -1.5], atol=0.05)


def test_many_classes_without_a_bias_get_almost_none():
    logits, votes, _ = world(300, np.zeros(50))
    ours, plain = (
        loss(make_calibrator(method).fit(logits, votes.argmax(axis=1)), np.zeros(50))
        for method in ("temperature-bias", "temperature")
    )
    assert ours < 1.002 * plain


def test_auto_finds_a_bias_on_fifty_rows():
    bias = [1.5, 0, 0, -1]
    logits, votes, _ = world(50, bias, votes=10)
    rival = make_calibrator("bcts").fit(logits, votes=votes)
    assert loss(Auto().fit(logits, votes=votes), bias) < 1.01 * loss(rival, bias)


def test_a_mean_far_from_the_share_is_named_and_the_advice_mends_it():
    logits, votes, _ = world(1500, [1.5, -1.5])
    labels = votes.argmax(axis=1)
    with pytest.warns(CalibrationWarning, match="Class 1 gets .* use the method temperature-bias"):
        Temperature().fit(logits, labels)
    mended = make_calibrator("temperature-bias").fit(logits, labels)
    assert mended.predict_proba(logits)[:, 1].mean() == pytest.approx(labels.mean(), abs=0.003)


@pytest.mark.parametrize("method", ["temperature", "bcts"])
def test_a_natural_sample_of_uneven_classes_gives_no_warning(method):
    for seed in range(5):
        _, votes, truth = world(300, [2, 0.5, 0, -1], seed)
        assert not make_calibrator(method).fit(2 * np.log(truth), votes.argmax(axis=1)).findings_


def test_a_class_that_has_votes_but_never_wins_is_present():
    logits, votes, _ = world(200, [0, 0], votes=20)
    logits, votes = np.c_[logits, np.full(200, -3)], np.c_[votes, np.ones(200)]
    fitted = Auto().fit(logits, votes=votes)
    assert fitted.absent_ is None
    assert fitted.predict_proba(logits)[:, 2].mean() == pytest.approx(1 / 21, abs=0.005)
