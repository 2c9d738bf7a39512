"""Calibrators work with scikit-learn, pandas and torch values."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import humanprior
from humanprior import (
    HPC,
    CalibrationWarning,
    InputError,
    make_calibrator,
)
from humanprior.calibrators.registry import METHODS
from tests.helpers import fit_method, simulate

WORLD = simulate(250)


@pytest.mark.parametrize("method", METHODS)
def test_clone_keeps_settings_and_drops_the_fit(method):
    fitted = fit_method(method, simulate(100), target="votes")
    copy = clone(fitted)
    assert repr(copy) == repr(fitted)
    assert copy.get_params()["target"] == "votes"
    assert not hasattr(copy, "classes_")


def test_model_selection_works():
    search = GridSearchCV(HPC(WORLD.prior, max_accuracy_drop=1), {"alpha": [0, 1]}, cv=2)
    assert search.fit(WORLD.logits, WORLD.labels).best_params_ == {"alpha": 0}


def test_pandas_and_torch_values_are_matched_by_name():
    names, expected = (
        list("abcde"),
        make_calibrator("hpc").fit(WORLD.logits, WORLD.labels, votes=WORLD.votes),
    )
    logits, votes = (pd.DataFrame(x, columns=names) for x in (WORLD.logits, WORLD.votes))
    labels = pd.Series(np.array(names)[WORLD.labels], dtype="category")
    named = HPC().fit(logits, labels, votes=votes[names[::-1]].astype("Int64"))
    tensors = HPC().fit(
        torch.tensor(WORLD.logits, requires_grad=True),
        torch.tensor(WORLD.labels),
        votes=torch.tensor(WORLD.votes),
    )
    numbered = pd.DataFrame(WORLD.logits)[[4, 2, 0, 1, 3]]
    for fitted, shuffled in ((named, logits[names[::-1]]), (tensors, numbered)):
        with pytest.warns(CalibrationWarning, match="not the order of|go by their numbers"):
            found = fitted.predict_proba(shuffled)
        np.testing.assert_allclose(found, expected.predict_proba(WORLD.logits), atol=1e-6)
    with pytest.raises(InputError, match="another order"):
        HPC().fit(logits, votes=votes[::-1])


def test_scikit_learn_catches_the_error_of_an_unfitted_calibrator():
    from sklearn.exceptions import NotFittedError

    with pytest.raises(NotFittedError) as error:
        humanprior.HPC().predict_proba([[3.0, 0.0]])
    assert isinstance(error.value, humanprior.InputError)


def test_a_nested_setting_goes_to_the_new_object_in_any_order():
    sets = humanprior.ConformalSets(humanprior.Temperature())
    sets.set_params(calibrator__alpha=0.3, calibrator=humanprior.HPC())
    assert sets.calibrator.alpha == 0.3
