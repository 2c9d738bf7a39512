"""Pickles of every release load, and new ones name none of the modules that may move."""

import copy
import io
import pickle
import pickletools
import subprocess
import sys

import joblib
import numpy as np
import pytest
import torch

import humanprior
from tests.helpers import ROOT

FILES = sorted((ROOT / "tests/frozen/pickles").iterdir())
every_file = pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
pytestmark = pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")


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
    stored = pickle.loads(file.read_bytes())
    joblib.dump(stored["objects"], buffer := io.BytesIO())
    for objects in (stored["objects"], joblib.load(io.BytesIO(buffer.getvalue()))):
        for name, expected in stored["expected"].items():
            found = result_of(name, objects[name], stored["logits"])
            np.testing.assert_allclose(found, expected, atol=1e-6, err_msg=name)
        assert objects["unfitted"].get_params()["alpha"] == 0.3
        assert objects["prior"].source.labels
        assert all(value is getattr(humanprior, name) for name, value in objects["names"].items())


@every_file
def test_what_was_unpickled_can_be_saved(file, tmp_path):
    stored = pickle.loads(file.read_bytes())
    for name in ("auto", "sets", "prior"):
        stored["objects"][name].save(tmp_path / name)
        found = result_of(name, humanprior.load(tmp_path / name), stored["logits"])
        np.testing.assert_allclose(found, stored["expected"][name], atol=1e-6)


def test_a_moved_module_is_found_before_humanprior_is_imported():
    script = r"import pickle; print(pickle.loads(b'chumanprior.conformal.sets\nConformalSets\n.'))"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "decisions.sets.ConformalSets" in printed


def test_a_new_pickle_names_one_module_of_ours(data):
    fitted = humanprior.Auto().fit(data.logits[:99], votes=data.votes[:99])
    sets = humanprior.ConformalSets(fitted).conformalize(data.logits[99:], data.labels[99:])
    texts = [text for _, text, _ in pickletools.genops(pickle.dumps(sets)) if type(text) is str]
    assert {text for text in texts if "humanprior" in text} == {"humanprior.io.pickles"}


def test_a_pickle_from_a_newer_release_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("humanprior.io.container.VERSION", 99)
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
