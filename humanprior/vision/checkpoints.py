"""Read weights without unpickling code, and load them strictly."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from humanprior.errors import InputError

State = dict[str, Tensor]

_WRAPPERS = ("state_dict", "model_state_dict", "model")
_PREFIXES = ("module.", "_orig_mod.")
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


def read_state(path: Path) -> State:
    state: Any
    try:
        if path.suffix == ".safetensors":
            state = load_file(path)
        else:
            state = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise InputError(
            f"{path} is not a plain checkpoint ({type(error).__name__}). Pickled models are never "
            "loaded: save the weights with torch.save(model.state_dict(), path)."
        ) from error
    for key in _WRAPPERS:
        if isinstance(state, dict) and isinstance(state.get(key), dict):
            state = state[key]
    if not isinstance(state, dict) or not all(isinstance(v, Tensor) for v in state.values()):
        raise InputError(f"{path} holds no state dict. Save model.state_dict() in it.")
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


def load_strictly(module: nn.Module, state: State, source: Path) -> None:
    try:
        module.load_state_dict(state, strict=True)
    except RuntimeError as error:
        causes = "; ".join(line.strip()[:200] for line in str(error).splitlines()[1:4])
        raise InputError(
            f"{source} does not fit the architecture: {causes}. "
            "Check the model's architecture and options in params.yaml."
        ) from error
