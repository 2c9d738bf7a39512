"""Run a copy's linear and convolutional layers on oneDNN, with weights that are packed once.

Plain torch lays the weights out again for every batch, and its matrix products use MKL, which is
slow on AMD. These operators are private to torch, so they are kept only where they work and agree.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from humanprior.vision.models.features import TOLERANCE, Tapped, is_close

# In 16 bits, another order of the same sums rounds this differently.
_ROUGH_TOLERANCE = 0.03
_NO_ACTIVATION: tuple[Any, ...] = ("none", [], "")


def _packed_forward(layer: nn.Linear | nn.Conv2d) -> Callable[[Tensor], Tensor]:
    """The best layout depends on the input's shape, so the first call packs the weights."""
    onednn, weight = torch.ops.mkldnn, layer.weight.detach()
    packed: list[Tensor] = []

    def forward(values: Tensor) -> Tensor:
        values = values.to(weight.dtype)
        if isinstance(layer, nn.Linear):
            if not packed:
                packed.append(onednn._reorder_linear_weight(weight, values[..., 0].numel()))
            return onednn._linear_pointwise(values, packed[0], layer.bias, *_NO_ACTIVATION)
        shape = layer.padding, layer.stride, layer.dilation, layer.groups
        if not packed:
            packed.append(onednn._reorder_convolution_weight(weight, *shape, values.shape))
        return onednn._convolution_pointwise(values, packed[0], layer.bias, *shape, *_NO_ACTIVATION)

    return forward


def _is_plain(layer: nn.Module) -> bool:
    if type(layer) is nn.Conv2d:
        return layer.padding_mode == "zeros" and not isinstance(layer.padding, str)
    return type(layer) is nn.Linear


def pack(member: Tapped, run: Callable[[], tuple[Tensor, Tensor]], is_float32: bool) -> bool:
    """Pack all but the last layer, unless `run` then fails or gives other outputs. Say which."""
    if not member.is_copy:
        return False
    named = member.module.named_modules()
    layers: list[Any] = [x for name, x in named if _is_plain(x) and name != member.head]
    layers = [layer for layer in layers if "forward" not in vars(layer)]
    tolerance = TOLERANCE if is_float32 else _ROUGH_TOLERANCE
    try:
        wanted = run()
        for layer in layers:
            layer.forward = _packed_forward(layer)
        if all(
            is_close(x.float(), y.float(), tolerance) for x, y in zip(run(), wanted, strict=True)
        ):
            return True
    # A build without oneDNN lacks the operators, and a model may not take their layout.
    except (AttributeError, RuntimeError, TypeError):
        pass
    for layer in layers:
        vars(layer).pop("forward", None)
    return False
