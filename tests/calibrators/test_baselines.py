"""Binning and human smoothing."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.isotonic import IsotonicRegression

from humanprior import make_calibrator
from tests.helpers import simulate


def test_the_tables_equal_binned_means_and_scikit_learn():
    world = simulate(4000, 3, spread=2)
    histogram, isotonic = (
        make_calibrator(m).fit(world.logits, world.labels) for m in ("histogram", "isotonic")
    )
    probs, hit = softmax(histogram.beta_ * world.logits, axis=1), world.labels == 1
    assert histogram.table_[1, 4] == pytest.approx(hit[(probs[:, 1] * 15).astype(int) == 4].mean())
    ours = isotonic.table_.ravel()[isotonic._cells(probs)][:, 1]
    assert np.abs(ours - IsotonicRegression().fit_transform(probs[:, 1], hit)).mean() < 0.015
    assert (np.diff(isotonic.table_) >= -1e-12).all()


def test_human_smoothing_finds_the_share_of_random_votes():
    world = simulate(5000)
    votes = np.random.default_rng(0).multinomial(20, 0.8 * np.eye(5)[world.labels] + 0.04)
    assert make_calibrator("human-smoothing").fit(
        world.logits, votes=votes
    ).alpha_ == pytest.approx(0.2, abs=0.02)
