"""scikit-learn's scorers and searches give the right figure on a calibrator."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from sklearn.metrics import get_scorer, log_loss, make_scorer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline

import humanprior
from humanprior import HPC, AdaptiveHPC, CalibrationWarning, InputError, Pooled, Temperature
from tests.helpers import simulate

pytestmark = pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")

WORLD = simulate(200)
UNSORTED = ["dog", "cat", "fox", "ant", "bee"]


def fitted(names):
    logits, labels = pd.DataFrame(WORLD.logits, columns=names), np.array(names)[WORLD.labels]
    return Temperature().fit(logits, labels), logits, labels


SCORERS = [
    get_scorer("neg_log_loss"),
    get_scorer("roc_auc_ovr"),
    make_scorer(log_loss, response_method="predict_proba"),
    lambda model, logits, labels: log_loss(labels, model.predict_proba(logits)),
]


@pytest.mark.parametrize("scorer", SCORERS)
@pytest.mark.parametrize("names", [UNSORTED, [10, 2, 30, 40, 50]])
def test_any_scorer_reads_unsorted_columns_rightly(scorer, names, tmp_path):
    calibrator, logits, labels = fitted(names)
    assert calibrator.classes_.tolist() == [str(name) for name in sorted(names)]
    assert calibrator.columns_.tolist() == [str(name) for name in names]
    right = scorer(Temperature().fit(WORLD.logits, WORLD.labels), WORLD.logits, WORLD.labels)
    calibrator.save(tmp_path / "t")
    for model in (calibrator, make_pipeline(calibrator), humanprior.load(tmp_path / "t")):
        for given in (logits, logits[names[::-1]], WORLD.logits):
            assert scorer(model, given, labels) == pytest.approx(right)


def test_every_result_follows_classes_and_an_export_follows_the_model():
    calibrator, logits, _ = fitted(UNSORTED)
    plain, order = Temperature().fit(WORLD.logits, WORLD.labels), np.argsort(UNSORTED)
    other = simulate(200, seed=1)
    results = [
        lambda c: c.predict_log_proba(WORLD.logits),
        lambda c: humanprior.adapt(c, WORLD.logits, change="class-mix"),
        lambda c: (
            humanprior.ConformalSets(c)
            .conformalize(other.logits, other.labels)
            .predict_sets(WORLD.logits)
        ),
    ]
    for result in results:
        np.testing.assert_allclose(result(calibrator), result(plain)[:, order])
    assert (calibrator.predict(logits) == np.array(UNSORTED)[plain.predict(WORLD.logits)]).all()
    exported = humanprior.to_torch(calibrator)(torch.tensor(WORLD.logits))
    np.testing.assert_allclose(exported, plain.predict_proba(WORLD.logits), atol=1e-5)


def test_cross_val_predict_is_right_or_stops():
    def predicted(logits, labels):
        return cross_val_predict(Temperature(), logits, labels, cv=KFold(2), method="predict_proba")

    _, logits, labels = fitted(UNSORTED)
    # It hands the fit each label's rank in place of its name, which is then read as a position.
    with pytest.raises(InputError, match="another order"):
        predicted(logits, labels)
    right = predicted(WORLD.logits, WORLD.labels)
    np.testing.assert_allclose(predicted(logits, WORLD.labels), right, atol=1e-5)
    in_order = predicted(logits[sorted(UNSORTED)], labels)
    np.testing.assert_allclose(in_order, right[:, np.argsort(UNSORTED)], atol=1e-5)


def test_two_unsorted_classes_are_scored_rightly():
    logits = pd.DataFrame([[3.0, 0.0]] * 4, columns=["dog", "cat"])
    labels = np.array(["dog", "dog", "dog", "cat"])
    calibrator = Temperature().fit(logits, labels)
    assert get_scorer("neg_log_loss")(calibrator, logits, labels) == pytest.approx(-0.562, abs=1e-3)
    brier = make_scorer(
        sklearn.metrics.brier_score_loss, response_method="predict_proba", pos_label="dog"
    )
    assert brier(calibrator, logits, labels) == pytest.approx(0.75 * 0.25, abs=1e-3)


@pytest.mark.parametrize(
    ("names", "by_position"),
    [(sorted(UNSORTED), False), ([7, 8, 9, 10, 11], False), (UNSORTED, True)],
)
def test_a_scorer_that_reads_the_columns_rightly_still_works(names, by_position):
    calibrator, logits, labels = fitted(names)
    if by_position:
        calibrator.fit(logits, WORLD.labels)
    by_hand = np.log(calibrator.predict_proba(logits)[np.arange(200), WORLD.labels]).mean()
    found = get_scorer("neg_log_loss")(calibrator, logits, WORLD.labels if by_position else labels)
    assert found == pytest.approx(by_hand, abs=1e-5)
    assert calibrator.score(logits, labels) == pytest.approx(by_hand, abs=1e-5)


@pytest.mark.parametrize("with_features", [False, True])
def test_a_search_fits_and_scores_votes_and_features(with_features):
    features = {"features": WORLD.features} if with_features else {}
    calibrator = AdaptiveHPC(feature_role="shift") if with_features else HPC()
    weights, by_hand = 1.0 + np.arange(200) % 3, []
    inputs = {"votes": WORLD.votes, "sample_weight": weights, **features}
    for train, test in KFold(2).split(WORLD.logits):
        own = calibrator.clone().fit(
            WORLD.logits[train], **{k: v[train] for k, v in inputs.items()}
        )
        assert bool(own.n_embedding_) == with_features
        logs = own.predict_log_proba(WORLD.logits, **features)
        each = (WORLD.votes * logs).sum(axis=1) / WORLD.votes.sum(axis=1)
        by_hand.append(np.average(each[test], weights=weights[test]))
    search = GridSearchCV(calibrator, {"target": ["votes"]}, cv=2, error_score="raise")
    with sklearn.config_context(enable_metadata_routing=True):
        assert search.fit(WORLD.logits, **inputs).best_score_ == pytest.approx(np.mean(by_hand))
    with pytest.raises(InputError, match="enable_metadata_routing"):
        search.fit(WORLD.logits, WORLD.labels if with_features else None, **inputs)


@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
@pytest.mark.parametrize("routing", [False, True])
def test_a_search_never_fits_on_votes_and_chooses_by_labels(scoring, routing):
    def best_alpha(target):
        grid = {"alpha": [0.0, 0.5]}
        search = GridSearchCV(HPC(WORLD.prior, target=target), grid, scoring=scoring, cv=2)
        with sklearn.config_context(enable_metadata_routing=routing):
            return search.fit(WORLD.logits, WORLD.labels, votes=WORLD.votes).best_params_["alpha"]

    assert best_alpha("labels") == 0
    if routing and scoring is None:
        assert best_alpha(None) == 0.5
    elif not routing:
        with pytest.raises(ValueError, match="scorer-input"):
            best_alpha(None)


@pytest.mark.parametrize("names", [UNSORTED, [10, 2, 30, 40, 50]])
def test_a_scorer_reads_a_fit_on_votes_alone_if_its_columns_are_sorted(names):
    _, logits, labels = fitted(names)
    votes, scorer = pd.DataFrame(WORLD.votes, columns=names), get_scorer("neg_log_loss")
    calibrator = Temperature().fit(logits, votes=votes)
    right = calibrator.score(logits, labels)
    in_order = Temperature().fit(logits[sorted(names)], votes=votes)
    assert scorer(in_order, logits, labels) == pytest.approx(right, abs=1e-5)


def test_the_warnings_of_a_pool_name_it():
    with pytest.warns(CalibrationWarning, match="^pooled: "):
        Pooled(inner="temperature").fit([[3.0, 0.0], [0.0, 3.0]], [0, 1])


def test_fitting_and_scoring_do_not_import_scikit_learn():
    code = (
        "import sys, humanprior as h, humanprior.cli.evaluate;"
        "z, y = [[3.0, 0.0]] * 4, [0, 0, 0, 1];"
        "c = h.Temperature().fit(z, y, classes=['b', 'a']); c.predict_proba(z);"
        "h.evaluate(z, y, calibrator=c, raw=True); assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
