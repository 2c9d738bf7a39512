"""The base class of the built-in methods, which guards them against awkward calibration rows."""

from contextvars import ContextVar
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fitting import class_mix
from humanprior.calibrators.fitting.beta import fit_beta
from humanprior.calibrators.fitting.problem import Problem
from humanprior.calibrators.prediction import Prediction, levelled
from humanprior.core.types import Array
from humanprior.data.sample import Sample
from humanprior.errors import InputError, listing, warn, warning_as

# How many fits are under way on this thread. The outermost alone minds the class mix.
_depth = ContextVar("depth", default=0)


class GuardedCalibrator(Calibrator):
    """A subclass writes `_fit_formula` and `_formula`, and the guards go around them."""

    # Whether the method can favour one class over another, and so can learn the rows' mix.
    learns_classes: ClassVar[bool] = True

    # These are stored only where a guard acts, so files from before the guards mean the same.
    keeps_top_class_: bool = False
    absent_: Array | None = None
    absent_beta_: float

    @property
    def method_name(self) -> str:
        """The name that the command and the docs use."""
        return self.stored_as

    def _spares_absent_classes(self) -> bool:
        """Whether classes without rows are left to temperature scaling."""
        return False

    def _fit_formula(self, sample: Sample) -> None:
        raise NotImplementedError

    def _formula(self, centred: Array, features: Any) -> Prediction:
        raise NotImplementedError

    def _breaks_accuracy_limit(self, sample: Sample) -> bool:
        return False

    def _remark(self, note: str) -> None:
        warn(note)

    def fit_sample(self, sample: Sample) -> Self:
        token = _depth.set(_depth.get() + 1)
        try:
            with warning_as(self.method_name):
                return super().fit_sample(sample)
        finally:
            _depth.reset(token)

    def _fit(self, sample: Sample) -> None:
        sample = _counted_rows(sample)
        minds_mix = self.learns_classes and _depth.get() == 1
        absent = class_mix.absent_classes(sample) if minds_mix else None
        if absent is None:
            self._fit_formula(sample)
        else:
            self._fit_without(absent, sample)
        if self._breaks_accuracy_limit(sample):
            self.keeps_top_class_ = True
        # Weights are how a user states the mix.
        if minds_mix and sample.weights is None:
            note = class_mix.note_on_mix(self.prediction, sample, self.target_)
            if note:
                self._remark(note)

    def _fit_without(self, absent: Array, sample: Sample) -> None:
        if self._spares_absent_classes():
            self.absent_ = np.flatnonzero(absent)
            self.absent_beta_ = fit_beta(Problem.of(sample, self.target_).with_pseudo_vote())
            self._fit_formula(class_mix.among_present(sample, absent))
            effect = "They keep the probabilities of temperature scaling. Add rows of every class."
        else:
            self._fit_formula(sample)
            effect = "This method can learn to rule them out. Add rows of every class, or use auto."
        self._remark(
            f"These rows lack {absent.sum():,} of the {len(absent):,} classes "
            f"({listing(self.classes_[absent])}). {effect}"
        )

    def _forward(self, centred: Array, features: Any) -> Prediction:
        if self.absent_ is None:
            prediction = self._formula(centred, features)
        else:
            absent = np.isin(np.arange(centred.shape[1]), self.absent_)
            present = self._formula(class_mix.masking(centred, absent), features)
            prediction = class_mix.with_absent(present, self.absent_beta_ * centred, absent)
        return levelled(prediction, centred) if self.keeps_top_class_ else prediction


def _counted_rows(sample: Sample) -> Sample:
    """Without rows of weight 0, and with a mean weight of 1, so that only ratios matter."""
    if sample.weights is None:
        return sample
    weights = np.asarray(sample.weights, float)
    counted = np.flatnonzero(weights)
    if not counted.size:
        raise InputError("Every row has a weight of 0. Give some rows a positive weight.")
    sample = replace(sample, weights=weights / weights[counted].mean())
    return sample if len(counted) == len(sample) else sample.take(counted)
