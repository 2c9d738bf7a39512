"""The calibrator that is shipped. It has seen scored rows, so no figure may come from it."""

from dataclasses import replace
from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.core.types import Array
from humanprior.decisions.review import ReviewThreshold
from humanprior.study.prior_specs import View
from humanprior.study.splits import Split
from humanprior.study.study import Study
from humanprior.study.tuning import Variant, calibration_rows, given_prior


def refit(study: Study, variant: Variant, without: Array | None = None) -> Calibrator:
    """Fit on all held-out rows but `without`, and rebuild the prior from those rows too."""
    seed, rows, name = study.first_seed, np.arange(len(study.sample)), variant.prior
    if without is not None:
        rows = np.setdiff1d(rows, without)
    whole = replace(study, splits={seed: Split(rows, rows[:0], rows[:0])})
    if name is not None and name in study.prior_specs:
        view = View(study.source, seed, rows, study.prior_specs)
        view.prior(name)
        rebuilt = {key: {seed: prior} for key, prior in view.built.items()}
        whole = replace(whole, priors=study.priors | rebuilt)
    prior = None if name is None else given_prior(whole, name, seed)
    return variant.fit(calibration_rows(whole, study.featured, seed), prior)


def refit_for_review(study: Study, variant: Variant, goal: dict[str, Any]) -> ReviewThreshold:
    """The threshold's guarantee needs a plain random draw of rows that the fit has not seen."""
    reserved = study.splits[study.first_seed].conformal
    settings: dict[str, Any] = {"target": study.target, **goal}
    rule = ReviewThreshold(refit(study, variant, reserved), **settings)
    return rule.fit_sample(study.sample.take(reserved))
