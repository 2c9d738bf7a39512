"""A write that runs out of room is an error, and the old file stays whole."""

import os
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from humanprior import InputError, Temperature, export_onnx
from humanprior.io.atomic import keep_backup
from humanprior.io.npy import save_prior_matrix
from humanprior.io.outputs import Destination, OutputShape
from humanprior.vision.extract.reuse import keep_rows

resource = pytest.importorskip("resource")

ROWS = np.random.default_rng(0).dirichlet(np.ones(12), 12)


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def predictions(path):
    shape = OutputShape(12, list("abcdefghijkl"), None)
    Destination(path, [], []).write(shape, [{"probs": ROWS}])


def fitted():
    return Temperature().fit([[3.0, 0.0]] * 4, [0, 0, 0, 1])


WRITERS = {
    "prior.npy": lambda path: save_prior_matrix(path, ROWS),
    "model.hpc": lambda path: fitted().save(path),
    "model.onnx": lambda path: export_onnx(fitted(), path),
    "a.rows": lambda path: keep_rows(path.parent, "a", [b"key"] * 12, ROWS),
    **{f"out.{ending}": predictions for ending in ("npy", "csv", "parquet", "zarr")},
}


def contents():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


@pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")
@pytest.mark.parametrize("name", WRITERS)
def test_a_writer_that_lacks_its_last_byte_changes_nothing(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    WRITERS[name](Path(name))
    before = contents()
    largest = max(len(content) for file, content in before.items() if file.parts[0] == name)
    with pytest.raises(InputError, match="Cannot write"), room_for(largest - 1):
        WRITERS[name](Path(name))
    assert contents() == before


def test_no_backup_is_cut_short(tmp_path):
    (file := tmp_path / "params.yaml").write_bytes(os.urandom(900))
    with pytest.raises(InputError, match="Cannot write"), room_for(500):
        keep_backup(file)
    assert not any(backup.stat().st_size for backup in tmp_path.glob("*.bak"))
