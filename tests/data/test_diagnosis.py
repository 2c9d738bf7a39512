"""A wrong order of classes is found and named, and a model that is only weak is not blamed."""

import numpy as np
import pytest

import humanprior
from humanprior.data.diagnosis import findings_of
from humanprior.data.sample import Sample


def world(seed, n, k, skill, rates=None):
    rng = np.random.default_rng(seed)
    labels = rng.choice(k, n, p=rates)
    return rng.normal(size=(n, k)) + skill * np.eye(k)[labels], labels


def blames_order(logits, labels):
    return [f for f in findings_of(Sample(logits, labels)) if f.code == "class-order"]


@pytest.mark.parametrize(("n", "k"), [(100, 2), (200, 4), (500, 10), (3000, 100)])
@pytest.mark.parametrize("change", ["swap", "scramble"])
def test_the_order_that_fits_is_named(n, k, change):
    logits, labels = world(0, n, k, 4.5)
    order = np.roll(np.arange(k), 1) if change == "scramble" else np.r_[1, 0, 2:k]
    (finding,) = blames_order(logits[:, order], labels)
    assert finding.stops
    assert f"in order: {', '.join(map(str, order))}." in finding


def test_a_swap_is_found_with_a_rare_class():
    logits, labels = world(0, 2000, 2, 2.5, [0.97, 0.03])
    assert blames_order((logits + np.log([0.97, 0.03]))[:, ::-1], labels)


@pytest.mark.parametrize("skill", [0, 0.3, 1, 4])
@pytest.mark.parametrize(("n", "k"), [(40, 2), (60, 5), (1000, 3), (300, 100)])
def test_a_weak_or_biased_model_is_not_blamed_for_its_order(n, k, skill):
    for seed in range(15):
        rng = np.random.default_rng([seed, 1])
        logits, labels = world(seed, n, k, skill, rng.dirichlet(np.ones(k)))
        assert not blames_order(logits + rng.normal(0, seed % 3, k), labels)


def test_a_strong_model_that_always_names_one_class_is_not_called_weak():
    logits, labels = world(0, 1000, 2, 3)
    assert not findings_of(Sample(logits + np.array([12, 0]), labels))
    (finding,) = findings_of(Sample(logits + np.array([12, 0]), labels[::-1]))
    assert "Either it is weak" in finding


def test_a_judge_that_grades_too_high_is_not_blamed_for_its_order():
    rng = np.random.default_rng(0)
    labels = rng.choice(4, 3000)
    logits = -((labels[:, None] + 1 + rng.normal(0, 0.6, (3000, 1)) - np.arange(4)) ** 2)
    assert not blames_order(logits, labels)


def test_a_scrambled_model_is_saved_only_on_request_and_the_finding_travels(cli, files, data):
    np.save("logits.npy", np.roll(data.logits, 1, axis=1))
    line = "fit --logits logits.npy --labels labels.npy --method temperature --out model.hpc"
    refusal = cli(line, status=2)
    assert "in order: 4, 0, 1, 2, 3." in refusal
    assert "--accept class-order" in refusal
    assert not (files / "model.hpc").exists()
    for option in ("--ship-anyway", "--accept class-order"):
        cli(f"{line} {option}", warning="another order")
        assert "class-order, was accepted" in cli("show model.hpc")
    assert cli("show model.hpc").startswith("Finding: The model seems to have its classes in")


def test_evaluate_stops_at_the_fitting_rows_and_at_no_others(data):
    fitted = humanprior.Temperature().fit(data.logits[:300], data.labels[:300])
    humanprior.evaluate(data.logits[300:], data.labels[300:], calibrator=fitted)
    with pytest.raises(humanprior.InputError, match="fitted on some or all of these rows"):
        humanprior.evaluate(data.logits[200:], data.labels[200:], calibrator=fitted)


def test_monitor_quotes_the_shares_that_are_predicted():
    logits, labels = world(0, 2000, 2, 1)
    fitted = humanprior.Temperature().fit(logits[:1000], labels[:1000])
    new = logits[1000:] + np.array([1.0, 0])
    old_share, new_share = ((z.argmax(axis=1) == 0).mean() for z in (logits[:1000], new))
    said = " ".join(humanprior.monitor(fitted, new)["differences"])
    assert f"0 from {old_share:.1%} to {new_share:.1%}" in said
