"""Models load as people save them, and give what their own libraries give."""

import json
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from omegaconf import OmegaConf
from PIL import Image
from torch import nn

from humanprior import InputError
from humanprior.io.download import Downloader
from humanprior.vision.extract.runner import Runner
from humanprior.vision.models.architectures import build
from humanprior.vision.models.network import Network
from humanprior.vision.models.pretrained import (
    check_standard_order,
    columns_by_name,
    load_pretrained,
)
from humanprior.vision.specs import Extraction, Model
from tests.vision.test_predict import saved_with_free_axes

FACTORY = """
from torch import nn

def build(width=1000):
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    return nn.Sequential(*layers, nn.Dropout(0.5), nn.Linear(4, width))
"""
RNG = np.random.default_rng(0)
IMAGES = [
    Image.fromarray(RNG.integers(0, 256, (6, 6, 3), np.uint8)).resize(size)
    for size in ((301, 240), (100, 157), (32, 32))
]


class AttributeDict(dict):
    """Lightning keeps hyper-parameters in such a class."""


class Loud:
    def __reduce__(self):
        return print, ("unpickled",)


@pytest.fixture
def net(tmp_path):
    (tmp_path / "net.py").write_text(FACTORY)
    exec(FACTORY, names := {})
    torch.manual_seed(0)
    return names["build"](3).eval()


def stored(inputs, architecture, **entry):
    """The network as later stages get it."""
    size = {"input": {"px": 32}} if architecture.startswith("file/") else {}
    spec = Model(architecture=architecture, **size | entry)
    load_pretrained(spec, inputs, Downloader(inputs))[0].save(inputs / "kept", {})
    return Network.load(inputs / "kept", inputs)


def logits(network):
    return Runner(network, Extraction(device="cpu"))([x.copy for x in IMAGES])["logits"]


def assert_same(network, module):
    expected = logits(Network(network.spec, [module], network.input))
    np.testing.assert_allclose(logits(network), expected, atol=1e-5)


def test_a_lightning_checkpoint_loads_and_runs_none_of_its_objects(tmp_path, net, capsys):
    state = {f"model.{k}": v for k, v in net.state_dict().items()} | {"loss.weight": torch.ones(3)}
    settings = AttributeDict(a=Path("x"), b=np.float64(1), c=Loud(), d=OmegaConf.create({"a": [1]}))
    torch.save({"state_dict": state, "hyper_parameters": settings}, tmp_path / "a.ckpt")
    assert_same(stored(tmp_path, "file/net.py:build", weights="a.ckpt"), net)
    assert "unpickled" not in capsys.readouterr().out


def test_two_networks_in_a_checkpoint_need_a_choice(tmp_path, net):
    state = {f"ema.{k}": v * 0 for k, v in net.state_dict().items()}
    state |= {f"model.{k}": v for k, v in net.state_dict().items()}
    torch.save({"state_dict": state}, tmp_path / "a.ckpt")
    with pytest.raises(InputError, match=r"a\.ckpt::ema or a\.ckpt::model"):
        stored(tmp_path, "file/net.py:build", weights="a.ckpt")
    assert_same(stored(tmp_path, "file/net.py:build", weights="a.ckpt::model"), net)


def test_a_timm_training_checkpoint_loads(tmp_path, net):
    name = "model_best.pth.tar"
    (tmp_path / name).write_bytes(Path(__file__).with_name(name).read_bytes())
    assert stored(tmp_path, "file/net.py:build", weights=name).output_width() == 3


@pytest.mark.filterwarnings("ignore")
def test_torchscript_is_refused(tmp_path, net):
    torch.jit.trace(net, torch.zeros(1, 3, 8, 8)).save(tmp_path / "a.pt")
    with pytest.raises(InputError, match="TorchScript is never loaded"):
        stored(tmp_path, "file/net.py:build", weights="a.pt")


@pytest.mark.parametrize("batch", [None, {0: torch.export.Dim.DYNAMIC}])
def test_an_exported_model_runs_unless_it_holds_a_pickle(tmp_path, net, batch):
    program = torch.export.export(net, (torch.zeros(2, 3, 16, 16),), dynamic_shapes=(batch,))
    torch.export.save(program, tmp_path / "a.pt2")
    network = stored(tmp_path, "torch_export/a.pt2")
    assert network.input.px == 16
    assert_same(network, net)
    for old, new, message in (
        (b'"use_pickle": false', b'"use_pickle": true', "pickles are never loaded"),
        (b"torch.ops.aten.linear.default", b"torch.load", "no plain tensor operator"),
    ):
        with zipfile.ZipFile(tmp_path / "a.pt2") as a, zipfile.ZipFile(tmp_path / "b", "w") as b:
            for name in a.namelist():
                b.writestr(name, a.read(name).replace(old, new))
        with pytest.raises(InputError, match=message):
            stored(tmp_path, "torch_export/b")


def test_an_onnx_model_with_a_fixed_batch_and_a_softmax_gives_logits(tmp_path):
    layer = nn.Linear(3 * 4 * 4, 3)
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["" : 17]>
        net (float[2, 3, 4, 4] x) => (float[2, 3] y) {
            flat = Flatten(x)
            z = Gemm<transB = 1>(flat, weight, bias)
            y = Softmax<axis = 1>(z)
        }""")
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(v.numpy(), k) for k, v in layer.state_dict().items()
    )
    onnx.save(model, tmp_path / "a.onnx", save_as_external_data=True, size_threshold=0)
    assert_same(stored(tmp_path, "onnx/a.onnx"), nn.Sequential(nn.Flatten(), layer))


def test_outputs_are_matched_with_classes_by_name():
    labels = ["Dog", "tabby, tabby cat", "red_fox"]
    assert columns_by_name("m", labels, ["tabby cat", "red fox", "dog"]) == [1, 2, 0]
    for classes in (["cat", "red fox", "dog"], ["tabby", "tabby cat", "dog"]):
        with pytest.raises(InputError, match="one to one"):
            columns_by_name("m", labels, classes)
    with pytest.raises(InputError, match="LABEL_0"):
        columns_by_name("m", ["LABEL_0", "LABEL_1"], ["cat", "dog"])
    with pytest.raises(InputError, match="one to one"):
        check_standard_order("m", labels, ["red fox", "dog"])


@pytest.mark.slow
def test_a_hub_model_gives_the_logits_of_transformers(tmp_path):
    import transformers
    from huggingface_hub import snapshot_download
    from timm.data import ImageNetInfo

    # The hub's own client fetches it, so that no error of ours can become a skip.
    files = ["*config.json", "model.safetensors"]
    try:
        folder = Path(snapshot_download("microsoft/resnet-50", allow_patterns=files))
    except OSError as error:
        pytest.skip(f"microsoft/resnet-50 cannot be fetched: {type(error).__name__}")
    network = stored(tmp_path, "transformers/microsoft/resnet-50")
    pixels = transformers.AutoImageProcessor.from_pretrained(folder)(IMAGES, return_tensors="pt")
    model = transformers.AutoModelForImageClassification.from_pretrained(folder)
    with torch.no_grad():
        np.testing.assert_allclose(logits(network), model(**pixels).logits, atol=1e-3)
    labels = json.loads((folder / "config.json").read_text())["id2label"]
    assert network.built.classes == [labels[str(i)] for i in range(1000)]
    check_standard_order("m", network.built.classes, ImageNetInfo().label_descriptions())


@pytest.mark.parametrize("kind", ["timm", "efficientnet"])
def test_a_processor_with_its_own_scaling_gives_its_own_logits(tmp_path, kind):
    import transformers

    if kind == "timm":
        config = transformers.TimmWrapperConfig(architecture="test_resnet", num_labels=3)
        model = transformers.TimmWrapperForImageClassification(config)
        config.pretrained_cfg = model.timm_model.pretrained_cfg
    else:
        sizes = {"width_coefficient": 0.1, "depth_coefficient": 0.1, "hidden_dim": 128}
        model = transformers.EfficientNetForImageClassification(
            transformers.EfficientNetConfig(**sizes, num_labels=3, initializer_range=0.5)
        )
        how = {"size": {"height": 40, "width": 40}, "rescale_offset": True}
        transformers.EfficientNetImageProcessor(**how).save_pretrained(tmp_path / "m")
    model.eval().save_pretrained(tmp_path / "m")
    spec = Model(architecture="transformers/m")
    Network.of(spec, build(spec, tmp_path)).save(tmp_path / "kept", {})
    runner = Runner(Network.load(tmp_path / "kept", tmp_path), Extraction(device="cpu"))
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (50, 70, 3), np.uint8))
    given = transformers.AutoImageProcessor.from_pretrained(tmp_path / "m")(
        image, return_tensors="pt"
    )
    ours = runner._as_input(runner._decode([image.copy]))
    np.testing.assert_allclose(ours, given["pixel_values"], atol=1e-3)
    theirs = model(**given).logits.detach()
    np.testing.assert_allclose(runner([image.copy])["logits"], theirs, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("kind", ["onnx", "torch_export"])
def test_a_free_size_is_never_defaulted(tmp_path, kind):
    layers = torch.nn.Conv2d(3, 3, 5), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()
    entry = saved_with_free_axes(torch.nn.Sequential(*layers).eval(), kind, tmp_path)
    with pytest.raises(InputError, match=r"Set input\.px"):
        stored(tmp_path, entry["architecture"])


@pytest.mark.parametrize("architecture", ["file/net.py:build", "builtin/small_cnn"])
def test_a_size_that_no_library_states_is_required(tmp_path, net, architecture):
    spec = Model(architecture=architecture, weights="w.pt")
    torch.save(build(spec, tmp_path).module.state_dict(), tmp_path / "w.pt")
    with pytest.raises(InputError, match=r"Set input\.px"):
        stored(tmp_path, architecture, weights="w.pt", input={"px": None})
    assert stored(tmp_path, architecture, weights="w.pt", input={"px": 48}).input.px == 48
