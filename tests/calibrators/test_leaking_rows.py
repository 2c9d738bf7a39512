"""Copies, and rows that a prior or a calibrator has seen, are noticed. Honest rows are not."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.model_selection import train_test_split

import humanprior
from humanprior import Auto, CalibrationWarning, ConformalSets, Temperature, make_calibrator
from humanprior.calibrators.fitting.folds import make_folds
from humanprior.crowd.intake import make_sample
from humanprior.data.leakage import group_copies, has_seen, remember_scores
from humanprior.data.sample import Sample
from humanprior.priors.prior import was_built_from
from tests.helpers import simulate


@pytest.mark.parametrize("method", ["auto", "hpc-adaptive", "dirichlet", "isotonic"])
def test_every_cross_validated_method_tells_of_copies(data, method):
    twice = np.tile(np.arange(60), 2)
    with pytest.warns(CalibrationWarning, match="60 of 120 rows repeat"):
        make_calibrator(method).fit(data.logits[twice], votes=data.votes[twice])


def test_copies_and_stated_groups_share_a_fold(data):
    twice = np.tile(np.arange(100), 2)
    sample = make_sample(data.logits[twice], data.labels[twice], groups=np.arange(200) // 2)
    with pytest.warns(CalibrationWarning, match="Copies found"):
        folds = make_folds(sample)
    for train, held in folds:
        assert len(held) == 40
        assert not set(train.logits[:, 0]) & set(held.logits[:, 0])


@pytest.mark.parametrize("classes", [2, 100])
def test_one_hot_scores_are_not_copies(classes):
    world = simulate(400, classes)
    assert group_copies(np.eye(classes)[world.logits.argmax(axis=1)]) is None


@pytest.mark.parametrize("rows", [np.arange(299, -1, -1), np.arange(200, 500)])
def test_a_prior_from_reordered_or_partly_shared_rows_is_found(rows, tmp_path):
    data = simulate(k=10)
    # Votes that tell rows apart. Where most rows have look-alikes, a small overlap goes unseen.
    data.votes += np.random.default_rng(0).poisson(0.5, data.votes.shape)
    own = {"votes": data.votes[:300], "features": data.features[:300]}
    for prior in (
        humanprior.human_prior(data.votes[rows], data.labels[rows]),
        humanprior.neighbour_prior(data.features[rows], data.labels[rows]),
    ):
        prior.save(tmp_path / "p")
        prior = humanprior.load(tmp_path / "p")
        assert was_built_from(prior, make_sample(data.logits[:300], data.labels[:300], **own))
        with pytest.warns(CalibrationWarning, match="leaves the given prior out"):
            Auto(prior).fit(data.logits[:300], **own)


def test_a_prior_is_found_under_another_order_of_classes(data):
    names, order = np.array(list("abcde")), [2, 0, 1, 4, 3]
    prior = humanprior.human_prior(pd.DataFrame(data.votes[::-1], columns=names))
    sample = make_sample(data.logits[:, order], votes=data.votes[:, order], classes=names[order])
    assert was_built_from(prior, sample)


@pytest.mark.filterwarnings("ignore:.*has no rows for class")
def test_labels_alone_show_a_prior_where_classes_have_few_rows():
    world = simulate(720, 300)
    sample = make_sample(world.logits[:240], world.labels[:240])
    found = [
        was_built_from(
            humanprior.centroid_prior(world.features[rows], world.labels[rows], classes=300), sample
        )
        for rows in (np.arange(240)[::-1], np.arange(60, 300), np.arange(240, 480))
    ]
    assert found == [True, True, False]


def test_identical_votes_on_other_images_raise_no_alarm(mirror):
    votes = np.load(mirror / "cifar10h-counts.npy")
    for seed in range(10):
        rows = np.random.default_rng(seed).permutation(len(votes))
        sample = make_sample(np.log(votes[rows[:1000]] + 1.0), votes=votes[rows[:1000]])
        assert not was_built_from(humanprior.human_prior(votes[rows[1000:]]), sample)
        assert was_built_from(humanprior.human_prior(votes[rows[500:1500]]), sample)


@pytest.mark.parametrize("classes", [2, 10])
def test_conformalizing_on_fitted_rows_stops(classes, tmp_path):
    world = simulate(6000, classes)
    fitted = Temperature().fit(world.logits[:5000], world.labels[:5000])
    fitted.save(tmp_path / "t")
    fitted.summary_ = None
    fitted.save(tmp_path / "bare")
    whole, bare = ((tmp_path / name).stat().st_size for name in ("t", "bare"))
    assert bare < 12_000
    assert whole - bare < 5_000
    sets, probs = ConformalSets(humanprior.load(tmp_path / "t")), world.probs.astype(np.float32)
    sets.conformalize(probs=probs[5000:], labels=world.labels[5000:])
    with pytest.raises(humanprior.InputError, match="fitted on some or all of these rows"):
        sets.conformalize(probs=probs[:4600:-1], labels=world.labels[:4600:-1])


@pytest.mark.parametrize("step", [4, 1, 0.1])
def test_coarse_scores_on_other_rows_raise_no_alarm(step):
    world = simulate(3000, 3)
    probs = softmax(np.rint(world.logits / step) * step, axis=1)
    fitted = Temperature().fit(probs=probs[:1000], labels=world.labels[:1000])
    assert ConformalSets(fitted).conformalize(probs=probs[1000:], labels=world.labels[1000:])


@pytest.mark.parametrize("classes", [2, 10, 300])
@pytest.mark.parametrize("decimals", [0, 1])
def test_a_stratified_split_of_one_hot_or_rounded_scores_raises_no_alarm(classes, decimals):
    rng = np.random.default_rng(0)
    labels = np.arange(1200) % classes
    probs = softmax(rng.normal(0, 3, (1200, classes)) + 12 * np.eye(classes)[labels], axis=1)
    logits = np.log(probs.round(decimals) + 1e-9)
    for seed in range(10):
        old, new = train_test_split(logits, test_size=0.5, stratify=labels, random_state=seed)
        assert not has_seen(remember_scores(old), Sample(new))


def test_votes_that_all_look_alike_are_known_by_their_order():
    world = simulate(800, 2, votes=3)
    sample = make_sample(world.logits[:400], votes=world.votes[:400])
    assert was_built_from(humanprior.human_prior(world.votes[:400]), sample)
    assert not was_built_from(humanprior.human_prior(world.votes[400:]), sample)


@pytest.mark.parametrize("labels", [np.arange(300) % 5, np.arange(300) // 60])
def test_sorted_labels_on_other_rows_raise_no_alarm(labels):
    features = np.random.default_rng(0).normal(size=(2, 300, 8))
    sample = Sample(features[1, :, :5], labels)
    assert not was_built_from(humanprior.centroid_prior(features[0], labels), sample)


FEW_A_CLASS = simulate(2060, 30, votes=1, spread=6)
OWN_ROWS = {name: getattr(FEW_A_CLASS, name)[:60] for name in ("logits", "labels", "votes")}


@pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")
@pytest.mark.parametrize("method", ["hpc", "hpc+ts", "hpc-adaptive", "auto", "pooled"])
def test_a_prior_from_the_fits_rows_is_left_out(method):
    prior = humanprior.human_prior(OWN_ROWS["votes"], OWN_ROWS["labels"])
    given, plain = (make_calibrator(method, prior=x).fit(**OWN_ROWS) for x in (prior, None))
    new = FEW_A_CLASS.logits[60:]
    np.testing.assert_array_equal(given.predict_proba(new), plain.predict_proba(new))
    assert given.prior is prior
    assert "prior-left-out" in [finding.code for finding in given.findings_]


@pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")
@pytest.mark.parametrize(
    "method", ["hpc-geometric", "hpc-product", "hpc-entropy-gate", "hpc-learned-alpha"]
)
def test_a_method_that_cannot_replace_such_a_prior_stops(method):
    prior = humanprior.human_prior(OWN_ROWS["votes"], OWN_ROWS["labels"])
    with pytest.raises(humanprior.InputError, match="seen-rows"):
        make_calibrator(method, prior=prior).fit(**OWN_ROWS)


@pytest.mark.parametrize("calibrator", [humanprior.HPC(alpha=0.3), make_calibrator("hpc-no-votes")])
def test_such_a_prior_is_used_where_the_rows_do_not_weigh_it(calibrator, data):
    prior = humanprior.neighbour_prior(data.features, data.labels)
    fitted = calibrator.set_params(prior=prior, max_accuracy_drop=1).fit(data.logits, data.labels)
    assert fitted.prior_.kind == "neighbour"


def test_a_prior_that_was_left_out_bars_no_rows_later(data):
    votes = data.votes + np.random.default_rng(0).poisson(0.5, data.votes.shape)
    with pytest.warns(CalibrationWarning, match="leaves the given prior out"):
        fitted = humanprior.HPC(humanprior.human_prior(votes)).fit(
            data.logits[:300], votes=votes[:300]
        )
    assert humanprior.evaluate(data.logits[300:], votes=votes[300:], calibrator=fitted)
