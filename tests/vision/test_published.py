"""Published weights give their libraries' own outputs, in whichever file they come."""

from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest
import timm
import torch

import humanprior
from humanprior.io.download import Downloader
from humanprior.vision.extract.runner import Runner
from humanprior.vision.models import packed
from humanprior.vision.models.clip import in_words
from humanprior.vision.models.features import optimised
from humanprior.vision.models.hub_classifier import folder_of
from humanprior.vision.models.pretrained import load_pretrained
from humanprior.vision.specs import Extraction, Model
from tests.vision import test_predict
from tests.vision.test_libraries import IMAGES


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "swin_tiny_patch4_window7_224.ms_in1k",
        "resnet18.a1_in1k",
        "convnext_tiny.fb_in1k",
        "deit_tiny_patch16_224.fb_in1k",
        "efficientnet_b0.ra_in1k",
        "mobilenetv3_small_100.lamb_in1k",
    ],
)
def test_a_published_checkpoint_gives_timms_logits(name, tmp_path):
    try:
        theirs = timm.create_model(name, pretrained=True).eval()
    except Exception as error:
        pytest.skip(f"the hub did not give {name} ({type(error).__name__})")
    transform = timm.data.create_transform(**timm.data.resolve_data_config({}, model=theirs))
    with torch.no_grad():
        wanted = theirs(torch.stack([transform(image) for image in IMAGES]))
    network, _ = load_pretrained(
        Model(architecture=f"timm/{name}"), Path(), Downloader(tmp_path, None)
    )
    found = Runner(network, Extraction(device="cpu"))([image.copy for image in IMAGES])
    np.testing.assert_allclose(found["logits"], wanted, atol=2e-3)


def test_older_names_in_torchs_format_load_from_a_timm_folder(tmp_path):
    module = timm.create_model("convnext_atto", num_classes=3).eval()
    timm.models._hub.save_for_hf(module, tmp_path / "m", safe_serialization=False)
    # As ConvNeXt's authors named them.
    state = {
        key.replace("head.fc.", "head.").replace("head.norm.", "norm."): value
        for key, value in module.state_dict().items()
    }
    torch.save(state, tmp_path / "m/pytorch_model.bin")
    network, [record] = load_pretrained(Model(architecture="timm/local-dir:m"), tmp_path, None)
    assert record["file"] == "m/pytorch_model.bin"
    torch.testing.assert_close(network.members[0].state_dict(), module.state_dict())


@pytest.mark.parametrize(
    "files", [["pytorch_model.bin"], ["model.safetensors", "pytorch_model.bin"]]
)
def test_a_repositorys_weights_are_fetched_in_one_format(files, tmp_path, monkeypatch):
    def snapshot(repo, revision, allow_patterns):
        for name in (x for x in files if any(map(Path(x).match, allow_patterns))):
            (tmp_path / name).touch()
        return tmp_path

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot)
    assert [file.name for file in folder_of("owner/model", tmp_path).iterdir()] == files[:1]


def test_clip_gets_words_for_wordnet_ids_and_keeps_other_names():
    found = in_words(["n02012849", "n03126707", "n01440764", "crane", "kite"])
    assert found == ["crane bird", "construction crane", "tench", "crane", "kite"]


@pytest.mark.filterwarnings("ignore")
def test_a_bundle_of_an_onnx_model_with_a_newer_operator_is_exported(tmp_path, monkeypatch):
    saved = test_predict.saved_with_free_axes
    monkeypatch.setattr(torch.onnx, "export", partial(torch.onnx.export, opset_version=20))
    monkeypatch.setattr(
        test_predict,
        "saved_with_free_axes",
        lambda x, *rest: saved(x.append(torch.nn.GELU()), *rest),
    )
    test_predict.ship(tmp_path, monkeypatch, "onnx")
    humanprior.export_onnx(humanprior.load("bundle"), "whole.onnx")
    assert "Gelu" in {node.op_type for node in onnx.load("whole.onnx").graph.node}


@pytest.mark.parametrize("flaw", [None, "fails", "differs"])
def test_packed_weights_are_kept_only_if_they_give_the_same_outputs(flaw, monkeypatch):
    if not torch.backends.mkldnn.is_available():
        pytest.skip("needs a build of torch with oneDNN")
    torch.manual_seed(0)
    module, images = timm.create_model("convnext_atto").eval(), torch.randn(2, 3, 32, 32)
    flawed = {"fails": lambda _: None, "differs": lambda x: lambda y: type(x).forward(x, y).relu()}
    if flaw:
        monkeypatch.setattr(packed, "_packed_forward", flawed[flaw])
    member = optimised(module, images)
    with torch.inference_mode():
        assert packed.pack(member, partial(member, images), True) == (flaw is None)
        torch.testing.assert_close(member(images[:1])[0], module(images[:1]), atol=1e-4, rtol=0)
