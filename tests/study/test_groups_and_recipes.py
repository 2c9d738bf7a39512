"""Groups stay on one side of a split, and priors from calibration rows are rebuilt in folds."""

from argparse import Namespace

import numpy as np
import pandas as pd
import pytest

import humanprior
from humanprior.calibrators.fitting.folds import make_folds
from humanprior.cli import options
from humanprior.crowd.intake import make_sample
from humanprior.io.settings import validate
from humanprior.io.splits import load_splits, save_splits
from humanprior.priors.prior import was_built_from
from humanprior.study.from_sample import tuned_from_sample
from humanprior.study.settings import Tuning
from humanprior.study.splits import Splitting
from humanprior.study.tuning import calibration_rows, given_prior
from tests.experiments.small_study import make_splits
from tests.helpers import ROOT

METHODS = {"methods": {name: {"method": name} for name in ("hpc", "temperature", "auto")}}
METHODS["methods"]["temperature"]["target"] = "both"


def tuned_of(sample):
    return tuned_from_sample(
        "test",
        sample,
        target="labels",
        share=0.25,
        splitting=Splitting(seeds=[0]),
        tuning=validate(Tuning, METHODS, ""),
        groups={},
    )


@pytest.fixture(autouse=True)
def one_process(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


def test_groups_are_never_parted_and_their_splits_are_stored(data, tmp_path):
    groups = np.random.default_rng(0).integers(200, size=600)
    labels = np.where(np.arange(600) % 9, data.labels, -1)
    splits = make_splits(labels, [1, 2, 3], 0.3, 0.3, groups=groups)
    assert len({len(split.scored) for split in splits.values()}) > 1
    save_splits(tmp_path / "s.zarr", splits)
    for seed, split in load_splits(tmp_path / "s.zarr").items():
        np.testing.assert_equal(vars(split), vars(splits[seed]))
        parts = split.calibration, split.conformal, np.setdiff1d(split.scored, split.conformal)
        assert sorted(np.concatenate(parts)) == list(range(600))
        assert sum(len(set(groups[part])) for part in parts) == len(set(groups))


def test_both_layouts_of_stored_splits_open():
    assert load_splits(ROOT / "tests/frozen/v1/splits.zarr")
    uneven = load_splits(ROOT / "tests/frozen/v2/splits.zarr")
    assert [split.calibration.tolist() for split in uneven.values()] == [[0, 1], [2]]


def test_a_copy_of_a_row_that_is_only_scored_never_calibrates(data):
    groups, scored_only = np.arange(600) % 500, np.arange(600) >= 500
    split = make_splits(data.labels, [0], 0.5, 0.3, scored_only=scored_only, groups=groups)[0]
    assert min(split.calibration.min(), split.conformal.min()) >= 100


def test_compare_keeps_repeated_rows_on_one_side(data):
    twice = np.tile(np.arange(200), 2)
    with pytest.warns(humanprior.CalibrationWarning, match="200 of 400 rows repeat"):
        split = tuned_of(make_sample(data.logits[twice], data.labels[twice])).study.splits[0]
    assert not set(twice[split.calibration]) & set(twice[split.scored])


def test_repeated_ids_are_one_group(data, tmp_path):
    table = pd.DataFrame(data.logits, columns=list("abcde"))
    table.insert(0, "id", [f"item{i % 300}" for i in range(600)])
    table.to_csv(tmp_path / "z.csv", index=False)
    np.save(tmp_path / "y.npy", data.labels)
    args = Namespace(logits=str(tmp_path / "z.csv"), probs=None, labels=str(tmp_path / "y.npy"))
    with pytest.warns(humanprior.CalibrationWarning, match="repeat another row's id"):
        groups = options.read_samples(args).first.groups
    assert groups.tolist() == [*range(300)] * 2


def test_a_proxy_prior_is_rebuilt_in_each_fold(data, tmp_path):
    tuned = tuned_of(make_sample(data.logits, data.labels, features=data.features))
    recipe = given_prior(tuned.study, "neighbour", 0)
    for train, held in make_folds(calibration_rows(tuned.study, "model", 0)):
        prior = humanprior.HPC(recipe, smoothing=0).fit_sample(train).prior_
        expected = humanprior.neighbour_prior(train.features, train.labels)
        np.testing.assert_allclose(prior.matrix, expected.matrix)
        assert not was_built_from(prior, held)
    auto = tuned.calibrators(0)["auto"]
    assert "hpc" in auto.losses_
    auto.save(tmp_path / "auto")
    saved = humanprior.load(tmp_path / "auto").prior
    np.testing.assert_array_equal(saved.matrix, tuned.study.priors["neighbour"][0].matrix)
