import numpy as np
import pytest
from scipy.stats import kendalltau, rankdata

from humanprior.metrics.ranking import ranking_change, ranks


@pytest.mark.parametrize("classes", [2, 10, 256, 300])
def test_kendalls_tau_is_scipys(classes):
    before, noise = np.random.default_rng(0).normal(size=(2, 20, classes))
    wanted = np.mean(
        [kendalltau(x, y).statistic for x, y in zip(before, before + noise, strict=True)]
    )
    assert ranking_change(before, before + noise)["kendall_tau"] == pytest.approx(wanted)


@pytest.mark.parametrize("digits", [0, 3, 15])
def test_tied_classes_rank_in_column_order(digits):
    scores = np.random.default_rng(0).normal(size=(50, 40)).round(digits)
    scores[::7, 5:9] = -np.inf
    np.testing.assert_array_equal(ranks(scores), rankdata(-scores, "ordinal", axis=1) - 1)
