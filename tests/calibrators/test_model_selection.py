"""scikit-learn's scorers and searches give the right figure on a calibrator, or an error."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline

from humanprior import HPC, AdaptiveHPC, CalibrationWarning, InputError, Pooled, Temperature
from tests.helpers import simulate

pytestmark = pytest.mark.filterwarnings("ignore::humanprior.core.errors.CalibrationWarning")

WORLD = simulate(200)
UNSORTED = ["dog", "cat", "fox", "ant", "bee"]


def fitted(names):
    logits, labels = pd.DataFrame(WORLD.logits, columns=names), np.array(names)[WORLD.labels]
    return Temperature().fit(logits, labels), logits, labels


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc_ovr"])
@pytest.mark.parametrize("names", [UNSORTED, [10, 2, 30, 40, 50]])
def test_a_scorer_that_would_misread_the_columns_fails(scoring, names):
    calibrator, logits, labels = fitted(names)
    assert calibrator.classes_.tolist() == [str(name) for name in names]
    for model in (calibrator, make_pipeline(calibrator)):
        with pytest.raises(InputError, match="Leave scoring unset"):
            get_scorer(scoring)(model, logits, labels)


def test_cross_val_predict_is_right_or_refused():
    def predicted(logits, labels):
        return cross_val_predict(Temperature(), logits, labels, cv=KFold(2), method="predict_proba")

    _, logits, labels = fitted(UNSORTED)
    with pytest.raises(InputError, match="sort the columns"):
        predicted(logits, labels)
    right = predicted(WORLD.logits, WORLD.labels)
    np.testing.assert_allclose(predicted(logits, WORLD.labels), right, atol=1e-5)
    in_order = predicted(logits[sorted(UNSORTED)], labels)
    np.testing.assert_allclose(in_order, right[:, np.argsort(UNSORTED)], atol=1e-5)


def test_two_unsorted_classes_need_a_positive_one():
    logits = pd.DataFrame([[3.0, 0.0]] * 4, columns=["dog", "cat"])
    labels = np.array(["dog", "dog", "dog", "cat"])
    calibrator = Temperature().fit(logits, labels)
    with pytest.raises(InputError, match="would be wrong"):
        get_scorer("neg_log_loss")(calibrator, logits, labels)
    brier = sklearn.metrics.make_scorer(
        sklearn.metrics.brier_score_loss, response_method="predict_proba", pos_label="dog"
    )
    assert brier(calibrator, logits, labels) == pytest.approx(0.75 * 0.25, abs=1e-3)


@pytest.mark.parametrize(
    ("names", "by_position"),
    [(sorted(UNSORTED), False), ([7, 8, 9, 10, 11], False), (UNSORTED, True)],
)
def test_a_scorer_that_reads_the_columns_rightly_still_works(names, by_position):
    calibrator, logits, labels = fitted(names)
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
