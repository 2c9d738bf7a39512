"""What a release has promised. tests/frozen has files of each format: add, and never edit."""

import inspect
import json

import numpy as np
import pytest

import humanprior
from humanprior.calibrators.registry import METHODS
from humanprior.cli.main import make_parser
from humanprior.io.settings import read_yaml, validate
from humanprior.io.store import Store
from humanprior.pipeline.schema import Params
from tests.helpers import ROOT

FROZEN = ROOT / "tests/frozen"
EXPECTED = np.load(FROZEN / "v1/expected.npz")


@pytest.mark.parametrize("name", [*METHODS, "sparse-hpc"])
def test_a_stored_calibrator_still_predicts_the_same(name):
    loaded = humanprior.load(FROZEN / f"v1/{name}.hpc")
    found = loaded.predict_proba(EXPECTED["logits"], features=EXPECTED["features"])
    np.testing.assert_allclose(found, EXPECTED[name], atol=1e-7)
    assert loaded.classes_.tolist() == ["cat", "dog", "émeu"]


def test_stored_priors_and_sets_still_open():
    for name in ("dense", "sparse"):
        np.testing.assert_allclose(humanprior.load(FROZEN / f"v1/{name}.prior"), EXPECTED[name])
    np.testing.assert_array_equal(
        humanprior.load(FROZEN / "v1/sets.hpc").predict_sets(EXPECTED["logits"]), EXPECTED["sets"]
    )


@pytest.mark.parametrize("kind", ["images", "targets", "splits", "outputs", "predictions"])
def test_a_stored_zarr_store_still_opens_whole(kind):
    store, keys = (
        Store(FROZEN / f"v1/{kind}.zarr", kind),
        [key for key in EXPECTED if key.startswith(f"{kind}:")],
    )
    assert keys
    for key in keys:
        np.testing.assert_array_equal(store.read(key.partition(":")[2]), EXPECTED[key])


def test_a_stored_params_file_is_still_valid():
    assert (
        validate(Params, read_yaml(FROZEN / "v1/params.yaml"), "params.yaml").study.name == "digits"
    )


def surface():
    names = {f"method {name}" for name in METHODS}
    names |= {f"stage {name}" for name in read_yaml(ROOT / "dvc.yaml")["stages"]}
    for name in humanprior.__all__:
        value = getattr(humanprior, name)
        members = {
            f"{name}.{k}": v
            for k, v in inspect.getmembers(value, inspect.isfunction)
            if k[0] != "_"
        }
        for key, member in ({name: value} | members).items():
            is_error = inspect.isclass(member) and issubclass(member, Exception)
            names |= {
                key,
                *(
                    f"{key}({p})"
                    for p in (() if is_error else inspect.signature(member).parameters)
                    if p != "self"
                ),
            }
    for command, parser in make_parser()._subparsers._group_actions[0].choices.items():
        names |= {f"humanprior {command} {flag}" for flag in parser._option_string_actions}
    return names


def test_no_public_name_argument_flag_or_stage_has_gone():
    assert set(json.loads((FROZEN / "surface.json").read_text())) - surface() == set()
