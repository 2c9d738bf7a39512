"""Real images, weights and votes, through the mirror and the real pipeline."""

import numpy as np
import pytest
from scipy.special import log_softmax

from humanprior.io.settings import read_yaml
from humanprior.io.store import Store
from tests.helpers import ROOT
from tests.pipeline.project import Project
from tests.reference import shares

pytestmark = pytest.mark.slow

# NLL against CIFAR-10H votes for ResNet-20, from an independent float64 prototype.
REFERENCE = {
    "temperature on labels": 0.445,
    "temperature on votes": 0.411,
    "hpc-geometric": 0.406,
    "hpc": 0.395,
}


@pytest.fixture(scope="module")
def project(mirror, tmp_path_factory):
    project = Project.create(
        tmp_path_factory.mktemp("cifar10"), "cifar10", HUMANPRIOR_MIRROR=str(mirror)
    )
    shipped = read_yaml(ROOT / "params.yaml")
    names = ("temperature", "hpc", "hpc-geometric", "hpc-product")
    project.set(
        study__models=["resnet20"],
        study__ensemble=[],
        study__opinions=[],
        study__features=None,
        study__priors={"human": {"kind": "human"}},
        study__proxy_prior=None,
        split=shipped["split"],
        tune__methods={name: shipped["tune"]["methods"][name] for name in names},
    )
    with pytest.MonkeyPatch.context() as patch:
        project.run_here(patch, last="evaluate")
    return project


@pytest.fixture(scope="module")
def nll(project):
    summary = project.tables("cifar10")["summary"]
    return summary[summary["metric"] == "nll_human"].set_index("method")["mean"]


def test_the_backbone_has_its_published_accuracy(project):
    logits = Store(project.root / "artifacts/cifar10/outputs/resnet20.zarr", "outputs")[
        "test_logits"
    ][:]
    labels = Store(project.root / "data/cifar10/sample.zarr", "sample")["labels"][:]
    assert np.count_nonzero(logits.argmax(axis=1) == labels) == 9173


def test_the_figures_match_the_reference(nll):
    assert dict(nll[list(REFERENCE)]) == pytest.approx(REFERENCE, abs=0.005)
    # The reference stopped at the grid's lowest β.
    assert nll["temperature on labels"] < nll["hpc-product"] <= 0.601 + 0.005


def test_the_raw_model_matches_the_reference_once_floored_as_it_was(project, nll):
    """The reference floored every probability at 1e-12. We floor exact zeros only."""
    outputs = Store(project.root / "artifacts/cifar10/outputs/resnet20.zarr", "outputs")
    votes = Store(project.root / "data/cifar10/sample.zarr", "sample")["votes"][:]
    scored = Store(project.root / "artifacts/cifar10/splits.zarr", "splits")["scored_rows"][:]
    log_probs = log_softmax(outputs["test_logits"][:].astype(float), axis=1)

    def loss(floor):
        return -(shares(votes) * np.maximum(log_probs, floor))[scored].sum(axis=1).mean()

    assert loss(np.log(1e-12)) == pytest.approx(0.816, abs=0.001)
    assert loss(-np.inf) == pytest.approx(nll["uncalibrated"])
