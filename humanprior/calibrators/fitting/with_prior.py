"""What the methods that correct with a prior share: where it comes from, and how it is applied."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from humanprior.calibrators.fitting.beta import fit_beta
from humanprior.calibrators.fitting.problem import Problem
from humanprior.calibrators.fitting.rules import RULES, Rule
from humanprior.calibrators.prediction import Logits, Prediction, Probabilities
from humanprior.core.errors import InputError, unknown
from humanprior.core.findings import quietly
from humanprior.core.types import Array
from humanprior.data import targets
from humanprior.data.sample import Sample
from humanprior.priors.embedding import nearest_others, neighbour_prior, unit_embeddings
from humanprior.priors.human import prior_of_votes
from humanprior.priors.prior import MAX_DENSE_CLASSES, Prior, as_prior

SMOOTHING = 0.01
MAX_ACCURACY_DROP = 0.0025


def default_prior(sample: Sample, *, regroup: bool = False) -> Prior | None:
    """Build a prior from the rows' votes, or else from their features' neighbours."""
    top_k = 15 if sample.n_classes > MAX_DENSE_CLASSES else None
    if sample.votes is not None:
        return prior_of_votes(sample, top_k, regroup=regroup)
    if sample.features is None or len(sample) < 2:
        return None
    k, classes = min(10, len(sample) - 1), sample.classes or sample.n_classes
    if sample.weights is None:
        return neighbour_prior(sample.features, sample.labels, k=k, classes=classes, top_k=top_k)
    labels = sample.true_classes()
    found = nearest_others(unit_embeddings(sample.features, labels), k)
    votes = targets.scale_rows(targets.from_labels(labels, sample.n_classes), sample.weights)
    # Each row's neighbours vote for their own classes, with their own weights.
    return prior_of_votes(replace(sample, votes=sum(votes[n] for n in found.T)), top_k, "neighbour")


@dataclass(frozen=True, repr=False, eq=False)
class PriorRecipe:
    """A prior from calibration rows, which each fold rebuilds from its own training rows.

    `whole` is the prior from all `n_rows`, and is all that a saved calibrator keeps.
    """

    whole: Prior
    n_rows: int
    build: Callable[[Array], Prior]

    def __repr__(self) -> str:
        return repr(self.whole)

    def prior_for(self, sample: Sample) -> Prior:
        if sample.places is None or len(rows := np.unique(sample.places)) == self.n_rows:
            return self.whole
        with quietly():
            return self.build(rows)

    def to_stored(self) -> tuple[str, dict[str, Any]]:
        return self.whole.to_stored()


def choose_prior(given: Any, smoothing: float, sample: Sample) -> Prior:
    """Return the given prior, or else the default one, smoothed and in the sample's classes."""
    prior = default_prior(sample) if given is None else given
    if isinstance(prior, PriorRecipe):
        prior = prior.prior_for(sample)
    if prior is None:
        raise InputError(
            "This method needs a prior. Give one (--prior), or votes or features to build it "
            "from (--votes, --features). With labels alone, use --method auto or temperature, "
            "or hpc-no-votes to match people."
        )
    return as_prior(prior, sample.n_classes, sample.classes).smooth(smoothing)


def check_rule(name: str) -> None:
    if name not in tuple(RULES):
        raise unknown("rule", name, RULES)


def warn_of_odd_beta(problem: Problem, rule: str, beta: float) -> None:
    # The product rule sharpens by itself, so its β can be tiny for a sound model.
    problem.warn_if_odd(fit_beta(problem) if rule == "product" else beta)


def apply_rule(rule: Rule, centred: Array, alpha: Any, beta: float) -> Prediction:
    values = rule.apply(centred, alpha, beta)
    return Logits(values) if rule.gives_logits else Probabilities(values)
