"""What makes large fits quick leaves their results as they were."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from humanprior import HPC, AdaptiveHPC, Auto, Prior, Temperature
from humanprior.calibrators.fitting.linear_curve import LinearCurve
from humanprior.calibrators.fitting.rules import Mixture
from humanprior.core import progress
from humanprior.core.numerics import centre
from tests.helpers import simulate

FITTING = "humanprior.calibrators.fitting"


@pytest.mark.parametrize("seed", range(30))
def test_newtons_alpha_is_the_minimum_even_with_zeros_at_an_end(seed):
    rng = np.random.default_rng(seed)
    start, end = rng.random((2, 50)) ** rng.uniform(0.5, 4, (2, 1))
    start[: seed % 3] = 0
    curve = LinearCurve(rng.dirichlet(np.full(50, 0.2)), start, end)
    wanted = minimize_scalar(curve, bounds=(0, 1), method="bounded", options={"xatol": 1e-9})
    assert 0 <= curve.best() <= 1
    assert curve(curve.best()) <= wanted.fun + 1e-8


@pytest.mark.parametrize("alpha", [0.05, 0.5, 1])
@pytest.mark.parametrize("diagonal", [0, 0.5, 0.95])
def test_no_row_that_the_bound_spares_changes_its_top_class(alpha, diagonal):
    rng = np.random.default_rng(0)
    matrix = diagonal * np.eye(6) + (1 - diagonal) * rng.dirichlet(np.full(6, 0.3), 6)
    scaled = centre(rng.normal(0, 2, (3000, 6)))
    probs = softmax(scaled, axis=1)
    changed = ((1 - alpha) * probs + alpha * probs @ matrix).argmax(axis=1) != probs.argmax(axis=1)
    checked = Mixture(Prior(matrix)).may_change_top(scaled, alpha)
    assert set(np.flatnonzero(changed)) <= set(checked)
    assert len(checked) < 1500 or diagonal < 0.95


@pytest.mark.parametrize("seed", range(4))
def test_a_large_fit_that_starts_from_thinned_rows_ends_where_a_small_one_does(seed, monkeypatch):
    world = simulate(4000, seed=seed)

    def fits():
        hpc = HPC(world.prior).fit(world.logits, votes=world.votes)
        return Temperature().fit(world.logits, world.labels).beta_, hpc.beta_, hpc.alpha_

    small = fits()
    monkeypatch.setattr(f"{FITTING}.problem.SMALL_CELLS", 8000)
    large = fits()
    assert large[0] == pytest.approx(small[0], rel=1e-4)
    assert large[1:] == pytest.approx(small[1:], rel=4e-3)


@pytest.mark.parametrize("with_features", [False, True])
def test_rows_that_do_not_fit_in_memory_still_reach_the_final_fit(with_features, monkeypatch):
    world = simulate(3000)
    world.votes[::7] = 0
    given = {"logits": world.logits, "features": world.features if with_features else None}
    penalties = {"penalty": 1, "feature_penalty": 1}

    def fitted(calibrator):
        with pytest.warns(match="have no votes") as caught:
            calibrator.fit(votes=world.votes, **given)
        assert len(caught) == 1
        return calibrator

    in_memory = fitted(AdaptiveHPC(world.prior, **penalties)).predict_proba(**given)
    for module in (f"{FITTING}.folds", f"{FITTING}.objective"):
        monkeypatch.setattr(f"{module}.MAX_CELLS", 1250)
    monkeypatch.setattr("humanprior.core.blocks.BLOCK_CELLS", 2000)
    streamed = fitted(AdaptiveHPC(world.prior, **penalties)).predict_proba(**given)
    assert np.abs(streamed - in_memory).mean() < 1e-3
    auto = fitted(Auto(world.prior))
    assert "on 250 rows" in auto.reason_
    found, again = (c.predict_proba(**given) for c in (auto.chosen_, fitted(auto.chosen_.clone())))
    np.testing.assert_allclose(found, again, atol=1e-6)


def test_auto_counts_its_passes_in_a_command_and_is_silent_in_python(data, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_DELAY_S", 0)
    Auto().fit(data.logits, votes=data.votes)
    assert capsys.readouterr().err == ""
    with progress.showing_progress("fit"):
        Auto().fit(data.logits, votes=data.votes)
    assert "passes" in capsys.readouterr().err
