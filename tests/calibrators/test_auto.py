"""Choosing a method by cross-validation."""

import numpy as np
import pytest

import humanprior
from humanprior import Auto, CalibrationWarning, InputError, make_calibrator
from humanprior.calibrators.fitting.folds import make_folds
from humanprior.crowd.intake import make_sample
from tests.helpers import simulate


def test_auto_takes_features_only_when_they_help(data):
    helped = Auto().fit(data.logits, data.labels, votes=data.votes, features=data.features)
    assert helped.choice_ == "hpc-adaptive with features"
    assert f"{helped.losses_['temperature']:.4f}" in helped.reason_
    with pytest.raises(InputError, match="needs features with 8 columns"):
        helped.predict_proba(data.logits)
    noise = np.random.default_rng(0).normal(size=data.features.shape)
    assert Auto().fit(data.logits, data.labels, votes=data.votes, features=noise).n_embedding_ == 0


def test_auto_compares_nothing_on_a_handful_of_rows(data):
    fitted = Auto().fit(data.logits[:15], votes=data.votes[:15])
    assert (fitted.shares_, fitted.losses_) == ({"temperature": 1}, {})


def test_auto_averages_the_methods_that_few_rows_cannot_tell_apart(tmp_path):
    world = simulate(60, 3, spread=2)
    fitted = Auto().fit(world.logits, world.labels)
    assert fitted.runners_up_
    assert max(fitted.shares_, key=fitted.shares_.get) == fitted.choice_
    each = [c.predict_proba(world.logits) for c in (fitted.chosen_, *fitted.runners_up_)]
    average = np.average(each, axis=0, weights=list(fitted.shares_.values()))
    fitted.save(tmp_path / "model.hpc")
    found = humanprior.load(tmp_path / "model.hpc").predict_proba(world.logits)
    # Levelling moves only the rows whose top class has changed.
    same = average.argmax(axis=1) == world.logits.argmax(axis=1)
    np.testing.assert_allclose(found[same], average[same], atol=1e-4)


def test_copies_of_an_item_share_a_fold(data):
    sample = make_sample(data.logits, data.labels, groups=np.arange(600) % 200)
    for train, held in make_folds(sample):
        assert len(held) == 120
        assert not set(train.groups) & set(held.groups)


@pytest.mark.filterwarnings("ignore:.*has no rows for class")
def test_auto_leaves_out_a_prior_that_saw_its_rows(tmp_path):
    """With about one row a class, such a prior gives away which classes the rows hold."""
    world = simulate(1800, 300)
    seen, new = slice(0, 240), slice(240, None)
    rows = world.logits[seen], world.labels[seen]
    humanprior.neighbour_prior(world.features[seen], rows[1], classes=300).smooth(0.01).save(
        tmp_path / "p"
    )
    prior = humanprior.load(tmp_path / "p")
    with pytest.warns(CalibrationWarning, match="leaves the given prior out"):
        guarded = Auto(prior).fit(*rows)
    for method in ("hpc", "hpc-adaptive"):
        with pytest.raises(humanprior.InputError, match="seen-rows"):
            make_calibrator(method, prior=prior).fit(*rows)
    guarded, misled, plain = (
        -calibrator.score(world.logits[new], world.labels[new])
        for calibrator in (
            guarded,
            Auto(prior.matrix).fit(*rows),
            humanprior.Temperature().fit(*rows),
        )
    )
    assert guarded < 1.01 * plain
    assert misled > 1.05 * plain
