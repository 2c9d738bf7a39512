"""Prepare a module for inference: tap its features, and make a faster copy that agrees with it.

The features are the input of the classifying head, which is found by running the module.
"""

import itertools
import threading
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from humanprior.core.errors import InputError

# How far an optimised copy's outputs may be from the module's, as a share of the largest.
TOLERANCE = 1e-4


def checked_output(
    module: nn.Module, example: Tensor, watch: Callable[[Any, Any, Tensor], None] | None = None
) -> Tensor:
    """Run the module on `example`, and refuse it unless it gives an images × classes tensor.

    `watch` is a forward hook for this one run, on each linear and convolutional layer.
    """
    layers = [x for x in module.modules() if isinstance(x, nn.Linear | nn.Conv2d)]
    hooks = [layer.register_forward_hook(watch) for layer in layers] if watch else []
    try:
        with torch.no_grad():
            output = module(example)
    # A user's own forward pass can raise anything.
    except Exception as error:
        raise InputError(
            f"The model fails on images of shape {tuple(example.shape[1:])}: {error}. If it takes "
            "another size, set input.px in its entry in params.yaml."
        ) from error
    finally:
        for hook in hooks:
            hook.remove()
    if not isinstance(output, Tensor) or output.ndim != 2:
        raise InputError("The model must return one images × classes tensor. Wrap it so it does.")
    return output


def _pooled(values: Tensor) -> Tensor:
    return values.mean(dim=(2, 3)) if values.ndim == 4 else values


def find_head(module: nn.Module, example: Tensor) -> str | None:
    """Name the last layer, if it is linear, or a 1×1 convolution that is then averaged."""
    calls: list[tuple[nn.Module, Tensor]] = []
    names = {layer: name for name, layer in module.named_modules()}

    def note(layer: nn.Module, _: object, output: Tensor) -> None:
        calls[:] = [(layer, output)]

    output = checked_output(module, example, note)
    if not calls or getattr(module, "headless", False):
        return None
    layer, last = calls[0]
    if isinstance(layer, nn.Linear):
        return names[layer] if last.shape == output.shape else None
    is_pointwise = layer.kernel_size == (1, 1) and _pooled(last).shape == output.shape
    return names[layer] if is_pointwise and torch.allclose(_pooled(last), output) else None


class Tapped(nn.Module):
    """This wrapper returns a module's output and features. With no head, the two are the same.

    `layout` is given for an optimised copy, which takes its images in that memory layout.
    """

    def __init__(
        self, module: nn.Module, head: str | None, layout: torch.memory_format | None = None
    ) -> None:
        super().__init__()
        self.module, self.head, self.is_copy = module, head, layout is not None
        self.layout = layout or torch.contiguous_format
        # Several threads run the same module at once.
        self._seen = threading.local()
        self._hook = head is not None and module.get_submodule(head).register_forward_pre_hook(
            lambda _, inputs: setattr(self._seen, "input", inputs[0])
        )

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        output = self.module(images.contiguous(memory_format=self.layout))
        features = _pooled(self._seen.input) if self.head is not None else output
        # A model that squeezes its output loses the batch axis for one image.
        return output.reshape(images.shape[0], -1), features.reshape(images.shape[0], -1)

    def untap(self) -> None:
        if self._hook:
            self._hook.remove()

    def lower_precision(self, dtype: torch.dtype) -> None:
        """Prepare to run under autocast. The last layer keeps float32, or logits would tie."""
        head = None if self.head is None else self.module.get_submodule(self.head)
        for layer in self.module.modules() if self.is_copy else ():
            if type(layer) in (nn.Linear, nn.Conv2d) and layer is not head:
                layer.to(dtype)  # Autocast would convert the weights again for every batch.
        if head is not None:
            head.register_forward_hook(_in_float32)


def _in_float32(layer: nn.Module, inputs: tuple[Tensor], _: Tensor) -> Tensor:
    with torch.autocast(inputs[0].device.type, enabled=False):
        return layer.forward(inputs[0].float())


def is_close(found: Tensor, wanted: Tensor, tolerance: float = TOLERANCE) -> bool:
    """Compare relative to the largest value, since an untrained model's can all be tiny."""
    limit = tolerance * wanted.abs().max()
    return found.shape == wanted.shape and bool((found - wanted).abs().max() <= limit)


@torch.no_grad()
def optimised(module: nn.Module, example: Tensor) -> Tapped:
    """Fold batch norm and put channels last in a copy, as far as each keeps the outputs.

    If no such copy works, the module itself is used.
    """
    from torch.fx.experimental.optimization import fuse

    head = find_head(module, example)
    wanted = (reference := Tapped(module, head))(example)
    reference.untap()
    can_fold = any(isinstance(layer, nn.BatchNorm2d) for layer in module.modules())
    layouts = torch.channels_last, torch.contiguous_format
    for copied, layout in itertools.product((fuse, deepcopy) if can_fold else (deepcopy,), layouts):
        try:
            variant = Tapped(copied(module).to(memory_format=layout), head, layout)
            if all(map(is_close, variant(example), wanted)):
                return variant
        # Tracing, copying and another layout each fail in many ways on a user's model.
        except Exception:
            continue
    return Tapped(module, head)
