"""Fitting and applying, beside scikit-learn, probmetrics and real forward passes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import timm
import torch
from probmetrics.calibrators import get_calibrator
from probmetrics.distributions import CategoricalLogits
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator

from benchmarks.common import Result, banded_prior, fastest, overconfident
from humanprior.calibrators.fitting.problem import Problem
from humanprior.calibrators.fitting.rules import Mixture
from humanprior.calibrators.fitting.search import PAPER_ALPHAS, PAPER_BETAS, grid_losses
from humanprior.calibrators.methods.hpc import HPC
from humanprior.calibrators.methods.temperature import Temperature
from humanprior.core.numerics import softmax
from humanprior.core.types import Array
from humanprior.crowd.intake import make_sample
from humanprior.priors.prior import Prior
from humanprior.study.experiments.timing import seconds
from humanprior.vision.models.small_networks import CifarResNet


class _Logits(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def fit(self, logits: Array, labels: Array) -> "_Logits":
        self.classes_ = np.arange(logits.shape[1])
        return self

    def decision_function(self, logits: Array) -> Array:
        return logits

    def predict(self, logits: Array) -> Array:
        return logits.argmax(axis=1)


def _scikit_learn(logits: Array, labels: Array) -> float:
    # One fold that holds every row, so that it is not charged for splitting them.
    fold = [(np.arange(len(labels)),) * 2]
    model = CalibratedClassifierCV(
        FrozenEstimator(_Logits().fit(logits, labels)), method="temperature", cv=fold
    )
    return float(model.fit(logits, labels).calibrated_classifiers_[0].calibrators[0].beta_)


def _probmetrics(logits: Array, labels: Array) -> float:
    calibrator = get_calibrator("temp-scaling")
    calibrator.fit_torch(CategoricalLogits(torch.from_numpy(logits)), torch.from_numpy(labels))
    return float(calibrator.invtemp_)


def temperature_and_hpc() -> Iterator[Result]:
    (logits, labels), prior = overconfident(20_000, 1000), banded_prior(1000)
    (ours, beta), (hpc, fitted), *others = fastest(
        lambda: Temperature().fit(logits, labels).beta_,
        lambda: HPC(prior).fit(logits, labels),
        partial(_scikit_learn, logits, labels),
        partial(_probmetrics, logits, labels),
    )
    peers = dict(zip(("scikit-learn", "probmetrics"), others, strict=True))
    listed = "; ".join(
        f"{name} {taken:.2f} s, β = {found:.4f}" for name, (taken, found) in peers.items()
    )
    # A peer counts only if it reaches the same optimum.
    peer = min(taken for taken, found in peers.values() if abs(found - beta) <= 1e-3)
    yield Result(
        "Temperature fit; N=20,000, K=1,000",
        f"{peer / ours:.1f}×: {ours:.3f} s, β = {beta:.4f}; {listed}",
        "The faster of scikit-learn and probmetrics",
    )
    yield Result(
        "Default hpc fit on the same data",
        f"{peer / hpc:.1f}× faster: {hpc:.2f} s, α = {fitted.alpha_:.2f}",
        "That peer's temperature fit",
    )


def grid() -> Iterator[Result]:
    (logits, labels), prior = overconfident(5000, 1000), Prior(banded_prior(1000))
    matrix, rows = prior.matrix.astype(np.float32), np.arange(len(labels))

    def in_full(alpha: float, beta: float) -> float:
        probs = softmax(float(beta) * logits)
        # Subnormal numbers make this product ten times slower on Intel, which would flatter us.
        mixed = np.maximum(probs, 1e-25) @ matrix
        corrected = (1 - float(alpha)) * probs + float(alpha) * mixed
        return float(-np.log(np.maximum(corrected[rows, labels], 1e-37)).mean(dtype=float))

    [(ours, losses)] = fastest(
        lambda: grid_losses(Problem.of(make_sample(logits, labels), "labels"), Mixture(prior))
    )
    [(full, expected)] = fastest(
        lambda: [[in_full(a, b) for b in PAPER_BETAS] for a in PAPER_ALPHAS], rounds=1
    )
    error = np.abs(losses / expected - 1).max()
    measured = (
        f"{full / ours:.0f}×: {ours:.2f} s against {full:.0f} s; losses within {error:.0e}, "
        "relatively"
    )
    yield Result("The 21×50 grid; N=5,000, K=1,000", measured, "Each point computed in full")


def _share_of_forward(model: Any, px: int, n_classes: int, batch: int) -> str:
    logits, labels = overconfident(batch, n_classes)
    calibrator = HPC(banded_prior(n_classes), alpha=0.5, beta=0.5, max_accuracy_drop=1).fit(
        logits, labels
    )
    images = torch.randn(batch, 3, px, px)
    forwards: list[float] = []
    corrections = []
    with torch.inference_mode():
        model.eval()(images[:2])
        while len(forwards) < 3 and sum(forwards) < 20:
            forwards.append(seconds(lambda: model(images), 1.0, 1))
            corrections.append(seconds(lambda: calibrator.predict_proba(logits), 0.5))
    forward, correction = min(forwards), min(corrections)
    return f"{correction / forward:.4%} at {batch} ({1000 * correction:.2f} ms of {forward:.2f} s)"


def applying() -> Iterator[Result]:
    """The forward pass is plain eager torch in float32. Its time does not depend on the weights."""
    found = [
        _share_of_forward(timm.create_model("resnet50"), 224, 1000, batch)
        for batch in (32, 128, 512)
    ]
    yield Result("Applying hpc; K=1,000", "; ".join(found), "ResNet-50's forward pass")
    text = _share_of_forward(CifarResNet(20), 32, 10, 256)
    yield Result("Applying hpc; K=10", text, "ResNet-20's forward pass")
