import numpy as np
import pytest
from scipy.stats import kendalltau

from humanprior.metrics.ranking import ranking_change


@pytest.mark.parametrize("classes", [2, 10, 256, 300])
def test_kendalls_tau_is_scipys(classes):
    before, noise = np.random.default_rng(0).normal(size=(2, 20, classes))
    wanted = np.mean(
        [kendalltau(x, y).statistic for x, y in zip(before, before + noise, strict=True)]
    )
    assert ranking_change(before, before + noise)["kendall_tau"] == pytest.approx(wanted)
