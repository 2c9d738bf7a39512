"""What a release has promised. tests/frozen has files of each format: add, and never edit."""

import inspect
import json
from operator import attrgetter

import numpy as np
import pytest

import humanprior
from humanprior.calibrators.registry import METHODS
from humanprior.cli.main import make_parser
from humanprior.io.settings import read_yaml, validate
from humanprior.io.store import Store
from humanprior.pipeline.schema import Params
from tests.helpers import ROOT, fit_method, simulate

FROZEN = ROOT / "tests/frozen"
EXPECTED = np.load(FROZEN / "v1/expected.npz")


@pytest.mark.parametrize("name", [*(name for name in METHODS if name != "pooled"), "sparse-hpc"])
def test_a_stored_calibrator_still_predicts_the_same(name):
    loaded = humanprior.load(FROZEN / f"v1/{name}.hpc")
    found = loaded.predict_proba(EXPECTED["logits"], features=EXPECTED["features"])
    np.testing.assert_allclose(found, EXPECTED[name], atol=1e-7)
    assert loaded.classes_.tolist() == ["cat", "dog", "émeu"]


def test_a_stored_ensemble_still_predicts_the_same():
    stored = np.load(FROZEN / "v1/pooled.npz")
    found = humanprior.load(FROZEN / "v1/pooled.hpc").predict_proba(
        stored["logits"], opinions=list(stored["opinions"])
    )
    np.testing.assert_allclose(found, stored["probs"], atol=1e-7)


def test_a_stored_calibrator_keeps_its_guard_for_absent_classes():
    stored = np.load(FROZEN / "v2/absent-classes.npz")
    found = humanprior.load(FROZEN / "v2/absent-classes.hpc").predict_proba(stored["logits"])
    np.testing.assert_allclose(found, stored["probs"], atol=1e-7)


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


RELEASED = json.loads((FROZEN / "signatures.json").read_text())


def arguments(function):
    """The positional names in order, and every argument's default as text."""
    found = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    return {
        "positional": [p.name for p in found if p.kind is p.POSITIONAL_OR_KEYWORD],
        "defaults": {p.name: repr(p.default) for p in found if p.default is not p.empty},
    }


def fitted_attributes(method):
    return sorted(name for name in vars(fit_method(method, simulate(100))) if name.endswith("_"))


def flag_defaults():
    commands = make_parser()._subparsers._group_actions[0].choices
    return {
        f"{name} {action.dest}": repr(action.default)
        for name, parser in commands.items()
        for action in parser._actions
    }


def test_released_defaults_and_positional_order_hold():
    for name, released in RELEASED["arguments"].items():
        now = arguments(attrgetter(name)(humanprior))
        assert now["positional"][: len(released["positional"])] == released["positional"], name
        assert released["defaults"].items() <= now["defaults"].items(), name


def test_released_flags_keep_their_defaults():
    assert RELEASED["flags"].items() - flag_defaults().items() == set()


@pytest.mark.parametrize("method", RELEASED["methods"])
def test_a_released_method_keeps_its_settings_and_fitted_attributes(method):
    released = RELEASED["methods"][method]
    assert released["settings"].items() <= humanprior.make_calibrator(method).get_params().items()
    assert set(released["fitted"]) <= set(fitted_attributes(method))


def test_released_conformal_sets_keep_their_fitted_attributes(data):
    sets = humanprior.ConformalSets(score="prior", prior=data.prior)
    assert set(RELEASED["conformal"]) <= set(vars(sets.conformalize(data.logits, data.labels)))
