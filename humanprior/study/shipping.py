"""The calibrator that is shipped. It has seen scored rows, so no figure may come from it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fit_summary import summarise
from humanprior.calibrators.methods.temperature import Temperature
from humanprior.core.findings import noting, quietly
from humanprior.core.types import Array
from humanprior.decisions.base import calibrator_of
from humanprior.decisions.review import ReviewThreshold
from humanprior.study.experiments.results import Results
from humanprior.study.prior_specs import View
from humanprior.study.settings import Shipping
from humanprior.study.splits import Split
from humanprior.study.study import Study
from humanprior.study.tuning import Variant, calibration_rows, given_prior, variant_of


def _as_it_is(study: Study) -> Calibrator:
    """Return a calibrator that changes nothing: temperature scaling with β = 1."""
    with quietly():
        calibrator = Temperature(target=study.target).fit_sample(study.sample)
    calibrator.beta_, calibrator.seen_rows_ = 1.0, {}
    calibrator.summary_ = vars(summarise(study.sample, calibrator.block_probs))
    return calibrator


def refit(study: Study, variant: Variant | None, without: Array | None = None) -> Calibrator:
    """Fit on all held-out rows but `without`, and rebuild the prior from those rows too.

    With no variant, the raw model is shipped.
    """
    if variant is None:
        return _as_it_is(study)
    seed, rows, name = study.first_seed, np.arange(len(study.sample)), variant.prior
    if without is not None:
        rows = np.setdiff1d(rows, without)
    whole = replace(study, splits={seed: Split(rows, rows[:0], rows[:0])})
    if name is not None and name in study.prior_specs:
        view = View(study.whole, seed, rows, study.prior_specs)
        view.prior(name)
        rebuilt = {key: {seed: prior} for key, prior in view.built.items()}
        whole = replace(whole, priors=study.priors | rebuilt)
    prior = None if name is None else given_prior(whole, name, seed)
    return variant.fit(calibration_rows(whole, study.featured, seed), prior)


def _refit_for_review(study: Study, variant: Variant | None, goal: Shipping) -> ReviewThreshold:
    """The threshold's guarantee needs a plain random draw of rows that the fit has not seen."""
    reserved = study.splits[study.first_seed].conformal
    given = goal.model_dump(exclude_defaults=True, exclude={"method", "anyway"})
    settings: dict[str, Any] = {"target": study.target, **given}
    rule = ReviewThreshold(refit(study, variant, reserved), **settings)
    return rule.fit_sample(study.sample.take(reserved))


def ship(
    study: Study, variants: Iterable[Variant], results: Results, goal: Shipping
) -> tuple[Calibrator | ReviewThreshold, Results]:
    """Fit what the results recommend, with any threshold. Both come back with every finding."""
    variant = variant_of(results.recommendation.method, variants)
    has_threshold = goal.max_error or goal.review_share
    with noting() as findings:
        fitted = _refit_for_review(study, variant, goal) if has_threshold else refit(study, variant)
    results = replace(results, found_in_fit=findings)
    fitted.findings_ = calibrator_of(fitted, "The shipped file").findings_ = results.findings
    return fitted, results
