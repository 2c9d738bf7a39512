"""What every method promises, and the mathematics of those beyond the three rules."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.spatial.distance import jensenshannon
from scipy.special import softmax
from scipy.stats import entropy
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

import humanprior
from humanprior import Auto, CalibrationWarning, InputError, Prior, evaluate, make_calibrator
from humanprior.calibrators.fitting.folds import make_folds
from humanprior.calibrators.registry import METHODS
from humanprior.core.sample import make_sample
from tests import reference
from tests.helpers import fit_method, simulate

RULES = ("mixture", "geometric", "product")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("target", ["votes", "labels"])
def test_every_method_improves_saves_and_loads(method, target, tmp_path):
    train, test = simulate(300, seed=1), simulate(2000, seed=2)
    fitted = fit_method(method, train, target=target, classes=list("abcde"))
    fitted.save(tmp_path / "model.hpc")
    loaded = humanprior.load(tmp_path / "model.hpc")
    probs = loaded.predict_proba(test.logits, features=test.features)
    np.testing.assert_array_equal(probs, fitted.predict_proba(test.logits, features=test.features))
    np.testing.assert_allclose(probs.sum(axis=1), 1, atol=1e-6)
    assert loaded.predict(test.logits, features=test.features).tolist() == [
        "abcde"[i] for i in probs.argmax(axis=1)
    ]
    metric = "nll_human" if target == "votes" else "nll"
    after, before = (
        evaluate(probs=p, labels=test.labels, votes=test.votes)[metric] for p in (probs, test.probs)
    )
    assert after < before or method == "hpc-product"


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"hpc+ts"}))
def test_every_method_takes_votes_alone(method):
    world = simulate(100)
    fitted = fit_method(method, world, labels=None)
    assert np.isfinite(fitted.predict_proba(world.logits, features=world.features)).all()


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
        calibrator.weights_ = weights | {name: weights[name] + step[0] * direction}
        return reference.nll(
            np.exp(calibrator.block_log_probs(world.logits, sample, slice(None))),
            reference.shares(world.votes),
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


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("gate", ["entropy", "kl", "js"])
def test_each_gate_is_its_formula(rule, gate):
    world = simulate(25)
    prior, p = reference.smooth(world.prior), softmax(0.5 * world.logits, axis=1)
    row = prior[p.argmax(axis=1)]
    shares = {
        "entropy": entropy(p, axis=1) > 0.6,
        "kl": np.exp(-0.6 * entropy(p, row, axis=1)),
        "js": np.exp(-0.6 * jensenshannon(p, row, axis=1) ** 2),
    }[gate]
    settings = {
        "gate": gate,
        "rule": rule,
        "gamma": 0.6,
        "alpha": 0.4,
        "beta": 0.5,
        "max_accuracy_drop": 1,
    }
    fitted = make_calibrator("hpc-entropy-gate", prior=world.prior, **settings).fit(
        world.logits, world.labels
    )
    expected = [
        reference.correct(z[None], prior, 0.4 * s, 0.5, rule)[0]
        for z, s in zip(world.logits, shares, strict=True)
    ]
    np.testing.assert_allclose(fitted.predict_proba(world.logits), expected, atol=1e-9)


def test_learned_alpha_finds_the_rows_where_people_disagree():
    world, rng = simulate(2000), np.random.default_rng(1)
    murky = rng.random((2000, 1)) < 0.5
    votes = rng.multinomial(20, np.where(murky, world.prior[world.labels], np.eye(5)[world.labels]))
    plain, learned = (
        make_calibrator(m, prior=world.prior).fit(world.logits, votes=votes, features=murky)
        for m in ("hpc", "hpc-learned-alpha")
    )
    losses = [
        evaluate(world.logits, votes=votes, features=murky, calibrator=c)["nll_human"]
        for c in (plain, learned)
    ]
    assert losses[1] < losses[0] - 0.03


def test_without_votes_the_stated_share_leaves_the_diagonal(data):
    fitted = make_calibrator(
        "hpc-no-votes", prior=data.prior, confusion_share=0.03, smoothing=0, max_accuracy_drop=1
    )
    fitted.fit(data.logits, data.labels, votes=data.votes)
    assert fitted.alpha_ == pytest.approx(0.03 / 0.3)
    assert fitted.beta_ == make_calibrator("temperature").fit(data.logits, data.labels).beta_
    with pytest.warns(CalibrationWarning, match="too close to the identity"):
        fitted.set_params(prior=np.eye(5)).fit(data.logits, data.labels)


def test_auto_takes_features_only_when_they_help(data):
    helped = Auto().fit(data.logits, data.labels, votes=data.votes, features=data.features)
    assert helped.choice_ == "hpc-adaptive with features"
    assert f"{helped.losses_['temperature']:.4f}" in helped.reason_
    with pytest.raises(InputError, match="needs features with 8 columns"):
        helped.predict_proba(data.logits)
    noise = np.random.default_rng(0).normal(size=data.features.shape)
    assert Auto().fit(data.logits, data.labels, votes=data.votes, features=noise).n_embedding_ == 0


@pytest.mark.parametrize(
    ("rows", "allowed"), [(15, {"temperature"}), (100, {"temperature", "hpc"})]
)
def test_auto_stays_simple_on_little_data(data, rows, allowed):
    fitted = Auto().fit(data.logits[:rows], votes=data.votes[:rows])
    assert {fitted.choice_, *fitted.losses_} == allowed


@pytest.mark.filterwarnings("ignore::humanprior.errors.CalibrationWarning")
@pytest.mark.parametrize(
    "method", ["auto", "hpc-adaptive", "hpc-learned-alpha", "hpc-entropy-gate"]
)
def test_the_accuracy_limit_holds_when_people_are_mostly_wrong(data, method):
    votes = np.random.default_rng(0).multinomial(
        20, 0.35 * np.eye(5)[data.labels] + 0.65 * np.eye(5)[data.labels - 1]
    )
    fitted = make_calibrator(method).fit(data.logits, data.labels, votes=votes)
    after, before = (
        evaluate(data.logits, data.labels, calibrator=c)["accuracy"] for c in (fitted, None)
    )
    assert after >= before - 0.0025


def test_copies_of_an_item_share_a_fold(data):
    sample = make_sample(data.logits, data.labels, groups=np.arange(600) % 200)
    for train, held in make_folds(sample):
        assert len(held) == 120
        assert not set(train.groups) & set(held.groups)


@pytest.mark.filterwarnings("ignore:.*has no rows for class")
def test_auto_leaves_out_a_prior_that_saw_its_rows(tmp_path):
    """With about one row a class, such a prior gives away which classes the rows hold."""
    world = simulate(1800, 300)
    seen, new = slice(0, 240), slice(240, None)
    rows = world.logits[seen], world.labels[seen]
    humanprior.neighbour_prior(world.features[seen], rows[1], classes=300).smooth(0.01).save(
        tmp_path / "p"
    )
    prior = humanprior.load(tmp_path / "p")
    with pytest.warns(CalibrationWarning, match="leaves the given prior out"):
        guarded = Auto(prior).fit(*rows)
    with pytest.warns(CalibrationWarning, match="overfits"):
        make_calibrator("hpc-adaptive", prior=prior, penalty=1).fit(*rows)
    guarded, misled, plain = (
        -calibrator.score(world.logits[new], world.labels[new])
        for calibrator in (
            guarded,
            Auto(prior.matrix).fit(*rows),
            humanprior.Temperature().fit(*rows),
        )
    )
    assert guarded < 1.01 * plain
    assert misled > 1.05 * plain
