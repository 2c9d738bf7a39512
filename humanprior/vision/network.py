"""A model with its weights and preprocessing, stored as a folder."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import Tensor, nn

from humanprior.core.types import Array
from humanprior.errors import InputError
from humanprior.vision.architectures import Built, build
from humanprior.vision.checkpoints import load_strictly, read_state, resize_head
from humanprior.vision.pixels import normalise
from humanprior.vision.specs import Model, Preprocessing

DESCRIPTION = "model.json"


@dataclass
class Network:
    """`members` holds one module, or those of an ensemble."""

    spec: Model
    members: list[nn.Module]
    input: Preprocessing
    # What the library gave, unless the network was trained here.
    built: Built | None = None
    # The output of each of the study's classes, for a model that names its outputs.
    columns: list[int] | None = None

    @classmethod
    def of(cls, spec: Model, built: Built) -> "Network":
        return cls(spec, [built.module.eval()], preprocessing_of(spec, built.input), built)

    @property
    def own_cut(self) -> Callable[[Image.Image], Array] | None:
        """The model's own resizing and cropping, unless its entry says otherwise."""
        is_given = self.spec.input.model_fields_set & {"px", "crop", "interpolation"}
        return None if is_given or self.built is None else self.built.cut

    def example(self) -> Tensor:
        """Two images of noise, as input."""
        noise = np.random.default_rng(0).integers(0, 256, (2, self.input.px, self.input.px, 3))
        return normalise(torch.as_tensor(noise), self.input)

    def output_width(self) -> int:
        return _checked_output(self.members[0], self.example()).shape[1]

    def save(self, folder: Path, provenance: dict[str, Any]) -> None:
        folder.mkdir()
        for index, member in enumerate(self.members):
            state = {k: v.cpu().contiguous().clone() for k, v in member.state_dict().items()}
            save_file(state, folder / f"member{index}.safetensors")
        if self.built and self.built.keep:
            self.built.keep(folder)
        given = self.spec.input.model_dump(mode="json", exclude_unset=True)
        described = {
            "model": self.spec.model_dump(mode="json") | {"input": given},
            "columns": self.columns,
            "input": self.input.model_dump(mode="json"),
            "members": len(self.members),
        }
        (folder / DESCRIPTION).write_text(json.dumps(described | provenance, indent=1))

    @classmethod
    def load(cls, folder: Path, inputs: Path) -> "Network":
        described = json.loads((folder / DESCRIPTION).read_text())
        spec, members = read_spec(folder), []
        for index in range(described["members"]):
            path, built = folder / f"member{index}.safetensors", build(spec, inputs, folder)
            state = read_state(path)
            resize_head(built.module, state)
            load_strictly(built.module, state, path)
            members.append(built.module.eval())
        preprocessing = Preprocessing(**described["input"])
        return cls(spec, members, preprocessing, built, described.get("columns"))


def read_spec(folder: Path) -> Model:
    return Model(**json.loads((folder / DESCRIPTION).read_text())["model"])


def preprocessing_of(spec: Model, defaults: dict[str, Any]) -> Preprocessing:
    return Preprocessing(**defaults | spec.input.model_dump(exclude_unset=True))


class Tapped(nn.Module):
    """Returns a module's output and its features, which are the input of its linear head.

    A module that does not end in a linear head has its output as its features.
    """

    def __init__(self, module: nn.Module, example: Tensor) -> None:
        super().__init__()
        self.module = module
        # Several threads run the same module at once.
        self._seen = threading.local()
        calls: list[tuple[nn.Module, Tensor]] = []
        hooks = [
            layer.register_forward_hook(lambda called, _, out: calls.append((called, out)))
            for layer in module.modules()
            if isinstance(layer, nn.Linear)
        ]
        output = _checked_output(module, example)
        for hook in hooks:
            hook.remove()
        ends_linear = bool(calls) and calls[-1][1].shape == output.shape
        self.has_head = ends_linear and not getattr(module, "headless", False)
        if self.has_head:
            calls[-1][0].register_forward_pre_hook(lambda _, x: setattr(self._seen, "input", x[0]))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        output = self.module(images)
        return output, self._seen.input if self.has_head else output


def _checked_output(module: nn.Module, example: Tensor) -> Tensor:
    try:
        with torch.no_grad():
            output = module(example)
    except (RuntimeError, AssertionError, ValueError) as error:
        raise InputError(
            f"The model cannot take images of shape {tuple(example.shape[1:])}: {error}. "
            "Set input.px in its entry in params.yaml."
        ) from error
    if not isinstance(output, Tensor) or output.ndim != 2:
        raise InputError("The model must return one images × classes tensor. Wrap it so it does.")
    return output
