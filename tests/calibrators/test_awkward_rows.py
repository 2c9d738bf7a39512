"""Calibration rows that used to mislead a fit in silence."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import rel_entr, softmax

import humanprior
from humanprior import HPC, Auto, CalibrationWarning, InputError, Temperature, make_calibrator
from humanprior.calibrators.fitting.with_prior import default_prior
from humanprior.calibrators.prediction import Probabilities, levelled
from humanprior.calibrators.registry import METHODS
from humanprior.crowd.intake import make_sample
from humanprior.priors.human import change_without_each_row
from tests import reference
from tests.helpers import simulate

warnings_allowed = pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")


def label_loss(fitted, world):
    return -fitted.score(world.logits, world.labels, features=world.features)


def test_levelling_is_the_nearest_row_that_keeps_the_top_class():
    probs = np.random.default_rng(0).dirichlet(np.ones(5), 10)
    found = levelled(Probabilities(probs), np.tile(-np.arange(5.0), (10, 1))).probs()
    assert not found.argmax(axis=1).any()
    limits = [
        {"type": "ineq", "fun": lambda q: q[0] - q[1:]},
        {"type": "eq", "fun": lambda q: q.sum() - 1},
    ]
    for row, ours in zip(probs, found, strict=True):
        nearest = minimize(
            lambda q, p: rel_entr(p, q).sum(),
            np.full(5, 0.2),
            args=(row,),
            bounds=[(1e-6, 1)] * 5,
            constraints=limits,
            tol=1e-12,
        )
        np.testing.assert_allclose(ours, nearest.x, atol=1e-3)


@warnings_allowed
def test_labels_keep_the_accuracy_and_cost_almost_nothing():
    def world(n, seed):
        """People lean toward class 0, and the labels follow the model."""
        rng = np.random.default_rng(seed)
        logits = rng.normal(0, 4, (n, 3))
        shares = softmax(0.3 * logits + [0.4, 0, 0], axis=1)
        return logits, rng.multinomial(50, shares), shares

    (logits, votes, _), (new, _, shares) = world(400, 0), world(2000, 1)
    both, alone = (Auto().fit(logits, y, votes=votes) for y in (logits.argmax(axis=1), None))
    assert np.mean(alone.predict(new) != new.argmax(axis=1)) > 0.03
    np.testing.assert_array_equal(both.predict(new), new.argmax(axis=1))
    losses = [reference.nll(fitted.predict_proba(new), shares) for fitted in (both, alone)]
    assert losses[0] < 1.003 * losses[1]


@pytest.mark.filterwarnings("ignore:.*has no rows for class")
@pytest.mark.parametrize("method", ["auto", "hpc"])
def test_absence_is_no_evidence_against_a_class(method):
    world = simulate(3000, 100, spread=4)
    rows = np.flatnonzero(world.labels[:1000] < 30)
    seen = world.logits[rows], world.labels[rows]
    with pytest.warns(CalibrationWarning, match=f"^{method}: These rows lack 70 of the 100"):
        fitted = make_calibrator(method).fit(*seen, votes=world.votes[rows])
    plain = Temperature().fit(*seen, votes=world.votes[rows])
    ours, theirs = (
        reference.nll(c.predict_proba(world.logits[1000:]), reference.shares(world.votes[1000:]))
        for c in (fitted, plain)
    )
    assert ours < 1.015 * theirs


@pytest.mark.parametrize("method", ["bcts", "vector", "dirichlet", "isotonic", "human-smoothing"])
def test_baselines_leave_absent_classes_to_temperature_scaling(method, data):
    keep = data.labels < 3
    with pytest.warns(CalibrationWarning, match=f"^{method}: These rows lack 2 of the 5"):
        fitted = make_calibrator(method).fit(data.logits[keep], data.labels[keep])
    plain = softmax(fitted.absent_beta_ * data.logits, axis=1)
    np.testing.assert_allclose(fitted.predict_proba(data.logits)[:, 3:], plain[:, 3:], atol=1e-9)


@warnings_allowed
def test_the_guards_are_saved_and_exported(data, tmp_path):
    import onnxruntime
    import torch

    keep = data.labels < 4
    votes = np.eye(5)[data.labels] + 1.2 * np.eye(5)[0]
    fitted = Auto().fit(data.logits[keep], data.labels[keep], votes=10 * votes[keep])
    assert fitted.absent_.tolist() == [4]
    assert fitted.keeps_top_class_ or fitted.chosen_.keeps_top_class_
    logits = data.logits.astype(np.float32)
    fitted.save(tmp_path / "model.hpc")
    humanprior.export_onnx(fitted, tmp_path / "model.onnx")
    for found in (
        humanprior.load(tmp_path / "model.hpc").predict_proba(logits),
        humanprior.to_torch(fitted)(torch.tensor(logits)).numpy(),
        onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"logits": logits})[0],
    ):
        np.testing.assert_allclose(found, fitted.predict_proba(logits), atol=1e-4)


@pytest.mark.parametrize("method", ["auto", "bcts"])
def test_a_gain_from_the_class_mix_is_named_and_weights_undo_it(method):
    world, new = simulate(2500, spread=3), simulate(3000, seed=1, spread=3)
    keep = (world.labels == 0) | (np.arange(2500) < 300)
    sample = make_sample(world.logits[keep], world.labels[keep])
    with pytest.warns(CalibrationWarning, match=f"^{method}: .*comes from the class mix"):
        misled = make_calibrator(method).fit_sample(sample)
    assert method != "auto" or "class mix" in misled.reason_
    even = replace(sample, weights=1 / np.bincount(sample.labels)[sample.labels])
    with pytest.warns(CalibrationWarning, match="gets a mean probability"):
        plain = label_loss(Temperature().fit_sample(sample), new)
    assert label_loss(misled, new) > 1.1 * plain
    assert label_loss(make_calibrator(method).fit_sample(even), new) < 1.02 * plain


@warnings_allowed
@pytest.mark.parametrize("method", METHODS)
def test_weights_act_like_repeated_rows(method):
    world = simulate(150, 3, spread=3)
    features = world.features if method == "hpc-shift-aware" else None
    sample = make_sample(world.logits, world.labels, votes=world.votes, features=features)
    sample = replace(sample, groups=np.arange(150))
    counts = np.where(world.logits.argmax(axis=1) == world.labels, 1, 4) * (np.arange(150) >= 10)

    def probs(rows, repeats=1.0):
        calibrator = make_calibrator(method)
        settings = {"prior": world.prior, "penalty": repeats, "feature_penalty": repeats}
        calibrator.set_params(**{k: v for k, v in settings.items() if k in calibrator.get_params()})
        return calibrator.fit_sample(rows).predict_proba(world.logits, features=features)

    weighted = probs(replace(sample, weights=counts))
    kept = replace(sample, weights=1e-3 * counts).take(np.arange(10, 150))
    np.testing.assert_allclose(probs(kept), weighted, atol=2e-3)
    repeated = probs(sample.take(np.repeat(np.arange(150), counts)), counts[10:].mean())
    if method != "auto":  # Copies take it past the number of rows that its adaptive forms need.
        assert np.abs(weighted - repeated).mean() < 0.25 * np.abs(probs(sample) - repeated).mean()


def test_the_default_prior_counts_rows_by_weight_and_can_leave_each_out(data):
    sample = make_sample(data.logits[:40], data.labels[:40], votes=data.votes[:40])
    counts = np.arange(40) % 3 + 1
    weighted = replace(sample, weights=counts)
    whole = default_prior(weighted).matrix
    np.testing.assert_allclose(
        whole, default_prior(sample.take(np.repeat(np.arange(40), counts))).matrix
    )
    change = default_prior(weighted.take(np.arange(1, 40))).matrix - whole
    np.testing.assert_allclose(
        change_without_each_row(weighted).toarray()[0],
        change[data.labels[0]] * (data.votes[0] > 0),
        atol=1e-12,
    )


def test_equal_weights_give_the_plain_neighbour_prior(data):
    sample = make_sample(data.logits, data.labels, features=data.features)
    np.testing.assert_allclose(
        default_prior(replace(sample, weights=np.ones(600))).matrix, default_prior(sample).matrix
    )
    with pytest.raises(InputError, match="weight of 0"):
        HPC().fit_sample(replace(sample, weights=np.zeros(600)))


@pytest.mark.parametrize("method", ["auto", "hpc"])
def test_a_few_votes_that_all_agree_do_not_make_the_model_certain(method):
    world = simulate(2000, spread=15)
    logits = world.logits[:50]
    with pytest.warns(CalibrationWarning, match=f"^{method}: .*upper bound"):
        fitted = make_calibrator(method).fit(logits, votes=np.eye(5)[logits.argmax(axis=1)])
    assert label_loss(fitted, world) < reference.nll(world.probs, np.eye(5)[world.labels])


@pytest.mark.filterwarnings("ignore:The model (agrees|seems)")
def test_the_product_rule_blames_only_a_model_that_is_no_better_than_chance(data):
    sound = make_calibrator("hpc-product").fit(data.logits, data.labels, votes=data.votes)
    assert sound.beta_ < 1e-3
    blame = pytest.warns(CalibrationWarning, match="^hpc-product: .*no better than chance")
    with blame, humanprior.accept("class-order", "row-order"):
        make_calibrator("hpc-product", prior=data.prior).fit(data.logits, data.logits.argmin(1))


@pytest.mark.parametrize("method", METHODS)
def test_each_method_knows_its_name(method):
    assert make_calibrator(method).method_name == method


def test_auto_lets_a_known_condition_set_beta():
    rng = np.random.default_rng(0)
    logits, noisy = rng.normal(0, 4, (400, 3)), rng.random((400, 1)) < 0.5
    votes = rng.multinomial(10, softmax(np.where(noisy, 0.15, 0.8) * logits, axis=1))
    assert Auto().fit(logits, votes=votes, features=noisy).choice_ == "hpc-shift-aware"


def test_a_row_that_people_take_for_another_class_counts_partly_under_it():
    sample = make_sample(3 * np.eye(2)[[0, 0, 1]], [0, 0, 1], votes=[[8, 2], [2, 8], [0, 10]])
    # The second row holds 8 of the 10 votes against a label, so 0.8 of it moves.
    totals = np.array([[8 + 0.2 * 2, 2 + 0.2 * 8], [0.8 * 2, 10 + 0.8 * 8]])
    np.testing.assert_allclose(default_prior(sample, regroup=True).matrix, reference.shares(totals))
