"""The way to `CalibratorModule` that names the extra when torch is missing."""

from typing import TYPE_CHECKING

from humanprior.calibrators.base import Calibrator
from humanprior.deploy.trace import trace
from humanprior.errors import require

if TYPE_CHECKING:
    from torch import nn


def to_torch(calibrator: Calibrator) -> "nn.Module":
    """A module from logits (and features) to probabilities, to append to a model."""
    require("torch", "torch")
    from humanprior.deploy.torch_module import CalibratorModule

    return CalibratorModule(trace(calibrator), len(calibrator.classes_))
