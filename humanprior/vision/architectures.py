"""Build an untrained network from `library/name`, and say where its weights are."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import nn

from humanprior.errors import InputError, unknown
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
    from timm.models import vision_transformer

    module = timm.create_model(name, pretrained=False, **options)
    config = timm.data.resolve_data_config({}, model=module)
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


_LIBRARIES = {"builtin": _builtin, "timm": _timm}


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
