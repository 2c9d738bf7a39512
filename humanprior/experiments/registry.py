"""Every experiment, by the name of its module in this folder.

A module names its parts in a record, `EXPERIMENT = Experiment(run, tables, settings)`. Its
section of params.yaml has the module's name.

The names are text, and a module is imported on first use. A stage runs again when anything that
it imports changes, so imports here would make each experiment depend on all the others.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from humanprior.io.settings import Settings

if TYPE_CHECKING:
    from humanprior.experiments.base import Experiment, ResultTables

# Add a new experiment here. The stage called `experiments` runs these.
WITHOUT_OWN_STAGE: tuple[str, ...] = ("consensus",)

EXPERIMENTS = (
    "evaluate",
    "sweeps",
    "conformal",
    "examples",
    "theory",
    "timing",
    *WITHOUT_OWN_STAGE,
)


def module_of(name: str) -> ModuleType:
    return importlib.import_module(f"humanprior.experiments.{name}")


def experiment(name: str) -> "Experiment":
    record: Experiment = module_of(name).EXPERIMENT
    return record


def settings_of(name: str) -> type[Settings] | None:
    return experiment(name).settings


def result_of(name: str) -> "type[ResultTables]":
    return experiment(name).tables
