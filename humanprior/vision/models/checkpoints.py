"""Read weights without unpickling code, and load them strictly."""

import re
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from humanprior.core.errors import InputError, listing
from humanprior.vision.specs import TORCHSCRIPT

State = dict[str, Tensor]

_WRAPPERS = ("state_dict", "model_state_dict", "model")
_PREFIXES = ("module.", "_orig_mod.")
_NEVER = (
    "Pickled models are never loaded: save the weights with torch.save(model.state_dict(), path)."
)
# What a training module holds beside its network, with no part in the network's output.
_FOR_TRAINING = re.compile(r"[^.]*(loss|criterion|metric)", re.IGNORECASE)
_DINOV2_RENAMES = {
    "embeddings.cls_token": "cls_token",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "encoder.layer.": "blocks.",
    "attention.output.dense": "attn.proj",
    "layer_scale1.lambda1": "ls1.gamma",
    "layer_scale2.lambda1": "ls2.gamma",
    "layernorm.": "norm.",
}


class _Skipped:
    """Stands in for any class or function that a checkpoint names, so that none is imported."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


class _SkippedMapping:
    """torch's reader puts items only into plain dictionaries."""

    def __new__(cls, *arguments: Any) -> Any:
        return OrderedDict()


def _read_tensors(path: Path) -> Any:
    """With torch's reader of weights only. Hyper-parameters and the like come back empty."""
    names = ["argparse.Namespace"]  # The older format, which is no zip, cannot be asked.
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            members = {name.partition("/")[2] for name in archive.namelist()}
        if "constants.pkl" in members:
            raise InputError(f"{path} is a TorchScript file. {TORCHSCRIPT}")
        if "models/model.json" in members:
            raise InputError(
                f"{path} is a whole exported model. Write `architecture: torch_export/FILE`, "
                "with no weights."
            )
        names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    stand_ins: list[Any] = [
        (_SkippedMapping if name.lower().endswith("dict") else _Skipped, name) for name in names
    ]
    with torch.serialization.safe_globals(stand_ins):
        return torch.load(path, map_location="cpu", weights_only=True)


def read_state(path: Path) -> State:
    state: Any
    try:
        state = load_file(path) if path.suffix == ".safetensors" else _read_tensors(path)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{path} is not a plain checkpoint ({type(error).__name__}). {_NEVER}"
        ) from error
    if isinstance(state, dict) and "state_dict_ema" in state:
        print(f"{path} also holds averaged weights (state_dict_ema), which are not used.")
    for key in _WRAPPERS:
        if isinstance(state, dict) and isinstance(state.get(key), dict):
            state = state[key]
    if not isinstance(state, dict) or not all(isinstance(v, Tensor) for v in state.values()):
        raise InputError(f"{path} holds no state dict. {_NEVER}")
    for prefix in _PREFIXES:
        state = {key.removeprefix(prefix): value for key, value in state.items()}
    return _from_transformers_dinov2(state) if "embeddings.mask_token" in state else state


def _from_transformers_dinov2(state: State) -> State:
    """Rename transformers' DINOv2 keys to timm's, which joins query, key and value."""
    renamed = {}
    for key, value in state.items():
        if ".attention.attention.query." in key:
            value = torch.cat([state[key.replace("query", x)] for x in ("query", "key", "value")])
            key = key.replace("attention.attention.query", "attn.qkv")
        elif ".attention.attention." in key or key == "embeddings.mask_token":
            continue
        for old, new in _DINOV2_RENAMES.items():
            key = key.replace(old, new)
        renamed[key] = value
    return renamed


def under_prefix(state: State, prefix: str, source: Path) -> State:
    prefix = prefix.removesuffix(".") + "."
    found = {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}
    if not found:
        tops = sorted({key.partition(".")[0] for key in state})
        raise InputError(f"{source} has no weights under {prefix!r}. It has: {listing(tops)}.")
    for wrapper in _PREFIXES:
        found = {key.removeprefix(wrapper): value for key, value in found.items()}
    return found


def unwrapped(state: State, module: nn.Module, source: Path) -> State:
    """The network's part of a training module's weights, such as Lightning's `model.*`."""
    wanted = [key for key in module.state_dict() if not key.endswith("num_batches_tracked")]
    if not wanted or wanted[0] in state:
        return state
    starts = [key.removesuffix(wanted[0]) for key in state if key.endswith(f".{wanted[0]}")]
    prefixes = [start for start in starts if all(start + key in state for key in wanted)]
    if not prefixes:
        return state
    others = [k for k in state if not k.startswith(prefixes[0]) and not _FOR_TRAINING.match(k)]
    if others:
        choices = " or ".join(f"{source.name}::{prefix[:-1]}" for prefix in prefixes)
        raise InputError(
            f"{source} holds more than this architecture's weights: {listing(others)}. If those "
            f"play no part in its output, give the weights as {choices}."
        )
    return under_prefix(state, prefixes[0], source)


def resize_head(module: nn.Module, state: State) -> None:
    """Give the last layer, and any auxiliary head like it, as many outputs as its weights have."""
    layers = {n: x for n, x in module.named_modules() if isinstance(x, nn.Linear | nn.Conv2d)}
    widths = [len(layer.weight) for layer in layers.values()]
    for name, layer in layers.items():
        saved, shape = state.get(f"{name}.weight"), layer.weight.shape
        if saved is None or saved.shape == shape:
            continue
        if shape[0] == widths[-1] and saved.shape[1:] == shape[1:]:
            layer.weight = nn.Parameter(torch.empty(saved.shape))
            if layer.bias is not None:
                layer.bias = nn.Parameter(torch.empty(len(saved)))
            size = "out_features" if isinstance(layer, nn.Linear) else "out_channels"
            setattr(layer, size, len(saved))


def _with_versions(state: State, module: nn.Module) -> State:
    """Some layers, such as MNASNet's, ask which version saved them, and safetensors cannot say.

    They are told their own. Norm layers are told none, so that they accept older files too.
    """
    versioned, layers = OrderedDict(state), dict(module.named_modules(remove_duplicate=False))
    versioned._metadata = {  # type: ignore[attr-defined]
        name: entry
        for name, entry in getattr(module.state_dict(), "_metadata", {}).items()
        if not hasattr(layers.get(name), "track_running_stats")
    }
    return versioned


def load_strictly(module: nn.Module, state: State, source: Path) -> None:
    try:
        module.load_state_dict(_with_versions(state, module), strict=True)
    except RuntimeError as error:
        causes = "; ".join(line.strip()[:200] for line in str(error).splitlines()[1:4])
        raise InputError(
            f"{source} does not fit the architecture: {causes}. "
            "Check the model's architecture and options in params.yaml."
        ) from error
