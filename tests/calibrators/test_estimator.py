"""Scoring, cloning and saving."""

import numpy as np
import pytest
from sklearn.base import clone

from humanprior import HPC, ConformalSets, InputError, Temperature


def test_score_refuses_to_go_without_labels(data):
    with pytest.raises(InputError, match="score needs labels"):
        Temperature().fit(data.logits, data.labels).score(data.logits, None)


@pytest.mark.parametrize("inside_sets", [False, True])
def test_a_subclass_is_not_saved_as_its_parent(data, tmp_path, inside_sets):
    class Mine(Temperature):
        pass

    fitted = Mine().fit(data.logits[:300], data.labels[:300])
    if inside_sets:
        fitted = ConformalSets(fitted).conformalize(data.logits[300:], data.labels[300:])
    with pytest.raises(InputError, match="Mine cannot be saved"):
        fitted.save(tmp_path / "model.hpc")
    assert not list(tmp_path.iterdir())


def test_a_clone_has_the_settings_and_no_fit(data):
    copy = HPC(rule="geometric").fit(data.logits, votes=data.votes).clone()
    assert (copy.rule, copy.fitted_values()) == ("geometric", {})


def test_scikit_learns_clone_of_conformal_sets_can_conformalize(data):
    rows = data.logits[300:], data.labels[300:]
    fitted = Temperature().fit(data.logits[:300], data.labels[:300])
    sets = ConformalSets(fitted, score="aps").conformalize(*rows)
    copy = clone(sets)
    assert not hasattr(copy, "threshold_")
    assert copy.calibrator is not sets.calibrator
    np.testing.assert_array_equal(
        copy.conformalize(*rows).predict_sets(data.logits), sets.predict_sets(data.logits)
    )
