"""Blend a calibrator for clean images with one for damaged images, by how damaged each looks."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fitting import covariates
from humanprior.calibrators.fitting.folds import FOLDS
from humanprior.calibrators.prediction import Prediction, Probabilities
from humanprior.core.blocks import one_blas_thread
from humanprior.core.errors import InputError
from humanprior.core.numerics import FLOOR, centre, sigmoid
from humanprior.core.types import Array
from humanprior.data.sample import Sample
from humanprior.priors.prior import Prior

# The share of the clean calibrator's NLL that the blend may be expected to add on clean images.
CLEAN_COST = 0.009
# What may be added to the detector's log-odds, with the boldest first.
_OFFSETS = np.linspace(0, -8, 81)
_INVERSE_PENALTIES = (0.001, 0.01, 0.1)
# Beyond these log-odds, an image looks no cleaner and no more damaged.
_MOST_EVIDENCE = 8.0


@dataclass(repr=False, eq=False)
class DamageBlend(Calibrator):
    """Mix two fitted calibrators. A logistic regression on the model's features sets the weight.

    It is fitted on clean rows and damaged copies of them, which `Sample.severity` tells apart.
    The weight is then lowered until clean images lose next to nothing.
    """

    stored_as = "damage-blend"
    sureness_in_words = "its highest probability, adjusted for how damaged it looks,"

    clean: Calibrator
    damaged: Calibrator
    _: KW_ONLY
    target: str | None = None

    @property
    def method_name(self) -> str:
        return "hpc-shift-aware"

    def for_logits_alone(self) -> Calibrator:
        return self.clean

    def fitted_prior(self) -> Prior | None:
        return self.clean.fitted_prior()

    def fit_sample(self, sample: Sample) -> Self:
        """Each part kept its own guards. What describes the rows of the fit is the clean part's."""
        with self.fitting(sample):
            self.keeps_top_class_, self.absent_ = False, None
            self._fit(sample)
            self.summary_, self.seen_rows_ = self.clean.summary_, self.clean.seen_rows_
            self.findings_ = list(self.clean.findings_)
        return self

    def _fit(self, sample: Sample) -> None:
        if sample.features is None or sample.severity is None or sample.groups is None:
            raise InputError("Only a study of images can fit this blend. Run its pipeline again.")
        features, is_clean = sample.features[:], sample.severity == 0
        self.n_embedding_, self.moments_ = features.shape[1], covariates.moments(features)
        inputs = self._inputs(features).astype(np.float32)
        self.detector_, held_out = _fit_detector(inputs, ~is_clean, sample.groups)
        centred = centre(sample.logits[:][is_clean].astype(float))
        self.offset_ = _boldest_offset(
            *self._parts(centred, features[is_clean]), held_out[is_clean]
        )

    def _inputs(self, features: Array) -> Array:
        """Damage can move a feature either way, so its distance from the mean is an input too."""
        standard = covariates.standardise(features, self.moments_)
        return np.concatenate([standard, np.maximum(standard, -standard)], axis=1)

    def damage_log_odds(self, features: Any) -> Array:
        """Return, as N×1, how much more each image looks like a damaged one than a clean one."""
        found = self._inputs(features) @ self.detector_[:-1] + self.detector_[-1]
        return np.clip(found, -_MOST_EVIDENCE, _MOST_EVIDENCE)

    def sureness(self, confidence: Array, features: Any) -> Array:
        """Divide the odds by the square root of the odds of damage.

        At one probability, damaged images err more than clean ones. So a rule that is strict
        enough for them then costs clean images less review, and gives them smaller sets.
        """
        doubt = (1 - confidence) * np.exp(self.damage_log_odds(features) / 2)
        return confidence / (confidence + doubt)

    def _parts(self, centred: Array, features: Any) -> tuple[Array, Array]:
        clean = self.clean.prediction(centred, None).probs()
        return clean, self.damaged.prediction(centred, features).probs()

    def _forward(self, centred: Array, features: Any) -> Prediction:
        weight = sigmoid(self.damage_log_odds(features) + self.offset_).astype(centred.dtype)
        return Probabilities(_mixed(*self._parts(centred, features), weight))


def _mixed(clean: Array, damaged: Array, weight: Array) -> Array:
    mixed: Array = (1 - weight) * clean + weight * damaged
    return mixed


def _fit_detector(inputs: Array, is_damaged: Array, images: Array) -> tuple[Array, Array]:
    """Return the weights with the bias last, and each row's log-odds from a fit on other images."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GroupKFold, cross_val_predict

    folds = GroupKFold(min(FOLDS, len(np.unique(images))))
    models = [LogisticRegression(C=each, class_weight="balanced") for each in _INVERSE_PENALTIES]
    with warnings.catch_warnings(), one_blas_thread():
        # The weights are close enough by then, and the offset is set on what they give.
        warnings.simplefilter("ignore", ConvergenceWarning)
        scores = [
            cross_val_predict(
                model, inputs, is_damaged, groups=images, cv=folds, method="decision_function"
            )
            for model in models
        ]
        losses = [
            np.logaddexp(0, -x[is_damaged]).mean() + np.logaddexp(0, x[~is_damaged]).mean()
            for x in scores
        ]
        best = int(np.argmin(losses))
        fitted = models[best].fit(inputs, is_damaged)
    return np.append(fitted.coef_, fitted.intercept_)[:, None], scores[best][:, None]


def _boldest_offset(clean: Array, damaged: Array, log_odds: Array) -> float:
    """Return the highest offset at which clean rows lose at most `CLEAN_COST`.

    The loss is taken against the clean part's own probabilities, which are far less noisy than a
    label is.
    """
    most = (1 + CLEAN_COST) * np.sum(clean * -np.log(clean + FLOOR))
    for offset in _OFFSETS:
        mixed = _mixed(clean, damaged, sigmoid(log_odds + offset))
        if np.sum(clean * -np.log(mixed + FLOOR)) <= most:
            break
    return float(offset)
