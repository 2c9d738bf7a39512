"""Conformal sets and a review threshold stand in for their calibrator."""

import numpy as np
import pytest
import torch

import humanprior
from humanprior import HPC, ConformalSets, InputError, ReviewThreshold


@pytest.mark.parametrize("kind", ["sets", "review"])
def test_a_loaded_decision_does_all_that_its_calibrator_does(kind, data, tmp_path):
    calibrator = HPC().fit(data.logits[:300], votes=data.votes[:300])
    logits, labels = data.logits[300:], data.labels[300:]
    if kind == "sets":
        ConformalSets(calibrator).conformalize(logits, labels).save(tmp_path / "saved")
    else:
        ReviewThreshold(calibrator, review_share=0.2).fit(logits, labels).save(tmp_path / "saved")
    loaded, probs = humanprior.load(tmp_path / "saved"), calibrator.predict_proba(logits)

    np.testing.assert_array_equal(loaded.predict_proba(logits), probs)
    np.testing.assert_array_equal(loaded.predict(logits), probs.argmax(axis=1))
    np.testing.assert_allclose(
        humanprior.to_torch(loaded)(torch.tensor(logits))["probs"], probs, atol=1e-5
    )
    assert loaded.alpha_ == calibrator.alpha_
    for use in (
        lambda fitted: humanprior.monitor(fitted, logits),
        lambda fitted: humanprior.evaluate(logits, labels, calibrator=fitted),
    ):
        assert use(loaded) == use(calibrator)
    with pytest.raises(InputError, match="adapted-decision"):
        humanprior.adapt(loaded, logits, change="class-mix")


def test_a_decision_is_immune_to_later_changes_of_its_calibrator(data):
    calibrator = HPC().fit(data.logits[:300], votes=data.votes[:300])
    rows = data.logits[300:], data.labels[300:]
    sets = ConformalSets(calibrator).conformalize(*rows)
    rule = ReviewThreshold(calibrator, review_share=0.2).fit(*rows)
    before = sets.predict_sets(data.logits), rule.predict_review(data.logits)
    calibrator.set_params(rule="geometric", beta=3).fit(
        data.logits[:300], data.labels[:300], votes=data.votes[:300]
    )
    np.testing.assert_array_equal(sets.predict_sets(data.logits), before[0])
    np.testing.assert_array_equal(rule.predict_review(data.logits), before[1])


def test_sets_over_the_raw_model_give_its_probabilities_and_cannot_monitor(data):
    sets = ConformalSets().conformalize(data.logits, data.labels)
    np.testing.assert_allclose(sets.predict_proba(data.logits), data.probs, atol=1e-12)
    with pytest.raises(InputError, match="no calibrator"):
        humanprior.monitor(sets, data.logits)
