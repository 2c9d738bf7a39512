"""A second extraction computes only the images that are new, and gives what a full one gives."""

import shutil
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from PIL import Image

from humanprior.io.store import StoredArray, write_store
from humanprior.pipeline import extraction, params
from humanprior.reader.datasets import Folders
from humanprior.vision.corruptions.sets import Corrupted
from humanprior.vision.extract.extraction import extracting
from humanprior.vision.extract.runner import Runner
from humanprior.vision.extract.shards import write_shards
from humanprior.vision.images import Opened, open_split
from humanprior.vision.models.architectures import build
from humanprior.vision.models.network import Network
from humanprior.vision.own_images import OwnImages
from humanprior.vision.specs import Model

FACTORY = """
import os, torch

class Net(torch.nn.Sequential):
    def forward(self, x):
        return super().forward(x) * float(os.environ.get("GAIN", 1))

def build():
    torch.manual_seed(0)
    return Net(torch.nn.AdaptiveAvgPool2d(2), torch.nn.Flatten(), torch.nn.Linear(12, 3))
"""
PARAMS = "study: {name: s, inputs: inputs}\nextract: {device: cpu, shard_rows: 4}\n"
PATHS = params.Paths("s")
WORK = Path(".work/extract/s/net")


def draw(name, seed):
    path = Path("inputs/test", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (8, 9, 3), np.uint8)).save(path)


def rewrite(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def stop_after_one(shards):
    yield from write_shards(shards[:1])
    raise KeyboardInterrupt


@dataclass
class Extractor:
    decoded: list

    def __call__(self, writer=write_shards, alter=lambda images: images, work=None):
        """How many images were decoded, and the outputs."""
        params._params.cache_clear()
        sample, store = OwnImages(kind="images", test="test").load(
            Folders(PATHS.inputs, PATHS.inputs)
        )
        images, out = PATHS.data("images.zarr"), Path("out.zarr")
        write_store(
            images, "images", store.arrays | {"prompts": np.array(sample.classes)}, store.attributes
        )
        job = extraction.make_job("extract", PATHS, "net", extraction.extraction_of(PATHS, "net"))
        job = replace(job, side=Path(work, "side")) if work else job
        self.decoded.clear()
        with extracting(
            job, {"test": alter(open_split(images, "test", PATHS.inputs))}, out, writer
        ):
            pass
        arrays = [StoredArray(out / f"test_{name}")[:] for name in ("logits", "features")]
        return len(self.decoded), np.hstack(arrays)

    def computes(self, **options):
        """How many images it takes to reach the outputs of a full run."""
        count, found = self(**options)
        shutil.rmtree("fresh", ignore_errors=True)
        every, expected = self(**options, work="fresh")
        assert every == len(expected)
        np.testing.assert_allclose(found, expected, atol=1e-6)
        return count


@pytest.fixture
def extract(tmp_path, monkeypatch):
    """After a first run on six images."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DVC_ROOT", raising=False)
    Path("params.yaml").write_text(PARAMS)
    for index in range(6):
        draw(f"{'ab'[index % 2]}/{index}.png", index)
    Path("inputs/net.py").write_text(FACTORY)
    spec = Model(architecture="file/net.py:build", input={"px": 32})
    PATHS.data("weights").mkdir(parents=True)
    Network.of(spec, build(spec, Path("inputs"))).save(PATHS.data("weights", "net"), {})
    extractor = Extractor([])
    monkeypatch.setattr(Opened, "__call__", lambda x: extractor.decoded.append(1) or x.decode())
    assert extractor()[0] == 6
    yield extractor
    params._params.cache_clear()


def test_only_new_and_edited_images_are_extracted_and_one_copy_is_kept(extract, capsys):
    draw("a/0-new.png", 10)
    draw("b/3.png", 11)
    Path("inputs/test/a/2.png").unlink()
    Path("inputs/test/b/5.png").rename("inputs/test/a/00.png")
    assert extract.computes() == 2
    assert "Reused 4 of 6 rows, and extracted 2." in capsys.readouterr().out
    assert extract()[0] == 0
    assert sum(file.stat().st_size for file in WORK.rglob("*.rows")) == 6 * (3 + 12) * 4


def test_images_with_one_crc32_and_one_length_are_told_apart(extract):
    def forge(seed):
        """Any data that ends in its own CRC-32 has the same CRC-32."""
        draw("a/same.bmp", seed)
        content = (path := Path("inputs/test/a/same.bmp")).read_bytes()
        path.write_bytes(content + zlib.crc32(content).to_bytes(4, "little"))
        return zlib.crc32(path.read_bytes()), path.stat().st_size

    first = forge(20)
    extract()
    assert forge(21) == first
    assert extract.computes() == 1


def test_any_other_change_extracts_everything(extract, monkeypatch):
    described = PATHS.data("weights", "net", "model.json")
    changes = {
        "the weights' record": lambda: rewrite(described, '"members"', '"libraries": 1, "members"'),
        "settings": lambda: rewrite(Path("params.yaml"), "cpu,", "cpu, batch: 64,"),
        "code": lambda: monkeypatch.setattr("humanprior.pipeline.versions.code_digest", str),
        "libraries": lambda: monkeypatch.setattr("humanprior.pipeline.versions.as_pins", len),
        "torch": lambda: monkeypatch.setattr(extraction, "version", str),
        "device": lambda: monkeypatch.setattr(Runner, "describe", lambda _: {"device": "other"}),
        "something that nothing lists": lambda: monkeypatch.setenv("GAIN", "2"),
    }
    for name, change in changes.items():
        change()
        assert extract()[0] == 6, name


def test_a_corrupted_copy_is_reused_only_with_the_same_noise(extract):
    def noisy(severity=3, seed=0):
        return lambda images: Corrupted(images, (("gaussian_noise", severity),), seed, 32)

    def count(**options):
        # The clean image and its copy are each one call.
        return extract(alter=noisy(**options))[0] // 2

    assert [count(), count(seed=1), count(seed=1, severity=4)] == [6, 6, 6]
    # An image's noise is drawn by its row, so the two that move need new noise.
    draw("b/2-new.png", 10)
    assert count(seed=1, severity=4) == 3


def test_damage_to_kept_rows_costs_only_time(extract):
    rows = WORK / "last/rows"
    content = bytearray((rows / "test-0.rows").read_bytes())
    content[0] ^= 1
    (rows / "test-0.rows").write_bytes(content[:-1])
    (rows / "test-4.keys").write_bytes((rows / "test-4.keys").read_bytes()[:-1])
    assert extract.computes() == 3
    (rows / "test-0.rows").unlink()
    assert extract()[0] == 4
    shutil.rmtree(".work")
    assert extract()[0] == 6


def test_a_killed_run_with_a_damaged_store_is_mended(extract):
    for damage in (
        lambda side: shutil.rmtree(side / "store.zarr/test_logits"),
        lambda side: (side / "store.zarr/zarr.json").write_text("{"),
        lambda side: (side / "done/test-0.json").write_text("{"),
    ):
        expected = extract()[1]
        with pytest.raises(KeyboardInterrupt):
            extract(stop_after_one)
        damage(next(WORK.glob("*/done")).parent)
        np.testing.assert_array_equal(extract()[1], expected)


def test_a_killed_jobs_rows_are_reused_and_its_folder_goes_unless_it_runs(extract):
    draw("a/0.png", 10)
    with pytest.raises(KeyboardInterrupt):
        extract(stop_after_one)
    draw("b/9.png", 11)
    (WORK / "running").mkdir()
    with FileLock(WORK / "running.lock"):
        assert extract.computes() == 1
    assert {path.name for path in WORK.iterdir() if path.is_dir()} == {"last", "running"}
