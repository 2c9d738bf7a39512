"""Build an untrained network from `library/name`, and say where its weights are."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import nn

from humanprior.errors import InputError, unknown
from humanprior.io.settings import local_path
from humanprior.vision.checkpoints import State
from humanprior.vision.cifar_resnet import CifarResNet
from humanprior.vision.small_cnn import small_cnn
from humanprior.vision.specs import Model


@dataclass
class Built:
    module: nn.Module
    # What the library knows of the model. The model's entry in params.yaml overrides both.
    weights: str | None = None
    input: dict[str, Any] = field(default_factory=dict)
    adapt: Callable[[State], State] = dict


_BUILTIN: dict[str, Callable[..., nn.Module]] = {
    "cifar_resnet": CifarResNet,
    "small_cnn": small_cnn,
}


def _builtin(name: str, options: dict[str, Any], inputs: Path) -> Built:
    if name not in _BUILTIN:
        raise unknown("built-in architecture", name, _BUILTIN)
    return Built(_BUILTIN[name](**options))


def _timm(name: str, options: dict[str, Any], inputs: Path) -> Built:
    import timm
    from timm.data.config import resolve_data_config
    from timm.models import vision_transformer

    module = timm.create_model(name, pretrained=False, **options)
    config = resolve_data_config({}, model=module)
    hub = module.pretrained_cfg.get("hf_hub_id")  # type: ignore[union-attr,operator]
    built = Built(module, hub and f"hf://{hub}/model.safetensors")
    built.input = {key: config[key] for key in ("interpolation", "mean", "std")} | {
        "px": options.get("img_size", config["input_size"][-1]),
        "crop": min(1.0, config["crop_pct"]),
    }
    if isinstance(module, vision_transformer.VisionTransformer):
        # Resamples the position embeddings to this input size.
        built.adapt = lambda state: vision_transformer.checkpoint_filter_fn(state, module)
    return built


def _open_clip(name: str, options: dict[str, Any], inputs: Path) -> Built:
    """`ViT-B-32-quickgelu.openai` is a model and a tag; `local-dir:FOLDER` is a saved model."""
    import open_clip

    from humanprior.vision.clip import ClipEncoder

    known: dict[str, Any] = {}
    if name.startswith("local-dir:"):
        folder = name.removeprefix("local-dir:")
        name, weights = f"local-dir:{local_path(inputs, folder)}", f"{folder}/{_CLIP_FILE}"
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
        weights = f"hf://{known['hf_hub']}{_CLIP_FILE}"
    module = ClipEncoder(name, options)
    config = module.clip.visual.preprocess_cfg | known
    size = config["size"]
    preprocessing = {key: config[key] for key in ("mean", "std", "interpolation")}
    return Built(
        module,
        weights,
        preprocessing | {"px": size if isinstance(size, int) else size[0]},
        _under("clip"),
    )


def _under(prefix: str) -> Callable[[State], State]:
    return lambda state: {f"{prefix}.{key}": value for key, value in state.items()}


_CLIP_FILE = "open_clip_model.safetensors"
_LIBRARIES = {"builtin": _builtin, "timm": _timm, "open_clip": _open_clip}


def build(model: Model, inputs: Path) -> Built:
    library, _, name = model.architecture.partition("/")
    try:
        return _LIBRARIES[library](name, model.options, inputs)
    except InputError:
        raise
    except (RuntimeError, TypeError, ValueError, KeyError, AssertionError) as error:
        raise InputError(
            f"Cannot build {model.architecture} with options {model.options}: {error}. "
            "Check the model's entry in params.yaml."
        ) from error
