import hashlib
import zipfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from sklearn.datasets import load_sample_image

from humanprior import InputError
from humanprior.io.download import Downloader
from humanprior.io.settings import read_yaml
from humanprior.vision.extract.runner import Runner
from humanprior.vision.models.architectures import build
from humanprior.vision.models.network import Network, preprocessing_of
from humanprior.vision.models.pixels import enlarge, resize_and_crop
from humanprior.vision.models.pretrained import load_pretrained
from humanprior.vision.models.training import batch_loss
from humanprior.vision.specs import Extraction, Model, Preprocessing, Training
from tests.helpers import ROOT

MODELS = read_yaml(ROOT / "params.yaml")["models"]
# The classes that each model was trained for, or the size of its embedding. The others have ten.
WIDTHS = {
    **dict.fromkeys(["c100-resnet18", "c100-densenet"], 100),
    **dict.fromkeys(["resnet18", "resnet18-128px", "resnet50", "resnet101"], 1000),
    **dict.fromkeys(["vit-b16", "convnext-b", "simclr"], 1000),
    **dict.fromkeys(["dinov2-small", "dinov2-small-train"], 384),
    **dict.fromkeys(["dinov2-large", "dinov2-large-112px"], 1024),
    "clip": 512,
}
PHOTO = Image.fromarray(load_sample_image("china.jpg"))
IMAGES = [PHOTO.crop((9 * i, 0, 301 + 20 * i, 427 - 31 * i)) for i in range(7)]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    spec = Model(architecture="timm/resnet18.a1_in1k", options={"zero_init_last": False})
    built = build(spec, Path())
    built.module(torch.randn(4, 3, 64, 64))
    return Network(spec, [built.module.eval()], preprocessing_of(spec, built.input))


def run(network, images=IMAGES, **settings):
    return Runner(network, Extraction(**settings))([image.copy for image in images])


def test_outputs_equal_a_plain_timm_loop(network):
    model = network.members[0]
    transform = timm.data.create_transform(**timm.data.resolve_data_config({}, model=model))
    with torch.no_grad():
        features = model.forward_head(
            model.forward_features(torch.stack([*map(transform, IMAGES)])), pre_logits=True
        )
        found = run(network, device="cpu")
        np.testing.assert_allclose(found["features"], features, atol=1e-3)
        np.testing.assert_allclose(found["logits"], model.fc(features), atol=1e-3)


def test_enlarging_on_a_device_is_close_to_pillow():
    settings, small = Preprocessing(px=112, crop=0.9), PHOTO.resize((32, 32))
    found = enlarge(torch.from_numpy(np.array(small))[None], settings)[0]
    assert np.abs(found.numpy() - resize_and_crop(small, settings)).mean() < 0.5


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError(),
        RuntimeError("MPS backend out of memory (MPS allocated)"),
        RuntimeError("Invalid buffer size: 9.75 GB"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
    ],
)
def test_a_device_has_no_tf32_and_halves_the_batch_when_out_of_memory(network, error):
    runner = Runner(network, Extraction(device="cpu", batch=8))
    whole, forward = runner([image.copy for image in IMAGES]), runner._network

    def limited(pixels):
        assert not torch.backends.cudnn.allow_tf32
        assert not torch.backends.cuda.matmul.allow_tf32
        if len(pixels) > 2:
            raise error
        # Some models do this, and it reads torch's older switches.
        with torch.backends.cudnn.flags(enabled=True):
            return forward(pixels)

    runner._network, runner.prefetches = limited, True
    logits = runner([image.copy for image in IMAGES])["logits"]
    assert runner.batch == 2
    assert torch.backends.cudnn.allow_tf32
    np.testing.assert_allclose(logits, whole["logits"], atol=1e-3)


def test_timing_halves_its_batch_too_whichever_switches_the_process_has_set(network, request):
    matmul = torch.backends.cuda.matmul
    request.addfinalizer(partial(setattr, matmul, "fp32_precision", matmul.fp32_precision))
    matmul.fp32_precision = "tf32"
    runner = Runner(network, Extraction(device="cpu", batch=8))
    run = runner._network

    def limited(images):
        if len(images) > 2:
            raise torch.OutOfMemoryError
        return run(images)

    runner._network, runner.prefetches = limited, True
    runner.bare_forward(8)()
    assert (runner.batch, matmul.fp32_precision) == (2, "tf32")


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("ViTamin-S.datacomp1b", "ViTamin-S/pytorch_model.bin"),
        ("ViT-B-32-quickgelu.openai", "openai/open_clip_model.safetensors"),
    ],
)
def test_an_open_clip_tag_names_one_file(name, ending, monkeypatch):
    config = {"size": 224, "mean": [0.5] * 3, "std": [0.5] * 3, "interpolation": "bicubic"}
    encoder = SimpleNamespace(clip=SimpleNamespace(visual=SimpleNamespace(preprocess_cfg=config)))
    monkeypatch.setattr("humanprior.vision.models.clip.ClipEncoder", lambda *_: encoder)
    assert build(Model(architecture=f"open_clip/{name}"), Path()).weights[0].endswith(ending)


def test_the_timed_forward_pass_runs_every_image_and_prepares_none(network, monkeypatch):
    runner = Runner(network, Extraction(device="cpu"))
    forward = runner.bare_forward(5)
    monkeypatch.setattr("humanprior.vision.extract.runner.normalise", None)
    assert sum(len(logits) for logits, _ in forward()) == 5


@needs_cuda
@pytest.mark.parametrize(
    ("precision", "tolerance"), [("float32", 0.002), ("float16", 0.05), ("bfloat16", 0.2)]
)
@pytest.mark.parametrize("small", [False, True])
def test_cuda_agrees_with_the_cpu(network, precision, tolerance, small):
    images = [image.resize((32, 32)) for image in IMAGES] if small else IMAGES
    expected = run(network, images, device="cpu")["logits"]
    found = run(network, images, device="cuda", precision=precision)["logits"]
    # A device enlarges small images itself, a little unlike Pillow.
    assert np.abs(found - expected).max() < max(tolerance, 0.02 * small) * np.abs(expected).max()


@pytest.mark.parametrize("name", [name for name, entry in MODELS.items() if entry])
def test_every_model_in_params_builds_and_takes_its_input(name):
    spec = Model(**MODELS[name])
    with torch.device("meta"):
        if spec.library == "open_clip":
            spec = spec.model_copy(update={"options": {"device": "meta"}})
        built = build(spec, Path())
        px = preprocessing_of(spec, built.input).px
        output = built.module.eval()(torch.empty(2, 3, px, px))
    assert spec.train or spec.weights or built.weights
    assert output.shape == (2, WIDTHS.get(name, 10))


class Payload:
    def __reduce__(self):
        return print, ("unpickled",)


def test_checkpoints_load_strictly_and_are_never_unpickled(tmp_path, capsys):
    def load(content, depth):
        torch.save(content, tmp_path / "net.pt")
        spec = Model(
            architecture="builtin/cifar_resnet", options={"depth": depth}, weights="net.pt"
        )
        return load_pretrained(spec, tmp_path, Downloader(tmp_path))[0].members[0]

    state = build(
        Model(architecture="builtin/cifar_resnet", weights="x"), tmp_path
    ).module.state_dict()
    wrapped = {"state_dict": {f"module.{key}": value for key, value in state.items()}}
    assert torch.equal(load(wrapped, 20).linear.weight, state["linear.weight"])
    with pytest.raises(InputError, match=r"net\.pt does not fit the architecture: Missing key"):
        load(state, 32)
    with pytest.raises(InputError, match="never loaded"):
        load({"state_dict": Payload()}, 20)
    assert "unpickled" not in capsys.readouterr().out


def test_pytorchcv_weights_are_unzipped_and_checked(tmp_path, monkeypatch):
    spec = Model(architecture="pytorchcv/resnet20_cifar10")
    torch.save(state := build(spec, tmp_path).module.state_dict(), tmp_path / "inner")
    real = hashlib.sha1((tmp_path / "inner").read_bytes()).hexdigest()

    def load(sha1):
        monkeypatch.setattr(
            "pytorchcv.models.common.model_store.get_model_name_suffix_data",
            lambda _: ("01", sha1, "v"),
        )
        with zipfile.ZipFile(
            tmp_path / (name := f"resnet20_cifar10-01-{sha1[:8]}.pth.zip"), "w"
        ) as archive:
            archive.write(tmp_path / "inner", name.removesuffix(".zip"))
        return load_pretrained(spec, tmp_path, Downloader(tmp_path / "cache", str(tmp_path)))[
            0
        ].members[0]

    assert torch.equal(load(real).output.weight, state["output.weight"])
    with pytest.raises(InputError, match="published sha1"):
        load("0" * 40)


def test_mixup_and_label_smoothing_are_their_soft_targets():
    images, labels = torch.randn(6, 4), torch.tensor([0, 1, 2, 3, 0, 2])
    loss = batch_loss(
        lambda x: x,
        images,
        labels,
        Training(mixup=1, label_smoothing=0.1),
        np.random.default_rng(0),
    )
    own, target = np.random.default_rng(0).beta(1, 1), 0.9 * torch.eye(4)[labels] + 0.025
    mixed = [own * x + (1 - own) * x.roll(1, 0) for x in (images, target)]
    assert loss.item() == pytest.approx(torch.nn.functional.cross_entropy(*mixed).item())


def test_an_ensemble_averages_probabilities():
    spec = Model(architecture="builtin/small_cnn", weights="x")
    members = [build(spec, Path()).module.eval() for _ in range(3)]
    each, together = (
        [
            torch.tensor(run(Network(spec, m, Preprocessing()), device="cpu")["logits"]).softmax(1)
            for m in groups
        ]
        for groups in ([[m] for m in members], [members])
    )
    np.testing.assert_allclose(together[0], torch.stack(each).mean(0), atol=1e-6)
