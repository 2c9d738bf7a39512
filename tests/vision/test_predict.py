"""A copy of a bundle scores new images as the pipeline scored the study's."""

import importlib
import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import humanprior
from humanprior import InputError
from humanprior.cli.main import main
from humanprior.core.errors import missing_extra
from humanprior.io import store
from humanprior.io.samples import read_outputs
from humanprior.pipeline import params
from humanprior.pipeline.bundle import write_model
from humanprior.reader.inputs import Files
from tests.helpers import ROOT
from tests.vision.test_own_images import COLOURS, fill

pytestmark = pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")

FACTORY = """
from torch import nn
from sibling import pooling

def build(width):
    return nn.Sequential(pooling(), nn.Flatten(), nn.Linear(12, width))
"""
SIBLING = """
from torch import nn

def pooling():
    return nn.AdaptiveAvgPool2d(int(open("inputs/side.txt").read()))
"""
CLASSES = list(COLOURS)


def tiny_classifier(folder):
    import transformers

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "image_size": 16}
    labels = {0: "Red", 1: "blue", 2: "green"}
    config = transformers.ViTConfig(**sizes, num_attention_heads=2, patch_size=8, id2label=labels)
    model = transformers.ViTForImageClassification(config).eval()
    processor = transformers.ViTImageProcessor(size={"height": 16, "width": 16})
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return lambda image: model(**processor(image, return_tensors="pt")).logits.detach()[0]


def saved_with_free_axes(model, kind, inputs):
    example = (torch.zeros(2, 3, 20, 20),)
    if kind == "onnx":  # As Optimum saves it, with the classes in another order.
        axes = {"pixel_values": dict(enumerate(["batch", "channels", "height", "width"]))}
        how = {"input_names": ["pixel_values"], "dynamic_axes": axes, "dynamo": False}
        torch.onnx.export(model, example, inputs / "m", **how)
        (inputs / "config.json").write_text(
            json.dumps({"id2label": dict(enumerate(CLASSES[::-1]))})
        )
    else:
        free = dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC)
        with (inputs / "m").open("wb") as file:
            torch.export.save(torch.export.export(model, example, dynamic_shapes=(free,)), file)
    return {"architecture": f"{kind}/m", "input": {"px": 24}}


def ship(tmp_path, monkeypatch, kind, **extract):
    """A bundle and the images, with the project gone, and what the pipeline gave for them."""
    inputs, paths = tmp_path / "project/inputs", params.Paths("s")
    fill(inputs / "test", 3)
    fill(inputs / "train", 5)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.linear_gradient("L").save(inputs / "test/red/turned.jpg", exif=exif)
    for name, text in {"net.py": FACTORY, "sibling.py": SIBLING, "side.txt": "2"}.items():
        (inputs / name).write_text(text)
    width = 3 if kind == "plain" else 5
    torch.manual_seed(0)
    torch.save({"2.weight": torch.randn(width, 12), "2.bias": torch.randn(width)}, inputs / "w.pt")
    entry = {"architecture": "file/net.py:build", "options": {"width": 9}, "weights": "w.pt"}
    entry["input"] = {"px": 32}
    if kind == "transformers":
        entry, own = {"architecture": "transformers/vit"}, tiny_classifier(inputs / "vit")
    if kind in ("onnx", "torch_export"):
        layers = torch.nn.Conv2d(3, 3, 5), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()
        entry = saved_with_free_axes(torch.nn.Sequential(*layers).eval(), kind, inputs)
    data = {"kind": "images", "test": "test", "train": "train"}
    settings = {"study": {"name": "s", "inputs": "inputs", "data": data}, "models": {"m": entry}}
    settings["extract"] = {"precision": "float32"} | extract
    monkeypatch.setattr(params, "_params", lambda: settings)
    monkeypatch.chdir(inputs.parent)
    importlib.import_module("humanprior.stages.prepare").main()
    if kind == "columns":
        store.set_attributes(paths.data("images.zarr"), {"head_width": 5, "as_stored": True})
        store.add_array(paths.data("images.zarr", "head_columns"), np.array([0, 2, 4]))
    for stage in ("weights", "extract"):
        importlib.import_module(f"humanprior.stages.{stage}").main("m")
    logits = read_outputs(paths.outputs("m")).logits
    if kind == "transformers":
        theirs = own(Image.open(inputs / "test/blue/0.png"))
        np.testing.assert_allclose(logits[0], theirs[[1, 2, 0]], atol=1e-5)
    if kind == "onnx":
        assert json.loads(paths.data("weights/m/model.json").read_text())["columns"] == [2, 1, 0]
    stored = Files(logits=str(paths.artifacts("outputs/m.zarr"))).read()
    assert stored.ids[-1] == "test/red/turned.jpg"
    write_model(paths, "m", tmp_path / "bundle/model")
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 3, 90)
    scores = rng.normal(size=(90, 3)) + np.eye(3)[labels]
    calibrator = humanprior.Temperature().fit(scores, labels, classes=CLASSES)
    calibrator.save(tmp_path / "bundle/calibrator.hpc")
    described = {"version": 1, "classes": CLASSES, "has_model": True}
    (tmp_path / "bundle/bundle.json").write_text(json.dumps(described))
    shutil.move(inputs / "test", tmp_path / "new")
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(inputs.parent)
    return calibrator.predict_proba(logits)


@pytest.mark.parametrize("kind", ["probe", "columns", "transformers"])
def test_a_bundle_equals_the_pipeline(tmp_path, monkeypatch, kind):
    expected = ship(tmp_path, monkeypatch, kind)
    found = humanprior.predict("bundle", "new", trust_remote_code=kind != "transformers")
    files = (file for file in (tmp_path / "bundle").rglob("*") if file.is_file())
    assert not any(str(tmp_path).encode() in file.read_bytes() for file in files)
    assert (found.index[-1], list(found)) == ("red/turned.jpg", CLASSES)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_bundles_code_runs_only_with_consent(tmp_path, monkeypatch, cli):
    ship(tmp_path, monkeypatch, "plain")
    with (tmp_path / "bundle/model/inputs/net.py").open("a") as file:
        file.write(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    for use in (humanprior.load, lambda bundle: humanprior.predict(bundle, "new")):
        with pytest.raises(InputError, match=r"file/net\.py:build.*trust_remote_code=True"):
            use("bundle")
    for line in ("predict bundle new --out p.csv", "export bundle --out m.onnx"):
        assert "--trust-remote-code" in cli(line, status=2)
    cli("show bundle")
    assert not (tmp_path / "ran").exists()
    humanprior.load("bundle", trust_remote_code=True)
    assert (tmp_path / "ran").exists()


def test_a_bundles_threshold_marks_the_least_sure_images(tmp_path, monkeypatch):
    expected = ship(tmp_path, monkeypatch, "plain")
    calibrator = humanprior.load("bundle/calibrator.hpc")
    rule = humanprior.ReviewThreshold(calibrator, review_share=0.5)
    rule.fit(np.random.default_rng(1).normal(size=(60, 3)), np.arange(60) % 3)
    rule.threshold_ = float(np.unique(expected.max(axis=1).round(4))[-2:].mean())
    rule.save("bundle/calibrator.hpc")
    found = humanprior.predict("bundle", "new", trust_remote_code=True)["review"]
    assert 0 < found.sum() < len(found)
    np.testing.assert_array_equal(found, expected.max(axis=1) < rule.threshold_)


def test_the_command_reads_tables_and_names_bad_images(tmp_path, monkeypatch):
    expected = ship(tmp_path, monkeypatch, "plain")
    shutil.copy("new/blue/0.png", "new/a b.png")
    ids = ["new/red/turned.jpg", "new/a b.png"]
    pd.DataFrame({"n": [1, 2], "file": ids}).to_csv("t.csv", index=False)
    pd.DataFrame({"file": ids}).to_parquet("t.parquet")
    (tmp_path / "t.txt").write_text("\n".join(ids))
    for table in ("t.csv", "t.txt", "t.parquet::file"):
        main(
            ["predict", "bundle", table, "--trust-remote-code", "--top-k", "1", "--out", "out.csv"]
        )
        found = pd.read_csv("out.csv")
        assert found.id.tolist() == ids
        assert found.top1.tolist() == found[CLASSES].idxmax(axis=1).tolist()
        np.testing.assert_allclose(found[CLASSES], expected[[-1, 0]], atol=1e-5)
    for name in ("x.png", "red/y.jpg"):
        (tmp_path / "new" / name).write_text("broken")
    with pytest.raises(InputError, match=r"(?s)y\.jpg is not a readable.*x\.png"):
        humanprior.predict("bundle", "new", "other.csv", trust_remote_code=True)
    assert not (tmp_path / "other.csv").exists()
    (tmp_path / "new/a b.png").unlink()
    with pytest.raises(InputError, match="do not exist: 'new/a b"):
        humanprior.predict("bundle", "t.csv", trust_remote_code=True)


@pytest.mark.parametrize(
    ("described", "message"),
    [
        ({"version": 2}, "Upgrade humanprior"),
        ({"version": 1, "classes": [], "has_model": False}, "humanprior apply"),
        ([], "not a bundle"),
    ],
)
def test_bundles_that_cannot_score_are_refused(tmp_path, described, message):
    (tmp_path / "bundle.json").write_text(json.dumps(described))
    with pytest.raises(InputError, match=message):
        humanprior.predict(tmp_path, tmp_path)


@pytest.mark.parametrize(
    ("origin", "ending"),
    [
        (None, 'In a clone of humanprior, run: pip install ".[onnx]"'),
        ({"url": "file:///a%20b", "dir_info": {"editable": True}}, "--editable '/a b[onnx]'"),
        ({"url": "file:///h.whl", "archive_info": {}}, "pip install '/h.whl[onnx]'"),
        (
            {"url": "https://example.com/h", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "pip install 'humanprior[onnx] @ git+https://example.com/h@abc'",
        ),
    ],
)
def test_a_missing_extra_is_added_from_where_the_package_came(monkeypatch, origin, ending):
    installed = SimpleNamespace(read_text=lambda _: origin and json.dumps(origin))
    monkeypatch.setattr("importlib.metadata.distribution", lambda _: installed)
    assert str(missing_extra("onnx", "onnx")).endswith(ending)


def test_the_command_starts_without_pillow_or_torch():
    script = "import sys, humanprior.cli.predict; assert not {'PIL', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


def test_a_released_bundle_with_a_model_scores_as_it_did():
    frozen = ROOT / "tests/frozen/bundle-v1-with-model"
    expected = pd.read_csv(frozen / "expected.csv", index_col="id")
    found = humanprior.predict(frozen / "bundle", frozen / "images")
    np.testing.assert_allclose(found.loc[expected.index, expected.columns], expected, atol=1e-4)
