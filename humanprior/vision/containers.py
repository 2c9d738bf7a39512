"""List, read and decode image files in a folder, or in a tar archive that is never unpacked.

Only decoding imports Pillow, since `predict` imports this module in a base install too.
"""

import functools
import gzip
import io
import os
import tarfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np

from humanprior.core.errors import InputError
from humanprior.core.types import Array

if TYPE_CHECKING:
    from PIL import Image

SUFFIXES = {f".{x}" for x in "bmp gif jfif jpeg jpg pgm png ppm tif tiff webp".split()}  # noqa: SIM905
# Formats that decode in Pillow itself, and start no other program.
_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")

_WHITE = 65535
# A 16-bit image with no value above this may hold 10, 12 or 14 bits, or may just be dark.
_FEWER_BITS = 2**14 - 1


class Entry(NamedTuple):
    """A file's path inside its container, and its place if that is an archive."""

    name: str
    offset: int
    length: int


def is_gzip(path: Path) -> bool:
    """Tell gzip by its content, since ImageNet-V2 is a plain tar that is named .tar.gz."""
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _walk(folder: Path, inner: str) -> Iterator[Entry]:
    for root, folders, names in os.walk(folder / inner, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(root, name) for name in names):
            yield Entry(
                path.relative_to(folder).as_posix(), 0, path.stat().st_size if path.exists() else 0
            )


def list_entries(container: Path, inner: str = "") -> list[Entry]:
    """List the files under `inner` by name. A gzip archive seeks slowly, so it keeps its order."""
    if container.is_dir():
        return sorted(_walk(container, inner))
    compressed, prefix = is_gzip(container), f"{inner}/" if inner else ""
    try:
        with tarfile.open(container, "r:gz" if compressed else "r:") as tar:
            found = [
                Entry(m.name.removeprefix("./"), m.offset_data, m.size) for m in tar if m.isfile()
            ]
    except (tarfile.TarError, EOFError, OSError) as error:
        raise InputError(
            f"{container} is not a readable .tar or .tar.gz archive ({error})."
        ) from error
    found = [entry for entry in found if entry.name.startswith(prefix)]
    return found if compressed else sorted(found)


@functools.lru_cache(maxsize=4)
def _opened(
    archive: Path, version: tuple[int, int]
) -> tuple[IO[bytes] | gzip.GzipFile, threading.Lock]:
    """Keep an archive open, so that each shard of a gzip goes on where the last one stopped."""
    return gzip.open(archive) if is_gzip(archive) else archive.open("rb"), threading.Lock()


def read_entries(container: Path, entries: Sequence[Entry]) -> list[bytes]:
    """Return each entry's bytes. An archive is read from front to back."""
    try:
        if container.is_dir():
            return [(container / entry.name).read_bytes() for entry in entries]
        status = container.stat()
        file, lock = _opened(container, (status.st_mtime_ns, status.st_size))
        contents = {}
        with lock:
            for entry in sorted(entries, key=lambda entry: entry.offset):
                file.seek(entry.offset)
                contents[entry] = file.read(entry.length)
        return [contents[entry] for entry in entries]
    except (OSError, EOFError) as error:
        raise InputError(
            f"Cannot read images from {container}: {error}. Restore the file."
        ) from error


def is_image(name: str) -> bool:
    return PurePosixPath(name.strip()).suffix.lower() in SUFFIXES


def _white_of(low: float, high: float, stated: float | None) -> float:
    """Return the value that is white. Only 0..1, and nearly all of 16 bits, go without saying."""
    if low < 0 or not high <= 1.01 * (stated or _WHITE):
        raise ValueError(
            f"its values run from {low:g} to {high:g}, not within 0..{stated or _WHITE:g}"
        )
    if stated is None and 0 < high <= _FEWER_BITS:
        raise ValueError(
            f"its brightest value is {high:g}, so as 16 bits it would be dark; in the study, set "
            "study.data.white to the value of white, such as 4095 or 65535"
        )
    return stated or _WHITE


def as_bytes(values: Array, white: float | None) -> Array:
    """Scale pixels of any depth to 0..255. Pillow would clip them."""
    if values.dtype == np.uint8:
        return values
    low, high = float(values.min()), float(values.max())
    is_share = values.dtype.kind in "fb" and low >= 0 and high <= 1.01
    scale = 255 / (1 if is_share else _white_of(low, high, white))
    return (values * scale).round().clip(0, 255).astype(np.uint8)


def as_viewed(image: "Image.Image", white: float | None) -> "Image.Image":
    """Return an image as a viewer shows it: turned by its EXIF tag, and on white if transparent."""
    from PIL import Image, ImageOps

    is_deep_colour = any(";16" in str(tile[3]) for tile in getattr(image, "tile", ()))
    if image.getexif():
        image = ImageOps.exif_transpose(image)
    if image.mode[0] in "IF":
        image = Image.fromarray(as_bytes(np.asarray(image), white))
    # Pillow keeps only the upper byte of 16-bit colour.
    is_unsure = is_deep_colour and image.mode != "L" and white != _WHITE
    if is_unsure and (white or np.asarray(image.convert("RGB")).max() <= _FEWER_BITS >> 8):
        raise ValueError("it is 16-bit colour that may not use all its bits; save it as 8-bit")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def decode(
    content: bytes, name: str, as_stored: bool = False, white: float | None = None
) -> "Image.Image":
    """Decode an image `as_viewed`. Benchmarks are scored `as_stored`, as they were published."""
    from PIL import Image, UnidentifiedImageError

    try:
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
        return image.convert("RGB") if as_stored else as_viewed(image, white)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = "unknown format" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(f"{name} is not a readable image ({cause}).") from error
