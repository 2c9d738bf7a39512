"""The corruptions: noise, blur, colour and digital changes, and weather.

Each takes H×W×3 values from 0 to 1, a random generator, and its strengths from `settings.py`, whose
keys are these functions' names. `to_image` clips the result. The strengths are those for 32 px, and
`growth` fits them to a larger image.
"""

import functools
import io
import math
from typing import Literal

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw
from scipy import ndimage, signal, sparse

from humanprior.core.types import Array


def to_image(x: Array) -> Image.Image:
    return Image.fromarray((255 * np.clip(x, 0, 1)).round().astype(np.uint8))


def growth(x: Array) -> float:
    """Return the factor by which damage grows on this image: 1 up to 32 px, and 2.6 at 224 px.

    Lengths, grain and the noise of single pixels grow by it, and what is left of the resolution,
    quality or contrast shrinks with it. Shares of the whole picture, such as a zoom, stay the same.
    It is the square root of the image's own growth, because a network for large images relies on
    finer detail. Damage in full proportion would leave it little to see even at severity 1.
    """
    return math.sqrt(max(1, min(x.shape[:2]) / 32))


# Noise


def gaussian_noise(x: Array, rng: Generator, std: float) -> Array:
    return x + rng.normal(0, std * growth(x), x.shape)


def shot_noise(x: Array, rng: Generator, photons: float) -> Array:
    # This noise goes with one over the square root of the count.
    photons /= growth(x) ** 2
    return rng.poisson(x * photons) / photons


def impulse_noise(x: Array, rng: Generator, share: float) -> Array:
    return np.where(rng.random(x.shape) < share * growth(x), rng.integers(0, 2, x.shape), x)


def speckle_noise(x: Array, rng: Generator, std: float) -> Array:
    return x * (1 + rng.normal(0, std * growth(x), x.shape))


def blotches(x: Array, rng: Generator, std: float) -> Array:
    """Add coloured noise with a grain of a few pixels."""
    field = ndimage.gaussian_filter(rng.normal(size=x.shape), 1.5 * growth(x), axes=(0, 1))
    return x + std * field / field.std()


def stripes(x: Array, rng: Generator, amplitude: float) -> Array:
    """Add a sine wave of random angle, period and phase."""
    angle, period, phase = rng.uniform((0, 2.5, 0), (np.pi, 8, 2 * np.pi))
    rows, columns = np.indices(x.shape[:2])
    along = rows * np.sin(angle) + columns * np.cos(angle)
    wave = np.sin(2 * np.pi * along / (period * growth(x)) + phase)
    return x + amplitude * wave[..., None]


# Blur


def gaussian_blur(x: Array, rng: Generator, sigma: float) -> Array:
    return ndimage.gaussian_filter(x, sigma * growth(x), mode="nearest", axes=(0, 1))


def sharpen(x: Array, rng: Generator, amount: float) -> Array:
    return x + amount * (x - gaussian_blur(x, rng, 1))


def _convolve(x: Array, kernel: Array, border: Literal["edge", "reflect"]) -> Array:
    """Convolve each channel, in a time that hardly depends on the size of the kernel."""
    margins = [((length - 1) // 2, length // 2) for length in kernel.shape]
    padded = np.pad(x, [*margins, (0, 0)], border)
    return signal.fftconvolve(padded, kernel[..., None], "valid", axes=(0, 1))


def defocus_blur(x: Array, rng: Generator, radius: float, sigma: float) -> Array:
    """Convolve with a disc whose edge is softened by a Gaussian."""
    reach = np.arange(-int(radius) - 1, int(radius) + 2)
    disc = (reach[:, None] ** 2 + reach**2 <= radius**2).astype(float)
    kernel = ndimage.gaussian_filter(disc, sigma, mode="constant", radius=1)
    # The radii suit a grid of whole pixels, and larger discs would put the severities out of order.
    kernel = ndimage.zoom(kernel, growth(x), order=1, mode="grid-constant", grid_mode=True)
    return _convolve(x, kernel / kernel.sum(), "reflect")


def glass_blur(x: Array, rng: Generator, sigma: float, reach: int, passes: int) -> Array:
    """Blur, replace each pixel by a random neighbour, and blur again."""
    # A pixel at 32 px stands for several here. Without their spread, the least blurred severity
    # would be mere scatter, and by far the worst.
    sigma = math.sqrt(sigma**2 + (1 - growth(x) ** -2) / 6)
    x = gaussian_blur(x, rng, sigma)
    reach = round(reach * growth(x))
    for _ in range(passes):
        places = np.indices(x.shape[:2])
        rows, columns = np.abs(places + rng.integers(-reach, reach, places.shape))
        x = x[rows.clip(max=x.shape[0] - 1), columns.clip(max=x.shape[1] - 1)]
    return gaussian_blur(x, rng, sigma)


def streak(x: Array, radius: int, sigma: float, degrees: float) -> Array:
    """Blur along a one-sided line whose weight falls off as a Gaussian."""
    steps = np.arange(round(2 * radius * growth(x)) + 1)
    weights, angle = np.exp(-0.5 * (steps / (sigma * growth(x))) ** 2), np.radians(degrees)
    matters = weights > 1e-4 * weights.sum()
    moves = np.outer((np.sin(angle), np.cos(angle)), steps[matters]).round().astype(int)
    middle = np.abs(moves).max(axis=1)
    kernel = np.zeros(2 * middle + 1)
    np.add.at(kernel, tuple(middle[:, None] - moves), weights[matters])
    return _convolve(x, kernel / weights.sum(), "edge")


def motion_blur(x: Array, rng: Generator, radius: int, sigma: float) -> Array:
    return streak(x, radius, sigma, rng.uniform(-45, 45))


def _interpolation(places: Array, length: int) -> sparse.csr_array:
    """Make the matrix that reads a line of pixels at fractional places."""
    below = places.astype(int)
    neighbours = np.column_stack([below, np.minimum(below + 1, length - 1)])
    weights = np.column_stack([below + 1 - places, places - below])
    starts = 2 * np.arange(len(places) + 1)
    return sparse.csr_array((weights.ravel(), neighbours.ravel(), starts), (len(places), length))


def resample(x: Array, rows: Array, columns: Array) -> Array:
    """Read the image at fractional rows and columns, by bilinear interpolation."""
    height, width, channels = x.shape
    planes = _interpolation(rows, height) @ x.transpose(0, 2, 1).reshape(height, -1)
    planes = _interpolation(columns, width) @ planes.reshape(-1, width).T
    return planes.reshape(len(columns), len(rows), channels).swapaxes(0, 1)


def zoom(x: Array, factor: float) -> Array:
    """Enlarge about the centre, and keep the size."""

    def places(length: int) -> Array:
        middle = (length - 1) / 2
        return middle + (np.arange(length) - middle) / factor

    return resample(x, *map(places, x.shape[:2]))


def zoom_blur(x: Array, rng: Generator, zooms: int) -> Array:
    """Average the image with copies that are each zoomed by one per cent more.

    As in CIFAR-10-C, a copy is cropped, enlarged and trimmed in whole pixels. That rounding moves
    it off the centre, which does much of the damage to a small image.
    """

    def places(length: int, factor: float) -> Array:
        cropped = math.ceil(length / factor)
        enlarged = (length - cropped) // 2 + np.linspace(0, cropped - 1, round(cropped * factor))
        return enlarged[(len(enlarged) - length) // 2 :][:length]

    height, width = x.shape[:2]
    factors = 1 + np.arange(zooms) / 100
    copies = (resample(x, places(height, factor), places(width, factor)) for factor in factors)
    return (x + sum(copies)) / (zooms + 1)


# Colour and digital changes


def brightness(x: Array, rng: Generator, amount: float) -> Array:
    """Add to the V of HSV. That is the largest channel, and scaling all three keeps H and S."""
    value = x.max(axis=2, keepdims=True)
    return np.minimum(value + amount, 1) * (x + 1e-9) / (value + 1e-9)


def saturate(x: Array, rng: Generator, factor: float, offset: float) -> Array:
    """Scale and shift the S of HSV, and keep H and V."""
    value = x.max(axis=2, keepdims=True)
    chroma = value - x.min(axis=2, keepdims=True)
    saturation = np.minimum(factor * chroma / (value + 1e-9) + offset, 1)
    # Grey has no hue, and HSV gives it that of red.
    below_top = np.where(chroma > 0, (value - x) / (chroma + 1e-12), (0, 1, 1))
    return value * (1 - saturation * below_top)


def contrast(x: Array, rng: Generator, factor: float) -> Array:
    means = x.mean(axis=(0, 1))
    return means + factor / growth(x) * (x - means)


def darkness(x: Array, rng: Generator, light: float) -> Array:
    """Keep a share of the light, tint it, and add a sensor's noise.

    The dimmer the light, the stronger its tint, and the fewer of a byte's levels are left.
    """
    tinted = light ** rng.uniform(0.85, 1.15, 3)
    return gaussian_noise(x * tinted, rng, 0.01)


def posterise(x: Array, rng: Generator, levels: int) -> Array:
    steps = max(1, (levels - 1) / growth(x))
    return np.round(x * steps) / steps


def occlusion(x: Array, rng: Generator, side: float) -> Array:
    """Cover a random rectangle with grey. `side` is its share of each side."""
    sizes = np.ceil(side * np.array(x.shape[:2])).astype(int)
    top, left = rng.integers(0, x.shape[:2] - sizes + 1)
    covered = x.copy()
    covered[top : top + sizes[0], left : left + sizes[1]] = 0.5
    return covered


def elastic_transform(
    x: Array, rng: Generator, amplitude: float, sigma: float, jitter: float
) -> Array:
    """Apply a random affine warp, and then a smooth random displacement."""
    size = np.array(x.shape[:2])
    anchors = size // 2 + size.min() // 3 * np.array([[1, 1], [1, -1], [-1, -1]])
    # The warp moves the whole picture, so it keeps its share of the side.
    jitter *= size.min() / 32
    moved = anchors + rng.uniform(-jitter, jitter, (3, 2))
    to_source = np.linalg.lstsq(np.column_stack([moved, np.ones(3)]), anchors)[0]
    grid = np.indices(x.shape[:2])
    warped = np.tensordot(to_source[:2].T, grid, 1) + to_source[2][:, None, None]
    # Wider smoothing weakens the noise by as much, so the amplitude grows twice over.
    amplitude, sigma = amplitude * growth(x) ** 2, sigma * growth(x)
    noise = ndimage.gaussian_filter(rng.uniform(-1, 1, grid.shape), (0, sigma, sigma), truncate=3)
    for places in (warped, grid + amplitude * noise):
        planes = [
            ndimage.map_coordinates(x[..., c], places, order=1, mode="mirror") for c in range(3)
        ]
        x = np.stack(planes, axis=2)
    return x


def pixelate(x: Array, rng: Generator, scale: float) -> Array:
    image = to_image(x)
    width, height = (max(1, int(side * scale / growth(x))) for side in image.size)
    small = image.resize((width, height), Image.Resampling.BOX)
    return np.asarray(small.resize(image.size, Image.Resampling.BOX)) / 255


def jpeg_compression(x: Array, rng: Generator, quality: int) -> Array:
    to_image(x).save(encoded := io.BytesIO(), "JPEG", quality=round(quality / growth(x)))
    return np.asarray(Image.open(encoded)) / 255


# Weather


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
    """Whiten the image, and add flakes that are made of zoomed and streaked noise."""
    flakes = zoom(rng.normal(mean, std, (*x.shape[:2], 1)), factor)
    flakes = zoom(np.where(flakes < threshold, 0, np.minimum(flakes, 1)), growth(x))
    flakes = streak(flakes, radius, sigma, rng.uniform(-135, -45))
    whitened = np.maximum(x, 1.5 * (x @ (0.299, 0.587, 0.114))[..., None] + 0.5)
    kept **= growth(x)
    return kept * x + (1 - kept) * whitened + flakes + flakes[::-1, ::-1]


def _diamond_square(rng: Generator, side: int, decay: float) -> Array:
    """Draw a fractal map from 0 to 1 that wraps around. `side` is a power of two."""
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
    amount *= growth(x)
    height, width = x.shape[:2]
    haze = _diamond_square(rng, 2 ** (max(height, width, 2) - 1).bit_length(), decay)
    return (x + amount * haze[:height, :width, None]) * x.max() / (x.max() + amount)


@functools.cache
def _frost_texture() -> Array:
    """Draw needles and grains of ice on a haze, with a mean of 0 and a deviation of 1."""
    rng, side = np.random.default_rng(0), 256
    canvas = Image.new("L", (side, side))
    for x, y, angle, length, shade in rng.uniform(
        (0, 0, 0, 1, 80), (side, side, 2 * np.pi, 6, 255), (6000, 5)
    ):
        end = (x + length * np.cos(angle), y + length * np.sin(angle))
        ImageDraw.Draw(canvas).line([(x, y), end], int(shade))
    needles, grains = np.asarray(canvas) / 255, rng.normal(0, 0.15, (side, side))
    grey = needles + grains + 2 * _diamond_square(rng, side, 1.2)
    return (grey[..., None] - grey.mean()) / grey.std()


def frost(x: Array, rng: Generator, kept: float, amount: float) -> Array:
    """Mix the image with drawn ice, since CIFAR-10-C's photographs are not ours to ship."""
    texture = _frost_texture()
    for axis, start in enumerate(rng.integers(0, len(texture), 2)):
        texture = texture.take(start + np.arange(x.shape[axis]), axis, mode="wrap")
    # Photographs of frost have a mean of about 0.65 and a deviation of about 0.11, but vary.
    mean, std = rng.uniform((0.48, 0.07), (0.81, 0.15))
    ice = np.clip((mean + std * growth(x) * zoom(texture, growth(x))) * (0.89, 1.02, 1.09), 0, 1)
    return kept ** growth(x) * x + amount * ice


def spatter(x: Array, rng: Generator, share: float) -> Array:
    """Scatter drops of one colour over a share of the image."""
    field = ndimage.gaussian_filter(rng.normal(size=x.shape[:2]), rng.uniform(0.6, 2) * growth(x))
    drops = (field > np.quantile(field, 1 - share)) * 1.0
    cover = ndimage.gaussian_filter(drops, 0.5 * growth(x))[..., None]
    return (1 - cover) * x + cover * rng.random(3)
