import colorsys

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

from humanprior.vision.corruptions import kinds
from humanprior.vision.corruptions.sets import corrupt
from humanprior.vision.corruptions.settings import FITTED, SCORED

PHOTO = Image.fromarray(load_sample_image("flower.jpg"))


def test_no_type_is_both_scored_and_fitted_on():
    assert len(SCORED) == 15
    assert not set(SCORED) & set(FITTED)


@pytest.mark.parametrize("name", SCORED | FITTED)
def test_each_type_is_seeded_and_grows_with_severity(name):
    image = PHOTO.resize((32, 32))

    def change(severity):
        copies = [np.asarray(corrupt(image, name, severity, 0, i), float) for i in range(6)]
        return np.abs(np.array(copies) - np.asarray(image)).mean()

    assert change(1) == change(1) > 0
    # The warp shrinks as the distortion grows, and saturation first falls, then rises.
    assert change(5) > change(1) or name in ("elastic_transform", "saturate")
    assert corrupt(PHOTO, name, 3, 0, 0).size == (336, 224)


def test_gaussian_noise_has_the_published_strength_and_differs_by_image():
    first, second = (
        np.asarray(corrupt(Image.new("RGB", (32, 32), "grey"), "gaussian_noise", 3, 0, i))
        for i in (0, 1)
    )
    assert first.std() / 255 == pytest.approx(0.08, rel=0.05)
    assert (first != second).any()


def test_colour_changes_equal_those_in_hsv():
    pixels = np.random.default_rng(0).random((1, 20, 3))
    hsv = [colorsys.rgb_to_hsv(*pixel) for pixel in pixels[0]]
    brighter = [colorsys.hsv_to_rgb(h, s, min(1, v + 0.2)) for h, s, v in hsv]
    richer = [colorsys.hsv_to_rgb(h, min(1, 2 * s + 0.1), v) for h, s, v in hsv]
    np.testing.assert_allclose(kinds.brightness(pixels, None, 0.2)[0], brighter, atol=1e-6)
    np.testing.assert_allclose(kinds.saturate(pixels, None, 2, 0.1)[0], richer, atol=1e-6)
