"""Oversized, unsafe and fuzzed files are refused, and never crash the reader."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file

from humanprior import InputError
from humanprior.core.findings import quietly
from tests.reader.saved_files import (
    LABELS,
    PROBS,
    SAVED_AS,
    VOTES,
    WORLD,
    read,
    write,
)

pytestmark = pytest.mark.usefixtures("saved_probs")


def npy_header(shape):
    text = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}, }}".ljust(117) + "\n"
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode()


def test_huge_claims_are_refused_before_allocating():
    import torch

    write(npy_header((10**9, 10**5)), "a.npy")
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.writestr("logits.npy", npy_header((10**7, 10**3)))
    zarr.create_array("a.zarr", shape=(10**12, 10), chunks=(10, 10), dtype="f4")
    zarr.create_array("b.zarr", shape=(10**7, 10**5), chunks=(1, 1), dtype="f4")
    torch.save(torch.zeros(1, 1).expand(10**7, 10**5), "a.pt")
    for name in ("a.npy", "a.npz", "a.zarr", "b.zarr", "a.pt"):
        with pytest.raises(InputError, match=r"claims|limit|missing or empty"):
            read(logits=name)


def test_nothing_is_unpacked_or_unpickled(tmp_path, capsys):
    import torch

    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.write("probs.npy", "../../escape.npy")
    assert len(read(probs="a.npz")) == 40
    assert not list(tmp_path.parent.parent.glob("**/escape.npy"))
    torch.save({"logits": Path("x")}, "a.pt")
    with pytest.raises(InputError, match="pickles are never loaded"):
        read(logits="a.pt")


TOKENS = st.sampled_from(
    [
        *",;\t\n\r\"' .%-#|\0\ufeff",
        "0",
        "1",
        "0.5",
        "1e999",
        "nan",
        "id",
        "label",
        "cat",
        "NA",
        "sep=",
        "item",
        "img000.png",
        "[",
        "{}",
    ]
)


@pytest.mark.slow
@settings(max_examples=1500)
@given(st.sampled_from([*SAVED_AS.values(), *LABELS.values(), *VOTES.values()]), st.data())
def test_fuzzed_text_is_read_or_refused_but_never_crashes(original, data):
    content = (original if isinstance(original, bytes) else original.encode())[
        : data.draw(st.sampled_from([0, 60, 300, None]))
    ]
    for _ in range(data.draw(st.integers(0, 4))):
        at = data.draw(st.integers(0, min(len(content), 200)))
        content = (
            content[:at]
            + "".join(data.draw(st.lists(TOKENS, max_size=6))).encode()
            + content[at + data.draw(st.integers(0, 20)) :]
        )
    role = data.draw(st.sampled_from(["probs", "logits", "labels", "votes", "features", "classes"]))
    name = write(content, "file.json" if original is VOTES["export.json"] else "file.csv")
    options = data.draw(
        st.sampled_from(
            [
                {},
                {},
                {"header": "no"},
                {"votes_layout": "long"},
                {"decimal": "comma"},
                {"positive_class": "1"},
            ]
        )
    )
    try:
        with quietly():
            sample = read(
                options,
                **{role: name + data.draw(st.sampled_from(["", "", "::0", "::1:", "::a*"]))},
            )
    except InputError:
        return
    assert not np.isnan(sample.logits[:]).any()


KEYS = st.sampled_from(["id", "label", "score", "cat", "data", "annotations", "columns", "0", "1"])
LEAVES = st.sampled_from([None, True, 0, 1, -1, 0.5, "cat", "img000.png", "[1, 2]", "{}", ""])
DOCUMENTS = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=5) | st.dictionaries(KEYS, inner, max_size=4)
)


@pytest.mark.slow
@settings(max_examples=1500)
@given(DOCUMENTS, st.sampled_from(["probs", "logits", "labels", "votes", "features", "classes"]))
def test_any_json_is_read_or_refused_but_never_crashes(document, role):
    try:
        with quietly():
            sample = read(**{role: write(json.dumps(document), "file.json")})
    except InputError:
        return
    assert not np.isnan(sample.logits[:]).any()


@pytest.mark.slow
@settings(max_examples=600)
@given(st.sampled_from([".npy", ".npz", ".safetensors", ".parquet", ".xlsx"]), st.data())
def test_fuzzed_binary_files_never_crash(suffix, data):
    np.savez("probs.npz", probs=WORLD.probs)
    save_file({"probs": WORLD.probs}, "probs.safetensors")
    if not Path("probs.parquet").exists():
        PROBS.to_parquet("probs.parquet")
        PROBS.to_excel("probs.xlsx")
    content = bytearray(Path(f"probs{suffix}").read_bytes())
    for _ in range(data.draw(st.integers(1, 3))):
        content[data.draw(st.integers(-150, 150))] = data.draw(st.integers(0, 255))
    try:
        sample = read(probs=write(bytes(content), f"file{suffix}"))
    except InputError:
        return
    assert np.isfinite(sample.logits[:]).all()
