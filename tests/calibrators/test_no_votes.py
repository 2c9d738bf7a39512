"""HPC with an assumed rate of confusion."""

import numpy as np
import pytest

from humanprior import (
    CalibrationWarning,
    InputError,
    NoVotesHPC,
    make_calibrator,
    neighbour_prior,
)
from humanprior.data.sample import Outputs


def test_without_votes_the_stated_share_leaves_the_diagonal(data):
    fitted = make_calibrator(
        "hpc-no-votes", prior=data.prior, confusion_share=0.03, smoothing=0, max_accuracy_drop=1
    )
    fitted.fit(data.logits, data.labels, votes=data.votes)
    assert fitted.alpha_ == pytest.approx(0.03 / 0.3)
    assert fitted.beta_ == make_calibrator("temperature").fit(data.logits, data.labels).beta_
    with pytest.warns(CalibrationWarning, match="too close to the identity"):
        fitted.set_params(prior=np.eye(5)).fit(data.logits, data.labels)


def test_with_no_prior_it_builds_one_from_the_features_or_else_the_scores(data):
    embedding = Outputs.of_scores(data.logits).features
    priors = {
        "scores": (None, neighbour_prior(embedding, data.labels)),
        "features": (data.features, neighbour_prior(data.features, data.labels)),
    }
    for features, prior in priors.values():
        fitted = NoVotesHPC(confusion_share=0.005).fit(data.logits, data.labels, features=features)
        given = NoVotesHPC(prior, confusion_share=0.005).fit(data.logits, data.labels)
        np.testing.assert_allclose(
            fitted.predict_proba(data.logits), given.predict_proba(data.logits), atol=1e-6
        )


def test_a_calibrator_that_is_asked_for_people_names_the_method(data):
    with pytest.raises(InputError, match="use NoVotesHPC"):
        make_calibrator("auto", target="people").fit(data.logits, data.labels)
