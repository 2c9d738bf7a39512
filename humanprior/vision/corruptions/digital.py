"""Changes of colour, shape and encoding."""

import io

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from humanprior.core.types import Array


def to_image(x: Array) -> Image.Image:
    return Image.fromarray((255 * np.clip(x, 0, 1)).round().astype(np.uint8))


def brightness(x: Array, rng: Generator, amount: float) -> Array:
    """V of HSV is the largest channel, and scaling all channels keeps H and S."""
    value = x.max(axis=2, keepdims=True)
    return np.minimum(value + amount, 1) * (x + 1e-9) / (value + 1e-9)


def saturate(x: Array, rng: Generator, factor: float, offset: float) -> Array:
    value = x.max(axis=2, keepdims=True)
    chroma = value - x.min(axis=2, keepdims=True)
    saturation = np.minimum(factor * chroma / (value + 1e-9) + offset, 1)
    # Grey has no hue, and HSV gives it that of red.
    below_top = np.where(chroma > 0, (value - x) / (chroma + 1e-12), (0, 1, 1))
    return value * (1 - saturation * below_top)


def contrast(x: Array, rng: Generator, factor: float) -> Array:
    means = x.mean(axis=(0, 1))
    return means + factor * (x - means)


def posterise(x: Array, rng: Generator, levels: int) -> Array:
    return np.round(x * (levels - 1)) / (levels - 1)


def occlusion(x: Array, rng: Generator, side: float) -> Array:
    """A grey rectangle, with this share of each side."""
    sizes = np.ceil(side * np.array(x.shape[:2])).astype(int)
    top, left = rng.integers(0, x.shape[:2] - sizes + 1)
    covered = x.copy()
    covered[top : top + sizes[0], left : left + sizes[1]] = 0.5
    return covered


def elastic_transform(
    x: Array, rng: Generator, amplitude: float, sigma: float, jitter: float
) -> Array:
    size = np.array(x.shape[:2])
    anchors = size // 2 + size.min() // 3 * np.array([[1, 1], [1, -1], [-1, -1]])
    moved = anchors + rng.uniform(-jitter, jitter, (3, 2))
    to_source = np.linalg.lstsq(np.column_stack([moved, np.ones(3)]), anchors)[0]
    grid = np.indices(x.shape[:2])
    warped = np.tensordot(to_source[:2].T, grid, 1) + to_source[2][:, None, None]
    noise = ndimage.gaussian_filter(rng.uniform(-1, 1, grid.shape), (0, sigma, sigma), truncate=3)
    for places in (warped, grid + amplitude * noise):
        planes = [
            ndimage.map_coordinates(x[..., c], places, order=1, mode="mirror") for c in range(3)
        ]
        x = np.stack(planes, axis=2)
    return x


def pixelate(x: Array, rng: Generator, scale: float) -> Array:
    image = to_image(x)
    width, height = (max(1, int(side * scale)) for side in image.size)
    small = image.resize((width, height), Image.Resampling.BOX)
    return np.asarray(small.resize(image.size, Image.Resampling.BOX)) / 255


def jpeg_compression(x: Array, rng: Generator, quality: int) -> Array:
    to_image(x).save(encoded := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(encoded)) / 255
