"""Every experiment, by name.

A module names its parts in a record, `EXPERIMENT = Experiment(run, tables, settings)`. Its name
here is also that of its section of params.yaml, its stage and its folder of tables.
"""

from humanprior.io.settings import Settings
from humanprior.paper import sweeps, theory
from humanprior.study.experiments import conformal, consensus, evaluate, examples, timing
from humanprior.study.experiments.base import Experiment

EXPERIMENTS: dict[str, Experiment] = {
    "evaluate": evaluate.EXPERIMENT,
    "sweeps": sweeps.EXPERIMENT,
    "conformal": conformal.EXPERIMENT,
    "examples": examples.EXPERIMENT,
    "theory": theory.EXPERIMENT,
    "timing": timing.EXPERIMENT,
    "consensus": consensus.EXPERIMENT,
}


def settings_of(name: str) -> type[Settings] | None:
    return EXPERIMENTS[name].settings
