"""Every writer replaces only its own output, and never an input or a read-only file."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr

import humanprior
from humanprior import ConformalSets, InputError, Temperature
from humanprior.cli.inputs import OPTIONS
from humanprior.cli.main import make_parser
from tests.helpers import ROOT, contents

APPLY = "apply m.hpc --logits logits.npy"
WRITERS = {
    "o.hpc": "fit --logits logits.npy --labels labels.npy --method temperature",
    "o.sets": "conformalize --logits logits.npy --labels labels.npy",
    "o.prior": "prior --votes votes.npy",
    "p.npy": "prior --votes votes.npy",
    "o.onnx": "export m.hpc",
    **{f"o.{ending}": APPLY for ending in ("npy", "zarr", "parquet", "csv", "tsv")},
}


@pytest.fixture(autouse=True)
def model(files, data):
    fitted = Temperature().fit(data.logits, data.labels)
    fitted.save("m.hpc")
    with pytest.warns(UserWarning, match="fitted on some or all"):
        ConformalSets(fitted, score="aps").conformalize(data.logits, data.labels).save("s.hpc")
    return fitted


@pytest.fixture
def refused(cli):
    """The message of a command that must fail and change nothing."""

    def run(line):
        before = contents(".")
        message = cli(line, 2)
        assert contents(".") == before
        assert "delete" not in message.lower()
        return message

    return run


@pytest.mark.parametrize("name", WRITERS)
def test_an_empty_file_and_our_own_are_replaced_unless_read_only(cli, refused, name):
    line, out = f"{WRITERS[name]} --out {name}", Path(name)
    out.touch()
    cli(line)
    first, node = contents("."), out.stat().st_ino
    cli(line)
    assert out.stat().st_ino != node
    assert contents(".") == first
    out.chmod(0o555)
    assert f"{name} is read-only" in refused(line)


@pytest.mark.parametrize("name", WRITERS)
def test_a_foreign_file_is_refused_before_the_inputs_are_read(refused, name):
    Path(name).write_text("id,note\na,precious\n")
    for unread in ("logits.npy", "votes.npy"):
        Path(unread).write_text("not an array")
    message = refused(f"{WRITERS[name]} --out {name}")
    assert f"{name} is not a" in message
    assert "Name another output, or move it away" in message


@pytest.mark.parametrize("ending", ["npy", "zarr", "parquet", "csv", "tsv"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_our_output_gives_way_to_other_values(cli, data, model, ending, dtype):
    np.save("first.npy", data.logits.astype(dtype) * 9)
    np.save("few.npy", data.logits[:7])
    cli(f"apply s.hpc --logits first.npy --top-k 2 --out o.{ending}")
    cli(f"apply m.hpc --logits few.npy --out o.{ending}")
    found = {
        "npy": np.load,
        "zarr": lambda path: zarr.open(path)["probs"][:],
        "parquet": pd.read_parquet,
        "csv": pd.read_csv,
        "tsv": pd.read_table,
    }[ending](f"o.{ending}")
    np.testing.assert_allclose(found, model.predict_proba(data.logits[:7]))
    assert [path.name for path in Path().glob("o.*")] == [f"o.{ending}"]


def test_python_follows_the_rule(model, data):
    before = contents(".")
    prior = humanprior.Prior(data.prior)
    for write in (model.save, prior.save, lambda path: humanprior.export_onnx(model, path)):
        with pytest.raises(InputError, match=r"votes\.npy is not a.* that humanprior wrote"):
            write("votes.npy")
    assert contents(".") == before


def test_an_input_is_safe_under_every_name(cli, refused):
    cli(f"{APPLY} --out ours.npy")
    Path("soft.npy").symlink_to("ours.npy")
    os.link("ours.npy", "hard.npy")
    names = ("ours.npy", "soft.npy", "hard.npy")
    for source in (*names, "ours.npy::0:5"):
        for out in (*names, "absent/../ours.npy"):
            assert "is also an input" in refused(f"apply m.hpc --probs {source} --out {out}")


def test_every_option_that_names_a_file_is_protected():
    [commands] = make_parser()._subparsers._group_actions
    named = {
        action.dest
        for name, command in commands.choices.items()
        for action in command._actions
        if name not in ("show", "init") and (action.type is Path or action.metavar == "FILE")
    }
    assert named - set(OPTIONS) == {"out", "annotators", "doubts", "batch"}


@pytest.mark.parametrize(
    ("source", "out", "message"),
    [
        ("mine.zarr/logits", "mine.zarr", "holds the input mine.zarr/logits"),
        ("link/logits", "mine.zarr", "holds the input link/logits"),
        ("mine.zarr::logits", "mine.zarr", "is also an input"),
        ("mine.zarr::logits", "mine.zarr/o.zarr", "is inside the folder or store of the input"),
        ("mine.zarr/logits", "link/o.csv", "is inside the folder or store of the input"),
        ("logits.npy", "mine.zarr", "is not a Zarr store of predictions"),
    ],
)
def test_a_users_store_is_safe(refused, data, source, out, message):
    zarr.create_group("mine.zarr").create_array("logits", data=data.logits)
    Path("link").symlink_to("mine.zarr")
    assert message in refused(f"apply m.hpc --logits {source} --out {out}")


def test_a_file_that_an_input_folder_links_to_is_safe(cli, refused):
    cli(f"{APPLY} --out o.parquet")
    Path("parts").mkdir()
    Path("parts/0.parquet").symlink_to("../o.parquet")
    assert "is part of the input parts" in refused("apply m.hpc --probs parts --out o.parquet")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda group: group.create_array("labels", data=np.arange(3)), "holds labels,"),
        (lambda group: group.create_array("ids", data=np.arange(3)), "holds ids,"),
        (lambda group: group.attrs.update(note="mine"), "is not a Zarr store of predictions"),
        (lambda _: Path("o.zarr/probs/c/notes").write_text("x"), "holds probs/c/notes,"),
        (lambda _: Path("o.zarr/probs/c/0/0").chmod(0o444), "holds the read-only"),
    ],
)
def test_our_store_with_a_users_change_is_kept(cli, refused, change, message):
    cli(f"{APPLY} --out o.zarr")
    change(zarr.open_group("o.zarr"))
    assert message in refused(f"{APPLY} --out o.zarr")


def test_released_predictions_are_replaced_and_other_stores_are_not(cli, refused):
    for name in ("predictions.zarr", "outputs.zarr"):
        shutil.copytree(ROOT / "tests/frozen/v1" / name, name)
    cli(f"{APPLY} --out predictions.zarr")
    assert zarr.open("predictions.zarr")["probs"].shape == (600, 5)
    assert "is not a Zarr store of predictions" in refused(f"{APPLY} --out outputs.zarr")


@pytest.mark.parametrize(
    "save",
    [
        lambda frame: frame.to_csv("o.csv", index=False, lineterminator="\n"),
        lambda frame: frame.to_csv("o.csv", lineterminator="\r\n"),
        lambda frame: frame.to_csv("o.csv", index=False, lineterminator="\r\n", quoting=1),
        lambda frame: frame.round(3).to_csv("o.csv", index=False, lineterminator="\r\n"),
        lambda frame: frame.assign(ok=0).to_csv("o.csv", index=False, lineterminator="\r\n"),
        lambda frame: frame.assign(note="x").to_csv("o.csv", index=False, lineterminator="\r\n"),
    ],
)
def test_a_users_csv_of_probabilities_is_kept(refused, data, save):
    save(pd.DataFrame(data.probs))
    assert "o.csv is not a table of predictions" in refused(f"{APPLY} --out o.csv")


def test_what_a_user_makes_from_our_parquet_is_kept(cli, refused):
    cli(f"{APPLY} --out o.parquet")
    table = pq.read_table("o.parquet")
    pq.write_table(table.append_column("ok", pa.array([True] * 600)), "wider.parquet")
    table.to_pandas().to_parquet("pandas.parquet")
    for name in ("wider.parquet", "pandas.parquet"):
        assert f"{name} is not a table of predictions" in refused(f"{APPLY} --out {name}")


def unmark(name, last=None):
    """Write a file again as the first release did, maybe with another value in its last row."""
    if name.endswith(".npy"):
        values = np.load(name)
        values[-1, 0] = values[-1, 0] if last is None else last
        np.save(name, values)
        return
    columns = pq.read_table(name).to_pydict()
    columns["0"][-1] = columns["0"][-1] if last is None else last
    pq.write_table(pa.table(columns), name, row_group_size=77)


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("apply s.hpc --logits logits.npy --top-k 2", ["o.npy", "o.sets.npy", "o.top_k.npy"]),
        ("apply s.hpc --logits logits.npy --top-k 2", ["o.parquet"]),
        ("prior --votes votes.npy", ["o.npy"]),
    ],
)
def test_an_unmarked_file_is_replaced_only_by_the_same_values(
    cli, refused, monkeypatch, line, names
):
    monkeypatch.setattr("humanprior.core.blocks.BLOCK_CELLS", 190)
    cli(line := f"{line} --out {names[0]}")
    marked = contents(".")
    for name in names:
        unmark(name)
        assert Path(name).read_bytes() != marked[Path(name)]
    cli(line)
    assert contents(".") == marked
    unmark(names[-1], last=7)
    assert f"{names[-1]} is not a" in refused(line)


@pytest.fixture
def warned(monkeypatch):
    monkeypatch.setattr("humanprior.io.outputs.warn", (messages := []).append)
    return messages


def test_sidecars_spare_inputs_and_foreign_files(cli, refused, data, warned):
    np.save("o.top_k.npy", data.logits)
    assert "o.top_k.npy is also an input" in refused(
        "apply m.hpc --logits o.top_k.npy --top-k 2 --out o.npy"
    )
    assert "o.top_k.npy is not a .npy file that" in refused(f"{APPLY} --top-k 2 --out o.npy")
    cli(f"{APPLY} --out o.npy")
    assert warned == ["o.top_k.npy is left as it was, and does not belong to the new o.npy."]
    np.testing.assert_array_equal(np.load("o.top_k.npy"), data.logits)


def test_our_stale_sidecar_stays_if_it_is_an_input_or_read_only(cli, warned):
    cli("apply s.hpc --logits logits.npy --top-k 5 --out o.npy")
    Path("o.sets.npy").chmod(0o444)
    cli("apply m.hpc --logits o.top_k.npy --out o.npy")
    assert [message.split()[0] for message in warned] == ["o.top_k.npy", "o.sets.npy"]
    assert np.load("o.top_k.npy").shape == np.load("o.sets.npy").shape == (600, 5)


def test_a_link_stays_and_its_target_is_written(cli, refused):
    Path("latest.hpc").symlink_to("s.hpc")
    cli(f"{WRITERS['o.hpc']} --out latest.hpc")
    assert Path("latest.hpc").is_symlink()
    assert isinstance(humanprior.load("s.hpc"), Temperature)
    Path("other.hpc").symlink_to("votes.npy")
    assert "other.hpc is not a calibrator" in refused(f"{WRITERS['o.hpc']} --out other.hpc")


def test_a_file_that_appears_during_the_work_is_kept(cli, monkeypatch):
    def block_of(_, logits, *__):
        Path("o.csv").write_text("precious")
        return logits

    monkeypatch.setattr(Temperature, "block_probs", block_of)
    assert "o.csv is not a table" in cli(f"{APPLY} --out o.csv", 2)
    assert Path("o.csv").read_text() == "precious"


@pytest.mark.parametrize("out", ["/", ".", "..", "logits.npy/o.csv", "pipe.csv", "x" * 300])
def test_an_impossible_place_gets_a_message(refused, out):
    os.mkfifo("pipe.csv")
    for line in (*set(WRITERS.values()), "compare --logits logits.npy --labels labels.npy"):
        assert out in refused(f"{line} --out {out}")


def test_init_keeps_a_users_lines_and_read_only_files(cli, refused):
    Path("project").mkdir()
    ignore = Path("project/.gitignore")
    ignore.write_bytes(b"caf\xe9\r\nmine")
    ignore.chmod(0o444)
    assert ".gitignore is read-only" in refused("init project")
    ignore.chmod(0o644)
    cli("init project")
    assert ignore.read_bytes().startswith(b"caf\xe9\r\nmine\n")
    assert set((ROOT / ".gitignore").read_bytes().split()) < set(ignore.read_bytes().split())
    before = contents(".")
    cli("init project")
    assert contents(".") == before
    assert "logits.npy is not a folder" in refused("init logits.npy")
