"""Columns get their roles by content or by the user's word, and the command says how."""

import gzip
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from humanprior import InputError
from humanprior.cli.main import main
from humanprior.data.coded import match
from humanprior.reader.class_lists import read_classes
from tests.helpers import ROOT
from tests.reader.saved_files import CLASSES, IDS, NAMES, PROBS, WORLD, csv, long_table, read, write

pytestmark = pytest.mark.usefixtures("saved_probs")


def test_stated_roles_win_and_the_reading_is_told(capsys):
    table = long_table(item="pic", annotator="who", label="said").assign(label="cat", seconds=2.5)
    name = write(csv(table)) + "::item=pic,annotator=who,label=said"
    np.testing.assert_array_equal(read(votes=name).votes.toarray(), WORLD.votes)
    scores, votes = capsys.readouterr().err.splitlines()
    assert "probs.csv: 40 rows; probabilities in 5 columns" in scores
    assert "item=pic,annotator=who,label=said" in votes
    assert "not used: label, seconds" in votes


@pytest.mark.filterwarnings("ignore:The model agrees")
def test_each_option_of_a_refusal_runs_as_printed(cli, capsys):
    table = pd.DataFrame({"id": IDS, "first look": NAMES, "second look": np.roll(NAMES, 1)})
    error = cli(f"evaluate --probs probs.csv --labels {write(csv(table))}", 2)
    options = [x for x in shlex.split(error.partition("Say which: ")[2]) if x != "or"]
    found = [np.array(CLASSES)[read(labels=option).labels].tolist() for option in options]
    assert found == [table["first look"].tolist(), table["second look"].tolist()]


def test_abstentions_are_set_aside_by_the_option_that_the_message_names(cli, capsys):
    unsure = pd.DataFrame({"item": IDS[:7], "annotator": "person 8", "label": "Not sure"})
    line = (
        f"evaluate --json --probs probs.csv --votes {write(csv(pd.concat([long_table(), unsure])))}"
    )
    option = re.search(r"--abstain '.*'", cli(line, 2))[0]
    main([*line.split(), *shlex.split(option)])
    printed = capsys.readouterr()
    assert "7 abstentions" in printed.err
    assert printed.out == cli(
        f"evaluate --json --probs probs.csv --votes {write(csv(long_table()))}"
    )


def test_two_sets_of_votes_in_one_file_are_refused():
    answers = [[name, name] for name in NAMES]
    table = pd.DataFrame({"id": IDS, "label_count": WORLD.votes.tolist(), "old_labels": answers})
    table.to_json("votes.jsonl", orient="records", lines=True)
    with pytest.raises(InputError, match=r"label=old_labels or votes\.jsonl::classes=label_count"):
        read(votes="votes.jsonl")
    np.testing.assert_array_equal(
        read(votes="votes.jsonl::label_count").votes.toarray(), WORLD.votes
    )


def test_work_that_is_not_approved_is_left_out():
    spam = long_table()[:9].assign(annotator="spam", approved=False)
    votes = read(votes=write(csv(pd.concat([long_table().assign(approved=True), spam])))).votes
    np.testing.assert_array_equal(votes.toarray(), WORLD.votes)


def test_rejected_work_is_left_out_and_counted(capsys):
    batch = long_table(item="Input.url", annotator="WorkerId", label="Answer.animal")
    spam = batch[:9].assign(WorkerId="spam", AssignmentStatus="Rejected")
    votes = read(
        votes=write(csv(pd.concat([batch.assign(AssignmentStatus="Approved"), spam])))
    ).votes
    np.testing.assert_array_equal(votes.toarray(), WORLD.votes)
    assert "9 rejected" in capsys.readouterr().err


@pytest.mark.parametrize(
    "address",
    [
        "/data/upload/3/0a1b2c3d-my_cat_1.jpg",
        "upload/3/0a1b2c3d-my_cat_1.jpg",
        "/data/upload/3/0a1b2c3d-my_cat_1_aB3dE9z.jpg",
        "/storage-data/uploaded/?filepath=upload/3/0a1b2c3d-my_cat_1.jpg",
        "/data/local-files/?d=pets/my%20cat%20%281%29.jpg",
        "https://example.org/set/my%20cat%20(1).jpg?signature=a/b",
    ],
)
def test_an_uploaded_file_is_found_under_its_own_name(address):
    assert match(["photos/my cat (2).jpg", "photos/my cat (1).jpg"], [address]).tolist() == [1]


def test_paths_that_only_share_a_file_name_do_not_match():
    assert match(["train/1.jpg", "a/2.jpg", "b/2.jpg"], ["val/1.jpg", "2.jpg"]).tolist() == [-1, -1]


BIRDS = ["tench", "crane", "jay", "crane"]
SYNSETS = [f"n0144076{i}" for i in range(4)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("lines.txt", "\n".join(BIRDS)),
        ("dict.txt", repr(dict(enumerate(BIRDS)))),
        ("synsets.txt", "\n".join(map(" ".join, zip(SYNSETS, BIRDS, strict=True)))),
        ("config.json", json.dumps({"depths": [2], "id2label": dict([*enumerate(BIRDS)][::-1])})),
        ("index.json", json.dumps(dict(enumerate(zip(SYNSETS, BIRDS, strict=True))))),
        ("table.csv", csv(pd.DataFrame({"id": range(4), "name": BIRDS})[::-1])),
    ],
)
def test_class_lists_as_they_come(name, content):
    classes = read_classes(write(content, name))
    assert classes.names == ("tench", "crane (1)", "jay", "crane (3)")
    assert classes.index("crane") == -1
    assert classes.index(SYNSETS[3]) == (3 if SYNSETS[3] in content else -1)


def test_every_table_format_gives_the_same_scores():
    frame = PROBS.assign(id=IDS)
    frame.to_excel("a.xlsx", index=False)
    frame.to_json("a.jsonl", orient="records", lines=True, double_precision=15)
    for orient in ("records", "columns", "split"):
        frame.to_json(f"{orient}.json", orient=orient, double_precision=15)
    write(gzip.compress(csv(frame, sep="\t").encode()), "a.tsv.gz")
    Path("parts").mkdir()
    for part in range(20):
        frame[2 * part : 2 * part + 2].to_parquet(f"parts/part-{part}.parquet", index=False)
    for name in (
        "a.xlsx",
        "a.jsonl",
        "records.json",
        "columns.json",
        "split.json",
        "a.tsv.gz",
        "parts",
    ):
        sample = read(probs=name)
        np.testing.assert_allclose(np.exp(sample.logits), WORLD.probs, atol=1e-12, err_msg=name)
        assert sample.classes == tuple(CLASSES)


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.mat", "MATLAB.*scipy.io.loadmat"), ("a.h5", "HDF5.*h5py"), ("a.csv.gz", "gzip")],
)
def test_a_format_that_is_not_read_is_named(name, message):
    with pytest.raises(InputError, match=message):
        read(probs=write(b"\x89HDF\0", name))


def test_an_image_folder_is_not_called_damaged():
    Path("photos/cat").mkdir(parents=True)
    write(b"\x89PNG", "photos/cat/1.png")
    with pytest.raises(InputError, match="Images go through the pipeline") as error:
        read(probs="photos")
    assert not re.search("damaged|delete", str(error.value))


def test_a_quotation_mark_that_is_never_closed_swallows_no_answers():
    text = csv(long_table().assign(note="fine")).replace("fine", '"blurry', 1)
    with pytest.raises(InputError, match=r"line 2.*quotation marks"):
        read(votes=write(text))


def test_a_line_of_any_length_reads():
    logits = np.random.default_rng(0).normal(size=(3, 9000))
    name = write(csv(pd.DataFrame(logits).add_prefix("logit_")))
    assert min(map(len, Path(name).read_text().splitlines()[1:])) > 131_072
    np.testing.assert_array_equal(read(logits=name).logits, logits)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_one_long_comment_does_not_widen_every_row():
    table = pd.concat([long_table().drop(columns="annotator")] * 1000, ignore_index=True)
    table.loc[5, "comment"] = "blurry, " * 2000
    script = f"""
from humanprior.cli.main import main
main("evaluate --probs probs.csv --votes {write(csv(table))}".split())
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        env={"PYTHONPATH": str(ROOT)},
        capture_output=True,
        check=True,
    )
    # At a fixed width, that column alone would take 10 GB.
    assert int(done.stdout.split()[-1]) < 600_000
