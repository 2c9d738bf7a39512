"""Studies from stored scores: a user's own, and the three published sets."""

import numpy as np
import pandas as pd
import pytest

from humanprior import InputError
from humanprior.data.names import numbered
from humanprior.io.settings import read_yaml, validate
from humanprior.paper.datasets.sources import AnyDataset
from humanprior.reader.datasets import Folders
from humanprior.stages.schema import Params
from tests.helpers import ROOT, simulate

NAMES = ["cat", "dog", "fox", "owl"]
WORLD = simulate(240, 4, votes=5)
IDS = pd.Index([f"img{row}.png" for row in range(240)], name="image")


def write_inputs(inputs):
    order = np.random.default_rng(0).permutation(240)
    pd.DataFrame(WORLD.logits, IDS, NAMES).to_csv(inputs / "logits.csv")
    pd.DataFrame(WORLD.probs, IDS, NAMES).iloc[order, ::-1].to_csv(inputs / "other.csv")
    pd.DataFrame(WORLD.votes, IDS, NAMES).iloc[order].to_csv(inputs / "votes.csv")
    pd.DataFrame(WORLD.features, IDS).add_prefix("f").iloc[order].to_csv(inputs / "features.csv")
    pd.Series(np.arange(240) // 3, IDS, name="group").iloc[order].to_csv(inputs / "groups.csv")
    return {
        "kind": "scores",
        "logits": {"mine": "logits.csv"},
        "probs": {"other": "other.csv"},
        "features": {"encoder": "features.csv"},
        "votes": "votes.csv",
        "groups": "groups.csv",
    }


def load(data, folder):
    return validate(AnyDataset, data, "").load_questions(Folders(folder, folder))[0].first


def test_every_file_is_aligned_with_the_first_models(tmp_path):
    found = load(write_inputs(tmp_path), tmp_path)
    assert list(found.classes) == NAMES
    assert found.labels is None
    np.testing.assert_array_equal(found.votes.toarray(), WORLD.votes)
    np.testing.assert_allclose(np.exp(found.outputs["other"].logits), WORLD.probs)
    np.testing.assert_allclose(found.outputs["encoder"].features, WORLD.features)
    assert (found.groups[::3] == found.groups.reshape(-1, 3).T).all()


def test_a_model_that_lacks_items_is_refused(tmp_path):
    data = write_inputs(tmp_path)
    pd.read_csv(tmp_path / "other.csv")[2:].to_csv(tmp_path / "other.csv", index=False)
    with pytest.raises(InputError, match=r"other\.csv has no row for 2 items"):
        load(data, tmp_path)


def test_arrays_without_names_or_ids_go_by_order(tmp_path):
    for name, values in {"a": WORLD.logits, "b": 2 * WORLD.logits, "y": WORLD.labels}.items():
        np.save(tmp_path / name, values)
    data = {"kind": "scores", "logits": {"a": "a.npy", "b": "b.npy"}, "labels": "y.npy"}
    found = load(data, tmp_path)
    assert found.classes == numbered(4)
    np.testing.assert_array_equal(found.outputs["b"].logits, 2 * WORLD.logits)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"models": ["mnie"]}, "Did you mean 'mine'"), ({"shift": {"models": ["mine"]}}, "corrupted")],
)
def test_params_that_do_not_fit_stored_scores_are_named(change, message):
    params = read_yaml(ROOT / "params.yaml")
    with pytest.raises(InputError, match=message):
        validate(Params, params | {"study": params["studies"]["own-scores"] | change}, "")


@pytest.mark.parametrize(
    ("kind", "rows", "votes", "accuracies"),
    [
        # Of the 28,997 published answers, four repeat the same person's answer on an image.
        ("imagenet16h", 4800, 28_993, {"alexnet": 0.707, "densenet161": 0.833, "vgg19": 0.850}),
        ("ferplus", 3137, None, {"vgg13-majority": 0.8575, "vgg13-crossentropy": 0.8722}),
        ("chaosnli", 1514, 151_400, {"bert": 0.696, "roberta": 0.725}),
    ],
)
def test_a_published_set_has_its_published_figures(mirror, kind, rows, votes, accuracies):
    from humanprior.io.atomic import sha256_of

    dataset = validate(AnyDataset, {"kind": kind}, "")
    assert all(sha256_of(mirror / source.name) == source.sha256 for source in dataset.sources())
    found = dataset.load(Folders(mirror, mirror))[0]
    assert len(found) == rows
    assert votes is None or found.votes.toarray().sum() == votes
    for model, accuracy in accuracies.items():
        predicted = found.outputs[model].logits.argmax(axis=1)
        assert np.mean(predicted == found.true_classes()) == pytest.approx(accuracy, abs=6e-4)
