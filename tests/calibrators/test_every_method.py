"""What every method promises."""

import gc

import numpy as np
import pytest

import humanprior
from humanprior import evaluate, make_calibrator
from humanprior.calibrators.fitting.problem import Problem
from humanprior.calibrators.registry import METHODS
from tests import reference
from tests.helpers import fit_method, simulate


@pytest.mark.filterwarnings("ignore:The model agrees")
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
    if method == "hpc-product":
        # This rule can only sharpen, so it is held to the loss of its own formula instead.
        prior = reference.smooth(train.prior)
        wanted = reference.shares(test.votes) if target == "votes" else np.eye(5)[test.labels]
        own, unfitted = (
            reference.nll(reference.correct(test.logits, prior, alpha, beta, "product"), wanted)
            for alpha, beta in ((fitted.alpha_, fitted.beta_), (1, 1))
        )
        assert after == pytest.approx(own, rel=1e-4)
        assert after < unfitted
    elif method == "constant":
        seen = reference.shares(train.votes) if target == "votes" else np.eye(5)[train.labels]
        np.testing.assert_allclose(probs - (seen.sum(axis=0) + 0.5) / 302.5, 0, atol=1e-6)
    elif method == "ordered-logit":  # These classes have no order, so it only beats a guess.
        assert after < np.log(5)
    else:
        assert after < before


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"hpc+ts"}))
def test_every_method_takes_votes_alone(method):
    world = simulate(100)
    fitted = fit_method(method, world, labels=None)
    assert np.isfinite(fitted.predict_proba(world.logits, features=world.features)).all()


@pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")
@pytest.mark.parametrize(
    "method", ["auto", "hpc-adaptive", "hpc-learned-alpha", "hpc-entropy-gate"]
)
def test_the_accuracy_limit_holds_when_people_are_mostly_wrong(data, method):
    votes = np.random.default_rng(0).multinomial(
        20, 0.35 * np.eye(5)[data.labels] + 0.65 * np.eye(5)[data.labels - 1]
    )
    with humanprior.accept("class-order"):
        fitted = make_calibrator(method).fit(data.logits, data.labels, votes=votes)
    after, before = (
        np.mean(found == data.labels)
        for found in (fitted.predict(data.logits), data.logits.argmax(1))
    )
    assert after >= before - 0.0025


def test_the_warnings_of_a_fit_are_saved_with_it(data, tmp_path):
    with pytest.warns(humanprior.CalibrationWarning) as caught:
        fitted = humanprior.Temperature().fit([[3.0, 0.0], [0.0, 3.0]], [0, 1])
    fitted.save(tmp_path / "model.hpc")
    assert humanprior.load(tmp_path / "model.hpc").findings_ == [str(w.message) for w in caught]
    assert fitted.fit(data.logits, data.labels).findings_ == []


def test_no_fit_leaves_its_rows_to_the_garbage_collector():
    """Commands and stages seldom collect, so rows in a cycle would pile up."""

    def problems():
        return sum(type(found) is Problem for found in gc.get_objects())

    world = simulate(100)
    gc.collect()
    gc.disable()
    try:
        before = problems()
        for method in METHODS:
            fit_method(method, world)
        assert problems() == before
    finally:
        gc.enable()
