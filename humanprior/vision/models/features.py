"""Prepare a module for inference: tap its features, and make a faster copy that agrees with it.

The features are the input of the classifying head, which is found by running the module.
"""

import copy
import itertools
import threading
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from humanprior.core.errors import InputError

# How far an optimised copy's outputs may be from the module's, as a share of the largest.
_TOLERANCE = 1e-4


def checked_output(module: nn.Module, example: Tensor) -> Tensor:
    """Run the module on `example`, and refuse it unless it gives an images × classes tensor."""
    try:
        with torch.no_grad():
            output = module(example)
    # A user's own forward pass can raise anything.
    except Exception as error:
        raise InputError(
            f"The model fails on images of shape {tuple(example.shape[1:])}: {error}. If it takes "
            "another size, set input.px in its entry in params.yaml."
        ) from error
    if not isinstance(output, Tensor) or output.ndim != 2:
        raise InputError("The model must return one images × classes tensor. Wrap it so it does.")
    return output


def _pooled(values: Tensor) -> Tensor:
    return values.mean(dim=(2, 3)) if values.ndim == 4 else values


def find_head(module: nn.Module, example: Tensor) -> str | None:
    """Name the last layer, if it is linear, or a 1×1 convolution that is then averaged."""
    calls: list[tuple[nn.Module, Tensor]] = []
    names: dict[nn.Module, str] = {
        x: name for name, x in module.named_modules() if isinstance(x, nn.Linear | nn.Conv2d)
    }

    def note(layer: nn.Module, _: object, output: Tensor) -> None:
        calls[:] = [(layer, output)]

    hooks = [layer.register_forward_hook(note) for layer in names]
    try:
        output = checked_output(module, example)
    finally:
        for hook in hooks:
            hook.remove()
    if not calls or getattr(module, "headless", False):
        return None
    layer, last = calls[0]
    if isinstance(layer, nn.Linear):
        return names[layer] if last.shape == output.shape else None
    is_pointwise = layer.kernel_size == (1, 1) and _pooled(last).shape == output.shape
    return names[layer] if is_pointwise and torch.allclose(_pooled(last), output) else None


class Tapped(nn.Module):
    """This wrapper returns a module's output and features. With no head, the two are the same."""

    def __init__(self, module: nn.Module, head: str | None) -> None:
        super().__init__()
        self.module, self.head = module, head
        # Several threads run the same module at once.
        self._seen = threading.local()
        self._hook = head is not None and module.get_submodule(head).register_forward_pre_hook(
            lambda _, inputs: setattr(self._seen, "input", inputs[0])
        )

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        output = self.module(images)
        features = _pooled(self._seen.input) if self.head is not None else output
        # A model that squeezes its output loses the batch axis for one image.
        return output.reshape(images.shape[0], -1), features.reshape(images.shape[0], -1)

    def untap(self) -> None:
        if self._hook:
            self._hook.remove()


def _in_float32(layer: nn.Module, inputs: tuple[Tensor], _: Tensor) -> Tensor:
    with torch.autocast(inputs[0].device.type, enabled=False):
        return layer.forward(inputs[0].float())


@dataclass(frozen=True)
class Optimised:
    """A tapped module, with the memory layout in which it takes its images."""

    module: Tapped
    layout: torch.memory_format
    is_copy: bool = True

    def lower_precision(self, dtype: torch.dtype) -> None:
        """Prepare to run under autocast. The last layer keeps float32, or logits would tie."""
        name = self.module.head
        head = None if name is None else self.module.module.get_submodule(name)
        for layer in self.module.modules() if self.is_copy else ():
            if type(layer) in (nn.Linear, nn.Conv2d) and layer is not head:
                layer.to(dtype)  # Autocast would convert the weights again for every batch.
        if head is not None:
            head.register_forward_hook(_in_float32)

    def __call__(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self.module(images.contiguous(memory_format=self.layout))


def _variant(module: nn.Module, head: str | None, folds: bool, is_last: bool) -> Optimised:
    from torch.fx.experimental.optimization import fuse

    layout = torch.channels_last if is_last else torch.contiguous_format
    changed = fuse(module) if folds else copy.deepcopy(module)
    return Optimised(Tapped(changed.to(memory_format=layout), head), layout)


def _is_close(found: Tensor, wanted: Tensor) -> bool:
    """Compare relative to the largest value, since an untrained model's can all be tiny."""
    limit = _TOLERANCE * wanted.abs().max()
    return found.shape == wanted.shape and bool((found - wanted).abs().max() <= limit)


@torch.no_grad()
def optimised(module: nn.Module, example: Tensor) -> Optimised:
    """Fold batch norm and put channels last in a copy, as far as each keeps the outputs.

    If no such copy works, the module itself is used.
    """
    head = find_head(module, example)
    wanted = (reference := Tapped(module, head))(example)
    reference.untap()
    can_fold = any(isinstance(layer, nn.BatchNorm2d) for layer in module.modules())
    for folds, is_last in itertools.product((True, False) if can_fold else (False,), (True, False)):
        try:
            variant = _variant(module, head, folds, is_last)
            if all(map(_is_close, variant(example), wanted)):
                return variant
        # Tracing, copying and another layout each fail in many ways on a user's model.
        except Exception:
            continue
    return Optimised(Tapped(module, head), torch.contiguous_format, is_copy=False)
