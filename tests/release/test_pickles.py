"""Pickles of every release load, wherever their classes have moved since."""

import copy
import io
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pytest
import torch

import humanprior
from humanprior.calibrators.registry import METHODS
from tests.helpers import ROOT
from tests.release import surface

FILES = sorted((ROOT / "tests/frozen/pickles").iterdir())
every_file = pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
pytestmark = pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")


class _WithoutFunctions(pickle.Unpickler):
    """The older files also hold the public functions, which are not stored objects."""

    def find_class(self, module, name):
        is_function = name in humanprior.__all__ and name.islower()
        return (
            None
            if is_function and module.startswith("humanprior")
            else super().find_class(module, name)
        )


def opened(file):
    return _WithoutFunctions(io.BytesIO(file.read_bytes())).load()


def result_of(name, value, logits):
    if isinstance(value, humanprior.Prior):
        return value.matrix
    special = {
        "sets": lambda: value.predict_sets(logits),
        "review": lambda: value.predict_review(logits),
        "pooled": lambda: value.predict_proba(logits, opinions=[logits]),
        "consensus": lambda: value.class_probs,
        "module": lambda: value(torch.tensor(logits)),
    }
    return special.get(name, lambda: value.predict_proba(logits))()


@every_file
def test_a_pickle_gives_its_old_results_and_pickles_again(file):
    stored = opened(file)
    joblib.dump(stored["objects"], buffer := io.BytesIO())
    for objects in (stored["objects"], joblib.load(io.BytesIO(buffer.getvalue()))):
        for name, expected in stored["expected"].items():
            found = result_of(name, objects[name], stored["logits"])
            np.testing.assert_allclose(found, expected, atol=1e-6, err_msg=name)
        assert objects["unfitted"].get_params()["alpha"] == 0.3
        assert objects["prior"].seen_rows["order"]
        classes = {name: value for name, value in objects["names"].items() if value}
        assert all(value is getattr(humanprior, name) for name, value in classes.items())


@every_file
def test_what_was_unpickled_can_be_saved(file, tmp_path):
    stored = opened(file)
    for name in ("auto", "sets", "prior"):
        stored["objects"][name].save(tmp_path / name)
        found = result_of(name, humanprior.load(tmp_path / name), stored["logits"])
        np.testing.assert_allclose(found, stored["expected"][name], atol=1e-6)


def test_a_moved_module_is_found_before_humanprior_is_imported():
    script = r"import pickle; print(pickle.loads(b'chumanprior.conformal.sets\nConformalSets\n.'))"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "decisions.sets.ConformalSets" in printed


@every_file
def test_what_was_unpickled_has_the_attributes_of_a_new_fit(file):
    for name, old in opened(file)["objects"].items():
        if name in METHODS:
            assert set(vars(old)) >= set(surface.fitted(name).fitted_values()) - {"absent_beta_"}
            assert not hasattr(old, "weight_share_")


@pytest.mark.parametrize(("release", "code"), [("4e95602", "recorded"), ("v4", "no-errors")])
def test_findings_errors_subclasses_and_own_attributes_open(release, code):
    objects = opened(ROOT / f"tests/frozen/pickles/{release}.pickle")["objects"]
    saved = humanprior.load(ROOT / f"tests/frozen/{release}/findings.hpc")
    for fitted in (objects["findings"], objects["subclass"], saved):
        [finding] = fitted.findings_
        assert (finding.code, "upper bound" in finding) == (code, True)
    assert (type(objects["subclass"]), objects["findings"].note) == (Mine, "kept")
    assert (objects["sets"].per_class, objects["sets"].note) == (True, "kept")
    assert type(objects["error"]) is humanprior.InputError
    assert type(objects["warning"]) is humanprior.CalibrationWarning
    assert objects["consensus"].agreement.alpha > 0


def test_a_pickle_from_a_newer_release_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("humanprior.io.migration.VERSION", 99)
        newer = pickle.dumps(humanprior.HPC())
    with pytest.raises(humanprior.InputError, match="from a newer humanprior"):
        pickle.loads(newer)


class Mine(humanprior.Temperature):
    pass


@pytest.mark.parametrize("kind", [Mine, humanprior.Temperature])
def test_a_subclass_and_a_users_own_attribute_survive(kind, data):
    fitted = kind().fit(data.logits, data.labels)
    fitted.note = "kept"
    for again in (pickle.loads(pickle.dumps(fitted)), copy.deepcopy(fitted)):
        assert (type(again), again.beta_, again.note) == (kind, fitted.beta_, "kept")
