"""A prior from calibration rows, in a form that cross-validation can rebuild in each fold."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from humanprior.calibrators.fitting.with_prior import PriorRecipe
from humanprior.core.types import Array
from humanprior.priors.prior import Prior
from humanprior.study.prior_specs import PriorSpec, View
from humanprior.study.source import Source
from humanprior.study.study import Study


@dataclass(frozen=True)
class _Builder:
    """Its `source` holds the calibration rows alone, so no scored row is within its reach."""

    name: str
    seed: int
    source: Source
    specs: Mapping[str, PriorSpec]
    fixed: Mapping[str, Prior]

    def __call__(self, rows: Array) -> Prior:
        return View(self.source, self.seed, rows, self.specs, dict(self.fixed)).prior(self.name)


def recipe_for(study: Study, name: str, seed: int) -> PriorRecipe:
    whole, rows, specs = study.source, study.splits[seed].calibration, study.prior_specs
    arrays, fixed = {}, {}
    for part in {name, getattr(specs[name], "of", name)}:
        if not specs[part].reads_calibration_rows(whole):
            fixed[part] = study.priors[part][seed]
        elif encoder := getattr(specs[part], "encoder", None):
            arrays[encoder, "test_features"] = np.asarray(
                whole.arrays(encoder, "test_features")[rows]
            )
            arrays[encoder, "class_embeddings"] = whole.arrays(encoder, "class_embeddings")
    source = Source(
        whole.classes,
        whole.labels[rows],
        None if whole.votes is None else whole.votes[rows],
        lambda model, array: arrays.get((model, array)),
        answers=whole.answers and whole.answers.take(rows),
    )
    build = _Builder(name, seed, source, specs, fixed)
    return PriorRecipe(study.priors[name][seed], len(rows), build)
