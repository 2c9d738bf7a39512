"""Export to torch. It is imported late, so a missing torch gives a clear message."""

from typing import TYPE_CHECKING

from humanprior.calibrators.base import Calibrator
from humanprior.core.errors import InputError, require
from humanprior.decisions.base import Decision
from humanprior.decisions.per_question import PerQuestion
from humanprior.deploy.trace import trace

if TYPE_CHECKING:
    from torch import nn


def to_torch(calibrator: Calibrator | Decision) -> "nn.Module":
    """Turn a calibrator into a torch module, to append to a model.

    Parameters
    ----------
    calibrator : Calibrator, ReviewThreshold or ConformalSets
        A fitted calibrator, with any decisions. Sets that use random draws are refused.

    Returns
    -------
    torch.nn.Module
        It maps logits of shape (N, K), and features of shape (N, D) if the calibrator needs them,
        to float32 probabilities of shape (N, K). An ensemble also takes `opinions`, a list of its
        other members' logits. With decisions, it returns a dict of `probs` and the booleans
        `review`, of shape (N,), or `sets`, of shape (N, K), or both. A calibrator of verdicts
        takes those in place of logits, as in `export_onnx`.

    Examples
    --------
    >>> import humanprior
    >>> import torch
    >>> logits, labels = [[3.0, 0.0]] * 4, [0, 0, 0, 1]
    >>> calibrator = humanprior.Temperature().fit(logits, labels)
    >>> module = humanprior.to_torch(calibrator)
    >>> module(torch.tensor([[3.0, 0.0]])).round(decimals=2)
    tensor([[0.7500, 0.2500]])
    """
    if isinstance(calibrator, PerQuestion):
        raise InputError(
            "to_torch takes one question. Give one of estimators_, or use export_onnx."
        )
    require("torch", "torch")
    from humanprior.deploy.torch_module import CalibratorModule

    return CalibratorModule(trace(calibrator), next(iter(calibrator.input_widths.values())))
