"""From images with votes to a bundle, and on to a service, by both of the manual's routes."""

import io
import re
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
import torch
from PIL import Image

import humanprior
from humanprior import CalibrationWarning, InputError
from tests.helpers import ROOT
from tests.vision.test_predict import CLASSES, ship

pytestmark = pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")

SERVICE, WITH_TORCH, WITH_ONNX = re.findall(
    r"(?s)```py\n(.*?)```", (ROOT / "docs/shipping.md").read_text(encoding="utf-8")
)


@pytest.fixture
def frozen(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "tests/frozen/bundle-v1-with-model", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return humanprior.predict("bundle", "images").drop(columns="review", errors="ignore")


def test_a_loaded_bundle_scores_every_form_of_image_from_many_threads(frozen):
    model, paths = humanprior.load("bundle"), [Path("images", name) for name in frozen.index]
    forms = [str, Path, Path.read_bytes, Image.open, lambda x: np.asarray(Image.open(x))]
    forms.append(lambda x: np.asarray(Image.open(x)) / 255)
    for form in forms:
        np.testing.assert_allclose(model.predict_proba(list(map(form, paths))), frozen, atol=1e-5)
        with ThreadPoolExecutor(6) as pool:
            each = pool.map(model.predict_proba, map(form, paths * 4))
        np.testing.assert_allclose(np.vstack(list(each)), np.tile(frozen, (4, 1)), atol=1e-5)
    assert model.predict(paths).tolist() == frozen.idxmax(axis=1).tolist()
    for odd in (b"no image", np.zeros((3, 8, 8), np.uint8), torch.zeros(8, 8, 3), [], "none.png"):
        with pytest.raises(InputError):
            model.predict_proba(odd)


def test_a_loaded_bundle_gives_the_review_flag(tmp_path, monkeypatch):
    expected = ship(tmp_path, monkeypatch, "plain")
    paths = sorted(Path("new").rglob("*.*"))
    with pytest.raises(InputError, match="no review threshold"):
        humanprior.load("bundle", trust_remote_code=True).predict_review(paths)
    rule = humanprior.ReviewThreshold(humanprior.load("bundle/calibrator.hpc"), review_share=0.5)
    rule.fit(np.random.default_rng(1).normal(size=(60, 3)), np.arange(60) % 3)
    rule.threshold_ = float(np.unique(expected.max(axis=1).round(4))[-2:].mean())
    rule.save("bundle/calibrator.hpc")
    flags = humanprior.load("bundle", trust_remote_code=True).predict_review(paths)
    np.testing.assert_array_equal(flags, expected.max(axis=1) < rule.threshold_)


@pytest.mark.parametrize("ending", ["csv", "npy", "zarr", "parquet"])
def test_the_logits_calibrate_once_and_the_probabilities_say_what_they_are(frozen, cli, ending):
    cli(f"predict bundle images --out p.{ending} --logits-out z.{ending}")
    cli(f"apply bundle --logits z.{ending} --out again.csv")
    np.testing.assert_allclose(pd.read_csv("again.csv")[frozen.columns], frozen, atol=1e-5)
    error = cli(f"apply bundle --probs p.{ending} --out twice.csv", 2)
    assert re.search("already calibrated.*--logits-out", error)
    assert "two files" in cli("predict bundle images --out a.csv --logits-out ./a.csv", 2)


def test_broken_images_are_skipped_only_when_asked(frozen, cli):
    Image.new("RGB", (90, 90)).save(file := io.BytesIO(), "JPEG")
    Path("images/0-cut.jpg").write_bytes(file.getvalue()[:-90])
    assert "--skip-broken" in cli("predict bundle images --out p.csv", 2)
    Path("list.txt").write_text("\n".join(f"images/{x}" for x in ["gone.png", *frozen.index]))
    for images, name in (("images", "0-cut.jpg"), ("list.txt", "gone.png")):
        with pytest.warns(CalibrationWarning, match=f"(?s)Skipped 1 of 4.*{name}"):
            found = humanprior.predict("bundle", images, skip_broken=True)
        np.testing.assert_allclose(found[frozen.columns], frozen, atol=1e-6)


def posted(scoring, image):
    """Run the manual's service in another process, and return its answers to two requests."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    Path("scoring.py").write_text(scoring)
    Path("service.py").write_text(SERVICE.replace("8000", str(port)))
    with subprocess.Popen([sys.executable, "service.py"]) as service, requests.Session() as web:
        web.trust_env = False
        try:
            while service.poll() is None:
                try:
                    return [web.post(f"http://127.0.0.1:{port}", x) for x in (image, b"junk")]
                except requests.ConnectionError:
                    time.sleep(0.1)
        finally:
            service.kill()
    raise AssertionError("The service ended.")


@pytest.mark.parametrize("route", ["onnx", pytest.param("torch", marks=pytest.mark.slow)])
def test_the_manuals_service_answers_as_predict_does(frozen, cli, route, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    assert "resize its short side" in cli("export bundle --out model.onnx")
    no_torch = "import sys\nsys.modules.update(torch=None, humanprior=None)\n"
    scoring = no_torch + WITH_ONNX if route == "onnx" else WITH_TORCH
    good, bad = posted(scoring, Path("images", frozen.index[0]).read_bytes())
    assert good.json() == pytest.approx(frozen.iloc[0].to_dict(), abs=1e-4)
    assert bad.status_code == 400


@pytest.mark.parametrize("kind", ["probe", "columns", "transformers", "onnx", "torch_export"])
def test_the_onnx_file_equals_the_bundle(tmp_path, monkeypatch, kind):
    expected = ship(tmp_path, monkeypatch, kind)
    humanprior.export_onnx(humanprior.load("bundle", trust_remote_code=True), "model.onnx")
    exec(WITH_ONNX, names := {})
    # The last image is turned by its EXIF tag, which the other kinds do not all obey.
    found = [names["score"](path.read_bytes()) for path in sorted(Path("new").rglob("*.*"))[:-1]]
    np.testing.assert_allclose(pd.DataFrame(found)[CLASSES], expected[:-1], atol=1e-4)
