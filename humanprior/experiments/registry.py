"""Every experiment, by name.

A module names its parts in a record, `EXPERIMENT = Experiment(run, tables, settings)`. Its name
here is also that of its section of params.yaml, its stage and its folder of tables.
"""

from humanprior.experiments import conformal, consensus, evaluate, examples, sweeps, theory, timing
from humanprior.experiments.base import Experiment
from humanprior.io.settings import Settings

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
