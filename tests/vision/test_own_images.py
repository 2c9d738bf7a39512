import io
import json
import os
import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from humanprior import CalibrationWarning, InputError
from humanprior.core.findings import collecting
from humanprior.core.probe import ProbeLogits, fit_probe
from humanprior.data.leakage import first_alike
from humanprior.io.store import write_store
from humanprior.pipeline import params
from humanprior.reader.datasets import Folders
from humanprior.stages import prepare, weights
from humanprior.vision.containers import decode
from humanprior.vision.images import open_split
from humanprior.vision.own_images import OwnImages

COLOURS = {"blue": (60, 60, 200), "green": (60, 200, 60), "red": (200, 60, 60)}
HEADLESS = """
from torch import nn

def build():
    return nn.Sequential(nn.AdaptiveAvgPool2d(2), nn.Flatten())
"""


def fill(folder, count):
    rng = np.random.default_rng(count)
    for name, colour in COLOURS.items():
        (folder / name).mkdir(parents=True)
        for i in range(count):
            shade = tuple(int(x) for x in np.clip(rng.normal(colour, 55), 0, 255))
            Image.new("RGB", (40, 30 + i), shade).save(
                folder / name / f"{i}.{('png', 'JPG')[i % 2]}"
            )


def load(inputs, **settings):
    return OwnImages(kind="images", **settings).load(Folders(inputs, inputs))


def encoded(image, kind, **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("image", "kind", "colour"),
    [
        (Image.new("L", (4, 4), 100), "PNG", (100, 100, 100)),
        (Image.new("I;16", (4, 4), 100 * 257), "PNG", (100, 100, 100)),
        (Image.new("RGB", (8, 8), (200, 60, 60)).convert("CMYK"), "JPEG", (200, 60, 60)),
        (Image.new("RGBA", (4, 4), (0, 0, 0, 0)), "PNG", (255, 255, 255)),
        (Image.new("LA", (4, 4), (0, 128)), "PNG", (127, 127, 127)),
        (Image.new("RGB", (4, 4), (255, 0, 0)).convert("P"), "GIF", (255, 0, 0)),
    ],
)
def test_each_mode_decodes_as_a_viewer_shows_it(image, kind, colour):
    assert decode(encoded(image, kind), "x").getpixel((0, 0)) == pytest.approx(colour, abs=2)


def test_deep_pixels_are_scaled_by_a_stated_rule_or_refused():
    shares, twelve = Image.new("F", (4, 4), 0.4), encoded(Image.new("I;16", (4, 4), 1638), "PNG")
    assert decode(encoded(shares, "TIFF"), "x").getpixel((0, 0)) == (102, 102, 102)
    assert decode(twelve, "x", white=4095).getpixel((0, 0)) == (102, 102, 102)
    with pytest.raises(InputError, match=r"study\.data\.white"):
        decode(twelve, "x")
    with pytest.raises(InputError, match=r"not within 0\.\.1023"):
        decode(twelve, "x", white=1023)
    with pytest.raises(InputError, match="-800"):
        decode(encoded(Image.new("F", (4, 4), -800), "TIFF"), "x")


def test_twelve_bits_in_a_colour_png_are_refused():
    def png(value):
        header, row = (
            struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0),
            struct.pack(">xHHH", *[value] * 3),
        )
        parts = [b"IHDR" + header, b"IDAT" + zlib.compress(row), b"IEND"]
        chunks = (
            struct.pack(">I", len(x) - 4) + x + struct.pack(">I", zlib.crc32(x)) for x in parts
        )
        return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)

    assert decode(png(200 * 257), "x").getpixel((0, 0)) == (200, 200, 200)
    with pytest.raises(InputError, match="16-bit colour"):
        decode(png(4000), "x")


@pytest.mark.parametrize("test", ["flat", "paths.csv", "groups.csv", "votes.csv"])
def test_images_with_votes_need_no_labels_and_may_have_groups(tmp_path, test):
    (tmp_path / "flat").mkdir()
    paths = [f"flat/{i:02}.png" for i in range(12)]
    for i, path in enumerate(paths):
        Image.new("RGB", (4, 4), (i, 0, 0)).save(tmp_path / path)
    said = [["red", "blue", "green"][i % 3] for i in range(11)]
    votes = pd.DataFrame({"image": paths[:11], "Ana": said, "Ben": said, "Cy": "red"})
    votes[::-1].to_csv(tmp_path / "votes.csv", index=False)
    groups = pd.DataFrame({"path": paths, "patient": [f"p{i // 4}" for i in range(12)]})
    groups.to_csv(tmp_path / "groups.csv", index=False)
    groups[["path"]].to_csv(tmp_path / "paths.csv", index=False)
    with collecting() as warnings:
        found, _ = load(tmp_path, test=test, votes="votes.csv", groups="groups.csv")
    assert any("flat/11.png" in text for text in warnings)
    order = np.argsort(found.ids)
    assert found.ids[order].tolist() == paths[:11]
    assert np.array(found.classes)[found.true_classes()[order]].tolist() == said
    assert found.labels is None
    assert first_alike(found.groups[order]).tolist() == [0] * 4 + [4] * 4 + [8] * 3


@pytest.mark.parametrize("order", [[0, 1, 2], [1, 0, 2], None])
def test_the_order_of_timm_or_torchvision_is_told_by_predictions(tmp_path, monkeypatch, order):
    fill(tmp_path / "inputs/test", 12)
    for old, new in {"blue": "Bee", "green": "ant", "red": "cow"}.items():
        (tmp_path / "inputs/test" / old).rename(tmp_path / "inputs/test" / new)
    weight = np.eye(3)[::-1][order] if order else np.zeros((3, 3))
    torch.save({"2.weight": torch.tensor(weight).float()}, tmp_path / "inputs/w.pt")
    net = HEADLESS.replace("(2), nn.Flatten()", "(1), nn.Flatten(), nn.Linear(3, 3, False)")
    (tmp_path / "inputs/net.py").write_text(net)
    entry = {"architecture": "file/net.py:build", "weights": "w.pt", "input": {"px": 8}}
    study = {"name": "s", "inputs": "inputs", "data": {"kind": "images", "test": "test"}}
    monkeypatch.setattr(
        params,
        "_params",
        lambda: {"study": study | {"precision": "float32"}, "models": {"m": entry}},
    )
    monkeypatch.chdir(tmp_path)
    prepare.main()
    if order is None:
        with pytest.raises(
            InputError, match=r"torchvision \(Bee, ant, cow\) or of timm \(ant, Bee"
        ):
            weights.main("m")
        return
    weights.main("m")
    columns = json.loads(Path("data/s/weights/m/model.json").read_text())["columns"]
    assert (columns or [0, 1, 2]) == order


def test_exif_rotation_is_applied_except_for_benchmarks():
    exif = Image.Exif()
    exif[0x0112] = 6
    content = encoded(Image.new("RGB", (20, 10)), "JPEG", exif=exif)
    assert (decode(content, "x").size, decode(content, "x", as_stored=True).size) == (
        (10, 20),
        (20, 10),
    )


def test_strays_are_counted_and_every_broken_image_is_named(tmp_path):
    fill(tmp_path / "test", 4)
    for stray in ("red/.DS_Store", "red/._0.png", "red/Thumbs.db", "notes.txt"):
        (tmp_path / "test" / stray).write_text("stray")
    with pytest.warns(CalibrationWarning, match=r"1 outside any class folder, 1 \.db"):
        assert load(tmp_path, test="test")[0].labels.tolist() == [0] * 4 + [1] * 4 + [2] * 4
    (tmp_path / "test/blue/0.png").write_text("no image")
    (cut := tmp_path / "test/red/1.JPG").write_bytes(cut.read_bytes()[:-40])
    with (
        pytest.warns(CalibrationWarning),
        pytest.raises(InputError, match=r"(?s)blue/0\.png.*red/1\.JPG"),
    ):
        load(tmp_path, test="test")


def test_a_table_and_an_archive_give_what_the_folders_give(tmp_path):
    fill(tmp_path / "set/test", 3)
    folders, images = load(tmp_path, test="set/test")
    rows = [f"{name.removeprefix('set/')},{name.split('/')[2]}" for name in folders.ids]
    (tmp_path / "set/list.csv").write_text("\n".join(["path,label", *rows]))
    shutil.make_archive(tmp_path / "all", "gztar", tmp_path, "set")
    for other, store in (
        load(tmp_path, test="set/list.csv"),
        load(tmp_path, test="set/test", archive="all.tar.gz"),
    ):
        assert store.arrays["test_checksums"].tolist() == images.arrays["test_checksums"].tolist()
        assert other.labels.tolist() == folders.labels.tolist()


def test_numbered_folders_are_not_guessed_and_paths_stay_inside_inputs(tmp_path):
    for number in (1, 2, 10):
        (tmp_path / f"test/{number}").mkdir(parents=True)
        Image.new("RGB", (4, number)).save(tmp_path / f"test/{number}/a.png")
    with pytest.raises(InputError, match=r"study\.data\.classes"):
        load(tmp_path, test="test")
    (tmp_path / "names.txt").write_text("1\n2\n10\n")
    assert load(tmp_path, test="test", classes="names.txt")[0].labels.tolist() == [0, 2, 1]
    with pytest.raises(InputError, match=r"set study\.inputs"):
        load(tmp_path / "test/1", test="../2")


@pytest.mark.parametrize("classes", [2, 4])
def test_the_probe_learns(classes):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, classes, 400)
    features = 100 + 5 * np.eye(6)[labels] + rng.normal(size=(400, 6))
    logits = ProbeLogits(features[200:], fit_probe(features[:200], labels[:200]))[:]
    assert np.mean(logits.argmax(axis=1) == labels[200:]) > 0.97


def test_copies_of_training_images_are_left_out_with_their_votes(tmp_path):
    fill(tmp_path / "train", 2)
    fill(tmp_path / "test", 3)
    own = load(tmp_path, test="test")[0].ids.tolist()
    shutil.copy(tmp_path / "train/red/0.png", tmp_path / "test/blue/00.png")
    Image.open(tmp_path / "train/red/1.JPG").save(tmp_path / "test/green/00.bmp")
    files = load(tmp_path, test="test")[0].ids
    said = [file.split("/")[1] for file in files]
    pd.DataFrame({"image": files, "Ana": said, "Ben": said}).to_csv(tmp_path / "v.csv", index=False)
    with collecting() as findings:
        found, images = load(tmp_path, test="test", train="train", votes="v.csv")
    assert any(x.startswith("2 of 11 test images are copies") for x in findings)
    assert found.ids.tolist() == images.arrays["test_files"].tolist() == own
    assert found.labels.tolist() == found.votes.toarray().argmax(axis=1).tolist()
    assert found.labels.tolist() == [0] * 3 + [1] * 3 + [2] * 3
    shutil.copytree(tmp_path / "train", tmp_path / "again")
    with pytest.raises(InputError, match="Every test image is a copy"):
        load(tmp_path, test="again", train="train")


@pytest.mark.parametrize("linked", ["test", "test/red", "tables"])
def test_a_linked_folder_is_refused_only_where_it_is_read(tmp_path, linked):
    fill((inputs := tmp_path / "inputs") / "test", 2)
    fill(inputs / "other", 2)
    (inputs / "tables").mkdir()
    (inputs / "tables/classes.txt").write_text("\n".join(COLOURS))
    (inputs / linked).rename(tmp_path / "far")
    (inputs / linked).symlink_to(tmp_path / "far")
    assert len(load(inputs, test="other")[0]) == 6
    with pytest.raises(InputError, match=f"{linked} is a link to a folder.*cp -rs"):
        load(inputs, test="test", classes="tables/classes.txt")
    (inputs / linked).unlink()
    shutil.copytree(tmp_path / "far", inputs / linked, copy_function=os.symlink)
    assert len(load(inputs, test="test", classes="tables/classes.txt")[0]) == 6


def test_an_image_that_changed_after_prepare_is_not_read(tmp_path):
    fill(tmp_path / "test", 1)
    images = load(tmp_path, test="test")[1]
    write_store(store := tmp_path / "images.zarr", "images", images.arrays, images.attributes)
    shutil.copy(tmp_path / "test/red/0.png", tmp_path / "test/blue/0.png")
    with pytest.raises(InputError, match=r"blue/0\.png changed after prepare"):
        open_split(store, "test", tmp_path).open(slice(None))
