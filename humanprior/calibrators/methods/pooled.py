"""Second opinions: pool several models' scores, and calibrate the pool."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fitting.folds import usable_rows
from humanprior.calibrators.fitting.linear import LOWEST
from humanprior.calibrators.fitting.with_prior import MAX_ACCURACY_DROP, SMOOTHING
from humanprior.calibrators.methods.catalogue import SINGLE_MODEL
from humanprior.calibrators.methods.temperature import Temperature
from humanprior.calibrators.prediction import Prediction
from humanprior.core.errors import InputError, unknown
from humanprior.core.numerics import MASKED, MASKED_BELOW, centre, log_softmax
from humanprior.core.types import Array
from humanprior.data import targets
from humanprior.data.sample import Sample
from humanprior.priors.prior import Prior


@dataclass(repr=False, eq=False)
class Pooled(Calibrator):
    """An ensemble: a weighted sum of several models' logits, and a calibrator on top of it.

    Give the other models' scores as `opinions`, in the same order whenever it is used. Without
    any, it is the inner calibrator alone.

    Parameters
    ----------
    prior : Prior or array of shape (K, K), optional
        For the inner calibrator, if that takes one.
    inner : str
        The method that calibrates the pool.
    target : {"votes", "labels"}, optional
        What to fit on. By default, votes where there are any.
    smoothing : float
        The share ε of each row of the prior that is spread evenly over the classes.
    max_accuracy_drop : float
        How far the inner calibrator may lower the pool's accuracy, as a fraction.

    Attributes
    ----------
    weights_ : array of shape (M,)
        Each member's weight, once it has its own temperature. The main model comes first.
    members_ : list of dict
        Each member's `name`, inverse temperature `beta`, and its own `nll` and `accuracy` at that
        temperature, on the fitting rows.
    inner_ : Calibrator
        The inner calibrator, fitted on the pool.

    Examples
    --------
    >>> import humanprior
    >>> first, second = [[0.5, 0.0]] * 8, [[2.0, 0.0]] * 4 + [[0.0, 2.0]] * 4
    >>> labels = [0, 0, 0, 0, 0, 1, 1, 1]
    >>> pool = humanprior.Pooled(inner="temperature").fit(first, labels, opinions=[second])
    >>> pool.predict([[0.5, 0.0]], opinions=[[[0.0, 2.0]]]).tolist()
    [1]
    """

    stored_as = "pooled"
    # The inner calibrator guards the classes, on the pool.
    learns_classes = False
    # The accuracy limit is the inner calibrator's, since pooling changes accuracy.
    enforces_accuracy_limit = True

    prior: Any = None
    _: KW_ONLY
    inner: str = "auto"
    target: str | None = None
    smoothing: float = SMOOTHING
    max_accuracy_drop: float = MAX_ACCURACY_DROP

    def _new_inner(self) -> Calibrator:
        if not isinstance(self.inner, str) or self.inner == self.stored_as:
            raise InputError(f"inner is {self.inner!r}. Name another method, such as 'auto'.")
        if self.inner not in SINGLE_MODEL:
            raise unknown("method", self.inner, SINGLE_MODEL)
        method = SINGLE_MODEL[self.inner]
        known = method.build().get_params()
        if self.prior is not None and "prior" not in known:
            raise InputError(f"{self.inner} uses no prior. Leave it out, or change inner.")
        return method.build(**{k: v for k, v in self.get_params().items() if k in known})

    def can_replace_prior(self, sample: Sample) -> bool:
        return self._new_inner().can_replace_prior(sample)

    @property
    def weighs_prior(self) -> bool:  # type: ignore[override]
        return self._new_inner().weighs_prior

    def fitted_prior(self) -> Prior | None:
        return self.inner_.fitted_prior()

    def check_settings(self) -> None:
        self._new_inner()

    def _fit(self, sample: Sample) -> None:
        self.n_opinions_ = len(sample.opinions)
        self.members_: list[dict[str, Any]] = []
        self.weights_ = np.ones(1)
        if sample.opinions:
            sample = self._fit_pool(usable_rows(sample, self.target_))
        self.inner_ = self._new_inner().fit_inner(sample, check_class_mix=True)
        self.n_embedding_ = self.inner_.n_embedding_

    def _fit_pool(self, sample: Sample) -> Sample:
        """Set the members and their weights, and return the sample with the pool's logits."""
        alone = replace(sample, opinions=(), opinion_names=())
        each = [centre(z[:].astype(np.float64)) for z in (sample.logits, *sample.opinions)]
        counts = np.ones(len(sample)) if sample.weights is None else sample.weights
        counts = counts / counts.sum()
        wanted = targets.scale_rows(sample.distribution(self.target_), counts).toarray()
        scaled = []
        for name, centred in zip(("main model", *sample.opinion_names), each, strict=True):
            # A useless member only gets a low weight, and no warning.
            own = Temperature(target=self.target_).fit_trial(replace(alone, logits=centred))
            scaled.append(_bounded(centred, own.beta_))
            nll = -np.vdot(wanted, log_softmax(scaled[-1]))
            accuracy = counts @ (centred.argmax(axis=1) == sample.true_classes())
            self.members_.append(
                {"name": name, "beta": own.beta_, "nll": float(nll), "accuracy": float(accuracy)}
            )
        self.weights_ = _best_weights(np.stack(scaled), wanted)
        pool = self._pool(each)
        return replace(alone, logits=np.where(pool > MASKED_BELOW, pool, -np.inf))

    def _pool(self, each: list[Array]) -> Array:
        """Centred logits of the pool. Only the main model can mask a class."""
        total: Any = 0.0
        for centred, member, weight in zip(each, self.members_, self.weights_, strict=True):
            total = total + float(weight) * _bounded(centred, member["beta"])
        return centre(np.where(each[0] > MASKED_BELOW, total, MASKED))

    def _forward(self, centred: Array, features: Any) -> Prediction:
        if not self.members_:
            return self.inner_.prediction(centred, features)
        opinions, features = self.split_opinions(features)
        pool = self._pool([centred, *map(centre, opinions)]).astype(centred.dtype)
        return self.inner_.prediction(pool, features)


def _bounded(centred: Array, beta: float) -> Array:
    """With a floor, so that no member can veto a class."""
    bounded: Array = beta * np.maximum(centred, LOWEST / beta)
    return bounded


def _best_weights(scaled: Array, wanted: Array) -> Array:
    """The weights, none negative, with the lowest NLL. `scaled` is M×N×K, and `wanted` sums to 1.

    A pull toward equal weights, worth about one row, keeps them finite on rows with no errors.
    """
    from scipy.optimize import minimize

    equal, pull = np.full(len(scaled), 1 / len(scaled)), 1 / len(wanted)
    counts = wanted.sum(axis=1, keepdims=True)

    def loss(weights: Array) -> tuple[float, Array]:
        log_probs, away = log_softmax(np.tensordot(weights, scaled, 1)), weights - equal
        slope = np.tensordot(scaled, counts * np.exp(log_probs) - wanted, 2)
        return float(pull * away @ away / 2 - np.vdot(wanted, log_probs)), slope + pull * away

    bounds = [(0, None)] * len(scaled)
    found: Array = minimize(loss, equal, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12).x
    return found
