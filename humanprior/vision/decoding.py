"""Encoded bytes to an upright RGB image."""

import io

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from humanprior.errors import InputError

SUFFIXES = {
    ".bmp",
    ".gif",
    ".jfif",
    ".jpeg",
    ".jpg",
    ".pgm",
    ".png",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
}
# Formats that decode in Pillow itself, and start no other program.
_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")


def decode(content: bytes, name: str, as_stored: bool = False) -> Image.Image:
    """As a viewer shows it: turned by its EXIF tag, and on white where it is transparent.

    Benchmarks are scored `as_stored`, with neither step, as their published figures were.
    """
    try:
        image: Image.Image = Image.open(io.BytesIO(content), formats=_FORMATS)
        image.load()
        if as_stored:
            return image.convert("RGB")
        image = ImageOps.exif_transpose(image)
        if image.mode.startswith("I"):
            # Pillow would clip 16-bit values at 255.
            image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
        if image.has_transparency_data:
            image = Image.alpha_composite(
                Image.new("RGBA", image.size, "white"), image.convert("RGBA")
            )
        return image.convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = "unknown format" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(
            f"{name} is not a readable image ({cause}). Mend it, or move it out of the folder."
        ) from error
