"""A pickle names the module of each class in it. Find the classes whose modules are gone."""

import sys
from importlib.machinery import ModuleSpec
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

# Each former name below `humanprior` that a pickled object can hold, and what it is now.
MOVED = {
    "calibrators.adaptive.AdaptiveHPC": "humanprior:AdaptiveHPC",
    "calibrators.auto.Auto": "humanprior:Auto",
    "calibrators.binning.Binning": "humanprior.calibrators.methods.binning:Binning",
    "calibrators.gated.GatedHPC": "humanprior.calibrators.methods.gated:GatedHPC",
    "calibrators.hpc.HPC": "humanprior:HPC",
    "calibrators.human_smoothing.HumanSmoothing": (
        "humanprior.calibrators.methods.human_smoothing:HumanSmoothing"
    ),
    "calibrators.learned_alpha.LearnedAlphaHPC": (
        "humanprior.calibrators.methods.learned_alpha:LearnedAlphaHPC"
    ),
    "calibrators.no_votes.NoVotesHPC": "humanprior.calibrators.methods.no_votes:NoVotesHPC",
    "calibrators.scaling.LinearScaling": "humanprior.calibrators.methods.scaling:LinearScaling",
    "calibrators.temperature.Temperature": "humanprior:Temperature",
    "classifier.CalibratedClassifier": "humanprior:CalibratedClassifier",
    "conformal.sets.ConformalSets": "humanprior:ConformalSets",
    "errors.CalibrationWarning": "humanprior:CalibrationWarning",
    "errors.EmptyError": "humanprior.core.errors:EmptyError",
    "errors.InputError": "humanprior:InputError",
    "pickles.restore": "humanprior.decisions.saved:restore",
    "priors.origin.Origin": "types:SimpleNamespace",
    "production.review.ReviewThreshold": "humanprior:ReviewThreshold",
}


class _FormerModules:
    """Python asks this finder last, so it sees only the modules that no longer exist."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        is_former = any(f"humanprior.{old}".startswith(f"{name}.") for old in MOVED)
        return ModuleSpec(name, self, is_package=True) if is_former else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for old, new in MOVED.items():
            home, _, name = f"humanprior.{old}".rpartition(".")
            if home == module.__name__:
                setattr(module, name, resolve_name(new))


def find_former_modules() -> None:
    sys.meta_path.append(_FormerModules())
