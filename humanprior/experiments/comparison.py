"""The pipeline's study and experiments, from one model's outputs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from humanprior.core.answers import Answers
from humanprior.core.names import numbered
from humanprior.core.numerics import centre, relative_logits
from humanprior.core.sample import Sample
from humanprior.core.types import Target
from humanprior.experiments.claims import claims
from humanprior.experiments.conformal import conformal
from humanprior.experiments.details import details, group_members
from humanprior.experiments.examples import examples
from humanprior.experiments.main_results import main_results
from humanprior.experiments.prior_specs import AnyPrior, Evidence, PriorSpec, build_priors
from humanprior.experiments.specs import Conformal, Splitting, Sweeps, Theory, Timing, Tuning
from humanprior.experiments.splits import make_splits
from humanprior.experiments.study import Study
from humanprior.experiments.sweeps import sweeps
from humanprior.experiments.theory import theory
from humanprior.experiments.timing import timing
from humanprior.experiments.tuning import Tuned, plan, tune
from humanprior.io.settings import validate
from humanprior.io.tables import Tables
from humanprior.priors.prior import Prior, check_dense_size

BACKBONE = "model"
SECTIONS = {
    "split": Splitting,
    "tune": Tuning,
    "sweeps": Sweeps,
    "conformal": Conformal,
    "theory": Theory,
    "timing": Timing,
}
# Above this many classes these methods take many minutes, as in the ImageNet presets.
_MANY_CLASSES = 200
_SLOW = (
    "matrix",
    "dirichlet",
    "hpc-geometric",
    "hpc-product",
    "hpc-entropy-gate",
    "hpc-disagreement-gate",
    "hpc-learned-alpha",
)


def _prior_specs(sample: Sample) -> dict[str, PriorSpec]:
    """What the calibration rows allow, best first. The logits are an embedding of last resort."""
    specs: dict[str, Any] = {} if sample.votes is None else {"human": {"kind": "human"}}
    if sample.features is not None:
        specs |= {kind: {"kind": kind, "encoder": "features"} for kind in ("neighbour", "centroid")}
    specs["logit-centroid"] = {"kind": "centroid", "encoder": "logits"}
    return validate(dict[str, AnyPrior], specs, "The priors")


def compare(
    name: str,
    sample: Sample,
    prior: Prior | None,
    target: Target,
    share: float,
    params: Mapping[str, Any],
    answers: Answers | None = None,
) -> Tables:
    sample = sample.take(np.arange(len(sample)))
    check_dense_size(sample.n_classes)
    settings = {
        key: validate(kind, params.get(key), "The params", key) for key, kind in SECTIONS.items()
    }
    splitting, specs = settings["split"], _prior_specs(sample)
    splits = make_splits(sample.answers(), splitting.seeds, share, splitting.conformal_share)
    embeddings = {"features": sample.features, "logits": relative_logits(centre(sample.logits[:]))}
    evidence = Evidence(
        sample.classes or numbered(sample.n_classes),
        sample.answers(),
        sample.votes,
        lambda model, array: embeddings[model] if array == "test_features" else None,
        answers=answers,
    )
    priors = (
        {}
        if prior is None
        else {
            "given": dict.fromkeys(
                splits, prior._in_order(np.arange(prior.n_classes), "given", prior.classes)
            )
        }
    )
    priors |= build_priors(specs, evidence, splits)
    proxy = next(key for key in priors if key not in ("given", "human"))
    study = Study(name, {BACKBONE: sample}, splits, target, priors, next(iter(priors)), proxy)
    variants, left_out = plan(
        study, settings["tune"], _SLOW if sample.n_classes > _MANY_CLASSES else ()
    )
    tuned = Tuned(study, {v.label: v for v in variants}, left_out, tune(study, variants))
    groups = validate(dict[str, list[str]], params.get("groups", {}), "The params", "groups")
    tables = {
        **main_results(tuned),
        **details(tuned, group_members(groups, study.classes)),
        **sweeps(tuned, settings["sweeps"], specs, evidence),
        **conformal(tuned, settings["conformal"]),
        **examples(tuned),
        **theory(tuned, settings["theory"]),
        **timing(settings["timing"], sample.n_classes, {}),
    }
    return tables | claims(tables)
