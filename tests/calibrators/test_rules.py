import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import rel_entr, softmax

from humanprior import HPC, CalibrationWarning, Prior, Temperature, accept
from humanprior.calibrators.fitting.problem import Problem
from humanprior.calibrators.fitting.rules import RULES
from humanprior.calibrators.fitting.search import accuracy_change, grid_losses
from humanprior.core import blocks
from humanprior.crowd.intake import make_sample
from tests import reference
from tests.helpers import simulate

seeds, rules = st.integers(0, 10_000), st.sampled_from(list(RULES))


def random_prior(k, seed):
    return reference.smooth(np.random.default_rng(seed).dirichlet(np.full(k, 0.3), k))


def fixed(world, prior, alpha, beta, rule="mixture"):
    settings = {"alpha": alpha, "beta": beta, "smoothing": 0, "max_accuracy_drop": 1}
    return HPC(prior, rule=rule, **settings).fit(world.logits, world.labels)


@given(seeds, rules, st.integers(2, 9), st.floats(0, 1), st.floats(0.05, 3))
def test_each_rule_is_its_formula(seed, rule, k, alpha, beta):
    world, prior = simulate(25, k, seed), random_prior(k, seed)
    found = fixed(world, prior, alpha, beta, rule).predict_proba(world.logits)
    np.testing.assert_allclose(
        found, reference.correct(world.logits, prior, alpha, beta, rule), atol=1e-12
    )


@given(seeds, st.floats(0.1, 10))
def test_the_geometric_rule_minimises_its_objective(seed, weight):
    world, prior = simulate(1, 4, seed, spread=1), random_prior(4, seed)
    p, row = world.probs[0], prior[world.logits.argmax()]

    def objective(free):
        return rel_entr(softmax(free), row).sum() + weight * rel_entr(softmax(free), p).sum()

    numerical = softmax(minimize(objective, np.zeros(4), tol=1e-10).x)
    closed = fixed(world, prior, 1 / (1 + weight), 1.0, "geometric").predict_proba(world.logits)
    np.testing.assert_allclose(closed[0], numerical, atol=1e-5)


def test_alpha_zero_is_temperature_scaling_except_for_the_product(data):
    scaled = Temperature().fit(data.logits, votes=data.votes)
    for rule in ("mixture", "geometric"):
        plain = HPC(rule=rule, alpha=0).fit(data.logits, votes=data.votes)
        np.testing.assert_allclose(
            plain.predict_proba(data.logits), scaled.predict_proba(data.logits), atol=1e-3
        )
    one_hot = fixed(data, data.prior, 0, 1, "product").predict_proba(data.logits)
    np.testing.assert_array_equal(one_hot, np.eye(5)[data.logits.argmax(axis=1)])


def test_the_fit_recovers_the_world_that_made_the_votes():
    world = simulate(20_000, alpha=0.6)
    fitted = HPC(world.prior, smoothing=0, max_accuracy_drop=1).fit(world.logits, votes=world.votes)
    assert (fitted.alpha_, fitted.beta_) == pytest.approx((0.6, 0.5), abs=0.02)


@pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("seed", range(4))
def test_the_search_is_as_good_as_the_grid_and_keeps_the_accuracy(rule, seed):
    world = simulate(200, 4, seed)
    # People who mostly report the wrong class: the best α would cost accuracy.
    prior = reference.smooth(
        world.prior if seed % 2 else 0.3 * np.eye(4) + 0.7 * np.eye(4)[[1, 2, 3, 0]]
    )
    votes = np.random.default_rng(seed).multinomial(10, prior[world.labels])
    with accept("class-order"):
        fitted = HPC(prior, rule=rule, smoothing=0).fit(world.logits, world.labels, votes=votes)
    probs, target = fitted.predict_proba(world.logits), reference.shares(votes)
    grid = reference.best_on_grid(world.logits, world.labels, target, prior, rule)
    assert reference.nll(probs, target) <= grid + 1e-6
    right = [np.mean(x.argmax(axis=1) == world.labels) for x in (probs, world.logits)]
    assert right[0] >= right[1] - 0.0025


@given(seeds, rules)
def test_the_fast_grid_and_accuracy_equal_full_evaluation(seed, rule):
    world, prior = simulate(29, 6, seed, spread=2), random_prior(6, seed)
    problem = Problem.of(make_sample(world.logits, world.labels, votes=world.votes), "votes")
    alphas, fast = np.array([0.01, 0.3, 0.77, 0.99]), RULES[rule](Prior(prior))
    full = [reference.correct(world.logits, prior, alpha, 0.7, rule) for alpha in alphas]
    losses = [reference.nll(probs, reference.shares(world.votes)) for probs in full]
    np.testing.assert_allclose(grid_losses(problem, fast, alphas, [0.7])[:, 0], losses, rtol=1e-5)
    right = [np.mean(x.argmax(axis=1) == world.labels) for x in (*full, world.logits)]
    np.testing.assert_allclose(
        accuracy_change(problem, fast, 0.7, alphas), np.array(right[:-1]) - right[-1], atol=1e-12
    )


def test_a_given_alpha_that_costs_accuracy_warns(data):
    with pytest.warns(CalibrationWarning, match="accuracy falls"):
        HPC(np.roll(np.eye(5), 1, axis=1), alpha=0.9, beta=1).fit(data.logits, data.labels)


@pytest.mark.filterwarnings("ignore:The predictions agree")
@given(seeds, st.integers(2, 30), st.floats(0.2, 2), st.booleans())
def test_temperature_finds_the_optimum(seed, k, beta, on_votes):
    world = simulate(300, k, seed, beta=beta, spread=2)
    votes = world.votes if on_votes else None
    target = reference.shares(world.votes) if on_votes else np.eye(k)[world.labels]
    fitted = Temperature().fit(world.logits, world.labels, votes=votes)
    assert fitted.beta_ == pytest.approx(reference.temperature(world.logits, target), rel=1e-4)


def test_a_calibrated_model_gets_a_beta_of_one():
    world = simulate(40_000, beta=1, spread=2)
    assert Temperature().fit(world.logits, world.labels).beta_ == pytest.approx(1, abs=0.02)


def test_hpc_plus_ts_takes_beta_from_the_labels(data):
    fitted = HPC(beta="labels").fit(data.logits, data.labels, votes=data.votes)
    assert fitted.beta_ == Temperature().fit(data.logits, data.labels).beta_
    assert fitted.alpha_ > 0.3


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("cells", "threads"), [(200, "1"), (700, "3")])
def test_block_size_and_threads_change_nothing(monkeypatch, rule, cells, threads):
    world = simulate(300, 8, spread=3, beta=1)
    prior = reference.smooth(world.prior, 0.2)

    def probs():
        calibrator = HPC(prior, rule=rule, max_accuracy_drop=1).fit(world.logits, votes=world.votes)
        return calibrator.predict_proba(world.logits)

    whole = probs()
    monkeypatch.setattr(blocks, "BLOCK_CELLS", cells)
    monkeypatch.setattr("humanprior.calibrators.fitting.problem.SMALL_CELLS", 800)
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    np.testing.assert_allclose(probs(), whole, atol=1e-3)


def test_thinned_rows_without_an_error_do_not_mislead_the_search(monkeypatch):
    world = simulate(2000, 4, beta=1)
    labels = world.labels.copy()
    labels[::100] = world.logits[::100].argmax(axis=1)
    expected = HPC(world.prior).fit(world.logits, labels).beta_
    monkeypatch.setattr("humanprior.calibrators.fitting.problem.SMALL_CELLS", 80)
    assert HPC(world.prior).fit(world.logits, labels).beta_ == pytest.approx(expected, rel=0.01)
