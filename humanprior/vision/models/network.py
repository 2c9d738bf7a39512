"""A model with its weights and preprocessing, stored as a folder."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import Tensor, nn

from humanprior.core.errors import InputError
from humanprior.core.types import Array
from humanprior.io.private import shareable
from humanprior.io.settings import validate
from humanprior.vision.models.architectures import LibraryModel, build
from humanprior.vision.models.checkpoints import load_strictly, read_state, resize_head
from humanprior.vision.models.features import checked_output
from humanprior.vision.models.pixels import normalise
from humanprior.vision.specs import DESCRIPTION, Model, Preprocessing, read_spec


@dataclass
class Network:
    """`members` holds one module, or those of an ensemble."""

    spec: Model
    members: list[nn.Module]
    input: Preprocessing
    # What the library gave, unless the network was trained here.
    built: LibraryModel | None = None
    # The output of each of the study's classes, for a model that names its outputs.
    columns: list[int] | None = None

    @classmethod
    def of(cls, spec: Model, built: LibraryModel) -> "Network":
        return cls(spec, [built.module.eval()], preprocessing_of(spec, built.input), built)

    @property
    def own_cut(self) -> Callable[[Image.Image], Array] | None:
        """The model's own resizing and cropping, unless its entry says otherwise."""
        is_given = self.spec.input.model_fields_set & {"px", "crop", "crop_mode", "interpolation"}
        return None if is_given or self.built is None else self.built.cut

    def example(self) -> Tensor:
        """Make a fixed input of two images of noise."""
        noise = np.random.default_rng(0).integers(0, 256, (2, self.input.px, self.input.px, 3))
        return normalise(torch.as_tensor(noise), self.input).contiguous()

    def output_width(self) -> int:
        return checked_output(self.members[0], self.example()).shape[1]

    def save(self, folder: Path, provenance: dict[str, Any]) -> None:
        """Write each member's weights, and a description that includes `provenance`."""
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
        (folder / DESCRIPTION).write_text(json.dumps(shareable(described | provenance), indent=1))

    @classmethod
    def load(cls, folder: Path, inputs: Path) -> "Network":
        """Build the network again from a folder that `save` wrote."""
        described = json.loads((folder / DESCRIPTION).read_text())
        spec, members = read_spec(folder), []
        for index in range(described["members"]):
            path, built = folder / f"member{index}.safetensors", build(spec, inputs, folder)
            state = read_state(path)
            resize_head(built.module, state)
            load_strictly(built.module, state, path)
            members.append(built.module.eval())
        preprocessing = Preprocessing(**described["input"])
        return cls(spec, members, preprocessing, built, described["columns"])


def preprocessing_of(spec: Model, defaults: dict[str, Any]) -> Preprocessing:
    """Override the library's preprocessing with what the model's entry gives."""
    values = defaults | spec.input.model_dump(exclude_unset=True)
    if "px" not in values:
        raise InputError(
            f"{spec.architecture} does not state the size of its images. Set input.px in the "
            "model's entry to the size that it was trained on. Set input.mean and input.std too, "
            "unless they are ImageNet's."
        )
    return validate(Preprocessing, values, f"the preprocessing of {spec.architecture}", "input")
