"""A new kind of prior is one function and one registry line."""

import pickle

import numpy as np
import pytest

import humanprior
from humanprior.core.errors import InputError
from humanprior.data.sample import Sample, no_scores
from humanprior.io.settings import validate
from humanprior.priors.kinds import KINDS, PriorKind
from humanprior.study import prior_specs
from humanprior.study.prior_specs import AnyPrior, View

VOTES, LABELS = np.array([[9, 1], [0, 10], [5, 5]]), np.array([0, 1, 0])


def blurred_prior(votes, labels, *, blur: float = 0.1):
    return humanprior.Prior((1 - blur) * humanprior.human_prior(votes, labels).matrix + blur / 2)


@pytest.fixture
def blurred(monkeypatch):
    monkeypatch.setitem(KINDS, "blurred", PriorKind(blurred_prior))
    return prior_specs._spec_of("blurred", KINDS["blurred"])


def test_the_command_builds_a_new_kind(blurred, cli, files):
    np.save(files / "few.npy", VOTES[:2])
    cli("prior --kind blurred --votes few.npy --set blur=0.5 --out blurred.npy")
    np.testing.assert_allclose(np.load(files / "blurred.npy"), [[0.7, 0.3], [0.25, 0.75]])


def test_a_study_builds_a_new_kind_from_calibration_rows_alone(blurred):
    spec = validate(blurred, {"kind": "blurred", "blur": 0.5}, "params.yaml")
    source = Sample(no_scores(3), LABELS, VOTES, classes=("a", "b"))
    prior = spec.build(View(source, 0, np.arange(2), {}))
    np.testing.assert_allclose(prior.matrix, [[0.7, 0.3], [0.25, 0.75]])
    assert spec.reads_calibration_rows(source)
    with pytest.raises(InputError, match="Did you mean 'blur'"):
        validate(blurred, {"kind": "blurred", "blurr": 0.5}, "params.yaml")


def test_an_entry_reaches_a_worker_whole():
    spec = validate(AnyPrior, {"kind": "neighbour", "encoder": "m", "k": 3}, "params.yaml")
    assert pickle.loads(pickle.dumps(spec)) == spec
