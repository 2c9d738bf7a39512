"""Scored rows never reach a prior, a fit or a choice of method."""

from dataclasses import replace

import numpy as np
import pytest

from humanprior.core.findings import quietly
from humanprior.crowd.intake import make_sample
from humanprior.data.sample import Outputs
from humanprior.io.settings import read_yaml, validate
from humanprior.study.prior_specs import AnyPrior, build_priors
from humanprior.study.settings import Tuning
from humanprior.study.study import Study
from humanprior.study.tuning import plan, tune
from tests.experiments.small_study import make_splits
from tests.helpers import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")

PRIORS = {
    "human": {"kind": "human"},
    "neighbour": {"kind": "neighbour", "encoder": "e"},
    "centroid": {"kind": "centroid", "encoder": "e"},
}


def saved_bytes(data, labels, votes, splits, folder):
    sample = make_sample(data.logits, labels, votes=votes, features=data.features)
    source = replace(sample, outputs={"e": Outputs("encoder", features=data.features)})
    specs = validate(dict[str, AnyPrior], PRIORS, "")
    priors = build_priors(specs, source, splits)
    study = Study(
        "test",
        {"model": replace(sample, findings=())},
        splits,
        "votes",
        priors,
        "human",
        source,
        specs,
        proxy_prior="neighbour",
    )
    variants, _ = plan(study, validate(Tuning, read_yaml(ROOT / "params.yaml")["tune"], ""))
    saved = {}
    for name, value in (
        {k: v[0] for k, v in priors.items()} | tune(study, variants)["model"][0]
    ).items():
        value.save(folder / "file")
        saved[name] = (folder / "file").read_bytes()
    return saved


def test_changing_the_scored_rows_changes_no_prior_and_no_fitted_value(data, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    splits = make_splits(data.labels, [0], 0.4, 0.3)

    def after_changing(rows):
        labels, votes = data.labels.copy(), data.votes.copy()
        labels[rows], votes[rows] = (labels[rows] + 1) % 5, votes[rows, ::-1]
        with quietly():
            return saved_bytes(data, labels, votes, splits, tmp_path)

    original = after_changing([])
    assert after_changing(splits[0].scored) == original
    control = after_changing(splits[0].calibration[:30])
    assert all(control[name] != original[name] for name in original)


def test_splits_are_disjoint_stratified_and_seeded(data):
    first, second = make_splits(data.labels, [1, 2], 0.25, 0.3).values()
    assert sorted([*first.calibration, *first.scored]) == list(range(600))
    assert set(first.conformal) < set(first.scored)
    counts = np.bincount(data.labels[first.calibration])
    assert np.abs(counts - 0.25 * np.bincount(data.labels)).max() <= 1
    assert set(first.calibration) != set(second.calibration)
    assert set(make_splits(data.labels, [1], 0.25, 0.3)[1].scored) == set(first.scored)
