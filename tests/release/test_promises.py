"""What a release has promised. tests/frozen has files of each format, which are never edited."""

import json
from operator import attrgetter

import numpy as np
import pytest

import humanprior
from humanprior.calibrators.registry import METHODS
from humanprior.crowd.intake import make_sample
from humanprior.io.settings import read_yaml, validate
from humanprior.io.store import Store
from humanprior.priors.prior import was_built_from
from humanprior.stages.schema import Params
from tests.helpers import ROOT
from tests.release import surface

FROZEN = ROOT / "tests/frozen"
EXPECTED = np.load(FROZEN / "v1/expected.npz")


@pytest.mark.parametrize(
    "name", sorted({file.stem for file in FROZEN.glob("v1/*.hpc")} - {"pooled", "sets"})
)
def test_a_stored_calibrator_still_predicts_the_same(name):
    loaded = humanprior.load(FROZEN / f"v1/{name}.hpc")
    found = loaded.predict_proba(EXPECTED["logits"], features=EXPECTED["features"])
    np.testing.assert_allclose(found, EXPECTED[name], atol=1e-7)
    assert loaded.classes_.tolist() == ["cat", "dog", "émeu"]


@pytest.mark.parametrize("name", ["constant", "temperature-bias", "auto"])
def test_a_stored_calibrator_of_version_3_still_predicts_the_same(name):
    stored, loaded = np.load(FROZEN / "v3/expected.npz"), humanprior.load(FROZEN / f"v3/{name}.hpc")
    np.testing.assert_allclose(loaded.predict_proba(stored["logits"]), stored[name], atol=1e-7)
    assert name != "auto" or loaded.runners_up_


@pytest.mark.parametrize("release", ["4e95602", "v4"])
def test_stored_files_give_their_results_and_know_their_rows(release):
    stored = np.load(FROZEN / release / "expected.npz")
    auto, sets, review = (
        humanprior.load(FROZEN / release / f"{x}.hpc") for x in ("auto", "sets", "review")
    )
    logits, votes = stored["logits"], stored["votes"]
    np.testing.assert_allclose(auto.predict_proba(logits), stored["auto"], atol=1e-7)
    np.testing.assert_array_equal(sets.predict_sets(logits), stored["sets"])
    np.testing.assert_array_equal(review.predict_review(logits), stored["review"])
    assert not humanprior.monitor(review, logits)["shifted"]
    with pytest.raises(humanprior.InputError, match="fitted on some or all"):
        humanprior.evaluate(logits, votes=votes, calibrator=auto)
    prior = humanprior.load(FROZEN / release / "people.prior")
    assert was_built_from(prior, make_sample(logits[::-1], votes=votes[::-1]))


def test_a_stored_file_with_both_decisions_gives_both():
    stored, both = np.load(FROZEN / "v5/expected.npz"), humanprior.load(FROZEN / "v5/both.hpc")
    np.testing.assert_allclose(both.predict_proba(stored["logits"]), stored["probs"], atol=1e-7)
    np.testing.assert_array_equal(both.predict_review(stored["logits"]), stored["review"])
    np.testing.assert_array_equal(both.predict_sets(stored["logits"]), stored["sets"])


def test_a_stored_blend_for_damage_decides_as_it_did():
    stored, blend = np.load(FROZEN / "v5/blend.npz"), humanprior.load(FROZEN / "v5/blend.hpc")
    rows = {name: stored[name] for name in ("logits", "features")}
    np.testing.assert_allclose(blend.predict_proba(**rows), stored["probs"], atol=1e-6)
    np.testing.assert_array_equal(blend.predict_review(**rows), stored["review"])
    np.testing.assert_array_equal(blend.predict_sets(**rows), stored["sets"])


def test_stored_judges_grades_and_labels_predict_the_same():
    stored = np.load(FROZEN / "v6/expected.npz")
    judged, labels = (humanprior.load(FROZEN / f"v6/{x}.hpc") for x in ("ordered-logit", "labels"))
    verdicts, logits = stored["verdicts"], stored["logits"]
    np.testing.assert_allclose(judged.predict_proba(verdicts=verdicts), stored["judged"], atol=1e-7)
    np.testing.assert_array_equal(judged.predict_sets(verdicts=verdicts), stored["sets"])
    np.testing.assert_allclose(labels.predict_proba(logits), stored["labels"], atol=1e-7)
    table = humanprior.load(FROZEN / "v6/verdict-table.hpc").predict_proba(verdicts=[1, 2, 3])
    np.testing.assert_allclose(table, np.load(FROZEN / "v6/verdict-table.npy"), atol=1e-7)


def test_every_method_has_a_frozen_file():
    assert set(METHODS) <= {file.stem for file in FROZEN.glob("v*/*.hpc")}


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


every_release = pytest.mark.parametrize("release", [FROZEN, FROZEN / "8d95c63"], ids=["1", "2"])


def signatures(release):
    return json.loads((release / "signatures.json").read_text())


@every_release
def test_no_public_name_argument_flag_stage_or_key_has_gone(release):
    gone = set(json.loads((release / "surface.json").read_text())) - surface.names()
    # The changelog has the upgrade step for these.
    assert gone <= {"stage conformal", "stage examples", "stage experiments"}


@every_release
def test_released_defaults_and_positional_order_hold(release):
    for name, released in signatures(release)["arguments"].items():
        now = surface.arguments(attrgetter(name)(humanprior))
        assert now["positional"][: len(released["positional"])] == released["positional"], name
        # The changelog gives the upgrade step for this one.
        changed = released["defaults"].items() - now["defaults"].items()
        assert changed <= {("drop_unreliable", "False")}, name


def test_released_flags_keep_their_defaults():
    released = signatures(FROZEN / "8d95c63")["flags"]
    # The changelog gives the upgrade step for these.
    changed = {name for name, _ in released.items() - surface.flag_defaults().items()}
    assert changed == {"fit --method", "fit --drop-unreliable", "compare --drop-unreliable"}


@pytest.mark.parametrize("method", signatures(FROZEN / "8d95c63")["methods"])
def test_a_released_method_keeps_its_settings_and_fitted_attributes(method):
    settings, fitted = humanprior.make_calibrator(method).get_params(), surface.fitted(method)
    for release in (FROZEN, FROZEN / "8d95c63"):
        if released := signatures(release)["methods"].get(method):
            assert released["settings"].items() <= settings.items()
            assert [name for name in released["fitted"] if not hasattr(fitted, name)] == []


@pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")
def test_released_objects_keep_their_documented_attributes():
    examples = surface.examples()
    for kind, names in signatures(FROZEN / "8d95c63")["attributes"].items():
        assert [name for name in names if not hasattr(examples[kind], name)] == [], kind
