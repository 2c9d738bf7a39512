"""The wrapper around scikit-learn classifiers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from humanprior import HPC, CalibratedClassifier, InputError, Prior, Temperature
from humanprior.calibrators.registry import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")

X, INDEX = make_classification(300, 6, n_informative=4, n_classes=3, random_state=0)
TRAIN, HELD = slice(0, 150), slice(150, None)
NAMES = np.array(["cat", "dog", "fox"])
MODEL = make_pipeline(StandardScaler(), LogisticRegression()).fit(X[TRAIN], NAMES[INDEX[TRAIN]])
VOTES = np.random.default_rng(0).multinomial(8, 0.1 + 0.7 * np.eye(3)[INDEX[HELD]])


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks_pass():
    check_estimator(CalibratedClassifier(LogisticRegression()))


@pytest.mark.parametrize(
    "values",
    [["dog", "cat", "fox"], [10, 2, 3], [1, 2, 3], [2.0, 0.0, 1.0], [1, -1], [True, False]],
)
@pytest.mark.parametrize("kind", [LinearSVC, GaussianNB])
def test_any_class_values_give_the_calibrator_of_the_models_scores(values, kind):
    y = np.array(values)[INDEX % len(values)]
    model, columns = kind().fit(X[TRAIN], y[TRAIN]), np.unique(y, return_inverse=True)[1][HELD]
    if kind is GaussianNB:
        scores = {"probs": model.predict_proba(X[HELD])}
    else:
        z = model.decision_function(X[HELD])
        scores = {"logits": z if z.ndim == 2 else np.column_stack([0 * z, z])}
    expected = Temperature().fit(labels=columns, **scores).predict_proba(**scores)
    wrapped = CalibratedClassifier(model, "temperature").fit(X[HELD], y[HELD])
    np.testing.assert_allclose(wrapped.predict_proba(X[HELD]), expected, atol=1e-5)
    np.testing.assert_array_equal(wrapped.predict(X[HELD]), model.predict(X[HELD]))
    by_hand = np.log(expected[np.arange(150), columns]).mean()
    assert get_scorer("neg_log_loss")(wrapped, X[HELD], y[HELD]) == pytest.approx(by_hand, abs=1e-4)


def test_votes_priors_and_weights_reach_the_calibrator_by_name():
    matrix = np.array([[0.8, 0.2, 0], [0.1, 0.6, 0.3], [0, 0.1, 0.9]])
    weights, logits = 1 + np.arange(150) % 3, MODEL.decision_function(X[HELD])
    expected = HPC(matrix, alpha=0.3).fit(logits, votes=VOTES, sample_weight=weights)
    wrapped = CalibratedClassifier(
        MODEL, HPC(alpha=0.3), prior=Prior(matrix[::-1, ::-1], NAMES[::-1])
    ).fit(X[HELD], votes=pd.DataFrame(VOTES, columns=NAMES)[NAMES[::-1]], sample_weight=weights)
    np.testing.assert_allclose(
        wrapped.predict_proba(X[HELD]), expected.predict_proba(logits), atol=1e-5
    )


@pytest.mark.parametrize("method", METHODS)
def test_every_method_can_be_used(method):
    wrapped = CalibratedClassifier(MODEL, method, features=MODEL[:-1].transform)
    wrapped.fit(X[HELD], NAMES[INDEX[HELD]], votes=VOTES)
    assert wrapped.calibrator_.method_name == method
    assert wrapped.score(X[TRAIN], NAMES[INDEX[TRAIN]]) > (0.25 if method == "constant" else 0.5)


@pytest.mark.parametrize("model", [MODEL, FrozenEstimator(MODEL)])
def test_a_search_never_refits_a_fitted_model(model):
    grid = {"method": ["temperature", "bcts"]}
    search = GridSearchCV(clone(CalibratedClassifier(model)), grid, scoring="neg_log_loss", cv=2)
    best = search.fit(X[HELD], NAMES[INDEX[HELD]]).best_estimator_
    assert best.estimator_.estimator is MODEL
    assert MODEL[0].mean_ == pytest.approx(X[TRAIN].mean(axis=0))


def test_the_default_method_follows_what_is_given():
    wrapped, y = CalibratedClassifier(MODEL), NAMES[INDEX[HELD]]
    assert wrapped.fit(X[HELD], y).calibrator_.method_name == "temperature-bias"
    frame = pd.DataFrame(X[HELD], index=[f"item{i}" for i in range(150)])
    with pytest.warns(UserWarning, match="feature names"):
        wrapped.fit(frame.add_prefix("x"), votes={"item": frame.index[::-1], "label": y[::-1]})
    assert wrapped.calibrator_.method_name == "auto"
    assert wrapped.score(X[HELD], y) == pytest.approx(MODEL.score(X[HELD], y), abs=0.1)


def test_an_unfitted_model_is_calibrated_out_of_fold():
    logits = cross_val_predict(LogisticRegression(), X, INDEX, method="decision_function")
    wrapped = CalibratedClassifier(LogisticRegression(), "temperature").fit(X, INDEX)
    assert wrapped.calibrator_.beta_ == pytest.approx(Temperature().fit(logits, INDEX).beta_, 1e-4)


def test_strange_labels_and_pairwise_scores_are_refused():
    with pytest.raises(InputError, match="y holds 0, 1, 2, but the estimator's classes are 'cat'"):
        CalibratedClassifier(MODEL).fit(X, INDEX)
    pairwise = make_pipeline(SVC(decision_function_shape="ovo")).fit(X, INDEX)
    with pytest.raises(InputError, match="ovr"):
        CalibratedClassifier(pairwise).fit(X, INDEX)


@pytest.mark.parametrize("shares", [[0.97, 0.03], [0.8, 0.15, 0.04, 0.01]])
def test_the_default_undoes_class_weights(shares):
    X, y = make_classification(
        9000, 8, n_informative=5, n_classes=len(shares), weights=shares, flip_y=0, random_state=0
    )
    model = LogisticRegression(class_weight="balanced").fit(X[:3000], y[:3000])
    wrapped = CalibratedClassifier(model).fit(X[3000:6000], y[3000:6000])
    assert model.predict_proba(X)[:, -1].mean() > 4 * shares[-1]
    np.testing.assert_allclose(wrapped.predict_proba(X[6000:]).mean(axis=0), shares, atol=0.015)
    assert wrapped.calibrator_.findings_ == []
