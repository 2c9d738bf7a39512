import json

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import ks_2samp

import humanprior
from humanprior import CalibrationWarning, InputError
from humanprior.calibrators import base
from tests.helpers import ROOT, simulate

FROZEN = ROOT / "tests/frozen"


def world(n, seed, mix=None, signal=2.5, k=5):
    """Gaussian classes. At the usual signal and an even mix, the logits are twice the true ones."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(k, n, p=mix)
    logits = rng.normal(size=(n, k))
    logits[np.arange(n), labels] += signal
    return 5 * logits, labels


def nll(probs, labels):
    return -np.log(probs[np.arange(len(labels)), labels]).mean()


@pytest.fixture(scope="module")
def calibrator():
    return humanprior.Temperature().fit(*world(2000, 0))


def test_clean_batches_rarely_raise_an_alarm():
    alarms = [
        humanprior.monitor(
            humanprior.Temperature().fit(*world(500, seed)), world(1000, 1000 + seed)[0]
        )["shifted"]
        for seed in range(100)
    ]
    assert np.mean(alarms) <= 0.05


def test_the_test_on_quantiles_is_close_to_scipys(calibrator):
    old, new = world(2000, 0)[0], 1.03 * world(1000, 1)[0]
    expected = ks_2samp(old.std(axis=1), new.std(axis=1)).pvalue
    assert 0.5 < humanprior.monitor(calibrator, new)["p_values"]["spread"] / expected < 3


def test_each_kind_of_change_is_named(calibrator):
    logits = world(1000, 1)[0]
    assert not humanprior.monitor(calibrator, probs=softmax(logits, axis=1))["shifted"]
    changed = {
        "times the scale": 2 * logits,
        "mix of predicted classes": world(1000, 1, [0.6, 0.1, 0.1, 0.1, 0.1])[0],
        "lead of the top class": world(1000, 1, signal=1.5)[0],
    }
    for words, scores in changed.items():
        found = humanprior.monitor(calibrator, scores)
        assert found["shifted"]
        assert words in " ".join(found["differences"])


def test_a_biased_model_gets_a_lower_estimate_and_softer_probabilities(calibrator):
    logits, labels = world(3000, 1)
    logits[:, 0] += 12
    found, plain = humanprior.monitor(calibrator, logits), calibrator.predict_proba(logits)
    accuracy = np.mean(logits.argmax(axis=1) == labels)
    assert found["estimated_accuracy"] == pytest.approx(accuracy, abs=0.03)
    assert accuracy < plain.max(axis=1).mean() - 0.15
    adapted = humanprior.adapt(calibrator, logits, change="quality")
    assert adapted.max(axis=1).mean() == pytest.approx(accuracy, abs=0.03)
    np.testing.assert_array_equal(adapted.argmax(axis=1), plain.argmax(axis=1))


@pytest.mark.parametrize("target", ["labels", "votes"])
def test_a_new_mix_is_adapted_to_about_as_well_as_if_it_were_known(target):
    logits, labels = world(2000, 0)
    fitted = humanprior.Temperature(target=target).fit(logits, labels, votes=np.eye(5)[labels])
    mix = np.array([0.7, 0.2, 0.08, 0.01, 0.01])
    logits, labels = world(3000, 1, mix)
    best = nll(softmax(logits / 2 + np.log(mix), axis=1), labels)
    assert nll(fitted.predict_proba(logits), labels) > 1.4 * best
    assert nll(humanprior.adapt(fitted, logits, change="class-mix"), labels) < 1.03 * best


@pytest.mark.parametrize("k", [5, 300])
@pytest.mark.parametrize("change", ["class-mix", "quality"])
def test_adapting_to_no_change_costs_little(k, change):
    fitted = humanprior.Temperature().fit(*world(2000, 0, k=k))
    logits, labels = world(1000, 1, k=k)
    adapted = humanprior.adapt(fitted, logits, change=change)
    assert nll(adapted, labels) < 1.01 * nll(fitted.predict_proba(logits), labels)


def test_the_summary_follows_a_stated_mix():
    mix = [0.6, 0.1, 0.1, 0.1, 0.1]
    fitted = humanprior.Temperature().fit(*world(3000, 0), class_mix=mix)
    assert not humanprior.monitor(fitted, world(1000, 1, mix)[0])["shifted"]
    assert humanprior.monitor(fitted, world(1000, 1)[0])["shifted"]


def test_only_the_outermost_fit_is_summarised(monkeypatch):
    calls, summarise, data = [], base.summarise, simulate(150)
    monkeypatch.setattr(base, "summarise", lambda *given: calls.append(1) or summarise(*given))
    pool = humanprior.Pooled().fit(data.logits, votes=data.votes, opinions=[data.logits / 2])
    assert len(calls) == 1
    assert not humanprior.monitor(pool, data.logits)["shifted"]


def test_the_summary_stays_small_with_many_classes(tmp_path):
    logits, labels = world(150, 0, signal=4, k=21_843)
    humanprior.Temperature().fit(logits.astype(np.float32), labels).save(tmp_path / "wide.hpc")
    summary = humanprior.load(tmp_path / "wide.hpc").summary_
    assert sum(np.asarray(value).nbytes for value in summary.values()) < 100_000


def test_bad_requests_are_refused_or_warned_of(calibrator):
    with pytest.raises(InputError, match="Did you mean 'class-mix'"):
        humanprior.adapt(calibrator, world(200, 1)[0], change="class_mix")
    with pytest.raises(InputError, match="4 columns"):
        humanprior.monitor(calibrator, world(200, 1, k=4)[0])
    with pytest.warns(CalibrationWarning, match="too few"):
        assert not humanprior.monitor(calibrator, world(1, 1)[0])["shifted"]


def test_the_commands_agree_with_python(cli, files, calibrator):
    calibrator.save("model.hpc")
    logits = world(500, 1, [0.6, 0.1, 0.1, 0.1, 0.1])[0]
    np.save("new.npy", logits)
    printed = json.loads(cli("monitor model.hpc --logits new.npy --json"))
    assert printed == humanprior.monitor(calibrator, logits)
    assert "rows differ from" in cli("monitor model.hpc --logits new.npy")
    for change in ("class-mix", "quality"):
        cli(f"apply model.hpc --logits new.npy --adapt {change} --out out.npy")
        expected = humanprior.adapt(calibrator, logits, change=change)
        np.testing.assert_allclose(np.load("out.npy"), expected)


def test_an_older_file_says_what_it_lacks(cli, files):
    for name in ("hpc", "sets"):
        (files / f"{name}.hpc").write_bytes((FROZEN / f"v1/{name}.hpc").read_bytes())
    assert "no summary" in cli("show hpc.hpc")
    assert "hpc.hpc has no summary" in cli("monitor hpc.hpc --logits logits.npy", status=2)
    adapting = "--logits logits.npy --adapt quality --out out.csv"
    assert "fit it again" in cli(f"apply hpc.hpc {adapting}", status=2)
    assert "conformal sets" in cli(f"apply sets.hpc {adapting}", status=2)


def test_a_stored_summary_still_describes_its_rows():
    stored, fitted = np.load(FROZEN / "v2/new-data.npz"), humanprior.load(FROZEN / "v2/summary.hpc")
    found = humanprior.monitor(fitted, stored["logits"])
    assert min(found["p_values"].values()) > 0.99
    assert found["estimated_accuracy"] == pytest.approx(stored["accuracy"], abs=0.005)
    assert humanprior.monitor(fitted, 2 * stored["logits"])["shifted"]
