"""Blurs."""

import functools

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from humanprior.core.types import Array


def gaussian_blur(x: Array, rng: Generator, sigma: float) -> Array:
    return ndimage.gaussian_filter(x, (sigma, sigma, 0), mode="nearest")


def sharpen(x: Array, rng: Generator, amount: float) -> Array:
    return x + amount * (x - gaussian_blur(x, rng, 1))


def defocus_blur(x: Array, rng: Generator, radius: float, sigma: float) -> Array:
    reach = np.arange(-int(radius) - 1, int(radius) + 2)
    disc = (reach[:, None] ** 2 + reach**2 <= radius**2).astype(float)
    kernel = ndimage.gaussian_filter(disc / disc.sum(), sigma, mode="constant", radius=1)
    return ndimage.convolve(x, kernel[..., None], mode="mirror")


def glass_blur(x: Array, rng: Generator, sigma: float, reach: int, passes: int) -> Array:
    x = gaussian_blur(x, rng, sigma)
    for _ in range(passes):
        places = np.indices(x.shape[:2])
        rows, columns = np.abs(places + rng.integers(-reach, reach, places.shape))
        x = x[rows, columns]
    return gaussian_blur(x, rng, sigma)


def streak(x: Array, radius: int, sigma: float, degrees: float) -> Array:
    """Blur along a one-sided line whose weight falls off as a Gaussian."""
    steps = np.arange(2 * radius + 1)
    weights, angle = np.exp(-0.5 * (steps / sigma) ** 2), np.radians(degrees)
    rows, columns = (np.arange(length) for length in x.shape[:2])
    blurred = np.zeros_like(x)
    for step, weight in zip(steps, weights / weights.sum(), strict=True):
        if weight > 1e-4:
            moved = x.take(rows + round(step * np.sin(angle)), 0, mode="clip")
            blurred += weight * moved.take(columns + round(step * np.cos(angle)), 1, mode="clip")
    return blurred


def motion_blur(x: Array, rng: Generator, radius: int, sigma: float) -> Array:
    return streak(x, radius, sigma, rng.uniform(-45, 45))


@functools.lru_cache(maxsize=128)
def _zoom_matrix(length: int, factor: float) -> Array:
    middle, places = (length - 1) / 2, np.arange(length)
    return np.maximum(0, 1 - np.abs((middle + (places - middle) / factor)[:, None] - places))


def zoom(x: Array, factor: float) -> Array:
    """Bilinear, about the centre."""
    planes = (
        _zoom_matrix(x.shape[0], factor) @ x.transpose(2, 0, 1) @ _zoom_matrix(x.shape[1], factor).T
    )
    return planes.transpose(1, 2, 0)


def zoom_blur(x: Array, rng: Generator, zooms: int) -> Array:
    return (x + sum(zoom(x, 1 + step / 100) for step in range(zooms))) / (zooms + 1)
