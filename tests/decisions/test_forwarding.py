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
    np.testing.assert_allclose(humanprior.to_torch(loaded)(torch.tensor(logits)), probs, atol=1e-5)
    assert loaded.alpha_ == calibrator.alpha_
    for use in (
        lambda fitted: humanprior.monitor(fitted, logits),
        lambda fitted: humanprior.evaluate(logits, labels, calibrator=fitted),
        lambda fitted: humanprior.adapt(fitted, logits, change="class-mix").tolist(),
    ):
        assert use(loaded) == use(calibrator)


def test_sets_over_the_raw_model_give_its_probabilities_and_cannot_monitor(data):
    sets = ConformalSets().conformalize(data.logits, data.labels)
    np.testing.assert_allclose(sets.predict_proba(data.logits), data.probs, atol=1e-12)
    with pytest.raises(InputError, match="no calibrator"):
        humanprior.monitor(sets, data.logits)
