"""A resample's figures from sums equal those of its rows, written out."""

import numpy as np
import pytest

from humanprior.crowd.intake import make_sample
from humanprior.metrics import intervals
from humanprior.metrics.evaluation import score_sample
from tests.helpers import simulate


@pytest.mark.filterwarnings("ignore:43 of 300 rows")
@pytest.mark.parametrize("weights", [None, "whole", "any"])
@pytest.mark.parametrize("decimals", [0, 6])
def test_the_bootstrap_equals_scoring_each_resample(weights, decimals, monkeypatch):
    world, rng = simulate(300, 3), np.random.default_rng(0)
    drawn = {"whole": rng.integers(1, 4, 300), "any": rng.random(300)}.get(weights)
    votes = world.votes * (np.arange(300) % 7 > 0)[:, None]
    sample = make_sample(
        world.logits.round(decimals), world.labels, votes=votes, sample_weight=drawn
    )
    scores, groups = score_sample(sample), np.arange(300) // 2
    monkeypatch.setattr(intervals, "RESAMPLES", 20)
    rows = (np.repeat(range(300), times) for times in intervals._resamples(groups, 3))
    each = [scores.summary(where) for where in rows]
    for key, end in intervals.bootstrap(scores, None, groups, 3).items():
        name, _, side = key.rpartition("_")
        share = 0.025 if side == "low" else 0.975
        assert end == pytest.approx(np.quantile([x[name] for x in each], share), abs=1e-10), key
