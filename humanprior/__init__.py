"""Turn a classifier's outputs into probabilities that match how people label."""

import importlib
from typing import TYPE_CHECKING, Any

from humanprior.io.pickles import find_former_modules

if TYPE_CHECKING:
    from humanprior.calibrators.base import Calibrator as Calibrator
    from humanprior.calibrators.classifier import CalibratedClassifier as CalibratedClassifier
    from humanprior.calibrators.methods.adaptive import AdaptiveHPC as AdaptiveHPC
    from humanprior.calibrators.methods.auto import Auto as Auto
    from humanprior.calibrators.methods.hpc import HPC as HPC
    from humanprior.calibrators.methods.no_votes import NoVotesHPC as NoVotesHPC
    from humanprior.calibrators.methods.pooled import Pooled as Pooled
    from humanprior.calibrators.methods.temperature import Temperature as Temperature
    from humanprior.calibrators.registry import make_calibrator as make_calibrator
    from humanprior.core.errors import InputError as InputError
    from humanprior.core.findings import CalibrationWarning as CalibrationWarning
    from humanprior.core.findings import accept as accept
    from humanprior.crowd.consensus import Consensus as Consensus
    from humanprior.crowd.consensus import consensus as consensus
    from humanprior.decisions.adapting import adapt as adapt
    from humanprior.decisions.estimates import estimate as estimate
    from humanprior.decisions.monitoring import monitor as monitor
    from humanprior.decisions.per_question import PerQuestion as PerQuestion
    from humanprior.decisions.review import ReviewThreshold as ReviewThreshold
    from humanprior.decisions.sets import ConformalSets as ConformalSets
    from humanprior.deploy.bundle import load as load
    from humanprior.deploy.onnx_graph import export_onnx as export_onnx
    from humanprior.deploy.predict import predict as predict
    from humanprior.deploy.to_torch import to_torch as to_torch
    from humanprior.metrics.evaluation import evaluate as evaluate
    from humanprior.priors.controls import control_prior as control_prior
    from humanprior.priors.embedding import centroid_prior as centroid_prior
    from humanprior.priors.embedding import neighbour_prior as neighbour_prior
    from humanprior.priors.human import human_prior as human_prior
    from humanprior.priors.hybrid import hybrid_prior as hybrid_prior
    from humanprior.priors.prior import Prior as Prior
    from humanprior.priors.similarity import compare_priors as compare_priors
    from humanprior.priors.text import text_prior as text_prior
    from humanprior.priors.text import zero_shot_prior as zero_shot_prior
    from humanprior.priors.weighted import weighted_prior as weighted_prior
    from humanprior.report.plots import plot_prior as plot_prior
    from humanprior.report.plots import plot_reliability as plot_reliability

__version__ = "0.4.0"

find_former_modules()

# Imported on first use, so that a pipeline stage depends only on the modules that it names.
_PUBLIC = {
    "calibrators.methods.adaptive": ["AdaptiveHPC"],
    "calibrators.methods.auto": ["Auto"],
    "calibrators.base": ["Calibrator"],
    "calibrators.methods.hpc": ["HPC"],
    "calibrators.methods.no_votes": ["NoVotesHPC"],
    "calibrators.methods.pooled": ["Pooled"],
    "calibrators.registry": ["make_calibrator"],
    "calibrators.methods.temperature": ["Temperature"],
    "calibrators.classifier": ["CalibratedClassifier"],
    "decisions.sets": ["ConformalSets"],
    "crowd.consensus": ["Consensus", "consensus"],
    "deploy.onnx_graph": ["export_onnx"],
    "deploy.to_torch": ["to_torch"],
    "core.errors": ["InputError"],
    "core.findings": ["CalibrationWarning", "accept"],
    "metrics.evaluation": ["evaluate"],
    "deploy.bundle": ["load"],
    "report.plots": ["plot_prior", "plot_reliability"],
    "priors.controls": ["control_prior"],
    "priors.embedding": ["centroid_prior", "neighbour_prior"],
    "priors.human": ["human_prior"],
    "priors.hybrid": ["hybrid_prior"],
    "priors.prior": ["Prior"],
    "priors.similarity": ["compare_priors"],
    "priors.text": ["text_prior", "zero_shot_prior"],
    "priors.weighted": ["weighted_prior"],
    "deploy.predict": ["predict"],
    "decisions.adapting": ["adapt"],
    "decisions.estimates": ["estimate"],
    "decisions.monitoring": ["monitor"],
    "decisions.per_question": ["PerQuestion"],
    "decisions.review": ["ReviewThreshold"],
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'humanprior' has no attribute {name!r}")
    return getattr(importlib.import_module(f"humanprior.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
