"""Find a module's classifying head, and read its input as the features."""

import threading

import torch
from torch import Tensor, nn

from humanprior.errors import InputError


def checked_output(module: nn.Module, example: Tensor) -> Tensor:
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
    """The name of the last layer, if it is linear, or a 1×1 convolution that is then averaged."""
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
    """Returns a module's output and its features. Without a head, those are its output."""

    def __init__(self, module: nn.Module, head: str | None) -> None:
        super().__init__()
        self.module, self.has_head = module, head is not None
        # Several threads run the same module at once.
        self._seen = threading.local()
        self._hook = head is not None and module.get_submodule(head).register_forward_pre_hook(
            lambda _, inputs: setattr(self._seen, "input", inputs[0])
        )

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        output = self.module(images)
        features = _pooled(self._seen.input) if self.has_head else output
        # A model that squeezes its output loses the batch axis for one image.
        return output.reshape(len(images), -1), features.reshape(len(images), -1)

    def untap(self) -> None:
        if self._hook:
            self._hook.remove()
