"""Every writer replaces only its unchanged output, keeps anything else, and spares its inputs."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import zarr

import humanprior
from humanprior import ConformalSets, Temperature
from humanprior.cli.inputs import OPTIONS, OUTPUT_OPTIONS
from humanprior.cli.main import make_parser
from humanprior.core.findings import quietly
from humanprior.io import ownership
from humanprior.io.ownership import Kind, replacing_own, written_as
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
    with quietly():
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
def test_a_foreign_file_is_kept_under_a_free_name(cli, name):
    Path(name).write_text("precious")
    Path(f"{name}.1.bak").write_text("older")
    cli(f"{WRITERS[name]} --out {name}", warning=f"{name} is kept as {name}.2.bak")
    assert Path(f"{name}.1.bak").read_text() == "older"
    assert Path(f"{name}.2.bak").read_text() == "precious"
    assert written_as(name)


@pytest.mark.parametrize("name", WRITERS)
def test_a_refusal_comes_before_the_inputs_are_read(refused, name):
    Path(name).mkdir()
    Path(name, "notes.txt").write_text("precious")
    for unread in ("logits.npy", "votes.npy"):
        Path(unread).write_text("not an array")
    message = refused(f"{WRITERS[name]} --out {name}")
    assert f"{name} is a folder" in message
    assert "Name another output, or move it away" in message


def test_an_edit_that_keeps_the_size_and_the_time_is_kept(cli):
    cli(f"{APPLY} --out o.csv")
    assert written_as("o.csv") == "probabilities"
    out = Path("o.csv")
    status, edited = out.stat(), out.read_bytes().replace(b"7", b"8", 1)
    out.write_bytes(edited)
    os.utime(out, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert written_as(out) is None
    cli(f"{APPLY} --out o.csv", warning="kept as o.csv.1.bak")
    assert Path("o.csv.1.bak").read_bytes() == edited


@pytest.mark.filterwarnings("ignore:.*gets a mean probability")
def test_our_table_gives_way_to_one_with_other_classes(cli, data):
    np.save("three.npy", data.logits[:, :3])
    Temperature().fit(data.logits[:, :3], data.labels % 3).save("three.hpc")
    cli(f"{APPLY} --out o.csv")
    cli("apply three.hpc --logits three.npy --out o.csv")
    assert pd.read_csv("o.csv").shape == (600, 3)
    assert not list(Path().glob("*.bak"))


def test_frozen_records_still_vouch_for_their_outputs(cli):
    shutil.copytree(ROOT / "tests/frozen/record-v1", "moved")
    for name in ("probs.npy", "probs.zarr"):
        assert written_as(f"moved/{name}") == "probabilities"
        cli(f"{APPLY} --out moved/{name}")
    assert not list(Path("moved").glob("*.bak"))


@pytest.mark.parametrize(
    "damage",
    [lambda text: text[:20], lambda _: "[]", lambda text: text.replace('n": 1', 'n": 2', 1)],
)
def test_a_damaged_or_newer_record_vouches_for_nothing(cli, damage):
    cli(f"{APPLY} --out o.csv")
    record = Path(".o.csv.humanprior")
    record.write_text(damage(record.read_text()))
    cli(f"{APPLY} --out o.csv", warning="kept as o.csv.1.bak")


def test_a_crash_before_the_record_costs_only_a_backup(cli, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    cli(f"{APPLY} --out o.csv")
    with monkeypatch.context() as patch:
        patch.setattr(ownership, "write_text", interrupt)
        cli(f"{APPLY} --top-k 1 --out o.csv", 130)
    cli(f"{APPLY} --out o.csv", warning="kept as o.csv.1.bak")
    assert "top1" in pd.read_csv("o.csv.1.bak")


def test_writers_that_share_a_folder_lose_no_record():
    def write(name):
        with replacing_own(name, Kind(name)) as draft:
            draft.write_text(name)

    names = [f"{number}.txt" for number in range(16)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, names))
    assert list(map(written_as, names)) == names


def test_the_parts_of_a_folder_get_no_records(model):
    with replacing_own("folder", Kind("models", label=("m.hpc", ""))) as draft:
        model.save(draft / "m.hpc")
    assert os.listdir("folder") == ["m.hpc"]
    assert written_as("folder") == "models"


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
    prior = humanprior.Prior(data.prior)
    writers = (model.save, prior.save, lambda path: humanprior.export_onnx(model, path))
    for number, write in enumerate(writers, 1):
        Path("mine").write_text("precious")
        with pytest.warns(humanprior.CalibrationWarning, match=f"kept as mine.{number}.bak"):
            write("mine")
        assert Path(f"mine.{number}.bak").read_text() == "precious"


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
    assert named - set(OPTIONS) == set(OUTPUT_OPTIONS)


@pytest.mark.parametrize(
    ("source", "out", "message"),
    [
        ("mine.zarr/logits", "mine.zarr", "holds the input mine.zarr/logits"),
        ("link/logits", "mine.zarr", "holds the input link/logits"),
        ("mine.zarr::logits", "mine.zarr", "is also an input"),
        ("mine.zarr::logits", "mine.zarr/o.zarr", "is inside the folder or store of the input"),
        ("mine.zarr/logits", "link/o.csv", "is inside the folder or store of the input"),
        ("logits.npy", "mine.zarr", "is a folder that humanprior did not write"),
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
    "change",
    [
        lambda group: group.create_array("labels", data=np.arange(3)),
        lambda group: group["probs"].__setitem__((0, 0), 7),
        lambda group: group.attrs.update(note="mine"),
        lambda _: Path("o.zarr/probs/c/notes").write_text("x"),
        lambda _: Path("o.zarr/link").symlink_to("../logits.npy"),
    ],
)
def test_our_store_with_a_users_change_is_kept(cli, change):
    cli(f"{APPLY} --out o.zarr")
    change(zarr.open_group("o.zarr"))
    changed = {path.parts[1:]: content for path, content in contents("o.zarr").items()}
    cli(f"{APPLY} --out o.zarr", warning="kept as o.zarr.1.bak")
    assert {path.parts[1:]: x for path, x in contents("o.zarr.1.bak").items()} == changed


def test_our_store_with_a_read_only_part_is_refused(cli, refused):
    cli(f"{APPLY} --out o.zarr")
    Path("o.zarr/probs/c/0/0").chmod(0o444)
    assert "holds the read-only" in refused(f"{APPLY} --out o.zarr")


def test_released_predictions_are_replaced_and_other_stores_are_not(cli, refused):
    for name in ("predictions.zarr", "outputs.zarr"):
        shutil.copytree(ROOT / "tests/frozen/v1" / name, name)
    cli(f"{APPLY} --out predictions.zarr", warning="kept as predictions.zarr.1.bak")
    assert zarr.open("predictions.zarr")["probs"].shape == (600, 5)
    assert "humanprior did not write" in refused(f"{APPLY} --out outputs.zarr")


def test_a_users_table_in_our_very_form_is_kept(cli):
    Path("budget.csv").write_bytes(shares := b"rent,food\r\n0.75,0.25\r\n")
    cli(f"{APPLY} --out budget.csv", warning="kept as budget.csv.1.bak")
    assert Path("budget.csv.1.bak").read_bytes() == shares


@pytest.fixture
def warned(monkeypatch):
    messages = []
    monkeypatch.setattr("humanprior.io.outputs.warn", lambda code, text: messages.append(text))
    return messages


def test_sidecars_spare_inputs_and_foreign_files(cli, refused, data, warned):
    np.save("o.top_k.npy", data.logits)
    assert "o.top_k.npy is also an input" in refused(
        "apply m.hpc --logits o.top_k.npy --top-k 2 --out o.npy"
    )
    cli(f"{APPLY} --out o.npy")
    assert warned == ["o.top_k.npy is left as it was, and does not belong to the new o.npy."]
    np.testing.assert_array_equal(np.load("o.top_k.npy"), data.logits)
    cli(f"{APPLY} --top-k 2 --out o.npy", warning="kept as o.top_k.npy.1.bak")
    np.testing.assert_array_equal(np.load("o.top_k.npy.1.bak"), data.logits)


def test_our_stale_sidecar_stays_if_it_is_an_input_or_read_only(cli, warned):
    cli("apply s.hpc --logits logits.npy --top-k 5 --out o.npy")
    Path("o.sets.npy").chmod(0o444)
    cli("apply m.hpc --logits o.top_k.npy --out o.npy")
    assert [message.split()[0] for message in warned] == ["o.top_k.npy", "o.sets.npy"]
    assert np.load("o.top_k.npy").shape == np.load("o.sets.npy").shape == (600, 5)


def test_a_link_stays_and_its_target_is_written(cli, data):
    Path("latest.hpc").symlink_to("s.hpc")
    cli(f"{WRITERS['o.hpc']} --out latest.hpc")
    assert Path("latest.hpc").is_symlink()
    assert isinstance(humanprior.load("s.hpc"), Temperature)
    Path("other.hpc").symlink_to("votes.npy")
    cli(f"{WRITERS['o.hpc']} --out other.hpc", warning="votes.npy.1.bak")
    np.testing.assert_array_equal(np.load("votes.npy.1.bak"), data.votes)


def test_a_file_that_appears_during_the_work_is_kept(cli, monkeypatch):
    def block_of(_, logits, *__):
        Path("o.csv").write_text("precious")
        return logits

    monkeypatch.setattr(Temperature, "block_probs", block_of)
    cli(f"{APPLY} --out o.csv", warning="kept as o.csv.1.bak")
    assert Path("o.csv.1.bak").read_text() == "precious"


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
