"""The fastest form of a module that still gives its outputs and its features."""

import copy
import itertools
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from humanprior.vision.features import Tapped, find_head

_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Optimised:
    module: Tapped
    layout: torch.memory_format

    def __call__(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self.module(images.contiguous(memory_format=self.layout))


def _variant(module: nn.Module, head: str | None, folds: bool, is_last: bool) -> Optimised:
    from torch.fx.experimental.optimization import fuse

    layout = torch.channels_last if is_last else torch.contiguous_format
    changed = fuse(module) if folds else copy.deepcopy(module)
    return Optimised(Tapped(changed.to(memory_format=layout), head), layout)


def _is_close(found: Tensor, wanted: Tensor) -> bool:
    """Relative to the largest value, since an untrained model's outputs can all be tiny."""
    limit = _TOLERANCE * wanted.abs().max()
    return found.shape == wanted.shape and bool((found - wanted).abs().max() <= limit)


@torch.no_grad()
def optimised(module: nn.Module, example: Tensor) -> Optimised:
    """A copy with batch norm folded and channels last, as far as each works. Else the module."""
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
    return Optimised(Tapped(module, head), torch.contiguous_format)


def training_layout(module: nn.Module, example: Tensor) -> torch.memory_format:
    """Channels last, unless the module cannot take it, as where it calls `view`."""
    try:
        with torch.no_grad():
            module(example.contiguous(memory_format=torch.channels_last))
    except RuntimeError:
        return torch.contiguous_format
    return torch.channels_last
