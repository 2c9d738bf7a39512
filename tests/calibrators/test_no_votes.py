"""HPC with an assumed rate of confusion."""

import numpy as np
import pytest

from humanprior import CalibrationWarning, make_calibrator


def test_without_votes_the_stated_share_leaves_the_diagonal(data):
    fitted = make_calibrator(
        "hpc-no-votes", prior=data.prior, confusion_share=0.03, smoothing=0, max_accuracy_drop=1
    )
    fitted.fit(data.logits, data.labels, votes=data.votes)
    assert fitted.alpha_ == pytest.approx(0.03 / 0.3)
    assert fitted.beta_ == make_calibrator("temperature").fit(data.logits, data.labels).beta_
    with pytest.warns(CalibrationWarning, match="too close to the identity"):
        fitted.set_params(prior=np.eye(5)).fit(data.logits, data.labels)
