"""The pipeline's study and experiments, from one model's outputs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from humanprior.core.names import numbered
from humanprior.core.numerics import centre, relative_logits
from humanprior.core.sample import Sample
from humanprior.core.types import Target
from humanprior.experiments.details import details
from humanprior.experiments.main_results import main_results
from humanprior.experiments.prior_specs import AnyPrior, Evidence, PriorSpec, build_priors
from humanprior.experiments.specs import Splitting, Sweeps, Timing, Tuning
from humanprior.experiments.splits import make_splits
from humanprior.experiments.study import Study
from humanprior.experiments.sweeps import sweeps
from humanprior.experiments.timing import timing
from humanprior.experiments.tuning import Tuned, plan, tune
from humanprior.io.settings import validate
from humanprior.io.tables import Tables
from humanprior.priors.prior import Prior

BACKBONE = "model"
SECTIONS = ("split", "tune", "sweeps", "timing")


def _section(params: Mapping[str, Any], key: str, kind: Any) -> Any:
    return validate(kind, params.get(key), "The params", key)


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
) -> Tables:
    sample = sample.take(np.arange(len(sample)))
    splitting: Splitting = _section(params, "split", Splitting)
    splits = make_splits(sample.answers(), splitting.seeds, share, splitting.conformal_share)
    embeddings = {"features": sample.features, "logits": relative_logits(centre(sample.logits[:]))}
    evidence = Evidence(
        sample.classes or numbered(sample.n_classes),
        sample.answers(),
        sample.votes,
        lambda model, array: embeddings[model] if array == "test_features" else None,
    )
    priors = {} if prior is None else {"given": dict.fromkeys(splits, prior)}
    priors |= build_priors(_prior_specs(sample), evidence, splits)
    proxy = next(key for key in priors if key not in ("given", "human"))
    study = Study(name, {BACKBONE: sample}, splits, target, priors, next(iter(priors)), proxy)
    variants, left_out = plan(study, _section(params, "tune", Tuning))
    tuned = Tuned(study, {v.label: v for v in variants}, left_out, tune(study, variants))
    return {
        **main_results(tuned),
        **details(tuned),
        **sweeps(tuned, _section(params, "sweeps", Sweeps)),
        **timing(_section(params, "timing", Timing), sample.n_classes, {}),
    }
