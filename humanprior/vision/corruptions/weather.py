"""Things between the camera and the scene."""

import functools

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw
from scipy import ndimage

from humanprior.core.types import Array
from humanprior.vision.corruptions.blur import streak, zoom


def snow(
    x: Array,
    rng: Generator,
    mean: float,
    std: float,
    factor: float,
    threshold: float,
    radius: int,
    sigma: float,
    kept: float,
) -> Array:
    flakes = zoom(rng.normal(mean, std, (*x.shape[:2], 1)), factor)
    flakes = streak(
        np.where(flakes < threshold, 0, np.minimum(flakes, 1)),
        radius,
        sigma,
        rng.uniform(-135, -45),
    )
    whitened = np.maximum(x, 1.5 * (x @ (0.299, 0.587, 0.114))[..., None] + 0.5)
    return kept * x + (1 - kept) * whitened + flakes + flakes[::-1, ::-1]


def _diamond_square(rng: Generator, side: int, decay: float) -> Array:
    """A fractal map in 0..1 that wraps around. `side` is a power of two."""
    heights, roughness = np.zeros((1, 1)), 1.0

    def between(*four: Array) -> Array:
        return sum(four) / 4 + roughness * rng.uniform(-1, 1, four[0].shape)

    while len(heights) < side:
        below, right = np.roll(heights, -1, 0), np.roll(heights, -1, 1)
        centres = between(heights, below, right, np.roll(below, -1, 1))
        finer = np.empty((2 * len(heights),) * 2)
        finer[::2, ::2], finer[1::2, 1::2] = heights, centres
        finer[::2, 1::2] = between(heights, right, centres, np.roll(centres, 1, 0))
        finer[1::2, ::2] = between(heights, below, centres, np.roll(centres, 1, 1))
        # The noise goes with the square of a value that each level divides by `decay`.
        heights, roughness = finer, roughness / decay**2
    return (heights - heights.min()) / np.ptp(heights)


def fog(x: Array, rng: Generator, amount: float, decay: float) -> Array:
    height, width = x.shape[:2]
    haze = _diamond_square(rng, 2 ** (max(height, width, 2) - 1).bit_length(), decay)
    return (x + amount * haze[:height, :width, None]) * x.max() / (x.max() + amount)


@functools.cache
def _frost_texture() -> Array:
    """Needles of ice on a cold haze. The original photographs are not ours to ship."""
    rng, side = np.random.default_rng(0), 256
    canvas = Image.new("L", (side, side))
    for x, y, angle, length, shade in rng.uniform(
        (0, 0, 0, 2, 80), (side, side, 2 * np.pi, 12, 255), (2500, 5)
    ):
        end = (x + length * np.cos(angle), y + length * np.sin(angle))
        ImageDraw.Draw(canvas).line([(x, y), end], int(shade))
    needles = ndimage.gaussian_filter(np.asarray(canvas) / 255, 0.5)
    grey = 0.3 + 0.45 * _diamond_square(rng, side, 1.4) + 0.5 * needles
    return np.minimum(grey[..., None] * (0.85, 0.95, 1.05), 1)


def frost(x: Array, rng: Generator, kept: float, amount: float) -> Array:
    texture = _frost_texture()
    for axis, start in enumerate(rng.integers(0, len(texture), 2)):
        texture = texture.take(start + np.arange(x.shape[axis]), axis, mode="wrap")
    return kept * x + amount * texture


def spatter(x: Array, rng: Generator, share: float) -> Array:
    """Drops of one colour over a share of the image."""
    field = ndimage.gaussian_filter(rng.normal(size=x.shape[:2]), rng.uniform(0.6, 2))
    cover = ndimage.gaussian_filter((field > np.quantile(field, 1 - share)) * 1.0, 0.5)[..., None]
    return (1 - cover) * x + cover * rng.random(3)
