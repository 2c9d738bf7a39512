"""Our adaptive forms: `softmax(β(x)·z + g(z, C) + z·W + b + f(x)·V) · Cα(x)`."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from humanprior.calibrators.fitting import covariates
from humanprior.calibrators.fitting.adaptive_loss import AtEntries, FormulaInputs
from humanprior.calibrators.fitting.beta import fit_beta
from humanprior.calibrators.fitting.class_bias import bias_ridge
from humanprior.calibrators.fitting.folds import MAX_CELLS, Scorer
from humanprior.calibrators.fitting.linear import (
    add_linear,
    bounded_relative,
    curvature_along,
    few_rows,
    linear_terms,
    scaled_logits,
)
from humanprior.calibrators.fitting.objective import (
    LossAndGradient,
    Objective,
    Term,
    Weights,
    summed_over_blocks,
)
from humanprior.calibrators.fitting.penalised import Penalised
from humanprior.calibrators.fitting.problem import Block, Problem
from humanprior.calibrators.fitting.rules import Mixture
from humanprior.calibrators.fitting.search import search
from humanprior.calibrators.fitting.with_prior import (
    MAX_ACCURACY_DROP,
    SMOOTHING,
    choose_prior,
    default_prior,
)
from humanprior.calibrators.prediction import Prediction, Probabilities
from humanprior.core.blocks import evenly_spaced, join, take_rows
from humanprior.core.errors import InputError, unknown
from humanprior.core.numerics import (
    FLOOR,
    centre,
    row_sum,
    softmax,
    softmax_centred,
    unit_rows,
)
from humanprior.core.types import Array, Target
from humanprior.data.sample import Sample

# Up to this many classes W is a full matrix. Above, it is diagonal.
FEW_CLASSES = 32
_FEATURE_ROLES = ("stack", "shift")


@dataclass(repr=False, eq=False)
class AdaptiveHPC(Penalised):
    """`HPC` with a β and an α for each row. A ridge penalty keeps it near plain `HPC`.

    Features are used if `fit` gets them, and are then needed to predict.

    Parameters
    ----------
    prior : Prior or array of shape (K, K), optional
        By default, `fit` builds one from the votes, or else from the features.
    target : {"votes", "labels"}, optional
        What to fit on. By default, votes where there are any.
    feature_role : {"stack", "shift"}
        "stack" adds a second model's features to the scores, which can change the top class.
        "shift" lets the model's own features set β and α, for corrupted images.
    penalty, feature_penalty : float, optional
        The ridge's strength on the weights of the logits and of the features. By default, cross-
        validation chooses each.
    smoothing : float
        The share ε of each row of the prior that is spread evenly over the classes.
    max_accuracy_drop : float
        How far accuracy on the calibration rows may fall, as a fraction.

    Attributes
    ----------
    alpha_, beta_ : float
        Those of the plain `HPC` that the fit starts from.
    prior_ : Prior
        The smoothed prior, of shape (K, K).
    weights_, penalties_ : dict
        The fitted arrays and the ridge strengths, by name.
    keeps_top_class_ : bool
        Whether the fit met the accuracy limit, so that the model's top class stays on top.

    Examples
    --------
    >>> import humanprior
    >>> logits, votes = [[4.0, 0.0], [0.0, 4.0]] * 5, [[9, 1], [2, 8]] * 5
    >>> calibrator = humanprior.AdaptiveHPC(penalty=1).fit(logits, votes=votes)
    >>> calibrator.predict_proba([[4.0, 0.0], [0.0, 4.0]]).round(2)
    array([[0.9, 0.1],
           [0.2, 0.8]])
    """

    stored_as = "adaptive-hpc"
    streams = True

    prior: Any = None
    _: KW_ONLY
    target: str | None = None
    feature_role: str = "stack"
    penalty: float | None = None
    feature_penalty: float | None = None
    smoothing: float = SMOOTHING
    max_accuracy_drop: float = MAX_ACCURACY_DROP

    @property
    def method_name(self) -> str:
        return "hpc-shift-aware" if self.feature_role == "shift" else "hpc-adaptive"

    def can_replace_prior(self, sample: Sample) -> bool:
        return sample.votes is not None

    def check_settings(self) -> None:
        super().check_settings()
        if self.feature_role not in _FEATURE_ROLES:
            raise unknown("feature_role", self.feature_role, _FEATURE_ROLES)

    def penalty_settings(self, sample: Sample) -> dict[str, float | None]:
        if sample.features is not None:
            return {"feature_penalty": self.feature_penalty, "penalty": self.penalty}
        if self.feature_role == "shift":
            raise InputError(
                "Shift-aware HPC needs the backbone's features. Give them (--features)."
            )
        return {"penalty": self.penalty}

    def _design(self, centred: Array, features: Any) -> FormulaInputs:
        scaled = scaled_logits(centred, self.beta_)
        relative = bounded_relative(scaled)
        inputs = {"logits": covariates.logit_statistics(relative)}
        stacked = None
        if features is not None and self.feature_role == "shift":
            inputs["features"] = features
        elif features is not None:
            stacked = unit_rows(unit_rows(features) - self.moments_["stacked"][0])
            stacked = stacked.astype(centred.dtype)
        standard = {
            name: covariates.standardise(values, self.moments_[name]).astype(centred.dtype)
            for name, values in inputs.items()
        }
        probs = softmax_centred(scaled)
        ties = [np.log(self.prior_.mix(probs) + FLOOR)]
        if self.links_ is not None:
            ties += [probs @ self.links_, relative @ self.links_ / relative.shape[1]]
        return FormulaInputs(scaled, relative, ties, standard, stacked, self.alpha_)

    def predict_with(self, weights: Weights, centred: Array, features: Any) -> Prediction:
        weights = {name: values.astype(centred.dtype) for name, values in weights.items()}
        design = self._design(centred, features)
        factor, alpha = design.dials(weights)
        scores = add_linear(factor * design.scaled, design.relative, weights)
        for tie, weight in zip(design.ties, weights["ties"], strict=True):
            scores = scores + weight * tie
        if design.stacked is not None:
            scores = scores + design.stacked @ weights["stacked"]
        probs = softmax(scores)
        return Probabilities((1 - alpha) * probs + alpha * self.prior_.mix(probs))

    def scorer(self) -> Scorer[Weights]:
        return lambda centred, features, rows, columns: (
            AtEntries(self._design(centred, features), self.prior_, rows, columns).log_probs
        )

    def fit_base(self, sample: Sample, target: Target) -> Objective:
        is_own = self.prior is None and target == "votes"
        prior = default_prior(sample, regroup=True) if is_own else self.prior
        self.prior_ = choose_prior(prior, self.smoothing, sample)
        self.links_ = None if self.prior_.is_sparse else _links(self.prior_.matrix)
        problem = Problem.of(sample, target)
        _, self.alpha_, self.beta_ = search(problem, Mixture(self.prior_), None, None, 1)
        problem.warn_if_odd(self.beta_)
        statistics = join(problem.each(self._statistics))
        self.moments_ = {"logits": covariates.moments(statistics)}
        if sample.features is not None:
            self.n_embedding_ = sample.features.shape[1]
            features = take_rows(
                sample.features, evenly_spaced(len(sample), MAX_CELLS // sample.n_classes)
            )
            self.moments_["features"] = covariates.moments(features)
            self.moments_["stacked"] = covariates.moments(unit_rows(features))

        def prepared(block: Block) -> LossAndGradient:
            features = None if sample.features is None else sample.features[block.span]
            design = self._design(block.logits, features)
            formula = AtEntries(design, self.prior_, block.rows, block.columns)
            return partial(formula.loss_and_gradient, block.weights)

        few = few_rows(sample)
        terms = self._terms(self._design(centre(few.logits[:]).astype(np.float32), few.features))
        # Many weights need a strong penalty, which must not hold back a bias that is plain to see.
        thinned, copies = problem.thinned, self._copies_of_an_image(sample)
        ridge = copies * bias_ridge(thinned, fit_beta(thinned), thinned.n_rows / copies)
        terms["bias"] = replace(terms["bias"], most=ridge)
        return Objective(terms, problem.n_rows, summed_over_blocks(problem, prepared))

    def _copies_of_an_image(self, sample: Sample) -> float:
        """Damaged copies share one label, so together they show a class's bias as one row would."""
        if self.feature_role != "shift" or sample.groups is None:
            return 1.0
        return len(sample) / len(np.unique(sample.groups))

    def _statistics(self, block: Block) -> Array:
        relative = bounded_relative(scaled_logits(block.logits, self.beta_))
        return covariates.logit_statistics(relative)

    def _terms(self, design: FormulaInputs) -> dict[str, Term]:
        k = design.scaled.shape[1]
        parts = ("bias", "matrix" if k <= FEW_CLASSES else "diagonal")
        terms = linear_terms(parts, design.scaled, design.relative)
        start = np.array([0, covariates.lively_offset(self.alpha_)])
        dials = np.array([curvature_along(design.scaled, design.relative), 0.01])
        terms["dials"] = Term((2,), np.array([0.1, 0.001]), dials, None, start)
        terms["dials_logits"] = Term((3, 2), 1, dials)
        of_ties = np.array([curvature_along(design.scaled, tie) for tie in design.ties])
        terms["ties"] = Term(of_ties.shape, 1, of_ties)
        if design.stacked is not None:
            width = design.stacked.shape[1]
            terms["stacked"] = Term((width, k), 0.03, 1 / (k * width), "feature_penalty")
        if "features" in design.covariates:
            width = design.covariates["features"].shape[1]
            terms["dials_features"] = Term((width, 2), width, 3 * dials, "feature_penalty")
        return terms


def _links(prior: Array) -> Array:
    """The log of how often two classes are confused either way, less the row's mean."""
    k = len(prior)
    logs = np.log((prior + prior.T) / 2 + 1e-3 / k, dtype=np.float32)
    np.fill_diagonal(logs, 0)
    logs -= row_sum(logs) / (k - 1)
    np.fill_diagonal(logs, 0)
    return logs
