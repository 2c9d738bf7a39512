"""A file's threshold and sets reach every route, and each route decides alike."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from PIL import Image

import humanprior
from humanprior import (
    AdaptiveHPC,
    ConformalSets,
    InputError,
    Prior,
    ReviewThreshold,
    Temperature,
    export_onnx,
    to_torch,
)
from humanprior.calibrators.registry import METHODS
from humanprior.core.findings import collecting
from humanprior.decisions.base import decisions_of
from tests.helpers import ROOT, fit_method, simulate
from tests.vision.test_predict import CLASSES, ship

pytestmark = pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")

WORLD, HELD, FRESH = simulate(250), simulate(800, seed=1), simulate(300, seed=2)
LOGITS, FEATURES = FRESH.logits.astype(np.float32), FRESH.features.astype(np.float32)
LOGITS[0], LOGITS[1, 2] = [1e4, -1e4, 0, 0, 0], -np.inf


@pytest.fixture(scope="module")
def calibrator():
    return Temperature().fit(WORLD.logits, WORLD.labels)


def in_onnx(fitted, path, **inputs):
    export_onnx(fitted, path)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def assert_same(found, expected, atol=1e-6):
    np.testing.assert_allclose(found["probs"], expected["probs"], atol=atol, rtol=0)
    for name in expected.keys() & {"review", "sets"}:
        np.testing.assert_array_equal(np.asarray(found[name]), expected[name], strict=True)


def assert_exports_agree(fitted, folder, **inputs):
    expected = {"probs": fitted.predict_proba(**inputs)}
    for name in (decision.output for decision in decisions_of(fitted)):
        expected[name] = getattr(fitted, f"predict_{name}")(**inputs)
    for found in (
        in_onnx(fitted, folder / "model.onnx", **inputs),
        to_torch(fitted)(*map(torch.tensor, inputs.values())),
    ):
        assert list(found) == list(expected)
        assert np.asarray(found["probs"]).dtype == np.float32
        assert_same(found, expected)
    return expected


@pytest.mark.parametrize("method", METHODS)
def test_both_decisions_are_exported_over_every_method(method, tmp_path):
    rows = {"logits": HELD.logits, "labels": HELD.labels, "features": HELD.features}
    rule = ReviewThreshold(fit_method(method, WORLD), review_share=0.3).fit(**rows)
    both = ConformalSets(rule).conformalize(**rows)
    features = {"features": FEATURES} if both.n_embedding_ else {}
    assert_exports_agree(both, tmp_path, logits=LOGITS, **features)


@pytest.mark.parametrize("per_class", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {"score": "lac"},
        {"score": "aps"},
        {"score": "raps", "raps_free_ranks": 1, "raps_penalty": 0.1},
        {"score": "prior", "prior": WORLD.prior},
        {"score": "prior", "prior": Prior(WORLD.prior).top_k(2)},
    ],
)
def test_every_score_is_exported_also_where_rows_and_classes_tie(
    calibrator, settings, per_class, tmp_path
):
    logits = (HELD.logits / 4).round().astype(np.float32) * 4
    sets = ConformalSets(calibrator, randomised=False, per_class=per_class, **settings)
    sets.conformalize(logits, HELD.labels)
    both = ReviewThreshold(sets, max_error=0.2, per_class=True).fit(logits, HELD.labels)
    found = assert_exports_agree(both, tmp_path, logits=logits)
    assert 0 < found["review"].mean() < 1 < found["sets"].sum(axis=1).mean() < 5


def test_exports_tell_apart_confidences_that_float32_rounds_to_one(calibrator, tmp_path):
    def leading_by(leads):
        return (np.outer(leads, [1, 0, 0, 0, 0]) / calibrator.beta_).astype(np.float32)

    rule = ReviewThreshold(calibrator, review_share=0.5)
    rule.fit(leading_by(np.linspace(20, 28, 100)), np.zeros(100, int))
    found = assert_exports_agree(rule, tmp_path, logits=leading_by([22, 26]))
    assert found["review"].tolist() == [True, False]


def test_sets_with_random_draws_are_not_exported(calibrator, tmp_path):
    sets = ConformalSets(calibrator, score="aps").conformalize(HELD.logits, HELD.labels)
    both = ReviewThreshold(sets, review_share=0.2).fit(HELD.logits, HELD.labels)
    for export in (to_torch, lambda x: export_onnx(x, tmp_path / "model.onnx")):
        with pytest.raises(InputError, match=r"random draws.*randomised=false"):
            export(both)


def test_a_decision_replaces_its_own_kind_and_keeps_the_other(calibrator):
    rows = HELD.logits, HELD.labels
    hopeless = ReviewThreshold(calibrator, max_error=1e-4).fit(*rows)
    sets = ConformalSets(hopeless).conformalize(*rows)
    assert sets.predict_review(LOGITS).all()
    assert "few-rows" in [finding.code for finding in sets.findings_]
    rule = ReviewThreshold(sets, review_share=0.2).fit(*rows)
    for both in (rule, rule.clone().fit(*rows), rule.fit(*rows)):
        assert type(both.calibrator) is Temperature
        assert both.predict_review(HELD.logits).mean() == pytest.approx(0.2, abs=0.01)
        np.testing.assert_array_equal(both.predict_sets(LOGITS), sets.predict_sets(LOGITS))
        assert "few-rows" not in [finding.code for finding in both.findings_]
    with pytest.raises(InputError, match="no conformal sets"):
        hopeless.predict_sets(LOGITS)


@pytest.mark.parametrize("step", [1, -1])
def test_the_commands_keep_both_decisions(calibrator, cli, files, step):
    calibrator.save("model.hpc")
    np.save("logits.npy", HELD.logits)
    np.save("labels.npy", HELD.labels)
    rows = "--calibrator model.hpc --logits logits.npy --labels labels.npy"
    first, second = ["threshold --max-error 0.2", "conformalize"][::step]
    cli(f"{first} {rows} --out one.hpc")
    cli(f"{second} {rows.replace('model', 'one')} --out both.hpc")
    figures = json.loads(cli(f"evaluate {rows.replace('model', 'both')} --json"))
    assert {"reviewed", "coverage"} <= set(figures)
    assert all(words in cli("show both.hpc") for words in ("goes to review", "the sets cover"))
    assert "rows of the fit" in cli("monitor both.hpc --logits logits.npy")
    error = cli("apply both.hpc --logits logits.npy --adapt quality --out a.csv", 2)
    assert "adapted-decision" in error


def with_both_decisions(images, classes):
    """Give the bundle a calibrator that needs its model's features, a threshold and sets."""
    scoring = Path("bundle/model/scoring.json")
    scoring.write_text(json.dumps(json.loads(scoring.read_text()) | {"own_features": True}))
    scores = humanprior.load("bundle", trust_remote_code=True).model.score(images)
    rng = np.random.default_rng(0)

    def rows():
        chosen = rng.integers(0, len(images), 400)
        near = {
            name: x[chosen] + rng.normal(0, 0.3 * x.std(), x[chosen].shape)
            for name, x in scores.items()
        }
        noisy = near["logits"] + rng.gumbel(0, near["logits"].std(), near["logits"].shape)
        return near | {"labels": noisy.argmax(axis=1), "classes": classes}

    prior = 0.8 * np.eye(len(classes)) + 0.2 / len(classes)
    fitted = AdaptiveHPC(prior=prior, feature_role="shift").fit(**rows())
    rule = ReviewThreshold(fitted, review_share=0.5).fit(**rows())
    ConformalSets(rule, coverage=0.8).conformalize(**rows()).save("bundle/calibrator.hpc")
    return humanprior.load("bundle", trust_remote_code=True)


@pytest.fixture
def digits(tmp_path, monkeypatch):
    """The frozen bundle of digits, and in `many`, 120 noisy copies of its images."""
    shutil.copytree(ROOT / "tests/frozen/bundle-v1-with-model", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    model, rng = humanprior.load("bundle"), np.random.default_rng(0)
    size = (model.model.network.input.px,) * 2
    clean = [Image.open(x).convert("RGB").resize(size) for x in sorted(Path("images").iterdir())]
    Path("many").mkdir()
    for row in range(120):
        pixels = np.asarray(clean[row % 3]) + rng.normal(0, row, (*size, 1))
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(f"many/{row:03}.png")
    return sorted(Path("many").iterdir())


def test_all_routes_give_the_same_probabilities_review_and_sets(digits, cli):
    classes = list(humanprior.load("bundle").classes)
    model = with_both_decisions(digits, classes)
    expected = model.outputs(digits)
    assert 0 < expected["review"].mean() < 1
    assert len(set(expected["sets"].sum(axis=1))) > 1
    np.testing.assert_array_equal(model.predict_review(digits), expected["review"])
    np.testing.assert_array_equal(model.predict_sets(digits), expected["sets"])

    def from_table(table, parse):
        sets = np.array([np.isin(classes, parse(names)) for names in table["set"]])
        return {"probs": table[classes], "review": table["review"], "sets": sets}

    routes = [from_table(humanprior.predict("bundle", "many"), list)]
    for ending in ("csv", "npy", "zarr", "parquet"):
        cli(f"predict bundle many --out p.csv --logits-out z.{ending} --features-out f.{ending}")
        cli(f"apply bundle --logits z.{ending} --features f.{ending} --out a.csv")
        routes += [from_table(pd.read_csv(name), json.loads) for name in ("p.csv", "a.csv")]
    inputs = {name: expected[name] for name in ("logits", "features")}
    saved = humanprior.load("bundle/calibrator.hpc")
    routes.append(to_torch(saved)(*map(torch.tensor, inputs.values())))
    routes.append(in_onnx(saved, "calibrator.onnx", **inputs))
    pixels = np.stack([np.asarray(Image.open(path)) for path in digits])
    routes.append(in_onnx(model, "whole.onnx", pixels=pixels))
    for found in routes:
        assert_same(found, expected, atol=1e-4)
    assert list(routes[-1]) == ["probs", "logits", "features", "review", "sets"]
    assert "--features-out" in cli("apply bundle --logits z.csv --out a.csv", 2)
    assert "rows of the fit" in cli("monitor bundle --logits z.csv")
    assert "two files" in cli("predict bundle many --out p.csv --features-out p.csv", 2)


@pytest.mark.parametrize("kind", ["probe", "columns", "transformers", "onnx", "torch_export"])
def test_the_whole_onnx_model_feeds_its_features_to_the_calibrator(tmp_path, monkeypatch, kind):
    ship(tmp_path, monkeypatch, kind)
    model = with_both_decisions(sorted(Path("new").rglob("*.png")), CLASSES)
    px = model.model.network.input.px
    pixels = np.random.default_rng(0).integers(0, 256, (4, 1, 1, 3), np.uint8)
    pixels = np.tile(pixels, (1, px, px, 1))
    assert_same(in_onnx(model, "whole.onnx", pixels=pixels), model.outputs(pixels), atol=1e-3)


def test_predict_reports_what_monitor_would_on_enough_images(digits, cli):
    model = humanprior.load("bundle")
    logits = model.logits(digits)

    def findings_with_fit_on(scores):
        labels = np.where(np.arange(len(scores)) % 9, scores.argmax(axis=1), 0)
        Temperature().fit(scores, labels).save("bundle/calibrator.hpc")
        with collecting() as found:
            assert len(humanprior.predict("bundle", "many")) == 120
        return found

    assert findings_with_fit_on(logits) == []
    [finding] = findings_with_fit_on(3 * logits)
    report = humanprior.monitor(humanprior.load("bundle/calibrator.hpc"), logits)
    assert finding.code == "shifted"
    assert report["differences"][0] in finding
    cli("predict bundle many --out p.csv", warning="120 rows differ")
    assert len(pd.read_csv("p.csv")) == 120
    for path in digits[99:]:
        path.unlink()
    with collecting() as found:
        humanprior.predict("bundle", "many")
    assert found == []
