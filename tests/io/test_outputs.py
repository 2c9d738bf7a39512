import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import zarr

import humanprior
from humanprior import HPC, ConformalSets, InputError
from humanprior.io import container
from humanprior.reader.inputs import Files
from tests.helpers import ROOT

CLASSES = ["=1+1", "id", "NA", "a,b", "é"]
IDS = [f"@{i}" for i in range(600)]


@pytest.fixture
def fitted(files, data):
    frame = pd.DataFrame(data.logits, columns=CLASSES)
    frame[CLASSES[::-1]].assign(item=IDS).to_csv("scores.csv", index=False)
    calibrator = HPC().fit(
        frame, np.array(CLASSES)[data.labels], votes=pd.DataFrame(data.votes, columns=CLASSES)
    )
    calibrator.save("model.hpc")
    # On the same rows, one score would lie exactly on the threshold, and could round either way.
    sets = ConformalSets(calibrator).conformalize(1.1 * frame, data.labels)
    sets.save("sets.hpc")
    # The command's files keep the model's order, and Python's results follow `classes_`.
    order = np.searchsorted(calibrator.classes_, CLASSES)
    return calibrator.predict_proba(data.logits)[:, order], sets.predict_sets(data.logits)[:, order]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".zarr"])
def test_outputs_carry_ids_and_names_and_read_back(cli, fitted, suffix, monkeypatch):
    monkeypatch.setattr("humanprior.core.blocks.BLOCK_CELLS", 190)
    monkeypatch.setattr("humanprior.io.store._CHUNK_BYTES", 400)
    for _ in range(2):
        cli(f"apply sets.hpc --logits scores.csv --top-k 2 --out out{suffix}")
    back = Files(probs=f"out{suffix}").read()
    np.testing.assert_allclose(np.exp(back.logits), fitted[0])
    assert (back.classes, back.ids.tolist()) == (tuple(CLASSES), IDS)


def test_top_k_and_sets_in_each_form(cli, fitted):
    probs, sets = fitted
    line = "apply sets.hpc --logits scores.csv --top-k 2 --out out.npy"
    assert "--accept column-order" in cli(line, status=2)
    cli(f"{line} --accept column-order", warning="the input's order")
    for name in ("out.zarr", "out.parquet", "out.csv"):
        cli(f"apply sets.hpc --logits scores.csv --top-k 2 --out {name}")
    for top, found in [
        (np.load("out.top_k.npy"), np.load("out.sets.npy")),
        [zarr.open("out.zarr")[key][:] for key in ("top_k", "sets")],
    ]:
        np.testing.assert_array_equal(top, np.argsort(-probs)[:, :2])
        np.testing.assert_array_equal(found, sets)
    table = pd.read_parquet("out.parquet")
    assert table["top1"].tolist() == [CLASSES[i] for i in probs.argmax(axis=1)]
    assert [set(json.loads(text)) for text in table["set"]] == [
        set(np.array(CLASSES)[row]) for row in sets
    ]
    assert (
        Path("out.csv")
        .read_text()
        .startswith("id_,'=1+1,id,NA,\"a,b\",é,top1,top1_prob,top2,top2_prob,set\n'@0,")
    )


@pytest.mark.parametrize("name", ["out.npy", "out.zarr", "out.csv", "out.parquet"])
def test_a_failed_run_leaves_the_old_output(cli, fitted, files, data, monkeypatch, name):
    cli(f"apply model.hpc --logits logits.npy --out {name}")
    np.save("bad.npy", np.vstack([data.logits, np.full(5, np.nan)]))
    before = {path: path.read_bytes() for path in files.rglob("*") if path.is_file()}
    monkeypatch.setattr("humanprior.reader.formats.arrays.IN_MEMORY_BYTES", 0)
    monkeypatch.setattr("humanprior.core.blocks.SLAB_CELLS", 500)
    assert "row 600" in cli(f"apply model.hpc --logits bad.npy --out {name}", 2)
    assert {path: path.read_bytes() for path in files.rglob("*") if path.is_file()} == before


def test_a_killed_run_leaves_the_old_output(cli, fitted):
    cli("apply sets.hpc --logits scores.csv --out out.csv")
    before = Path("out.csv").read_bytes()
    script = """
import os, signal
from humanprior.calibrators.base import Calibrator
from humanprior.cli.main import main
Calibrator.block_probs = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
main("apply model.hpc --logits logits.npy --out out.csv".split())
"""
    assert (
        subprocess.run([sys.executable, "-c", script], env={"PYTHONPATH": str(ROOT)}).returncode
        == -9
    )
    assert Path("out.csv").read_bytes() == before


def test_inputs_and_other_folders_are_never_overwritten(cli, fitted):
    Path("notes.zarr").mkdir()
    Path("notes.zarr/keep.txt").write_text("x")
    assert "also an input" in cli("apply model.hpc --logits logits.npy --out logits.npy", 2)
    assert "did not write" in cli("apply model.hpc --logits logits.npy --out notes.zarr", 2)
    assert "did not write as its report" in cli(
        "compare --logits logits.npy --labels labels.npy --out notes.zarr", 2
    )


def test_a_calibrator_for_other_classes_is_refused(cli, fitted, data):
    np.save("four.npy", data.logits[:, :4])
    pd.DataFrame(data.logits, columns=[*CLASSES[:4], "cow"]).to_csv("other.csv", index=False)
    assert "four.npy has 4 columns, but there are 5 classes" in cli(
        "apply model.hpc --logits four.npy --out o.npy", 2
    )
    assert "'cow'" in cli("apply model.hpc --logits other.csv --out o.npy", 2)


def test_any_damage_to_a_saved_file_is_refused_or_harmless(fitted, data):
    content = Path("model.hpc").read_bytes()
    flipped = (
        content[:i] + bytes([content[i] ^ 4]) + content[i + 1 :] for i in range(0, len(content), 3)
    )
    for damaged in (b"", content[:-1], *flipped):
        Path("damaged.hpc").write_bytes(damaged)
        try:
            loaded = humanprior.load("damaged.hpc")
        except InputError:
            continue
        np.testing.assert_array_equal(loaded.predict_proba(data.logits), fitted[0])


def test_a_newer_file_is_refused(fitted, monkeypatch):
    calibrator = humanprior.load("model.hpc")
    with monkeypatch.context() as patch:
        patch.setattr(container, "VERSION", 99)
        calibrator.save("newer.hpc")
    with pytest.raises(InputError, match="version 99, from a newer humanprior"):
        humanprior.load("newer.hpc")


def test_show_and_auto_say_what_they_hold(cli, fitted):
    shown = cli("show sets.hpc")
    assert f"alpha: {humanprior.load('model.hpc').alpha_:.4g}" in shown
    assert "threshold" in shown
    assert "→" in shown
    assert "classes (5): =1+1, id, NA" in shown
    assert "cross-validated NLL" in cli(
        "fit --logits logits.npy --votes votes.npy --method auto --out auto.hpc"
    )
