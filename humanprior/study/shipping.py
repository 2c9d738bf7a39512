"""What is shipped: a calibrator, blended for damage where there are images, and its decisions.

It is made twice. A rehearsal leaves rows and kinds of damage out, and is scored on them. The last
fit sees them all, so no figure may come from it.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fit_summary import summarise
from humanprior.calibrators.methods.temperature import Temperature
from humanprior.core.errors import InputError
from humanprior.core.findings import noting, quietly
from humanprior.core.types import Array
from humanprior.decisions.base import Decision, OtherRows, calibrator_of, decisions_of
from humanprior.decisions.review import ReviewThreshold
from humanprior.decisions.sets import ConformalSets
from humanprior.io.splits import Split
from humanprior.study.damage import Copies, fit_blend, shift_aware
from humanprior.study.experiments import rehearsal
from humanprior.study.experiments.results import Results
from humanprior.study.keys import HPC_NO_VOTES, HPC_SHIFT_AWARE, MethodKey, self_choosing
from humanprior.study.prior_specs import View
from humanprior.study.settings import NEEDS_DAMAGE, Shipping
from humanprior.study.study import Study
from humanprior.study.tuning import Tuned, Variant, calibration_rows, given_prior, variant_of

Fitted = Calibrator | Decision


def _as_it_is(study: Study) -> Calibrator:
    """Return a calibrator that changes nothing: temperature scaling with β = 1."""
    with quietly():
        calibrator = Temperature(target=study.target).fit_sample(study.sample)
    calibrator.beta_, calibrator.seen_rows_ = 1.0, {}
    calibrator.summary_ = vars(summarise(study.sample, calibrator.block_probs))
    return calibrator


def refit(study: Study, variant: Variant | None, rows: Array) -> Calibrator:
    """Fit on these held-out rows, and rebuild the prior from them too.

    With no variant, the raw model is shipped.
    """
    if variant is None:
        return _as_it_is(study)
    seed, name = study.first_seed, variant.prior
    whole = replace(study, splits={seed: Split(rows, rows[:0], rows[:0], rows[:0])})
    if name is not None and name in study.prior_specs:
        view = View(study.whole, seed, rows, study.prior_specs)
        view.prior(name)
        rebuilt = {key: {seed: prior} for key, prior in view.built.items()}
        whole = replace(whole, priors=study.priors | rebuilt)
    prior = None if name is None else given_prior(whole, name, seed)
    return variant.fit(calibration_rows(whole, study.featured, seed), prior)


@dataclass(frozen=True)
class _Maker:
    """Both fits go through here, so that the rehearsal is of what is shipped."""

    tuned: Tuned
    goal: Shipping
    blends: bool
    clean_copies: int

    def calibrator(self, for_clean: Calibrator, rows: Array, copies: Copies | None) -> Calibrator:
        """`rows` are those that `for_clean` was fitted on."""
        if copies is None or not self.blends:
            return for_clean
        clean, for_damaged = self.tuned.study.with_own_features, shift_aware(self.tuned)
        return fit_blend(for_clean, for_damaged, clean, copies.of(rows), self.clean_copies)

    def decided(self, calibrator: Calibrator, of_fit: Array, copies: Copies | None) -> Fitted:
        """Set each promise on the reserved rows and their copies. `of_fit` are the fit's rows."""
        study, goal = self.tuned.study, self.goal
        rows = study.splits[study.first_seed].sides(goal.needs_rows)[1]
        clean = study.with_own_features if calibrator.n_embedding_ else study.sample
        damaged = None if copies is None else copies.of(rows).sample(clean)
        others = OtherRows(damaged, clean.take(of_fit))
        shared: dict[str, Any] = {"target": goal.target or study.target}
        fitted: Fitted = calibrator
        if goal.coverage:
            sets = ConformalSets(fitted, coverage=goal.coverage, per_class=goal.per_class, **shared)
            fitted = sets.fit_sample(clean.take(rows), others)
        if goal.max_error:
            shared |= goal.model_dump(include={"max_error", "confidence", "per_class"})
            fitted = ReviewThreshold(fitted, **shared).fit_sample(clean.take(rows), others)
        if goal.review_share:
            rule = ReviewThreshold(fitted, review_share=goal.review_share, **shared)
            fitted = rule.fit_sample(clean.take(rows))
        return fitted


def with_choice(results: Results, goal: Shipping, has_damage: bool) -> Results:
    """Settle the method where the scored rows may not choose it, or where nothing is gained so."""
    if results.override == HPC_SHIFT_AWARE and not has_damage:
        raise InputError(NEEDS_DAMAGE)
    for_people = results.about.people_without_votes
    if results.override not in (None, HPC_SHIFT_AWARE):
        if for_people and results.assumed_share is None:
            raise InputError(
                f"ship.method is {results.override}, which needs votes to match people. Set it to "
                "null, or set the target to labels."
            )
        return results
    if for_people:
        return replace(results, override=HPC_NO_VOTES, reason="damage" if has_damage else "people")
    if not (has_damage or goal.needs_rows):
        return results
    method = self_choosing(set(results.evaluation.methods["label"]))
    return replace(results, override=method, reason="damage" if has_damage else "promise")


def _rehearse(maker: _Maker, method: MethodKey, copies: Copies | None) -> rehearsal.RehearsalTables:
    study = maker.tuned.study
    fitted = maker.tuned.calibrators(study.first_seed)
    for_clean = fitted[method] or _as_it_is(study)
    rows, _, scored = study.splits[study.first_seed].sides(maker.goal.needs_rows)
    with quietly():
        setups = {rehearsal.SHIPPED: maker.decided(for_clean, rows, None)}
        if copies is not None:
            seen = copies.where(~copies.of_scored_kind)
            setups[rehearsal.CLEAN_ONLY] = setups[rehearsal.SHIPPED]
            blend = maker.calibrator(for_clean, rows, seen)
            setups[rehearsal.SHIPPED] = maker.decided(blend, rows, seen)
    return rehearsal.score(maker.tuned, setups, scored, copies)


def ship(
    tuned: Tuned,
    results: Results,
    goal: Shipping,
    copies: Copies | None = None,
    clean_copies: int = 1,
) -> tuple[Fitted, Results]:
    """Rehearse and fit what the results recommend. Both come back with every finding."""
    study, results = tuned.study, with_choice(results, goal, copies is not None)
    method = results.recommendation.method
    variant = variant_of(method, tuned.variants.values())
    maker = _Maker(tuned, goal, results.recommendation.reason == "damage", clean_copies)
    if goal.needs_rows or copies is not None:
        results = results.plus("rehearsal", _rehearse(maker, method, copies))
    reserved = study.splits[study.first_seed].sides(goal.needs_rows)[1]
    rows = np.setdiff1d(np.arange(len(study.sample)), reserved)
    with noting() as findings:
        calibrator = maker.calibrator(refit(study, variant, rows), rows, copies)
        fitted = maker.decided(calibrator, rows, copies)
    results = replace(results, found_in_fit=findings)
    for part in (*decisions_of(fitted), calibrator_of(fitted, "The shipped file")):
        part.findings_ = results.findings
    return fitted, results
