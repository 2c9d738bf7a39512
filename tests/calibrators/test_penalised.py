"""The methods that fit many weights under a ridge."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from humanprior import Prior, make_calibrator
from humanprior.core.numerics import centre
from humanprior.core.optimiser import WeightVector
from humanprior.crowd.intake import make_sample
from tests import reference
from tests.helpers import simulate

RULES = ("mixture", "geometric", "product")


@pytest.mark.filterwarnings("ignore:β stopped")
@pytest.mark.parametrize(
    ("method", "settings", "classes"),
    [
        (name, {}, 4)
        for name in ("bcts", "vector", "matrix", "dirichlet", "hpc-adaptive", "hpc-shift-aware")
    ]
    + [("hpc-adaptive", {"prior": "sparse"}, 40)]
    + [("hpc-learned-alpha", {"rule": rule}, 4) for rule in RULES],
)
def test_gradients_and_losses_match_the_predictions(method, settings, classes):
    world, rng = simulate(400, classes, spread=4), np.random.default_rng(0)
    settings = {"prior": Prior(world.prior).top_k(2)} if "prior" in settings else settings
    calibrator = make_calibrator(method, **settings)
    sample = make_sample(world.logits, votes=world.votes, features=world.features)
    objective = calibrator.fit_base(sample, "votes")
    weights = {k: t.start + rng.normal(0, 0.05, t.shape) for k, t in objective.terms.items()}
    loss, gradients = objective.loss_and_gradient(
        {k: v.astype(np.float32) for k, v in weights.items()}
    )

    def predicted_loss(step, name, direction):
        moved = weights | {name: weights[name] + step[0] * direction}
        features = world.features if hasattr(calibrator, "n_embedding_") else None
        return reference.nll(
            calibrator.predict_with(moved, centre(world.logits), features).probs(),
            reference.shares(world.votes),
        )

    rows, columns = np.nonzero(world.votes)
    inputs = centre(world.logits), world.features if hasattr(calibrator, "n_embedding_") else None
    np.testing.assert_allclose(
        calibrator.scorer()(*inputs, rows, columns)(weights),
        calibrator.predict_with(weights, *inputs).log_probs()[rows, columns],
        atol=1e-4,
    )
    for name, gradient in gradients.items():
        direction = rng.normal(size=weights[name].shape)
        assert predicted_loss([0], name, direction) == pytest.approx(loss, rel=1e-5)
        numerical = approx_fprime([0.0], predicted_loss, 1e-6, name, direction)[0]
        assert np.vdot(gradient, direction) == pytest.approx(numerical, rel=5e-3, abs=2e-5), name


@pytest.mark.parametrize("form", ["matrix", "dirichlet"])
def test_without_a_penalty_full_scaling_is_logistic_regression(form):
    world = simulate(1500, 3, spread=2)
    fitted = make_calibrator(form, penalty=1e-6).fit(world.logits, world.labels)
    inputs = world.logits - world.logits.mean(axis=1, keepdims=True)
    if form == "dirichlet":
        inputs = np.log(softmax(fitted.beta_ * world.logits, axis=1))
    expected = LogisticRegression(C=1e9, tol=1e-9, max_iter=1000).fit(inputs, world.labels)
    np.testing.assert_allclose(
        fitted.predict_proba(world.logits), expected.predict_proba(inputs), atol=0.02
    )


@pytest.mark.parametrize("method", ["vector", "dirichlet", "hpc-adaptive"])
@pytest.mark.parametrize("spread", [1, 30])
def test_a_fit_ends_at_the_minimum_that_plain_bfgs_finds(method, spread):
    world, calibrator = simulate(400, 4, spread=spread), make_calibrator(method)
    objective = calibrator.fit_base(make_sample(world.logits, votes=world.votes), "votes")
    layout = WeightVector({name: term.shape for name, term in objective.terms.items()})
    ridge = layout.flat({name: term.ridge for name, term in objective.terms.items()}) / 400

    def penalised(vector):
        loss, gradients = objective.loss_and_gradient(layout.named(vector.astype(np.float32)))
        return loss + ridge @ vector**2, layout.flat(gradients) + 2 * ridge * vector

    found = layout.flat(objective.minimise({"penalty": 1}, None, 1e-8))
    lowest = minimize(penalised, np.zeros(layout.size), jac=True, method="BFGS").fun
    assert penalised(found)[0] <= lowest + 2e-5


@pytest.mark.filterwarnings("ignore:.*Class 0 gets a mean probability")
def test_bcts_undoes_a_bias_and_a_huge_penalty_gives_temperature():
    world = simulate(5000)
    biased = world.logits + np.array([4, 0, 0, 0, 0])
    found = make_calibrator("bcts").fit(biased, world.labels).predict_proba(biased)
    assert np.abs(found - softmax(0.5 * world.logits, axis=1)).mean() < 0.005
    stiff, plain = (
        c.fit(biased, world.labels).predict_proba(biased)
        for c in (make_calibrator("dirichlet", penalty=1e9), make_calibrator("temperature"))
    )
    np.testing.assert_allclose(stiff, plain, atol=1e-3)


@pytest.mark.filterwarnings("ignore:The calibrator was fitted on some or all")
def test_learned_alpha_finds_the_rows_where_people_disagree():
    world, rng = simulate(2000), np.random.default_rng(1)
    murky = rng.random((2000, 1)) < 0.5
    votes = rng.multinomial(20, np.where(murky, world.prior[world.labels], np.eye(5)[world.labels]))
    plain, learned = (
        make_calibrator(m, prior=world.prior).fit(world.logits, votes=votes, features=murky)
        for m in ("hpc", "hpc-learned-alpha")
    )
    losses = [-c.score(world.logits, votes=votes, features=murky) for c in (plain, learned)]
    assert losses[1] < losses[0] - 0.03
