"""Noise. Every corruption takes H×W×3 values in 0..1, a generator, and its strengths."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from humanprior.core.types import Array


def gaussian_noise(x: Array, rng: Generator, std: float) -> Array:
    return x + rng.normal(0, std, x.shape)


def shot_noise(x: Array, rng: Generator, photons: float) -> Array:
    return rng.poisson(x * photons) / photons


def impulse_noise(x: Array, rng: Generator, share: float) -> Array:
    return np.where(rng.random(x.shape) < share, rng.integers(0, 2, x.shape), x)


def speckle_noise(x: Array, rng: Generator, std: float) -> Array:
    return x * (1 + rng.normal(0, std, x.shape))


def blotches(x: Array, rng: Generator, std: float) -> Array:
    """Coloured noise with a grain of a few pixels."""
    field = ndimage.gaussian_filter(rng.normal(size=x.shape), (1.5, 1.5, 0))
    return x + std * field / field.std()


def stripes(x: Array, rng: Generator, amplitude: float) -> Array:
    angle, period, phase = rng.uniform((0, 2.5, 0), (np.pi, 8, 2 * np.pi))
    rows, columns = np.indices(x.shape[:2])
    along = rows * np.sin(angle) + columns * np.cos(angle)
    return x + amplitude * np.sin(2 * np.pi * along / period + phase)[..., None]
