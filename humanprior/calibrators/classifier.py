"""A scikit-learn classifier with a calibrator on top. Only this module needs its base classes."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import Pipeline
from sklearn.utils import assert_all_finite, get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, has_fit_parameter

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.registry import make_calibrator
from humanprior.core.errors import InputError, listing, unknown
from humanprior.core.types import Array
from humanprior.crowd.intake import make_sample
from humanprior.data import checks
from humanprior.data.names import plain_number

_RESPONSES = ("decision_function", "predict_proba")


class CalibratedClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier or Pipeline, with any of this package's methods on top.

    Parameters
    ----------
    estimator : classifier or Pipeline
        A fitted one is never refitted, even after `clone`, so give `fit` rows that it was not
        trained on. An unfitted one is trained on all rows, and calibrated on out-of-fold scores.
    method : str or Calibrator, optional
        A name from docs/methods.md, or a calibrator whose settings are used. By default, "auto"
        where there are votes, a prior or features, and "temperature-bias" with labels alone, which
        also undoes class weights.
    prior : Prior or array of shape (K, K), optional
        For the methods that take one. Without class names, it follows the sorted classes.
    response_method : {"auto", "decision_function", "predict_proba"}
        Which scores to calibrate. "auto" takes the first of the two that the estimator has.
    features : function, optional
        From X to N×D embeddings, for the methods that use them.
    cv : int or splitter
        The folds for an unfitted estimator.

    Attributes
    ----------
    classes_ : array of shape (K,)
        The estimator's class values, sorted, in the order of every result's columns.
    estimator_ : classifier
        The fitted classifier.
    calibrator_ : Calibrator
        The fitted calibrator, which can be saved or exported alone.

    Examples
    --------
    >>> import humanprior
    >>> from sklearn.linear_model import LogisticRegression
    >>> model = LogisticRegression(C=100).fit([[-1], [1]], ["cat", "dog"])
    >>> X, y = [[-1]] * 4 + [[1]] * 4, ["cat"] * 3 + ["dog", "cat"] + ["dog"] * 3
    >>> wrapped = humanprior.CalibratedClassifier(model, "temperature").fit(X, y)
    >>> wrapped.predict_proba([[1]]).round(2)
    array([[0.25, 0.75]])
    """

    def __init__(
        self,
        estimator: Any,
        method: str | Calibrator | None = None,
        *,
        prior: Any = None,
        response_method: str = "auto",
        features: Callable[[Any], Any] | None = None,
        cv: Any = 5,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.prior = prior
        self.response_method = response_method
        self.features = features
        self.cv = cv

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, votes: Any = None) -> Self:
        """Fit the calibrator on labels, votes or both.

        Parameters
        ----------
        X : whatever the estimator takes
            N rows.
        y : array of shape (N,)
            Each row's true class. With votes and a fitted estimator, it may be left out.
        sample_weight : array of shape (N,), optional
            How much each row counts.
        votes : array of shape (N, K), or a long table
            Vote counts or shares. Columns without names follow the sorted classes.

        Returns
        -------
        self
            The fitted classifier.
        """
        is_fitted = _is_fitted(self.estimator)
        if y is None and (votes is None or not is_fitted):
            raise InputError(
                "fit requires y to be passed, but the target y is None. Give y, or give votes "
                "with a fitted estimator."
            )
        checks.check_same_index({"X": X, "y": y, "sample_weight": sample_weight})
        if y is not None:
            y = column_or_1d(y, warn=True)
            assert_all_finite(y, input_name="y")
            check_classification_targets(y)
        if sample_weight is not None:
            sample_weight = np.asarray(sample_weight)
            if not sample_weight.any():
                raise InputError("Every sample_weight is zero. Give some rows a positive weight.")
            sample_weight = checks.check_weights(sample_weight, "sample_weight")
        calibrator = self._new_calibrator(votes, sample_weight)
        if is_fitted:
            model, response = self.estimator, self._response(self.estimator)
            scores = getattr(model, response)(X)
        else:
            params = _weight_params(self.estimator, sample_weight)
            model = clone(self.estimator).fit(X, y, **params)
            response = self._response(model)
            X, y = indexable(X, y)
            scores = cross_val_predict(
                self.estimator, X, y, cv=self.cv, method=response, params=params
            )
        classes = np.sort(model.classes_)
        # cross_val_predict has sorted its columns already.
        columns = np.argsort(model.classes_) if is_fitted else np.arange(len(classes))
        role, values = _as_input(scores, response, columns)
        # A long table of votes finds its items in X's index.
        values = pd.DataFrame(values, X.index) if hasattr(X, "iloc") else values
        names = _names(classes)
        sample = make_sample(
            **{role: values},
            labels=None if y is None else names[_positions(y, classes)],
            votes=votes,
            features=self._features(X),
            classes=names.tolist(),
            sample_weight=sample_weight,
            drop_unreliable="random",
        )
        self.calibrator_ = calibrator.fit_sample(sample)
        self.estimator_, self.classes_, self.response_method_ = model, classes, response
        for name in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
            if hasattr(model, name):
                setattr(self, name, getattr(model, name))
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return N×K calibrated probabilities, with the columns in the order of `classes_`."""
        check_is_fitted(self)
        scores = getattr(self.estimator_, self.response_method_)(X)
        columns = np.argsort(self.estimator_.classes_)
        role, values = _as_input(scores, self.response_method_, columns)
        return self.calibrator_.predict_proba(**{role: values}, features=self._features(X))

    def predict(self, X: Any) -> Array:
        """Return the most probable class of each row, after calibration."""
        top = self.predict_proba(X).argmax(axis=1)
        return self.classes_[top]

    def _features(self, X: Any) -> Any:
        return None if self.features is None else self.features(X)

    def _new_calibrator(self, votes: Any, weights: Array | None) -> Calibrator:
        if self.method is None and votes is None and self.prior is None and self.features is None:
            # In scikit-learn a weight of 2 is a repeated row, and so is twice the evidence.
            count = 1.0 if weights is None else max(float(weights[weights > 0].mean()), 1.0)
            return make_calibrator("temperature-bias", mean_count=count)
        method = self.method or "auto"
        calibrator = method.clone() if isinstance(method, Calibrator) else make_calibrator(method)
        return calibrator if self.prior is None else calibrator.set_params(prior=self.prior)

    def _response(self, model: Any) -> str:
        if self.response_method not in ("auto", *_RESPONSES):
            raise unknown("response_method", self.response_method, ("auto", *_RESPONSES))
        wanted = [name for name in _RESPONSES if self.response_method in ("auto", name)]
        usable = [name for name in wanted if hasattr(model, name)]
        if "decision_function" in usable and _scores_pairs(model):
            usable.remove("decision_function")
        if not usable:
            raise InputError(
                f"{type(model).__name__} has no {' or '.join(wanted)} with a score for each class. "
                "Change response_method, or for an SVC, set decision_function_shape='ovr'."
            )
        return usable[0]

    def __sklearn_clone__(self) -> Self:
        copy = super().__sklearn_clone__()
        # A plain clone would drop the model's fit, and then train it on the calibration rows.
        if _is_fitted(self.estimator) and not isinstance(self.estimator, FrozenEstimator):
            copy.estimator = FrozenEstimator(self.estimator)
        return copy

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def _is_fitted(estimator: Any) -> bool:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def _scores_pairs(model: Any) -> bool:
    """Whether the columns are pairs of classes. With three classes, the shape does not tell."""
    if isinstance(model, FrozenEstimator):
        return _scores_pairs(model.estimator)
    if isinstance(model, Pipeline):
        return _scores_pairs(model[-1])
    if hasattr(model, "best_estimator_"):
        return _scores_pairs(model.best_estimator_)
    return getattr(model, "decision_function_shape", "") == "ovo" and len(model.classes_) > 2


def _weight_params(estimator: Any, weights: Array | None) -> dict[str, Array]:
    if weights is None:
        return {}
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return {f"{step}__{key}": value for key, value in _weight_params(last, weights).items()}
    if not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(
            f"{type(estimator).__name__} cannot be trained with sample_weight. Fit it first, "
            "so that the weights go to the calibrator alone."
        )
    return {"sample_weight": weights}


def _as_input(scores: Any, response: str, columns: Array) -> tuple[str, Any]:
    """The calibrator's argument for these scores, and its N×K value."""
    scores = np.asarray(scores, np.float64)
    if scores.ndim == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    if scores.shape[1:] != columns.shape:
        raise InputError(
            f"{response} gives shape {scores.shape} for {len(columns)} classes. "
            "Use a classifier with one output, and one score for each class."
        )
    if response == "predict_proba":
        return "probs", scores[:, columns]
    # Centred, so that margins which happen to sum to 1 are not taken for probabilities.
    return "logits", scores[:, columns] - scores.max(axis=1, keepdims=True)


def _names(classes: Array) -> Array:
    tidy = plain_number if classes.dtype.kind == "f" else str
    return np.array([tidy(str(value)) for value in classes])


def _positions(y: Array, classes: Array) -> Array:
    place = {value: i for i, value in enumerate(classes.tolist())}
    if strangers := sorted(set(y.tolist()) - set(place)):
        raise InputError(
            f"y holds {listing(map(repr, strangers))}, but the estimator's classes are "
            f"{listing(map(repr, place))}. Use the values that it was trained on."
        )
    return np.array([place[value] for value in y.tolist()])
