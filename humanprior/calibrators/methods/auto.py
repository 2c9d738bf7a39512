"""Compare calibrators by cross-validation, and average those that the rows cannot tell apart.

On few rows the winner is largely luck, and an average is safer than any one choice. With more
rows the others fall clearly behind, and the winner is left alone.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fitting.folds import Fold, held_out_losses, make_folds, rows_in_memory
from humanprior.calibrators.fitting.penalised import cross_validate
from humanprior.calibrators.fitting.problem import Problem
from humanprior.calibrators.fitting.with_prior import (
    MAX_ACCURACY_DROP,
    SMOOTHING,
    choose_prior,
)
from humanprior.calibrators.methods.adaptive import AdaptiveHPC
from humanprior.calibrators.methods.constant import Constant
from humanprior.calibrators.methods.hpc import HPC
from humanprior.calibrators.methods.ordered_logit import OrderedLogit
from humanprior.calibrators.methods.platt import Platt
from humanprior.calibrators.methods.scaling import LinearScaling
from humanprior.calibrators.methods.temperature import Temperature
from humanprior.calibrators.methods.temperature_bias import TemperatureBias
from humanprior.calibrators.methods.verdict_table import VerdictTable
from humanprior.calibrators.prediction import Prediction, Probabilities
from humanprior.core.findings import quietly
from humanprior.core.progress import counting_passes
from humanprior.core.types import Array
from humanprior.data.sample import Sample
from humanprior.priors.controls import control_prior
from humanprior.priors.prior import Prior

# With fewer rows than this, cross-validation is too noisy to tell the forms apart.
ROWS_TO_COMPARE = 20
# A candidate displaces an earlier one only if it wins by this many standard errors.
_MARGIN = 0.5
# A candidate's weight halves each time that it trails the winner by so many standard errors.
_HALVING, _LEAST_WEIGHT = 0.7, 0.1
# The method that is made for a kind of target weighs as much as the six others together.
_SPECIAL_WEIGHT = 6.0
# The adaptive form has the terms of the linear forms, so these are only tried where they are cheap.
_LINEAR_CLASSES, _LINEAR_CELLS = 128, 2**17


@dataclass(frozen=True)
class _Candidate:
    name: str
    calibrator: Calibrator
    uses_features: bool
    losses: Array
    # Whether its penalty was chosen on the same held-out rows, which flatters its losses.
    is_tuned: bool = False

    @property
    def needs_features(self) -> bool:
        """Whether it needs them to predict, and not only to build its prior."""
        return self.uses_features and isinstance(self.calibrator, AdaptiveHPC)

    @property
    def prior_weight(self) -> float:
        return _SPECIAL_WEIGHT if isinstance(self.calibrator, OrderedLogit | Platt) else 1.0

    def fit(self, sample: Sample) -> Calibrator:
        return self.calibrator.fit_inner(_view(sample, self.uses_features), check_class_mix=False)


def _view(sample: Sample, with_features: bool) -> Sample:
    return sample if with_features else replace(sample, features=None)


@dataclass(repr=False, eq=False)
class Auto(Calibrator):
    """Choose among `HPC`, `AdaptiveHPC` and the scaling methods by cross-validation.

    Methods that are not clearly behind the winner are averaged with it. For ordered grades an
    ordered logit is tried too, and for a yes-or-no question Platt scaling.
    If `fit` gets features, they are tried as conditions that set β and α, and stacked. If either
    wins, they are needed to predict.

    Parameters
    ----------
    prior : Prior or array of shape (K, K), optional
        By default, `fit` builds one from the votes, or else from the features.
    target : {"votes", "labels"}, optional
        What to fit on. By default, votes where there are any.
    smoothing : float
        The share ε of each row of the prior that is spread evenly over the classes.
    max_accuracy_drop : float
        How far accuracy on the calibration rows may fall, as a fraction.

    Attributes
    ----------
    chosen_ : Calibrator
        The winner, fitted on all rows.
    choice_, reason_ : str
        Its name, and why it was chosen.
    runners_up_ : list of Calibrator
        The methods that are averaged with the winner, if any.
    shares_ : dict
        Each method's share of the average, the winner's first.
    losses_ : dict
        Each candidate's cross-validated NLL.

    Examples
    --------
    >>> import humanprior
    >>> logits, votes = [[4.0, 0.0], [0.0, 4.0]] * 5, [[9, 1], [2, 8]] * 5
    >>> calibrator = humanprior.Auto().fit(logits, votes=votes)
    >>> calibrator.choice_, calibrator.reason_
    ('temperature', '10 rows are too few to compare methods.')
    """

    stored_as = "auto"

    prior: Any = None
    _: KW_ONLY
    target: str | None = None
    smoothing: float = SMOOTHING
    max_accuracy_drop: float = MAX_ACCURACY_DROP

    def _settings(self, prior: Any) -> dict[str, Any]:
        return self.get_params(deep=False) | {"prior": prior, "target": self.target_}

    def can_replace_prior(self, sample: Sample) -> bool:
        return True

    def fitted_prior(self) -> Prior | None:
        priors = (each.fitted_prior() for each in (self.chosen_, *self.runners_up_))
        return next((prior for prior in priors if prior is not None), None)

    def _remark(self, code: str, note: str) -> None:
        super()._remark(code, note)
        self.reason_ += f" {note}"

    def _plain(self, name: str, calibrator: Calibrator, folds: Sequence[Fold]) -> _Candidate:
        trials = (calibrator.clone().fit_trial(train, check_class_mix=False) for train, _ in folds)
        fitted = [trial.prediction for trial in trials]
        return _Candidate(name, calibrator, True, held_out_losses(fitted, folds, self.target_))

    def _linear(self, folds: Sequence[Fold]) -> list[_Candidate]:
        dirichlet = LinearScaling("dirichlet", target=self.target_)
        penalties, losses = cross_validate(dirichlet, folds, self.target_)
        return [
            self._plain("temperature-bias", TemperatureBias(target=self.target_), folds),
            _Candidate("dirichlet", dirichlet.set_params(**penalties), False, losses, True),
            self._plain("constant", Constant(target=self.target_), folds),
        ]

    def _adaptive(
        self, prior: Any, folds: Sequence[Fold], role: str | None, penalty: float | None
    ) -> _Candidate:
        """The adaptive form, with the features in that role or else without them."""
        with_features, settings = role is not None, self._settings(prior)
        calibrator = AdaptiveHPC(**settings, feature_role=role or "stack", penalty=penalty)
        seen = [(_view(train, with_features), _view(held, with_features)) for train, held in folds]
        penalties, losses = cross_validate(calibrator, seen, self.target_)
        name = "hpc-adaptive with features" if role == "stack" else calibrator.method_name
        return _Candidate(name, calibrator.set_params(**penalties), with_features, losses, True)

    def _candidates(self, sample: Sample, given: Any) -> list[_Candidate]:
        """The methods to compare, in order of preference.

        Of the general ones `hpc` comes first, because it includes temperature scaling and fits
        only one more value.
        """
        folds = make_folds(sample)
        priors = {} if given is None else {"hpc": given}
        if sample.votes is not None:
            priors["hpc with the votes' prior" if priors else "hpc"] = None
        elif not priors and sample.features is not None:
            priors["hpc"] = None
        plain = [self._plain(name, HPC(**self._settings(p)), folds) for name, p in priors.items()]
        candidates = [*plain, self._plain("temperature", Temperature(target=self.target_), folds)]
        if sample.ordered or sample.is_yes_no:
            special = (OrderedLogit if sample.ordered else Platt)(target=self.target_)
            candidates.insert(0, self._plain(special.method_name, special, folds))
        if sample.judges:
            candidates.append(
                self._plain("verdict-table", VerdictTable(target=self.target_), folds)
            )
        if sample.n_classes <= _LINEAR_CLASSES and len(sample) * sample.n_classes <= _LINEAR_CELLS:
            candidates += self._linear(folds)
        prior = priors[_winner(plain).name] if plain else control_prior("uniform", sample.n_classes)
        # A prior from neighbours needs features that the form from logits alone is not shown.
        from_features = prior is None and sample.votes is None
        alone = control_prior("uniform", sample.n_classes) if from_features else prior
        candidates.append(self._adaptive(alone, folds, None, None))
        if sample.features is not None:
            penalty = candidates[-1].calibrator.get_params()["penalty"]
            candidates += [self._adaptive(prior, folds, r, penalty) for r in ("shift", "stack")]
        return candidates

    @counting_passes()
    def _fit(self, whole: Sample) -> None:
        if self.prior is not None:
            # Refuses a bad prior, even if no candidate would use it.
            choose_prior(self.prior, self.smoothing, whole)
        given, (sample, count) = self.prior, rows_in_memory(whole, self.target_)
        self.losses_: dict[str, float] = {}
        close: list[tuple[_Candidate, float]] = []
        problem = Problem.of(sample, self.target_)
        if sample.is_yes_no and (problem.has_few_disagreements or len(sample) < ROWS_TO_COMPARE):
            best = _Candidate("platt", Platt(target=self.target_), False, np.empty(0))
            self.reason_ = "Too few answers disagree with the model to compare methods."
        elif problem.has_few_disagreements:
            # The smoothed identity adds only a floor to temperature scaling.
            prior = control_prior("identity", sample.n_classes) if given is None else given
            name = "hpc with the identity prior" if given is None else "hpc"
            best = _Candidate(name, HPC(**self._settings(prior)), False, np.empty(0))
            self.reason_ = "Too few labels or votes disagree with the model to compare methods."
        elif len(sample) < ROWS_TO_COMPARE:
            best = _Candidate("temperature", Temperature(target=self.target_), False, np.empty(0))
            self.reason_ = f"{len(sample)} rows are too few to compare methods."
        else:
            candidates = self._candidates(sample, given)
            # As in Akaike's criterion, a tuned value costs one nat, which votes share out.
            cost = float(np.mean(1 / problem.n_votes)) / len(sample)
            charged = [replace(c, losses=c.losses + cost * c.is_tuned) for c in candidates]
            # The constant can lead the average, but `chosen_` always says what the model is worth.
            best = _winner([c for c in charged if not isinstance(c.calibrator, Constant)])
            close = _runners_up(best, charged)
            self.losses_ = {c.name: float(c.losses.mean()) for c in candidates}
            self.reason_ = _reason(best.name, self.losses_, len(sample))
        self.choice_ = best.name
        final = whole if count > len(sample) else sample
        self.chosen_ = best.fit(final)
        with quietly():
            self.runners_up_ = [candidate.fit(final) for candidate, _ in close]
        weights = {best.name: 1.0} | {candidate.name: weight for candidate, weight in close}
        self.shares_ = {name: weight / sum(weights.values()) for name, weight in weights.items()}
        if close:
            shares = ", ".join(f"{name} {share:.0%}" for name, share in self.shares_.items())
            self.reason_ += f" Others are close, so the result is an average: {shares}."
        self.n_embedding_ = self.chosen_.n_embedding_
        # These keep the accuracy limit by themselves, but an average need not.
        is_safe = isinstance(self.chosen_, HPC | AdaptiveHPC | Temperature)
        self.enforces_accuracy_limit = is_safe and not close

    def _forward(self, centred: Array, features: Any) -> Prediction:
        if not self.runners_up_:
            return self.chosen_.prediction(centred, features)
        parts = zip((self.chosen_, *self.runners_up_), self.shares_.values(), strict=True)
        first, *rest = (share * each.prediction(centred, features).probs() for each, share in parts)
        return Probabilities(sum(rest, first))


def _lead(candidate: _Candidate, other: _Candidate) -> float:
    """Return by how many standard errors the candidate's held-out loss is below the other's."""
    gains = other.losses - candidate.losses
    return float((gains.mean() - 1e-5) / (gains.std() / np.sqrt(len(gains)) + 1e-12))


def _runners_up(
    best: _Candidate, candidates: Sequence[_Candidate]
) -> list[tuple[_Candidate, float]]:
    """Return the candidates close to the winner, with weights where the winner's is 1.

    Only a winner can make features necessary, since they cost the user a second model.
    """
    leader = _winner(candidates)

    def weight(candidate: _Candidate) -> float:
        lag = 0 if candidate is leader else max(-_lead(candidate, leader), 0)
        return float(candidate.prior_weight * 0.5 ** (lag / _HALVING))

    others = [c for c in candidates if c is not best and c.needs_features <= best.needs_features]
    unit = max(weight(best), _LEAST_WEIGHT)
    return [(c, weight(c) / unit) for c in others if weight(c) >= _LEAST_WEIGHT]


def _winner(candidates: Sequence[_Candidate]) -> _Candidate:
    best = candidates[0]
    for candidate in candidates[1:]:
        if _lead(candidate, best) > _MARGIN:
            best = candidate
    return best


def _reason(choice: str, losses: dict[str, float], rows: int) -> str:
    figures = ", ".join(f"{name} {loss:.4f}" for name, loss in losses.items())
    lowest = losses[choice] == min(losses.values())
    why = "It has the lowest" if lowest else "No other form is clearly better in"
    return f"{why} cross-validated NLL on {rows:,} rows: {figures}."
