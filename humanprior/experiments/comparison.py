"""The pipeline's study and experiments, from one model's outputs."""

from collections.abc import Mapping
from typing import Any

from humanprior.core.answers import Answers
from humanprior.core.sample import Sample
from humanprior.core.types import Target
from humanprior.experiments.claims import claims
from humanprior.experiments.conformal import conformal
from humanprior.experiments.details import details
from humanprior.experiments.examples import examples
from humanprior.experiments.main_results import main_results
from humanprior.experiments.specs import Conformal, Sweeps, Theory, Timing
from humanprior.experiments.sweeps import sweeps
from humanprior.experiments.theory import theory
from humanprior.experiments.timing import timing
from humanprior.io.settings import validate
from humanprior.io.tables import Tables
from humanprior.priors.prior import Prior
from humanprior.study.from_sample import tuned_from_sample
from humanprior.study.settings import Splitting, Tuning

SECTIONS = {
    "split": Splitting,
    "tune": Tuning,
    "sweeps": Sweeps,
    "conformal": Conformal,
    "theory": Theory,
    "timing": Timing,
}


def compare(
    name: str,
    sample: Sample,
    prior: Prior | None,
    target: Target,
    share: float,
    params: Mapping[str, Any],
    answers: Answers | None = None,
) -> Tables:
    settings = {
        key: validate(kind, params.get(key), "The params", key) for key, kind in SECTIONS.items()
    }
    groups = validate(dict[str, list[str]], params.get("groups", {}), "The params", "groups")
    tuned = tuned_from_sample(
        name,
        sample,
        target=target,
        share=share,
        splitting=settings["split"],
        tuning=settings["tune"],
        groups=groups,
        prior=prior,
        answers=answers,
    )
    tables = {
        **main_results(tuned),
        **details(tuned, tuned.study.groups),
        **sweeps(tuned, settings["sweeps"], tuned.study.prior_specs, tuned.study.source),
        **conformal(tuned, settings["conformal"]),
        **examples(tuned),
        **theory(tuned, settings["theory"]),
        **timing(settings["timing"], sample.n_classes, {}),
    }
    return tables | claims(tables)
