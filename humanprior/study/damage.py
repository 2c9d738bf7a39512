"""Damaged copies of a study's rows, and the calibrator that is fitted on them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.methods.adaptive import AdaptiveHPC
from humanprior.calibrators.methods.damage_blend import DamageBlend
from humanprior.core.types import Array
from humanprior.data.sample import Sample
from humanprior.priors.controls import control_prior
from humanprior.study.keys import HPC
from humanprior.study.tuning import Tuned


@dataclass(frozen=True)
class Copies:
    """A backbone's outputs on damaged copies. They are only ever chosen by their originals' rows,
    so that each stays on its original's side of a split.
    """

    originals: Array
    severity: Array
    # Whether a copy's kind of damage is one of those that are kept for scoring.
    of_scored_kind: Array
    logits: Array
    features: Array

    def where(self, is_wanted: Array) -> "Copies":
        return Copies(**{name: values[is_wanted] for name, values in vars(self).items()})

    def of(self, rows: Array) -> "Copies":
        return self.where(np.isin(self.originals, rows))

    def with_originals(self, clean: Sample, times: int) -> "Copies":
        """Add each original, with a severity of 0."""
        rows = np.tile(np.unique(self.originals), times)
        own: Any = clean.take(rows)
        added = (rows, np.zeros_like(rows), np.zeros(len(rows), bool), own.logits, own.features)
        return Copies(*map(np.concatenate, zip(added, vars(self).values(), strict=True)))

    def sample(self, clean: Sample) -> Sample:
        """Give each copy its original's label, votes and group."""
        rows = clean.take(self.originals)
        groups = self.originals if rows.groups is None else rows.groups
        return replace(
            rows, logits=self.logits, features=self.features, severity=self.severity, groups=groups
        )


def shift_aware(tuned: Tuned) -> AdaptiveHPC:
    """Return an unfitted HPC whose β and α follow the features, with the settings of `hpc`.

    With votes it builds its own prior. Any other comes from clean images, so a uniform one stands
    in for it.
    """
    study, known = tuned.study, AdaptiveHPC().get_params()
    shared = {k: v for k, v in tuned.variants[HPC].settings.items() if k in known}
    prior = None if study.target == "votes" else control_prior("uniform", study.sample.n_classes)
    return AdaptiveHPC(prior, target=study.target, feature_role="shift", **shared)


def fit_blend(
    for_clean: Calibrator,
    for_damaged: AdaptiveHPC,
    clean: Sample,
    copies: Copies,
    clean_copies: int,
) -> DamageBlend:
    """Fit `for_damaged` on the copies, and blend it with `for_clean`, which is fitted already.

    `clean` holds every row of the study, with the backbone's own features.
    """
    # Its warnings would repeat those of `for_clean`, whose rows and targets it shares.
    fitted = for_damaged.fit_trial(copies.with_originals(clean, clean_copies).sample(clean))
    blend = DamageBlend(for_clean, fitted, target=fitted.target_)
    return blend.fit_sample(copies.with_originals(clean, 1).sample(clean))
