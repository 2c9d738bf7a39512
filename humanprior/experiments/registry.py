"""Every experiment, by the name of its module in this folder.

A module has these three names:

- `Settings`, with a default for every key. Its section of params.yaml has the experiment's name.
  An experiment with nothing to set leaves it out.
- `Result`, a frozen dataclass of tables that derives from `ResultTables`.
- `run(tuned, settings)`, which returns a `Result`, or None if the study lacks what it needs.

The names are text, and a module is imported on first use. A stage runs again when anything that
it imports changes, so imports here would make each experiment depend on all the others.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from humanprior.io.settings import Settings

if TYPE_CHECKING:
    from humanprior.experiments.base import ResultTables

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


def settings_of(name: str) -> type[Settings] | None:
    kind = getattr(module_of(name), "Settings", None)
    return None if kind is Settings else kind


def result_of(name: str) -> "type[ResultTables]":
    kind: type[ResultTables] = module_of(name).Result
    return kind
