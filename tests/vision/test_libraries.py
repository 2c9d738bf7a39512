"""Our inputs, logits and features equal those of the libraries that publish the models."""

import threading
from pathlib import Path

import numpy as np
import open_clip
import pytest
import timm
import torch
import torchvision
from PIL import Image
from sklearn.datasets import load_sample_image
from torch import nn

from humanprior.io.download import Downloader
from humanprior.vision.extract.runner import Runner
from humanprior.vision.models.architectures import build
from humanprior.vision.models.features import optimised
from humanprior.vision.models.network import Network, preprocessing_of
from humanprior.vision.models.pixels import normalise, resize_and_crop
from humanprior.vision.models.pretrained import load_pretrained
from humanprior.vision.models.training import _fit
from humanprior.vision.specs import Extraction, Model, Preprocessing, Training

PHOTO = Image.fromarray(load_sample_image("flower.jpg"))
IMAGES = [PHOTO.crop((0, 0, 501, 320)), PHOTO.crop((90, 0, 291, 427)), PHOTO.resize((32, 32))]


def assert_same_input(spec, transform):
    with torch.device("meta"):
        settings = preprocessing_of(spec, build(spec, Path()).input)
    for image in IMAGES:
        ours = normalise(torch.tensor(resize_and_crop(image, settings))[None], settings)[0]
        np.testing.assert_allclose(ours, transform(image), atol=1e-5)


@pytest.mark.parametrize(
    "name",
    ["resnet18.a1_in1k", "efficientnet_b1.ft_in1k", "convnext_tiny.in12k_ft_in1k_384"],
    ids=["centre", "own size", "squash"],
)
def test_input_equals_timms_transform(name):
    config = timm.data.resolve_data_config({}, timm.get_pretrained_cfg(name).to_dict())
    assert_same_input(Model(architecture=f"timm/{name}"), timm.data.create_transform(**config))


@pytest.mark.parametrize("mode", ["center", "squash", "border"])
@pytest.mark.parametrize("crop", [0.9, 1.15])
def test_every_way_to_crop_equals_timms(mode, crop):
    settings = Preprocessing(px=64, crop=crop, crop_mode=mode)
    transform = timm.data.create_transform(
        64, interpolation="bicubic", crop_pct=crop, crop_mode=mode
    )
    for image in IMAGES:
        ours = normalise(torch.tensor(resize_and_crop(image, settings))[None], settings)[0]
        np.testing.assert_allclose(ours, transform(image), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "version"),
    [
        *[(name, "V1") for name in ("inception_v3", "efficientnet_b4", "swin_t", "resnet50")],
        ("resnet50", "V2"),
    ],
)
def test_input_equals_torchvisions_transform(name, version):
    published = torchvision.models.get_model_weights(name)[f"IMAGENET1K_{version}"]
    weights = "mine.pt" if version == "V1" else published.url
    assert_same_input(
        Model(architecture=f"torchvision/{name}", weights=weights), published.transforms()
    )


@pytest.mark.parametrize(
    ("name", "tag"), [("ViT-B-32-quickgelu", "openai"), ("ViT-B-16-SigLIP", "webli")]
)
def test_input_equals_open_clips_transform(name, tag):
    known = open_clip.get_pretrained_cfg(name, tag)
    keys = {key: known[key] for key in ("mean", "std", "interpolation", "resize_mode")}
    spec = Model(architecture=f"open_clip/{name}.{tag}", options={"device": "meta"})
    assert_same_input(spec, open_clip.image_transform(224, is_train=False, **keys))


def test_inception_rescales_its_input_as_its_published_weights_need():
    def rescales(**entry):
        with torch.device("meta"):
            spec = Model(architecture="torchvision/inception_v3", weights="mine.pt", **entry)
            return build(spec, Path()).module.transform_input

    assert rescales()
    assert not rescales(options={"transform_input": False})


def warmed(module, images):
    """With the statistics of real inputs, so that an untrained model's values do not vanish."""
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad():
        module.train()(images)
    return module.eval()


SIZED = {"img_size": 64, "depth": 1}
FAMILIES = {
    "resnet10t": {},
    "efficientnet_b0": {},
    "mobilenetv3_small_050": {},
    "mobilenetv4_conv_small_035": {},
    "ghostnet_050": {},
    "lcnet_035": {},
    "regnety_002": {},
    "dla46_c": {},
    "convnext_atto": {},
    "test_vit": SIZED,
    "swin_tiny_patch4_window7_224": {"img_size": 64, "depths": (1, 1), "num_heads": (3, 6)},
    "mixer_s32_224": {"img_size": 64},
}


@pytest.mark.parametrize("name", FAMILIES)
def test_features_and_logits_equal_timms_own(name):
    torch.manual_seed(0)
    images = torch.randn(8, 3, 64, 64)
    module = warmed(timm.create_model(name, num_classes=7, **FAMILIES[name]), images)
    nn.init.normal_(module.get_classifier().weight)
    with torch.no_grad():
        logits, features = optimised(module, images[:2])(images)
        wanted = module.forward_head(module.forward_features(images), pre_logits=True)
        torch.testing.assert_close(features, wanted, rtol=1e-2, atol=1e-3)
        torch.testing.assert_close(logits, module(images), rtol=1e-2, atol=1e-2)


class Viewing(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 4, 3, 8), nn.BatchNorm2d(4))
        self.head = nn.Linear(64, 5)

    def features(self, x):
        return self.body(x).view(x.size(0), -1)

    def forward(self, x):
        return self.head(self.features(x)).squeeze()


@pytest.mark.parametrize("can_be_copied", [True, False])
def test_a_model_that_views_squeezes_or_cannot_be_copied_trains_and_runs(can_be_copied):
    module, settings = Viewing().eval(), Preprocessing()
    module.lock = None if can_be_copied else threading.Lock()
    pixels = torch.tensor(np.stack([resize_and_crop(image, settings) for image in IMAGES]))
    _fit(module, pixels, torch.arange(3), settings, Training(epochs=1), np.random.default_rng(0))
    network = Network(Model(architecture="file/net.py:build"), [module], settings)
    assert network.output_width() == 5
    found = Runner(network, Extraction(device="cpu", batch=2))([image.copy for image in IMAGES])
    with torch.no_grad():
        images = normalise(pixels, settings).contiguous()
        np.testing.assert_allclose(found["logits"], module(images), atol=1e-4)
        np.testing.assert_allclose(found["features"], module.features(images), atol=1e-4)


def test_mnasnet_loads_and_so_do_batch_norms_saved_without_their_counters(tmp_path):
    state = torchvision.models.mnasnet0_5(num_classes=3).state_dict()
    torch.save({k: v for k, v in state.items() if "num_batches" not in k}, tmp_path / "net.pt")
    spec = Model(architecture="torchvision/mnasnet0_5", weights="net.pt")
    load_pretrained(spec, tmp_path, Downloader(tmp_path))[0].save(tmp_path / "saved", {})
    loaded = Network.load(tmp_path / "saved", tmp_path).members[0]
    assert torch.equal(loaded.classifier[1].weight, state["classifier.1.weight"])
