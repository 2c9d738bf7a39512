"""An image classifier of transformers, with its processor and its class names."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from humanprior.core.types import Array
from humanprior.errors import InputError, listing, require
from humanprior.io.settings import local_path
from humanprior.vision.models.pixels import normalise
from humanprior.vision.specs import Preprocessing

_LOCAL = {"local_files_only": True, "trust_remote_code": False}


def folder_of(name: str, inputs: Path) -> Path:
    """Find a folder in `inputs`, or else download `OWNER/REPO[@REVISION]` from the hub."""
    if (inputs / name).exists() or name.count("/") != 1:
        return local_path(inputs, name)
    hub = require("huggingface_hub", "transformers")
    repo, _, revision = name.partition("@")
    files = ["config.json", "*processor_config.json", "model*.safetensors*"]
    try:
        return Path(hub.snapshot_download(repo, revision=revision or None, allow_patterns=files))
    except Exception as error:
        raise InputError(
            f"{name} is no folder in {inputs}, and the hub did not give it "
            f"({type(error).__name__}). Check the name and the network."
        ) from error


def _logits_only(module: Any, inputs: Any, output: Any) -> torch.Tensor:
    return output.logits


class HubClassifier:
    def __init__(self, folder: Path, options: dict[str, Any], with_weights: bool) -> None:
        library = require("transformers", "transformers")
        auto = library.AutoModelForImageClassification
        try:
            config = library.AutoConfig.from_pretrained(folder, **options | _LOCAL)
            self.processor = library.AutoImageProcessor.from_pretrained(folder, **_LOCAL)
            if with_weights:
                self.module, report = auto.from_pretrained(
                    folder, config=config, weights_only=True, output_loading_info=True, **_LOCAL
                )
            else:
                self.module, report = auto.from_config(config, trust_remote_code=False), {}
        # The library has many kinds of error for a folder that it cannot load.
        except Exception as error:
            raise InputError(
                f"{folder} is not an image classifier that transformers can load without running "
                f"its code: {str(error)[:300]} Save the model and its image processor there with "
                "save_pretrained."
            ) from error
        if missing := report.get("missing_keys"):
            raise InputError(
                f"{folder} has no weights for {listing(sorted(missing))}, which would be random. "
                "Give a model that was trained to classify images."
            )
        self.module.float().register_forward_hook(_logits_only)
        self.classes = [str(config.id2label[i]) for i in range(len(config.id2label))]
        self.input = self._checked_input(folder)

    def cut(self, image: Image.Image) -> Array:
        """Resize and crop an image as the processor does, and return its bytes."""
        done = self.processor(image, do_rescale=False, do_normalize=False, return_tensors="pt")
        return done["pixel_values"][0].permute(1, 2, 0).numpy()

    def _checked_input(self, folder: Path) -> dict[str, Any]:
        """Scaling happens on the device, so it must give what the processor would."""
        noise = np.random.default_rng(0).integers(0, 256, (90, 125, 3), np.uint8)
        image, processor = Image.fromarray(noise), self.processor
        pixels = torch.tensor(self.cut(image))[None]
        scaled = getattr(processor, "do_normalize", False)
        mean, std = (processor.image_mean, processor.image_std) if scaled else (0.0, 1.0)
        found: dict[str, Any] = {"px": pixels.shape[1]} | {
            key: np.broadcast_to(x, 3).tolist() for key, x in (("mean", mean), ("std", std))
        }
        ours = normalise(pixels, Preprocessing(**found))
        theirs = processor(image, return_tensors="pt")["pixel_values"]
        if ours.shape[2] != ours.shape[3] or not torch.allclose(ours, theirs.float(), atol=1e-4):
            raise InputError(
                f"The image processor in {folder} does more than cut out a square and normalise "
                "it. Wrap the model in a function, and name that as file/FILE.py:FUNCTION."
            )
        return found

    def save_settings(self, folder: Path) -> None:
        self.module.config.save_pretrained(folder)
        self.processor.save_pretrained(folder)
