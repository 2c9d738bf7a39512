"""Build an untrained network from `library/name`, and say where its weights are."""

import hashlib
import inspect
import json
import math
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from PIL import Image
from torch import nn

from humanprior.core.errors import InputError, require, unknown
from humanprior.core.types import Array
from humanprior.io.settings import local_path
from humanprior.vision.models import small_networks
from humanprior.vision.models.checkpoints import State, read_state
from humanprior.vision.models.exported import read_exported
from humanprior.vision.models.factories import from_factory
from humanprior.vision.models.hub_classifier import HubClassifier, folder_of
from humanprior.vision.models.standalone import read_onnx
from humanprior.vision.specs import Model

_BUILTIN: dict[str, Callable[..., nn.Module]] = {
    "cifar_resnet": small_networks.CifarResNet,
    "small_cnn": small_networks.small_cnn,
    "cifar_timm_resnet": small_networks.cifar_timm_resnet,
    "cifar_densenet121": small_networks.cifar_densenet121,
    "cifar_mobilenet_v2": small_networks.cifar_mobilenet_v2,
}
_PYTORCHCV_CIFAR: dict[str, Any] = {
    "mean": (0.4914, 0.4822, 0.4465),
    "std": (0.2023, 0.1994, 0.201),
}
_PYTORCHCV_IMAGENET: dict[str, Any] = {"crop": 0.875, "interpolation": "bilinear"}
# torchvision turns `transform_input` on only when it loads the published weights itself.
_RESCALING = ("inception_v3", "googlenet")
_TIMM_FILES = ("model.safetensors", "pytorch_model.bin")
_CLIP_FILES = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")
# What a whole saved model is called in the folder of its weights.
_KEPT_AS = {"transformers": "transformers", "onnx": "model.onnx", "torch_export": "model.pt2"}


@dataclass
class LibraryModel:
    """A module as its library built it, with what that library knows about it."""

    module: nn.Module
    # What the library knows of the model. The model's entry in params.yaml overrides both.
    # `weights` lists the places where they may be, the preferred one first.
    weights: Sequence[str] = ()
    input: dict[str, Any] = field(default_factory=dict)
    read: Callable[[Path], State] = read_state
    adapt: Callable[[State], State] = dict
    # For a whole saved model: its files, and how to keep what building it again takes.
    files: list[Path] = field(default_factory=list)
    keep: Callable[[Path], object] | None = None
    # The names of its outputs, and its own resizing and cropping.
    classes: list[str] | None = None
    cut: Callable[[Image.Image], Array] | None = None


def _builtin(name: str, model: Model, inputs: Path) -> LibraryModel:
    if name not in _BUILTIN:
        raise unknown("built-in architecture", name, _BUILTIN)
    # small_cnn takes any size, so only training it here settles one.
    is_known = name.startswith("cifar_") or model.train
    return LibraryModel(_BUILTIN[name](**model.options), input={"px": 32} if is_known else {})


def _converted(convert: Callable[..., State], module: nn.Module, state: State) -> State:
    """Bring weights to timm's present names and to this input size, unless they fit as they are."""
    shapes = [{key: x.shape for key, x in each.items()} for each in (state, module.state_dict())]
    arguments = (state, module)[: len(inspect.signature(convert).parameters)]
    # With another model's weights a conversion can fail, and loading them then names the misfit.
    with suppress(KeyError, IndexError, ValueError, RuntimeError, AttributeError, AssertionError):
        return state if shapes[0] == shapes[1] else convert(*arguments)
    return state


def _timm(name: str, model: Model, inputs: Path) -> LibraryModel:
    import timm
    from timm.data.config import resolve_data_config

    folder = name.removeprefix("local-dir:") if name.startswith("local-dir:") else None
    name = f"local-dir:{local_path(inputs, folder)}" if folder else name
    # Each family converts published weights in its own way, and tells only timm's loader how.
    with mock.patch("timm.models._builder.load_pretrained") as loader:
        module: Any = timm.create_model(name, pretrained=True, **model.options)
    convert = loader.call_args.kwargs["filter_fn"] if loader.called else None
    config, published = resolve_data_config({}, model=module), module.pretrained_cfg
    hub = published.get("hf_hub_id")
    place = folder or (hub and f"hf://{hub}")
    files = filter(None, [published.get("hf_hub_filename"), *_TIMM_FILES] if place else [])
    built = LibraryModel(module, [f"{place}/{file}" for file in files])
    # Other weights may have been trained for other classes.
    built.classes = None if model.weights else published.get("label_names")
    module.headless = module.num_classes == 0
    built.input = {key: config[key] for key in ("crop_mode", "interpolation", "mean", "std")} | {
        "px": model.options.get("img_size", config["input_size"][-1]),
        "crop": config["crop_pct"],
    }
    if convert:
        built.adapt = partial(_converted, convert, module)
    return built


def _torchvision_input(name: str, weights: str | None) -> dict[str, Any]:
    """Return the preprocessing of the published file of this name, or else of the first."""
    from torchvision.models import get_model_weights

    every, file = list(get_model_weights(name)), (weights or "").rpartition("/")[2]
    named = [x for x in every if x.url.rpartition("/")[2] == file]
    transform = (named or every)[0].transforms()
    (px,), (side,) = transform.crop_size, transform.resize_size
    return {
        "px": px,
        "crop": px / side if int(px / (px / side)) == side else math.nextafter(px / side, 0),
        "interpolation": transform.interpolation.value,
        "mean": transform.mean,
        "std": transform.std,
    }


def _torchvision(name: str, model: Model, inputs: Path) -> LibraryModel:
    from torchvision.models import get_model

    options = dict(model.options)
    if name in _RESCALING:
        options.setdefault("init_weights", bool(model.train))
        if model.weights and "transform_input" not in options:
            options["transform_input"] = True
            print(
                f"{name} gets transform_input=True, as its published weights and those fine-tuned "
                "from them need. For other weights, set options.transform_input to false."
            )
    module, published = get_model(name, **options), _torchvision_input(name, model.weights)
    # A vision transformer is built for one size.
    return LibraryModel(
        module, input=published | {"px": getattr(module, "image_size", published["px"])}
    )


def _open_clip(name: str, model: Model, inputs: Path) -> LibraryModel:
    """`ViT-B-32-quickgelu.openai` is a model and a tag; `local-dir:FOLDER` is a saved model."""
    import open_clip

    from humanprior.vision.models.clip import ClipEncoder

    known: dict[str, Any] = {}
    if name.startswith("local-dir:"):
        folder = name.removeprefix("local-dir:")
        name, place = f"local-dir:{local_path(inputs, folder)}", f"{folder}/"
    else:
        name, _, tag = name.partition(".")
        if tag not in (tags := open_clip.list_pretrained_tags_by_model(name)):
            raise unknown(f"open_clip tag of {name}:", tag, tags)
        known = open_clip.get_pretrained_cfg(name, tag)
        if known.get("quick_gelu", False) != open_clip.get_model_config(name).get(
            "quick_gelu", False
        ):
            raise InputError(
                f"The {tag} weights use the other activation. Add or drop -quickgelu in {name}."
            )
        place = f"hf://{known['hf_hub']}"
    # A place is a folder if it ends in a slash, and otherwise a file.
    weights = [place + file for file in _CLIP_FILES] if place.endswith("/") else [place]
    module = ClipEncoder(name, model.options)
    config = module.clip.visual.preprocess_cfg | known
    size = config["size"]
    preprocessing = {key: config[key] for key in ("mean", "std", "interpolation")}
    mode = config.get("resize_mode") or "shortest"
    preprocessing["crop_mode"] = "center" if mode == "shortest" else mode
    return LibraryModel(
        module,
        weights,
        preprocessing | {"px": size if isinstance(size, int) else size[0]},
        adapt=lambda state: {f"clip.{key}": value for key, value in state.items()},
    )


def _pytorchcv(name: str, model: Model, inputs: Path) -> LibraryModel:
    module = require("pytorchcv.model_provider", "pipeline").get_model(name, **model.options)
    catalogue = require("pytorchcv.models.common.model_store", "pipeline")
    error, sha1, tag = catalogue.get_model_name_suffix_data(name)
    file = f"{name}-{error}-{sha1[:8]}.pth"

    def read(path: Path) -> State:
        """Its weights are zipped, and only the sha1 of the inner file is published."""
        if path.name != f"{file}.zip":
            return read_state(path)
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
            inner = Path(archive.extract(file, folder))
            if hashlib.sha1(inner.read_bytes()).hexdigest() != sha1:
                raise InputError(
                    f"{file} in {path} lacks its published sha1, {sha1}. Move {path} away and "
                    "run again."
                )
            return read_state(inner)

    size = {"px": module.in_size[0]} if getattr(module, "in_size", None) else {}
    is_large = size.get("px", 0) > 32
    published = _PYTORCHCV_CIFAR if "_cifar" in name else _PYTORCHCV_IMAGENET if is_large else {}
    address = f"{catalogue.imgclsmob_repo_url}/releases/download/{tag}/{file}.zip"
    return LibraryModel(module, [address], size | published, read)


def _names_beside(path: Path) -> list[str] | None:
    """Read the names of a model's outputs from the config.json that Optimum or timm saves by it."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        config = json.loads(path.with_name("config.json").read_bytes())
        names = config.get("id2label") or dict(enumerate(config["label_names"]))
        return [str(names[key]) for key in sorted(names, key=int)]
    return None


def _saved(model: Model, path: Path, is_kept: bool) -> LibraryModel:
    """Build a whole saved model. `is_kept` says that `path` is our own copy of it."""
    target = _KEPT_AS[model.library]
    if model.library == "transformers":
        hub = HubClassifier(path, model.options, with_weights=not is_kept)
        return LibraryModel(
            hub.module,
            input=hub.input,
            files=sorted([*path.glob("*.safetensors"), *path.glob("pytorch_model*.bin")]),
            keep=lambda folder: hub.save_settings(folder / target),
            classes=hub.classes,
            cut=hub.cut,
        )
    if model.options:
        raise InputError(f"{model.architecture} takes no options. Drop them from its entry.")
    px = model.input.px if "px" in model.input.model_fields_set else None
    if model.library == "onnx":
        graph, content = read_onnx(path, px)
    else:
        graph, content = read_exported(path, px), path.read_bytes()
    return LibraryModel(
        graph,
        input=graph.input,
        files=[path],
        keep=lambda folder: (folder / target).write_bytes(content),
        classes=None if is_kept else _names_beside(path),
    )


def _file(name: str, model: Model, inputs: Path) -> LibraryModel:
    return LibraryModel(from_factory(name, model.options, inputs))


_LIBRARIES = {
    "builtin": _builtin,
    "timm": _timm,
    "torchvision": _torchvision,
    "open_clip": _open_clip,
    "pytorchcv": _pytorchcv,
    "file": _file,
}


def build(model: Model, inputs: Path, kept: Path | None = None) -> LibraryModel:
    """Build the module that `model.architecture` names, with the model's options.

    A whole saved model comes from `kept`, the folder of its weights, once there is one.
    """
    library, _, name = model.architecture.partition("/")
    if library in _KEPT_AS:
        if kept is not None:
            return _saved(model, kept / _KEPT_AS[library], is_kept=True)
        path = folder_of(name, inputs) if library == "transformers" else local_path(inputs, name)
        return _saved(model, path, is_kept=False)
    try:
        return _LIBRARIES[library](name, model, inputs)
    except InputError:
        raise
    except (RuntimeError, TypeError, ValueError, KeyError, AssertionError) as error:
        raise InputError(
            f"Cannot build {model.architecture} with options {model.options}: {error}. "
            "Check the model's entry in params.yaml."
        ) from error
