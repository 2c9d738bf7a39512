import numpy as np
import pytest
import zarr

from humanprior import InputError
from humanprior.io import store


@pytest.fixture
def written(tmp_path):
    values = np.random.default_rng(0).normal(size=(40, 3))
    values[8:16] = 0
    store.create_array(tmp_path / "a", values.shape, values.dtype, shard_rows=8)
    for start in range(0, 40, 8):
        store.write_shard(tmp_path / "a", start, values[start : start + 8])
    return tmp_path / "a", values


def test_a_shard_of_real_zeros_is_kept(written):
    path, values = written
    np.testing.assert_array_equal(store.StoredArray(path)[:], values)


def flip_a_byte(file, place):
    content = bytearray(file.read_bytes())
    content[place] ^= 1
    file.write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.unlink(),
        lambda file: file.write_bytes(b""),
        lambda file: file.write_bytes(file.read_bytes()[:-9]),
        lambda file: file.write_bytes(bytes(file.stat().st_size)),
        lambda file: flip_a_byte(file, 30),
        lambda file: flip_a_byte(file, -10),
    ],
)
def test_a_missing_empty_or_damaged_shard_is_an_error(written, damage):
    path, _ = written
    damage(path / "c/2/0")
    with pytest.raises(InputError, match=r"missing or (empty|damaged)"):
        store.StoredArray(path)[:]


def test_stores_are_reproducible_and_keep_text(tmp_path):
    arrays = {"names": np.array(["NA", "été", "<b>"]), "values": np.arange(1000).reshape(250, 4)}
    contents = []
    for name in "ab":
        store.write_store(tmp_path / name, "targets", arrays)
        contents.append(
            [f.read_bytes() for f in sorted((tmp_path / name).rglob("*")) if f.is_file()]
        )
    assert contents[0] == contents[1]
    assert store.Store(tmp_path / "a", "targets").read("names").tolist() == ["NA", "été", "<b>"]


def test_a_newer_or_other_store_is_refused(tmp_path):
    store.write_store(tmp_path / "s", "targets", {})
    with pytest.raises(InputError, match="not a humanprior store of images"):
        store.Store(tmp_path / "s", "images")
    zarr.open_group(tmp_path / "s").attrs["humanprior"] = {"kind": "targets", "version": 99}
    with pytest.raises(InputError, match="version 99"):
        store.Store(tmp_path / "s", "targets")


def test_no_message_advises_deleting_a_folder(written, tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "images/cat.png").write_bytes(b"x")
    with pytest.raises(InputError, match="images is a folder with no zarr") as folder:
        store.array_names(tmp_path / "images")
    (written[0] / "c/2/0").unlink()
    with pytest.raises(InputError, match="Restore it from a copy") as shard:
        store.StoredArray(written[0])
    assert "delete" not in f"{folder.value} {shard.value}".lower()
