import colorsys

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage
from sklearn.datasets import load_sample_image

from humanprior.vision.corruptions import kinds
from humanprior.vision.corruptions.sets import corrupt
from humanprior.vision.corruptions.settings import FITTED, SCORED
from humanprior.vision.models.small_networks import CifarResNet

PHOTO = Image.fromarray(load_sample_image("flower.jpg"))


def test_no_type_is_both_scored_and_fitted_on():
    assert len(SCORED) == 15
    assert not set(SCORED) & set(FITTED)


def change(image, name, severity, copies=6):
    """The mean change of a value, from 0 to 255."""
    damaged = [np.asarray(corrupt(image, name, severity, 0, i), float) for i in range(copies)]
    return np.abs(np.array(damaged) - np.asarray(image.convert("RGB"))).mean()


@pytest.mark.parametrize("size", [(32, 32), (150, 100)])
@pytest.mark.parametrize("name", SCORED | FITTED)
def test_each_type_is_seeded_and_grows_with_severity(name, size):
    image = PHOTO.resize(size)
    assert change(image, name, 1) == change(image, name, 1) > 0
    # The warp shrinks as the distortion grows, and saturation first falls, then rises.
    if name not in ("elastic_transform", "saturate"):
        assert change(image, name, 5) > change(image, name, 1)


@pytest.mark.parametrize("name", SCORED | FITTED)
def test_each_type_bites_at_any_size_and_in_grey(name):
    for size in [(8, 8), (28, 28), (9, 70), (75, 45)]:
        assert change(PHOTO.resize(size).convert("L"), name, 5) > 1
    assert change(PHOTO.resize((224, 224)), name, 5, copies=1) > 3
    for size in [(1, 1), (2, 40)]:
        assert corrupt(PHOTO.resize(size), name, 5, 0, 0).size == size


def test_an_image_is_shrunk_to_what_the_network_sees_and_never_enlarged():
    assert corrupt(PHOTO, "contrast", 3, 0, 0).size == (336, 224)
    assert corrupt(PHOTO, "contrast", 3, 0, 0, px=32).size == (48, 32)
    assert corrupt(PHOTO, "contrast", 3, 0, 0, px=512).size == PHOTO.size


@pytest.mark.parametrize(("side", "growth"), [(16, 1), (32, 1), (128, 2)])
def test_noise_and_blur_grow_with_the_root_of_the_short_side(side, growth):
    rng, dot = np.random.default_rng(0), np.zeros((side, 2 * side, 3))
    assert kinds.gaussian_noise(dot, rng, 0.1).std() == pytest.approx(0.1 * growth, rel=0.1)
    dot[side // 2, side] = 1
    spread = kinds.gaussian_blur(dot, rng, 1)[..., 0].sum(axis=0)
    assert spread @ (np.arange(2 * side) - side) ** 2 == pytest.approx(growth**2, rel=0.01)


@pytest.mark.parametrize("side", [32, 50, 100, 224])
def test_defocus_widens_at_every_severity(side):
    dot = np.zeros((side, side, 1))
    dot[side // 2, side // 2] = 1
    peaks = [kinds.defocus_blur(dot, None, *values).max() for values in SCORED["defocus_blur"]]
    assert peaks == sorted(peaks, reverse=True)


def test_a_streak_trails_to_one_side():
    dot = np.zeros((32, 32, 1))
    dot[16, 16] = 1
    weights = np.exp(-0.5 * (np.arange(5) / 2) ** 2)
    trail = kinds.streak(dot, 2, 2, 0)[16, 16:11:-1, 0]
    np.testing.assert_allclose(trail, weights / weights.sum())


def test_zoom_blur_crops_enlarges_and_trims_in_whole_pixels():
    x = np.random.default_rng(0).random((32, 32, 1))
    copies = [x[..., 0]]
    for factor in 1 + np.arange(26) / 100:
        side = int(np.ceil(32 / factor))
        crop = slice((32 - side) // 2, (32 + side) // 2)
        enlarged = ndimage.zoom(x[crop, crop, 0], factor, order=1, mode="nearest")
        trim = (len(enlarged) - 32) // 2
        copies.append(enlarged[trim : trim + 32, trim : trim + 32])
    np.testing.assert_allclose(kinds.zoom_blur(x, None, 26)[..., 0], np.mean(copies, axis=0))


def test_frost_has_the_brightness_contrast_and_grain_of_photographs():
    rng = np.random.default_rng(0)
    ice = np.array([kinds.frost(np.zeros((32, 32, 3)), rng, 0, 1).mean(2) for _ in range(100)])
    assert ice.mean() == pytest.approx(0.65, abs=0.04)
    assert ice.std(axis=(1, 2)).mean() == pytest.approx(0.1, abs=0.02)
    assert np.diff(ice).std() == pytest.approx(0.1, abs=0.03)


def test_darkness_dims_tints_and_adds_noise():
    white = Image.new("RGB", (32, 32), "white")
    dark = np.array([corrupt(white, "darkness", 3, 0, i) for i in range(20)]) / 255
    assert dark.mean() == pytest.approx(0.3, abs=0.02)
    assert np.ptp(dark.mean(axis=(1, 2)), axis=1).mean() > 0.02
    assert dark.std(axis=(1, 2)).mean() == pytest.approx(0.01, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "reference"), [("zoom_blur", 0.604), ("frost", 0.528)])
def test_a_real_model_loses_as_much_as_under_the_reference_recipe(mirror, name, reference):
    records = np.fromfile(mirror / "cifar-10-batches-bin/test_batch.bin", np.uint8, 500 * 3073)
    labels, pixels = np.split(records.reshape(500, -1), [1], axis=1)
    images = map(Image.fromarray, pixels.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1))
    damaged = np.array([corrupt(image, name, 5, 0, i) for i, image in enumerate(images)]) / 255
    inputs = (damaged - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)

    model = CifarResNet(20).eval()
    saved = torch.load(mirror / "resnet20-12fca82f.th", "cpu", weights_only=True)["state_dict"]
    model.load_state_dict({key.removeprefix("module."): value for key, value in saved.items()})
    with torch.inference_mode():
        logits = model(torch.tensor(inputs).float().permute(0, 3, 1, 2)).numpy()
    assert (logits.argmax(axis=1) == labels[:, 0]).mean() == pytest.approx(reference, abs=0.05)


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
