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
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np

from humanprior.errors import InputError

if TYPE_CHECKING:
    from PIL import Image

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


def decode(content: bytes, name: str, as_stored: bool = False) -> "Image.Image":
    """Decode an image as a viewer shows it: turned by its EXIF tag, and on white if transparent.

    Benchmarks are scored `as_stored`, with neither step, as their published figures were.
    """
    from PIL import Image, ImageOps, UnidentifiedImageError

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
