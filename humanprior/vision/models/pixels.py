"""From an image to a network's input."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from humanprior.core.errors import InputError
from humanprior.core.types import Array
from humanprior.vision.specs import Preprocessing


def resize_and_crop(image: Image.Image, settings: Preprocessing) -> Array:
    """Cut out px × px × 3 bytes, with the geometry and rounding of timm's evaluation."""
    px, short = settings.px, int(settings.px / settings.crop)
    size = {
        "center": tuple(int(short * side / min(image.size)) for side in image.size),
        "squash": (short, short),
        "border": tuple(max(1, round(short * side / max(image.size))) for side in image.size),
    }[settings.crop_mode]
    if size != image.size:
        image = image.resize((size[0], size[1]), Image.Resampling[settings.interpolation.upper()])
    left, top = (round((side - px) / 2) if side >= px else -((px - side) // 2) for side in size)
    fill = tuple(round(255 * x) for x in settings.mean) if settings.crop_mode == "border" else 0
    square = Image.new("RGB", (px, px), fill)
    square.paste(image, (-left, -top))
    return np.asarray(square)


def enlarge(pixels: Tensor, settings: Preprocessing) -> Tensor:
    """`resize_and_crop` for a batch of small squares on a device, equal to it up to rounding."""
    if pixels.shape[1] == settings.px:
        return pixels
    px, side = settings.px, int(settings.px / settings.crop)
    smooth = settings.interpolation != "nearest"
    mode = settings.interpolation if smooth else "nearest-exact"
    large = functional.interpolate(
        pixels.permute(0, 3, 1, 2).float(), (side, side), mode=mode, antialias=smooth
    )
    start = round((side - px) / 2)
    return (
        large[:, :, start : start + px, start : start + px]
        .clamp(0, 255)
        .permute(0, 2, 3, 1)
        .contiguous()
    )


def normalise(pixels: Tensor, settings: Preprocessing) -> Tensor:
    """Turn N×H×W×3 bytes into channels-last floats, on the device that the bytes are on."""
    # A plain copy would make CUDA finish the batch before.
    both = torch.tensor([settings.mean, settings.std])
    mean, std = both.to(pixels.device, non_blocking=pixels.is_cuda)
    return pixels.float().sub_(255 * mean).div_(255 * std).permute(0, 3, 1, 2)


def choose_device(name: str) -> torch.device:
    """Return the device of this name. "auto" prefers CUDA, then MPS, then the CPU."""
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if name == "auto":
        return torch.device(next(kind for kind, found in present.items() if found))
    if not present[torch.device(name).type]:
        raise InputError(f"extract.device is {name!r}, but torch finds none. Use auto or cpu.")
    return torch.device(name)
