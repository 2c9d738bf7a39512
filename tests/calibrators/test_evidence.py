"""No method gets surer than its rows give evidence for."""

import numpy as np
import pytest
from scipy.special import softmax

import humanprior
from humanprior import Temperature, make_calibrator
from humanprior.calibrators.registry import METHODS
from tests import reference
from tests.helpers import simulate

pytestmark = pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")

# A calibrated model that is right on about 95% of the rows.
WORLD = simulate(3000, beta=1, spread=14)
RIGHT = np.flatnonzero(WORLD.logits.argmax(axis=1) == WORLD.labels)
TRUTH = np.eye(5)[WORLD.labels]


def fitted(method, rows, scale=1.0):
    calibrator = make_calibrator(method)
    if "prior" in calibrator.get_params():
        calibrator.set_params(prior=0.95 * np.eye(5) + 0.01)
    features = WORLD.features[rows] if method == "hpc-shift-aware" else None
    return calibrator.fit(scale * WORLD.logits[rows], WORLD.labels[rows], features=features)


def loss(calibrator, scale=1.0):
    return -calibrator.score(scale * WORLD.logits, WORLD.labels, features=WORLD.features)


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"constant", "ordered-logit"}))
@pytest.mark.parametrize("count", [50, 1000])
def test_rows_without_an_error_do_not_sharpen_a_sure_model(method, count):
    calibrator = fitted(method, RIGHT[:count])
    probs = calibrator.predict_proba(WORLD.logits, features=WORLD.features)
    assert probs.max(axis=1).mean() < WORLD.probs.max(axis=1).mean() + 0.002
    assert loss(calibrator) < 1.25 * reference.nll(WORLD.probs, TRUTH)


@pytest.mark.parametrize("method", ["temperature", "temperature-bias", "auto", "dirichlet"])
@pytest.mark.parametrize("rows", [RIGHT[:50], np.arange(50), np.arange(500)])
def test_an_underconfident_model_is_still_sharpened(method, rows):
    raw = reference.nll(softmax(0.05 * WORLD.logits, axis=1), TRUTH)
    assert loss(fitted(method, rows, 0.05), 0.05) < 0.4 * raw


@pytest.mark.parametrize(("errors", "confidence"), [(0, 0.9), (3, 0.95), (9, 0.89), (10, 0.9)])
def test_the_confidence_that_a_hundred_rows_support(errors, confidence):
    calibrator = Temperature().fit([[0.5, 0.0]] * 100, np.arange(100) < errors)
    assert calibrator.predict_proba([[0.5, 0.0]])[0, 0] == pytest.approx(confidence, abs=1e-4)


def test_a_given_beta_is_kept():
    calibrator = humanprior.HPC(np.eye(5), alpha=0, beta=5).fit(
        WORLD.logits[RIGHT], WORLD.labels[RIGHT]
    )
    np.testing.assert_allclose(
        calibrator.predict_proba(WORLD.logits), softmax(5 * WORLD.logits, axis=1), atol=1e-9
    )


def test_the_models_share_is_saved_and_exported(tmp_path):
    import torch

    calibrator = fitted("dirichlet", RIGHT[:50], 0.05)
    assert 0 < calibrator.model_share_ < 1
    calibrator.save(tmp_path / "model.hpc")
    exported = humanprior.to_torch(humanprior.load(tmp_path / "model.hpc"))
    np.testing.assert_allclose(
        exported(torch.tensor(WORLD.logits)), calibrator.predict_proba(WORLD.logits), atol=1e-4
    )


def test_tied_logits_leave_beta_alone():
    assert Temperature().fit(np.full((100, 3), 0.4), np.arange(100) % 3).beta_ == 1


def test_compare_gives_the_class_shares_for_tied_logits(cli, files):
    labels = np.repeat([0, 1, 2], [140, 40, 20])
    np.savez("tied.npz", logits=np.full((200, 3), 0.4), labels=labels)
    cli(
        "compare --logits tied.npz::logits --labels tied.npz::labels --quick --out report",
        warning=".",
    )
    found = humanprior.load("report/calibrator.hpc").predict_proba([[0.4] * 3])
    np.testing.assert_allclose(found, [[0.7, 0.2, 0.1]], atol=0.02)


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ("", "auto"),
        ("--prior prior.npy --set smoothing=0.1", "auto"),
        ("--features features.npy", "auto"),
        ("--set alpha=0.3", "hpc"),
        ("--set rule=geometric", "hpc-geometric"),
    ],
)
def test_fit_uses_auto_unless_a_setting_asks_for_hpc(options, method, cli, files):
    cli(f"fit --logits logits.npy --votes votes.npy {options} --out model.hpc")
    assert humanprior.load("model.hpc").method_name == method
