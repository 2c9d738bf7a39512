"""New scores without labels, and what they imply under each of two assumptions."""

from functools import cached_property

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fit_summary import VERSION, FitSummary, rows_to_read, traits_of
from humanprior.core.numerics import centre, softmax_centred
from humanprior.core.sample import Sample
from humanprior.core.types import Array
from humanprior.errors import InputError, warn
from humanprior.production import shift_tests

NO_SUMMARY = (
    "has no summary of its fitting rows, since an earlier humanprior saved it. monitor and "
    "--adapt need one, so fit it again."
)
# Estimates rest on at most this many scores, so that memory is bounded.
_CELLS, _MOST_ROWS = 2**23, 50_000
_FEW_ROWS = 100
_PSEUDO_ROWS = 10
_ROWS_PER_CLASS = 50
_ROUNDS, _TOLERANCE = 200, 1e-4


def summary_of(calibrator: Calibrator, name: str = "This calibrator") -> FitSummary:
    if not isinstance(calibrator, Calibrator):
        raise InputError(f"calibrator is a {type(calibrator).__name__}. Give a fitted calibrator.")
    calibrator.check_fitted()
    if calibrator.summary_ is None:
        raise InputError(f"{name} {NO_SUMMARY}")
    if calibrator.summary_["version"] > VERSION:
        raise InputError(f"{name} has a summary from a newer humanprior. Upgrade humanprior.")
    return FitSummary(**calibrator.summary_)


class Batch:
    """The rows that are read, with the model's probabilities at its temperature on labels."""

    def __init__(self, summary: FitSummary, sample: Sample) -> None:
        if len(sample) < _FEW_ROWS:
            warn(
                f"{len(sample)} rows are too few to tell a change from chance. "
                f"Give at least {_FEW_ROWS} new rows at once."
            )
        most = min(max(_CELLS // sample.n_classes, _FEW_ROWS), _MOST_ROWS)
        self.summary, self.sample = summary, sample.take(rows_to_read(len(sample), most))
        self.centred = centre(self.sample.logits[:].astype(float))
        self.probs = softmax_centred(summary.beta * self.centred)
        self.mix = summary.mix / summary.mix.sum(dtype=float)
        self.mean = self.probs.mean(axis=0)
        self.traits = traits_of(self.centred)
        self.p_values = shift_tests.p_values(summary, self.traits)
        self.failed_tests = shift_tests.failed(self.p_values)

    def _real_share(self, rows: float) -> float:
        """How much of the gap between the mean prediction and the old mix is beyond the chance
        variation of so many rows.

        This is James and Stein's shrinkage. It keeps a batch that has not changed from being
        adapted to its own noise, above all where there are few rows for each class.
        """
        gap = float(((self.mean - self.mix) ** 2 / self.mix).sum())
        noise = np.vecdot(self.probs, self.probs).mean() * (len(self.mix) - 1)
        chance = float(noise / rows)
        return 1 - chance / gap if gap > chance else 0.0

    def _reweighted_mean(self, weights: Array) -> Array:
        return weights * ((1 / (self.probs @ weights)) @ self.probs) / len(self.probs)

    @cached_property
    def class_mix_weights(self) -> Array:
        """The new mix over the old, by EM (Saerens et al. 2002), if only the mix has changed."""
        rows = len(self.probs)
        # EM magnifies a gap, so the noise of the old mix counts too.
        real = self._real_share(1 / (1 / rows + 1 / self.summary.mix_rows))
        trust = min(real, rows / (rows + _PSEUDO_ROWS))
        mix = self.mix
        for _ in range(_ROUNDS):
            old, mix = mix, trust * self._reweighted_mean(mix / self.mix) + (1 - trust) * self.mix
            if np.abs(mix - old).sum() < _TOLERANCE:
                break
        return mix / self.mix

    @cached_property
    def quality_weights(self) -> Array:
        """Class weights that give the mean prediction the old mix, if that has not changed."""
        wanted = self.mix
        # With no sign of a change, or few rows for each class, forcing the mix would mistake noise
        # for errors.
        if not self.failed_tests or len(self.probs) < _ROWS_PER_CLASS * len(self.mix):
            wanted = self.mean + self._real_share(len(self.probs)) * (self.mix - self.mean)
        weights, pull = np.ones(len(self.mix)), _PSEUDO_ROWS / len(self.probs) * self.mix
        for _ in range(_ROUNDS):
            # The pull keeps the weight finite for a class that the model has ruled out.
            step = (wanted + pull) / (self._reweighted_mean(weights) + pull * weights)
            weights = weights * step
            if wanted @ np.abs(step - 1) < _TOLERANCE:
                break
        return weights

    def confidence_ratio(self, weights: Array) -> float:
        """The mean probability of the model's top class under these weights, over the old one."""
        top = self.centred.argmax(axis=1)
        own = self.probs[np.arange(len(top)), top] * weights[top] / (self.probs @ weights)
        return float(own.mean()) / self.summary.confidence

    def accuracy(self, weights: Array) -> float:
        return min(1.0, self.summary.accuracy * self.confidence_ratio(weights))
