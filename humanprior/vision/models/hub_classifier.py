"""An image classifier of transformers, with its processor and its class names."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from humanprior.core.errors import InputError, listing, require
from humanprior.core.types import Array
from humanprior.io.settings import local_path

_LOCAL = {"local_files_only": True, "trust_remote_code": False}


def folder_of(name: str, inputs: Path) -> Path:
    """Find a folder in `inputs`, or else download `OWNER/REPO[@REVISION]` from the hub."""
    if (inputs / name).exists() or name.count("/") != 1:
        return local_path(inputs, name)
    hub = require("huggingface_hub", "transformers")
    repo, _, revision = name.partition("@")

    def with_weights(pattern: str) -> Path:
        files = ["config.json", "*processor_config.json", pattern]
        return Path(hub.snapshot_download(repo, revision=revision or None, allow_patterns=files))

    try:
        folder = with_weights("model*.safetensors*")
        # Older repositories have only torch's format, which is read as weights alone.
        return folder if any(folder.glob("*.safetensors")) else with_weights("pytorch_model*.bin*")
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

    def _processed(self, image: Image.Image) -> Array:
        done = self.processor(image, return_tensors="pt")["pixel_values"]
        return done[0].float().permute(1, 2, 0).numpy()

    def _unscaled(self, image: Image.Image) -> Array:
        return (self._processed(image) - self._black) * (255 / (self._white - self._black))

    def cut(self, image: Image.Image) -> Array:
        """Resize and crop an image as the processor does, and return its bytes."""
        return self._unscaled(image).round().clip(0, 255).astype(np.uint8)

    def _checked_input(self, folder: Path) -> dict[str, Any]:
        """Measure the processor's scaling, which happens on the device, on black and on white.

        Processors have many settings for it, and not all can be turned off.
        """
        noise = np.random.default_rng(0).integers(0, 256, (90, 125, 3), np.uint8)
        try:
            plain = [self._processed(Image.new("RGB", (96, 96), x)) for x in ("black", "white")]
            self._black, self._white = (x[len(x) // 2, len(x) // 2] for x in plain)
            pixels = self._unscaled(Image.fromarray(noise))
            fits = len(pixels) == pixels.shape[1] and np.allclose(pixels, pixels.round(), 0, 0.01)
        # A processor may raise anything.
        except Exception:
            fits = False
        if not fits or pixels.min() < -0.5 or pixels.max() > 255.5:
            raise InputError(
                f"The image processor in {folder} does more than cut out a square and normalise "
                "it. Wrap the model in a function, and name that as file/FILE.py:FUNCTION."
            )
        std = 1 / (self._white.astype(float) - self._black)
        found = {"mean": -self._black * std, "std": std}
        return {"px": len(pixels)} | {key: x.round(6).tolist() for key, x in found.items()}

    def save_settings(self, folder: Path) -> None:
        self.module.config.save_pretrained(folder)
        self.processor.save_pretrained(folder)
