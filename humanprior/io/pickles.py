"""Keep pickles loadable. New ones name only `restore`, and older ones find what has moved.

This module must keep its name, and `restore` its arguments.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each name that a release's pickles can hold and that has moved, with its module now.
MOVED = {
    # Release 289d80b.
    "calibrators.adaptive.AdaptiveHPC": "calibrators.methods.adaptive",
    "calibrators.auto.Auto": "calibrators.methods.auto",
    "calibrators.binning.Binning": "calibrators.methods.binning",
    "calibrators.gated.GatedHPC": "calibrators.methods.gated",
    "calibrators.hpc.HPC": "calibrators.methods.hpc",
    "calibrators.human_smoothing.HumanSmoothing": "calibrators.methods.human_smoothing",
    "calibrators.learned_alpha.LearnedAlphaHPC": "calibrators.methods.learned_alpha",
    "calibrators.methods.make_calibrator": "calibrators.registry",
    "calibrators.no_votes.NoVotesHPC": "calibrators.methods.no_votes",
    "calibrators.scaling.LinearScaling": "calibrators.methods.scaling",
    "calibrators.temperature.Temperature": "calibrators.methods.temperature",
    # Release 8d95c63.
    "conformal.sets.ConformalSets": "decisions.sets",
    "production.adapting.adapt": "adapting",
    "production.monitoring.monitor": "monitoring",
    "production.review.ReviewThreshold": "decisions.review",
    "vision.prediction.predict": "deploy.predict",
}


def restore(version: int, kind: str, fields: dict[str, Any]) -> Any:
    """Rebuild an object from the values that its saved file would hold."""
    return import_module("humanprior.decisions.saved").restored(version, kind, fields)


def moved_names(module: str) -> Callable[[str], Any]:
    """Return a `__getattr__` for a module that some names have left."""

    def find(name: str) -> Any:
        if home := MOVED.get(f"{module}.{name}".removeprefix("humanprior.")):
            return getattr(import_module(f"humanprior.{home}"), name)
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return find


class _FormerModules:
    """Python asks this finder last, so it sees only the modules that no longer exist."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        is_former = any(f"humanprior.{old}".startswith(f"{name}.") for old in MOVED)
        return ModuleSpec(name, self, is_package=True) if is_former else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = moved_names(module.__name__)


def find_former_modules() -> None:
    sys.meta_path.append(_FormerModules())
