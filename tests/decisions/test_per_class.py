"""Guarantees within each true class, and what is said without them."""

import json

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom, norm

import humanprior
from humanprior import CalibrationWarning, ConformalSets, InputError, ReviewThreshold
from humanprior.core.findings import Finding, collecting, quietly
from humanprior.crowd.intake import make_sample
from humanprior.decisions.guarantee import class_thresholds, guaranteed_threshold
from tests.helpers import ROOT, simulate


def rare(rows, seed):
    """Return exact logits and labels, with 3% positives whose scores lie 2.5 deviations higher."""
    rng = np.random.default_rng(seed)
    labels = (rng.random(rows) < 0.03).astype(int)
    odds = 2.5 * (rng.standard_normal(rows) + 2.5 * labels - 1.25) + np.log(3 / 97)
    return np.column_stack([np.zeros(rows), odds]), labels


NEW = make_sample(*rare(40_000, 1000))


@pytest.fixture(scope="module")
def calibrator():
    with quietly():
        return humanprior.Temperature().fit(*rare(3000, 999))


@pytest.mark.parametrize("target", ["labels", "votes"])
@pytest.mark.parametrize("per_class", [False, True])
def test_sets_cover_the_rare_class(target, per_class):
    covered = []
    for seed in range(40):
        logits, labels = rare(2000, seed)
        chance = expit(logits[:, 1])
        yes = np.random.default_rng(100 + seed).binomial(5, chance)
        sets = ConformalSets(target=target, per_class=per_class, seed=200 + seed)
        with quietly():
            sets.conformalize(logits, labels, votes=np.column_stack([5 - yes, yes]))
        found = sets.predict_sets(NEW.logits)
        covered.append([found[NEW.labels == k, k].mean() for k in (0, 1)])
    # The common class is nearly always on top, and so is in the set.
    assert np.mean(covered, axis=0) == pytest.approx([0.99, 0.91], abs=0.02)


def test_all_classes_keep_their_limit_at_once_and_not_by_much():
    # Every row is wrong, with uniform probabilities, so the true shares missed are products.
    rng, broken = np.random.default_rng(0), []
    for _ in range(1000):
        errors = rng.random((3, 1000, 3))
        errors[0, :, 2] = errors[1, :, 2] = errors[2, :, 1] = -1
        errors[0, :, 1] = 0
        errors[1, :, 0] *= 0.2
        a, b, c = np.minimum(class_thresholds(list(errors), np.full(3, 1000), 0.05, 0.9), 1)
        broken.append(max(a, min(a / 0.2, 1) * b, a * c) > 0.05)
    assert 0.02 < np.mean(broken) <= 0.1


def test_the_rule_protects_the_rare_class_and_still_decides_most_items(calibrator):
    logits, labels = rare(10_000, 0)
    rule = ReviewThreshold(calibrator, max_error=0.05, per_class=True).fit(logits, labels)
    edge = np.log(rule.threshold_[1] / (1 - rule.threshold_[1])) / calibrator.beta_
    assert 0.01 < norm.cdf((edge - np.log(3 / 97)) / 2.5 - 1.25) < 0.05
    missed = ~rule.predict_review(NEW.logits) & (NEW.logits.argmax(axis=1) == 0)
    figures = rule.summary(NEW)
    assert figures["worst_class_missed"] == pytest.approx(missed[NEW.labels == 1].mean())
    assert figures["reviewed"] < 0.4


def test_a_class_with_too_few_rows_is_named_and_protected(calibrator):
    logits, labels = rare(200, 0)
    has = f"class '1' has {labels.sum()}"
    with pytest.warns(CalibrationWarning, match=f"needs 19, and {has}"):
        sets = ConformalSets(coverage=0.95, per_class=True).conformalize(logits, labels)
    assert sets.predict_sets(NEW.logits)[:, 1].all()
    with pytest.warns(CalibrationWarning, match=f"needs 72, and {has}"):
        rule = ReviewThreshold(calibrator, max_error=0.05, per_class=True).fit(logits, labels)
    assert rule.predict_review(NEW.logits)[NEW.logits.argmax(axis=1) == 0].all()
    with pytest.raises(InputError, match="promises nothing"):
        ReviewThreshold(calibrator, review_share=0.1, per_class=True).fit(logits, labels)


def test_a_class_with_few_rows_is_lifted_without_joining_every_set():
    logits, labels = rare(2000, 0)
    rows = np.r_[np.flatnonzero(labels == 0)[:200], np.flatnonzero(labels & (logits[:, 1] < 0))[:5]]
    sets = ConformalSets().conformalize(logits[rows], labels[rows])
    assert sets.worst_class_["missed"] < 0.1
    assert sets.predict_sets(NEW.logits)[:, 1].mean() < 0.5


def test_the_commands_name_the_worst_class(cli, files, calibrator):
    calibrator.save("model.hpc")
    logits, labels = rare(5000, 0)
    np.savez("held.npz", logits=logits, labels=labels)
    held = "--logits held.npz::logits --labels held.npz::labels"
    fit = f"threshold --max-error 0.05 --calibrator model.hpc {held} --out rule.hpc"
    evaluate = f"evaluate --calibrator rule.hpc {held}"
    for line in (fit, evaluate):
        assert "of class '1'" in cli(line, warning="--per-class")
    assert any("--per-class" in text for text in humanprior.load("rule.hpc").findings_)
    cli(f"{fit} --per-class")
    figures = json.loads(cli(f"{evaluate} --json"))
    assert figures["worst_class_missed"] <= 0.05


def test_findings_are_kept_once_and_only_its_own_are_warned_of(calibrator, monkeypatch):
    monkeypatch.setattr(calibrator, "findings_", [Finding("odd", "Odd.")] * 2, raising=False)
    with collecting() as said:
        sets = ConformalSets(calibrator, coverage=1).fit_sample(NEW)
    assert len(said) == 1
    assert sets.findings_ == ["Odd.", *said]


def test_a_surest_half_that_passes_is_never_lost():
    rng, passing = np.random.default_rng(0), 0
    for _ in range(300):
        confidences = np.sort(rng.random(600))[::-1]
        wrong = rng.random(600) < np.repeat([0.3, 0.06, 0.3], [60, 240, 300])
        if binom.cdf(wrong[:300].sum(), 300, 0.15) <= 0.05 / 3:
            passing += 1
            assert guaranteed_threshold(confidences, wrong, 0.15, 0.95, rng) <= confidences[299]
    assert passing > 100


def test_the_limit_holds_where_errors_do_not_fall_with_confidence():
    # Every threshold is bad, by a hair, so every test can pass only by chance.
    rng = np.random.default_rng(0)
    found = [
        guaranteed_threshold(rng.random(1000).round(2), rng.random(1000) < 0.101, 0.1, 0.9, rng)
        for _ in range(1000)
    ]
    assert 0.02 < np.isfinite(found).mean() <= 0.1


def test_a_calibrator_that_ranks_errors_badly_is_pointed_out(data):
    held = simulate(3000, seed=1, beta=1.0)
    # Votes that ignore the model leave a calibrator whose confidence is mostly noise.
    votes = np.random.default_rng(5).multinomial(3, [0.2] * 5, len(data.logits))
    with quietly():
        coarse = humanprior.make_calibrator("histogram").fit(data.logits, votes=votes)
    with pytest.warns(CalibrationWarning, match="Temperature scaling on labels ranks"):
        ReviewThreshold(coarse, review_share=0.5).fit(held.logits, held.labels)


@pytest.mark.parametrize("per_class", [False, True])
def test_a_file_keeps_whether_it_is_per_class(per_class, tmp_path):
    with quietly():
        ConformalSets(per_class=per_class).fit_sample(NEW).save(tmp_path / "sets.hpc")
    assert humanprior.load(tmp_path / "sets.hpc").per_class == per_class


def test_stored_per_class_rules_still_decide_the_same():
    frozen = ROOT / "tests/frozen/v2"
    stored = np.load(frozen / "per-class.npz")
    sets = humanprior.load(frozen / "per-class-sets.hpc")
    rule = humanprior.load(frozen / "per-class-review.hpc")
    np.testing.assert_array_equal(sets.predict_sets(stored["logits"]), stored["sets"])
    np.testing.assert_array_equal(rule.predict_review(stored["logits"]), stored["review"])
