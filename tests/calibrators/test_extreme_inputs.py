"""Inputs that trip other calibration libraries."""

from contextlib import nullcontext

import numpy as np
import pytest

from humanprior import CalibrationWarning, InputError, Temperature, evaluate, make_calibrator
from humanprior.calibrators.fitting.objective import Objective, Term
from humanprior.calibrators.registry import METHODS
from tests import reference
from tests.helpers import fit_method, simulate

# The other two keep nothing of the model, or only its expected grade.
every_method = pytest.mark.parametrize(
    "method", [m for m in METHODS if m not in ("constant", "ordered-logit")]
)
warnings_allowed = pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")
WORLD = simulate(120)


def predictions(fitted, world, logits=None, **scores):
    scores = scores or {"logits": world.logits if logits is None else logits}
    probs = fitted.predict_proba(**scores, features=world.features)
    assert (probs >= 0).all()
    np.testing.assert_allclose(probs.sum(axis=1), 1, atol=1e-5)
    return probs


@every_method
def test_a_class_missing_from_the_labels_stays_possible(method):
    keep = WORLD.labels != 4
    rows = {name: getattr(WORLD, name)[keep] for name in ("logits", "labels", "features")}
    lacking = pytest.warns(CalibrationWarning, match="lack 1 of the 5 classes")
    with nullcontext() if method == "temperature" else lacking:
        fitted = fit_method(method, WORLD, votes=None, **rows)
    assert predictions(fitted, WORLD)[:, 4].max() > 0.1


@warnings_allowed
@every_method
def test_two_classes(method):
    world = simulate(250, 2)
    probs = predictions(fit_method(method, world), world)
    assert np.mean(probs.argmax(axis=1) == world.labels) > 0.8


@warnings_allowed
@every_method
def test_the_scale_of_the_logits_does_not_matter(method):
    huge = WORLD.logits * 1e4 / np.abs(WORLD.logits).max()
    expected = predictions(fit_method(method, WORLD), WORLD)
    np.testing.assert_allclose(
        predictions(fit_method(method, WORLD, logits=huge), WORLD, huge), expected, atol=0.02
    )


@warnings_allowed
@every_method
@pytest.mark.parametrize("mask", [-np.inf, -1e9])
def test_a_masked_class(method, mask):
    masked = WORLD.logits.copy()
    masked[(WORLD.votes[:, 0] == 0), 0] = mask
    probs = predictions(fit_method(method, WORLD, logits=masked), WORLD, masked)
    assert (
        evaluate(probs=probs, votes=WORLD.votes)["nll_human"]
        < evaluate(masked, votes=WORLD.votes)["nll_human"]
        or method == "hpc-product"
    )
    # Only a blend with a prior can give mass back: a person may still report that class.
    if not (method.startswith(("hpc", "human")) or method in ("auto", "pooled")):
        assert not probs[masked == mask].any()


def test_a_label_on_a_masked_class_is_named_and_ignored():
    masked = WORLD.logits.copy()
    masked[0, WORLD.labels[0]] = -np.inf
    with pytest.warns(CalibrationWarning, match="-inf"):
        beta = Temperature().fit(masked, WORLD.labels).beta_
    assert beta == pytest.approx(Temperature().fit(masked[1:], WORLD.labels[1:]).beta_, rel=1e-4)


@warnings_allowed
@every_method
@pytest.mark.parametrize("decimals", [0, 3])
def test_probabilities_with_exact_zeros_and_ones(method, decimals):
    probs = np.eye(5)[WORLD.logits.argmax(axis=1)] if decimals == 0 else WORLD.probs.round(3)
    fitted = fit_method(method, WORLD, logits=None, probs=probs)
    after, before = (
        evaluate(probs=p, votes=WORLD.votes)["nll_human"]
        for p in (predictions(fitted, WORLD, probs=probs), probs)
    )
    assert after < before


@every_method
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_narrow_floats(method, dtype):
    narrow = WORLD.logits.astype(dtype)
    found = predictions(fit_method(method, WORLD, logits=narrow), WORLD, narrow)
    wide = narrow.astype(float)
    assert found.dtype == np.float32
    np.testing.assert_allclose(
        found, predictions(fit_method(method, WORLD, logits=wide), WORLD, wide), atol=0.01
    )


@pytest.mark.parametrize("method", ["temperature", "hpc", "dirichlet", "auto"])
@pytest.mark.parametrize(
    ("pick", "bound"), [(np.argmax, "upper bound"), (np.argmin, "lower bound")]
)
def test_no_errors_or_worse_than_chance_stops_at_a_bound_and_says_so(method, pick, bound):
    with pytest.warns(CalibrationWarning) as caught:
        fitted = fit_method(method, WORLD, labels=pick(WORLD.logits, axis=1), votes=None)
    assert any(bound in str(warning.message) for warning in caught)
    assert 0 < getattr(fitted, "chosen_", fitted).beta_ < np.inf
    predictions(fitted, WORLD)


@pytest.mark.parametrize("beta", [1e-3, 0.999, 40])
def test_a_fit_never_returns_its_starting_value(beta):
    world = simulate(3000, beta=beta, spread=2 / beta)
    best = reference.temperature(world.logits, np.eye(5)[world.labels])
    assert Temperature().fit(world.logits, world.labels).beta_ == pytest.approx(best, rel=1e-4)


def test_a_fit_that_ends_worse_than_its_base_returns_the_base():
    def misleading(weights):
        return float(weights["w"][0] ** 2), {"w": np.zeros(1)}

    objective = Objective({"w": Term((1,), 0, 1, start=3.0)}, 10, misleading)
    assert objective.minimise({"penalty": 1}, None, 1e-8)["w"] == 0


def test_a_failed_fit_leaves_nothing_fitted():
    calibrator = make_calibrator("hpc").fit(WORLD.logits, votes=WORLD.votes)
    with pytest.raises(InputError):
        calibrator.fit(WORLD.logits, WORLD.labels)
    with pytest.raises(InputError, match="not fitted"):
        calibrator.predict_proba(WORLD.logits)


@pytest.mark.parametrize("method", ["hpc", "dirichlet", "auto", "isotonic"])
def test_items_with_no_votes_do_not_count(method):
    votes = WORLD.votes.copy()
    votes[:20] = 0
    with pytest.warns(CalibrationWarning, match="20 of 120 rows"):
        gaps = make_calibrator(method, target="votes").fit(WORLD.logits, votes=votes)
    rest = make_calibrator(method).fit(WORLD.logits[20:], votes=votes[20:])
    np.testing.assert_allclose(predictions(gaps, WORLD), predictions(rest, WORLD), atol=1e-3)


def test_votes_in_another_row_order_are_noticed(data):
    with pytest.raises(InputError, match="row-order"):
        evaluate(data.logits, data.labels, votes=np.random.default_rng(0).permutation(data.votes))


def test_the_constant_keeps_masked_classes_impossible_and_unseen_ones_possible():
    fitted = make_calibrator("constant").fit([[2.0, 0, 1], [0, 2, 1]], [0, 1])
    found = fitted.predict_proba([[0, 9.0, 1], [-np.inf, 0, 5]])
    np.testing.assert_allclose(found, [[3 / 7, 3 / 7, 1 / 7], [0, 0.75, 0.25]])
