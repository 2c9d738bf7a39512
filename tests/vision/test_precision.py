"""Lower precision on a CPU. Any CPU can emulate it, so these tests say nothing about speed."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import humanprior
from humanprior.core.findings import collecting
from humanprior.vision.extract import precision
from humanprior.vision.extract.runner import Runner
from humanprior.vision.models.network import Network
from humanprior.vision.models.standalone import Graph
from humanprior.vision.specs import Extraction, Model, Preprocessing, read_scoring
from tests.vision.test_predict import ship

PIXELS = np.random.default_rng(0).integers(0, 256, (12, 8, 8, 3), np.uint8)
IMAGES = [Image.fromarray(pixels).copy for pixels in PIXELS]
BFLOAT16 = Extraction(device="cpu", precision="bfloat16")


def network_of(module):
    spec = Model(architecture="builtin/small_cnn", weights="none")
    return Network(spec, [module.eval()], Preprocessing(px=8))


def small():
    torch.manual_seed(0)
    layers = [torch.nn.Conv2d(3, 16, 3), torch.nn.ReLU(), torch.nn.Flatten()]
    return network_of(torch.nn.Sequential(*layers, torch.nn.Linear(576, 5)))


@pytest.fixture
def native(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"amx_bf16": True})


def test_bfloat16_is_honoured_and_the_last_layer_keeps_float32(native):
    network = small()
    rough = Runner(network, BFLOAT16)(IMAGES)
    exact = Runner(network, Extraction(device="cpu"))(IMAGES)
    assert 1e-5 < np.abs(rough["logits"] - exact["logits"]).max() < 0.05
    head = network.members[0][-1]
    by_hand = head(torch.from_numpy(rough["features"])).detach()
    np.testing.assert_allclose(rough["logits"], by_hand, atol=1e-5)


def test_a_request_that_is_slow_or_cannot_be_met_is_said(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    saved = network_of(Graph(lambda x: x.mean((2, 3)), [None, 3, 8, 8], Path("m.onnx")))
    with collecting() as warnings:
        found = [Runner(x, BFLOAT16).describe()["precision"] for x in (small(), saved)]
    assert found == ["bfloat16", "float32"]
    assert "emulated" in warnings[0]
    assert "runs in float32" in warnings[1]


@pytest.mark.parametrize(
    ("has_it", "limit", "said"),
    [(True, 0.002, "in bfloat16."), (True, 0, "probabilities move"), (False, 1, "no bfloat16")],
)
def test_auto_needs_the_hardware_and_agreeing_outputs(monkeypatch, capsys, has_it, limit, said):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_it})
    monkeypatch.setattr(precision, "_DIVERGENCE", limit)
    chosen = precision.automatic("m", small, Extraction(device="cpu"), IMAGES)
    assert chosen == ("bfloat16" if said == "in bfloat16." else "float32")
    assert said in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")
def test_predict_uses_the_precision_that_the_study_really_had(tmp_path, monkeypatch, native):
    expected = ship(tmp_path, monkeypatch, "plain", precision="auto")
    np.testing.assert_allclose(
        humanprior.predict("bundle", "new", trust_remote_code=True), expected, atol=1e-5
    )
    assert humanprior.load("bundle", trust_remote_code=True).model.runner.precision == "bfloat16"


@pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")
@pytest.mark.parametrize(
    ("asked", "study_has", "server_has", "limit", "served"),
    [
        ("auto", True, False, 0.002, "float32"),
        ("auto", False, True, 0.002, "bfloat16"),
        ("auto", False, True, -1, "float32"),
        ("float32", False, True, 0.002, "float32"),
    ],
)
def test_a_bundle_runs_in_the_best_precision_of_its_server(
    tmp_path, monkeypatch, asked, study_has, server_has, limit, served
):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"amx_bf16": study_has})
    ship(tmp_path, monkeypatch, "plain", precision=asked)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"amx_bf16": server_has})
    monkeypatch.setattr(precision, "_DIVERGENCE", limit)
    model = humanprior.load("bundle", trust_remote_code=True).model
    for _ in range(3):
        assert model.runner.precision == "float32"
        model.score(list(PIXELS))
    assert model.runner.precision == served


@pytest.mark.parametrize(
    ("keys", "on_cpu"),
    [
        ({}, "float32"),
        ({"on_any_device": True}, "bfloat16"),
        ({"on_any_device": True, "white": 4095}, "bfloat16"),
        ({"white": None}, "bfloat16"),
    ],
)
def test_each_releases_scoring_gives_the_precision_that_its_study_had(tmp_path, keys, on_cpu):
    always = {"as_stored": True, "head_columns": [1], "precision": "bfloat16", "own_features": True}
    (file := tmp_path / "scoring.json").write_text(json.dumps(always | keys))
    whole = always | {"white": keys.get("white")}
    assert read_scoring(file, on_cuda=True).model_dump() == whole
    assert read_scoring(file, on_cuda=False).model_dump() == whole | {"precision": on_cpu}
