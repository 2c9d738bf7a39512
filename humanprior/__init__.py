"""Turn a classifier's outputs into probabilities that match how people label."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from humanprior.calibrators.base import Calibrator as Calibrator
    from humanprior.calibrators.hpc import HPC as HPC
    from humanprior.calibrators.methods import make_calibrator as make_calibrator
    from humanprior.calibrators.temperature import Temperature as Temperature
    from humanprior.errors import CalibrationWarning as CalibrationWarning
    from humanprior.errors import InputError as InputError
    from humanprior.evaluation import evaluate as evaluate
    from humanprior.loading import load as load
    from humanprior.priors.embedding import centroid_prior as centroid_prior
    from humanprior.priors.embedding import neighbour_prior as neighbour_prior
    from humanprior.priors.human import human_prior as human_prior
    from humanprior.priors.prior import Prior as Prior

__version__ = "0.1.0"

# Imported on first use, so that a pipeline stage depends only on the modules that it names.
_PUBLIC = {
    "calibrators.base": ["Calibrator"],
    "calibrators.hpc": ["HPC"],
    "calibrators.methods": ["make_calibrator"],
    "calibrators.temperature": ["Temperature"],
    "errors": ["CalibrationWarning", "InputError"],
    "evaluation": ["evaluate"],
    "loading": ["load"],
    "priors.embedding": ["centroid_prior", "neighbour_prior"],
    "priors.human": ["human_prior"],
    "priors.prior": ["Prior"],
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'humanprior' has no attribute {name!r}")
    return getattr(importlib.import_module(f"humanprior.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
